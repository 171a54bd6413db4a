#include "layerwise/finetune/classifier.hpp"
#include "layerwise/finetune/linear_classifier.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

void fine_tune(benchmark::State& state, Precision precision) {
  const auto x = pixels();
  const auto y = classes();
  // No epochs: the weights stay random, as the peer's are.
  const Autoencoder<Rectifier, SquaredError, SGD> layer{
      {.hidden = 1024, .tied = true, .rescale = false, .training = {.epochs = 0, .rate = 0.01}}};
  Stack stack{layer, layer};
  Classifier<decltype(stack), SGD> model(
      stack.fit(x), {.training = {.batch = 128, .rate = 0.1, .precision = precision}});
  for (int epoch = 0; epoch < 4; ++epoch) model.partial_fit(x, y);
  state.counters["loss"] = model.training_loss();
  for ([[maybe_unused]] auto _ : state) model.partial_fit(x, y);
  count_work(state, 12'800.0 * 1024 * (2 * 784 + 3 * 1024 + 3 * 10));
}

// A fit on all but the last 5,000 rows, which score it.
void linear(benchmark::State& state, const Matrix<float>& x) {
  const Index all = block_of(x).rows;
  const Range known{0, all - 5000};
  const auto rows = to_matrix(block_of(x).row_range(known));
  const auto y = classes(known.end);
  LinearClassifier<Logistic> model;
  for ([[maybe_unused]] auto _ : state) model.fit(rows, y);
  const Vector<int> truth = xt::view(classes(all), xt::range(known.end, all));
  const auto others = to_matrix(block_of(x).row_range({known.end, all}));
  state.counters["accuracy"] = accuracy(model.predict(others), truth);
}

const bool added = add_in_both_precisions("fine_tune_784x1024x1024_b128", fine_tune) &&
                   add("linear_1000x784", [](auto& state) { linear(state, pixels(6000)); }) &&
                   add("linear_20000x50", [](auto& state) { linear(state, whitened(50, 25'000)); });

}  // namespace
