#include "layerwise/finetune/classifier.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/io/models/save.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/energy/rbm.hpp"
#include "layerwise/layers/energy/spike_slab.hpp"
#include "support.hpp"

namespace training_bfloat16 {

using namespace layerwise;
using namespace support;

// Large enough for two threads, and odd, as are its batches.
Matrix<float> rows() { return clustered_matrix(403, 75); }

Training training(Precision precision, double rate = 1e-3) {
  return {.epochs = 3, .batch = 50, .rate = rate, .precision = precision};
}

// `loss(precision)` trains a model.
void check_close(const std::function<double(Precision)>& loss) {
  const double exact = loss(Precision::float32);
  const double rounded = loss(Precision::bfloat16);
  CHECK(rounded != exact);
  CHECK(std::abs(rounded - exact) < 0.01 * exact);
  CHECK(loss(Precision::bfloat16) == rounded);
}

TEST_CASE("each model ends near its float32 loss, repeatably" * doctest::skip(!has_bfloat16())) {
  const auto x = rows();
  check_close(
      [&](Precision p) { return DAE<>{{.hidden = 203, .training = training(p)}}.fit(x).loss(x); });
  check_close([&](Precision p) {
    using Layer = CAE<Sigmoid, CrossEntropy, SGD>;
    return Layer{{.hidden = 203, .training = training(p, 0.05)}}.fit(x).loss(x);
  });
  check_close(
      [&](Precision p) { return RBM<>{{.hidden = 203, .training = training(p)}}.fit(x).loss(x); });
  check_close([&](Precision p) {
    return SpikeSlabRBM<>{{.hidden = 70, .training = training(p)}}.fit(x).loss(x);
  });
  Stack<DAE<>> stack{DAE<>{{.hidden = 203, .training = training(Precision::float32)}}};
  stack.fit(x);
  std::vector<int> labels(x.shape()[0]);
  for (std::size_t r = 0; r < labels.size(); ++r) labels[r] = int(r % 4);
  check_close([&](Precision p) {
    Classifier<Stack<DAE<>>> classifier(stack, {.hidden = 130, .training = training(p, 1e-4)});
    return classifier.fit(x, labels).loss(x, labels);
  });
}

TEST_CASE("a saved model trains on as the original does" * doctest::skip(!has_bfloat16())) {
  const auto x = rows();
  const Scratch directory;
  DAE<> layer{{.hidden = 203, .training = training(Precision::bfloat16)}};
  save(layer.fit(x), directory / "model");
  auto loaded = load<DAE<>>(directory / "model");
  CHECK(loaded.options().training.precision == Precision::bfloat16);
  CHECK(largest_difference(loaded.partial_fit(x).transform(x), layer.partial_fit(x).transform(x)) ==
        0);
}

TEST_CASE("the count of threads is left as it was" * doctest::skip(!has_bfloat16())) {
  const int before = omp_get_max_threads();
  DAE<>{{.hidden = 8, .training = training(Precision::bfloat16)}}.fit(rows());
  CHECK(omp_get_max_threads() == before);
}

}  // namespace training_bfloat16
