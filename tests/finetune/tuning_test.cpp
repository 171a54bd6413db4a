#include <cmath>
#include <numeric>
#include <vector>

#include "layerwise/finetune/classifier.hpp"
#include "layerwise/finetune/deep_autoencoder.hpp"
#include "layerwise/io/models/checkpoint.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/io/models/save.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/energy/rbm.hpp"
#include "layerwise/layers/scaling/binarize.hpp"
#include "layerwise/layers/scaling/standardize.hpp"
#include "layerwise/policies/observers.hpp"
#include "support.hpp"

namespace tuning_test {

using namespace layerwise;
using namespace support;

using Scale = BasicStandardize<double>;
using Coder = DAE<Tanh, CrossEntropy, double>;
using Machine = RBM<Binary, Binary, double>;
using Mixed = Stack<Scale, Coder, Scale, Machine>;

static_assert(detail::Tunable<Coder> && detail::Tunable<Machine> && !detail::Tunable<Scale>);
static_assert(detail::Differentiable<Scale> && !detail::Differentiable<Binarize>);

const auto x = clustered_matrix<double>(120, 9);
// Not the rows of pre-training, so that the RBM clamps some of them.
const auto batch = normal_matrix<double>(12, 9, 5);

std::vector<int> labels_of(Index rows) {
  std::vector<int> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = int(10 * (r % 4));
  return labels;
}

Mixed pretrained(Index width = 7) {
  const Training training{.epochs = 10, .batch = 20, .rate = 0.01};
  Mixed stack{{},
              Coder{{.hidden = width, .training = training}},
              {},
              Machine{{.hidden = width - 2, .training = training}}};
  return stack.fit(x);
}

const Training brief{.epochs = 30, .batch = 20, .rate = 0.02};

TEST_CASE("a classifier's gradient through a mixed stack matches finite differences") {
  const auto y = labels_of(12);
  for (const auto& frozen : {LayerIndices{}, LayerIndices{1}, LayerIndices{3}}) {
    for (const Index hidden : {0, 6}) {
      Classifier model{pretrained(), {.hidden = hidden, .frozen = frozen, .training = brief}};
      model.fit(x, labels_of(120));
      const auto gradient = model.gradient(batch, y);
      CHECK(gradient.size() == 2 * (3 - frozen.size() + (hidden > 0 ? 1 : 0)));
      CHECK(gradient_error(model, gradient, [&] { return model.loss(batch, y); }) < 1e-6);
    }
  }
}

TEST_CASE("threads do not change a classifier's gradient") {
  Classifier model{pretrained(150), {.hidden = 70, .dropout = 0.2, .training = {.epochs = 1}}};
  model.fit(x, labels_of(120));
  const auto together = model.gradient(x, labels_of(120));
  const detail::ThreadLimit one(1);
  for (const auto& entry : model.gradient(x, labels_of(120))) {
    CHECK(largest_difference(entry.second, together.at(entry.first)) < 1e-12);
  }
}

TEST_CASE("a classifier learns, tunes what is not frozen, and reinitialises at each fit") {
  const auto stack = pretrained();
  Classifier model{stack, {.frozen = {3}, .dropout = 0.1, .training = brief}};
  auto y = labels_of(120);
  std::fill(y.begin() + 60, y.end(), -1);
  const auto fresh = clustered_matrix<double>(80, 9, 4, 1);
  const auto p = model.fit(x, y).predict_probabilities(fresh);
  CHECK(accuracy(model.predict(fresh), labels_of(80)) > 0.95);
  CHECK(model.classes() == Vector<Index>{0, 10, 20, 30});
  CHECK(p(0, 0) + p(0, 1) + p(0, 2) + p(0, 3) == doctest::Approx(1));
  CHECK(largest_difference(model.fit(x, y).predict_probabilities(fresh), p) == 0);

  const auto tuned = model.tuned_stack();
  CHECK(largest_difference(tuned.parameters()["3.weights"], stack.parameters()["3.weights"]) == 0);
  CHECK(largest_difference(tuned.parameters()["1.weights"], stack.parameters()["1.weights"]) >
        0.01);
  // The head on the tuned stack's own features gives the same odds.
  const auto h = tuned.transform(fresh);
  const auto w = model.parameters()["output.weights"];
  double log_odds = model.parameters()["output.bias"](1) - model.parameters()["output.bias"](0);
  for (Index j = 0; j < tuned.outputs(); ++j) log_odds += h(0, j) * (w(j, 1) - w(j, 0));
  CHECK(std::log(p(0, 1) / p(0, 0)) == doctest::Approx(log_odds));
}

TEST_CASE("early stopping ends a classifier that learns noise") {
  std::vector<int> y(120);
  for (Index r = 0; r < 120; ++r) y[r] = int(Random(3).below(2, r));
  Classifier model{pretrained(), {.hidden = 32, .training = {.epochs = 500, .rate = 0.02}}};
  CHECK(model.fit(x, y, EarlyStopping{.held_out = 0.3}).epochs_trained() < 100);
}

TEST_CASE("with few labels, early stopping takes none away") {
  const auto few = clustered_matrix<double>(4, 9, 4, 3);
  Classifier model{pretrained(), {.training = brief}};
  const auto plain = model.fit(few, labels_of(4)).predict_probabilities(x);
  CHECK(model.fit(few, labels_of(4), EarlyStopping{}).predict_probabilities(x) == plain);
}

TEST_CASE("a rare class is never held out whole") {
  std::vector<Index> targets(1000);
  targets[998] = targets[999] = 1;
  std::vector<Index> order(1000);
  std::iota(order.begin(), order.end(), 0);
  CHECK(detail::hold_out_by_class(order, 100, targets, 2).size() == 100);
  CHECK((order.size() == 900 && order[898] == 998 && order[899] == 999));
}

TEST_CASE("tuning keeps the clamp that an upper layer puts on outliers") {
  using Plain = DAE<Rectifier, SquaredError, double>;
  const Training none{.epochs = 0, .rate = 1e-9};
  auto with_outliers = x;
  with_outliers(3, 2) = 1e4;
  Stack stack{Plain{{.hidden = 8, .rescale = false, .training = none}},
              Plain{{.hidden = 8, .training = none}}};
  DeepAutoencoder deep{stack.fit(with_outliers), {.training = none}};
  CHECK(largest_difference(deep.fit(with_outliers).transform(with_outliers),
                           stack.transform(with_outliers)) < 1e-9);
  CHECK(largest_difference(deep.reconstruct(with_outliers), stack.reconstruct(with_outliers)) <
        1e-9);
  decltype(deep) restored;
  detail::Snapshot([&](Fields& f) { deep.describe_all(f); }).restore([&](Fields& f) {
    restored.describe_all(f);
  });
  CHECK(restored.transform(with_outliers) == deep.transform(with_outliers));
}

TEST_CASE("a failed call keeps the views of a classifier, after a checkpoint too") {
  const Scratch directory;
  const auto y = labels_of(120);
  Classifier model{pretrained(), {.training = brief}};
  const auto view = model.fit(x, y).parameters()["1.weights"];
  const Matrix<double> before = view;
  struct Fails {
    static void on_finish(const Progress& /*progress*/) { throw Error("stop"); }
  };
  for (int call = 0; call < 2; ++call) {
    CHECK_THROWS_CONTAINING(Error, "stop",
                            model.partial_fit(x, y, Checkpoint(directory / "runs"), Fails{}));
    CHECK_THROWS_CONTAINING(Error, "stop", model.fit(x, y, Fails{}));
    REQUIRE(&model.parameters()["1.weights"](0, 0) == &view(0, 0));
    CHECK(view == before);
  }
}

TEST_CASE("a saved classifier predicts and trains on as the original does") {
  const Scratch directory;
  const auto y = labels_of(120);
  Classifier model{pretrained(), {.hidden = 4, .frozen = {1, 3}, .training = brief}};
  save(model.fit(x, y), directory / "model.safetensors");
  auto again = load<decltype(model)>(directory / "model.safetensors");
  CHECK(again.options().frozen == LayerIndices{1, 3});
  CHECK(again.partial_fit(x, y).predict_probabilities(x) ==
        model.partial_fit(x, y).predict_probabilities(x));
}

TEST_CASE("a classifier rejects bad input, and stays as it was") {
  Classifier model{pretrained(), {.training = brief}};
  CHECK_THROWS_CONTAINING(NotFitted, "call fit first", model.predict(x));
  const auto before = model.fit(x, labels_of(120)).predict_probabilities(x);
  CHECK_THROWS_CONTAINING(InvalidInput, "12 labels for 120 rows", model.fit(x, labels_of(12)));
  CHECK_THROWS_CONTAINING(InvalidInput, "no row is labelled", model.fit(x, std::vector(120, -1)));
  CHECK_THROWS_CONTAINING(InvalidInput, "count of classes is 1", model.fit(x, std::vector(120, 2)));
  CHECK_THROWS_CONTAINING(InvalidInput, "class 2 is not",
                          model.partial_fit(x, std::vector(120, 2)));
  CHECK_THROWS_CONTAINING(InvalidInput, "one class per row",
                          model.fit(x, Matrix<int>({120, 2}, 1)));
  CHECK_THROWS_CONTAINING(InvalidInput, "stack takes 9",
                          model.fit(normal_matrix(12, 3), labels_of(12)));
  CHECK_THROWS_CONTAINING(InvalidInput, "needs labels", model.fit_transform(x));
  CHECK(model.predict_probabilities(x) == before);
  CHECK_THROWS_CONTAINING(NotFitted, "pre-train", Classifier{Mixed{}}.fit(x, labels_of(120)));
  CHECK_THROWS_CONTAINING(InvalidOption, "frozen has 4",
                          Classifier<Mixed>(Mixed{}, {.frozen = {4}}));
}

TEST_CASE("a deep autoencoder starts as its stack, and improves on it") {
  const auto stack = pretrained();
  DeepAutoencoder untuned{stack, {.training = {.epochs = 0, .rate = 0.01}}};
  CHECK(largest_difference(untuned.fit(x).transform(batch), stack.transform(batch)) < 1e-12);
  CHECK(largest_difference(untuned.reconstruct(batch), stack.reconstruct(batch)) < 1e-12);

  DeepAutoencoder tuned{stack, {.training = brief}};
  CHECK(tuned.fit(x).loss(x) < 0.7 * untuned.loss(x));
  CHECK(gradient_error(tuned, batch) < 1e-6);
  CHECK_LAYER(DeepAutoencoder<Mixed>(stack, {.training = {.epochs = 3}}), x);
}

}  // namespace tuning_test
