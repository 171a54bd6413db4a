#include "autodiff/autodiff_support.hpp"
#include "layerwise/finetune/classifier.hpp"
#include "layerwise/finetune/multi_label.hpp"
#include "layerwise/finetune/regressor.hpp"
#include "layerwise/io/weights.hpp"
#include "layerwise/layers/any_stack.hpp"

namespace supervised_test {

using namespace autodiff_support;

using Layers = BasicAnyStack<double>;
using Normalized = Network<Dense, BatchNorm<Tanh>>;

const auto x = clustered_matrix<double>(48, 6);
const auto batch = to_matrix(block_of(x).top(8));
const Training brief{.epochs = 2, .batch = 16, .rate = 0.01};
const Training thorough{.epochs = 100, .batch = 16, .rate = 0.01};

std::vector<int> make_labels(Index rows) {
  std::vector<int> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = int(r % 4);
  return labels;
}

Layers make_untrained() {
  Layers stack{Backbone<Normalized, double>{Normalized{Dense{8}, BatchNorm<Tanh>{}}}};
  return stack.fit(x);
}

template <class Model>
Model copy_by_fields(Model& model) {
  Model restored{model.pretrained()};
  detail::Snapshot([&](Fields& f) { model.describe_all(f); }).restore([&](Fields& f) {
    restored.describe_all(f);
  });
  return restored;
}

// Checks the gradient and `tuned_stack`. Returns the names of the stack's tuned parameters.
std::string check_tuning(Layers stack) {
  const auto y = make_labels(8);
  Classifier model{stack.fit(x), {.training = brief}};
  model.fit(x, make_labels(48));
  const detail::ForcedTeams teams(2);
  const auto gradient = model.gradient(batch, y);
  CHECK(gradient_error(model, gradient, [&] { return model.loss(batch, y); }) < 1e-6);
  Classifier untuned{stack, {.training = {.epochs = 0, .rate = 0.01}}};
  CHECK(untuned.fit(x, make_labels(48)).tuned_stack().transform(x) == stack.transform(x));

  const auto features = model.tuned_stack().transform(batch);
  CHECK(largest_difference(features, stack.transform(batch)) > 1e-3);
  const auto all = model.parameters();
  double log_odds = all["output.bias"](1) - all["output.bias"](0);
  for (Index j = 0; j < stack.outputs(); ++j) {
    log_odds += (features(0, j) - all["head_offset"](j)) * all["head_scale"](j) *
                (all["output.weights"](j, 1) - all["output.weights"](j, 0));
  }
  const auto p = model.predict_probabilities(batch);
  CHECK(std::log(p(0, 1) / p(0, 0)) == doctest::Approx(log_odds).epsilon(1e-9));
  std::string names;
  for (const auto& entry : gradient)
    names += entry.first.starts_with("output") ? "" : entry.first + ' ';
  return names;
}

// Its encoder has batch normalisation, and does not use the decoder.
struct NormalizedCoder : SimpleLayer<NormalizedCoder, CoderOptions, double> {
  using SimpleLayer::SimpleLayer;

  Subnetwork<double> encoder;
  Matrix<double> decoder;

  static constexpr bool needs_whole_batch = true;
  static std::string name() { return "NormalizedCoder"; }
  static Index outputs() { return 3; }

  void list_parameters(ParameterList<double>& list) {
    list.add("encoder", encoder, Normalized{Dense{3}, BatchNorm<Tanh>{}}, {inputs()});
    list.add("decoder", decoder, {outputs(), inputs()});
  }

  Variable encode(const Variable& rows, Batch<double>& context) const {
    return 2 * encoder.forward(rows, context);
  }

  Variable compute_loss(const Variable& rows, Batch<double>& context) const {
    return sum(square(matmul(encode(rows, context), context.get_variable(decoder)) - rows));
  }
};

TEST_CASE("a classifier tunes the parameters that a SimpleLayer's encode uses") {
  CHECK(check_tuning(Layers{Coder{}, Coder{{.variant = Variant::network}}}) ==
        "0.bias 0.weights 1.bias 1.network.0.bias 1.network.0.weights 1.network.2.bias "
        "1.network.2.weights 1.weights ");
  CHECK(check_tuning(Layers{Coder{}, NormalizedCoder{}}) ==
        "0.bias 0.weights 1.encoder.0.bias 1.encoder.0.weights 1.encoder.1.bias 1.encoder.1.gain ");
}

TEST_CASE("the encoder of a SelfSupervised layer is tuned, saved and loaded") {
  const SelfSupervised<VariationalAutoencoder, Dense, Dense, Distortions<>, double> layer{
      {}, Dense{4}, Dense{6}, {}, {.training = brief}};
  CHECK(check_tuning(Layers{layer}) == "0.network.bias 0.network.weights ");

  const Scratch directory;
  auto trained = layer;
  save_weights(trained.fit(x), directory / "weights");
  decltype(trained) loaded{{}, Dense{4}, Dense{6}, {}, {.training = {.epochs = 0, .rate = 0.01}}};
  load_weights(loaded, directory / "weights", {.inputs = 6});
  CHECK(loaded.fit(batch).transform(x) == trained.transform(x));
}

TEST_CASE("an untrained network trains with batch statistics") {
  const auto y = make_labels(48);
  Classifier model{make_untrained(), {.training = {.epochs = 30, .batch = 16}}};
  CHECK(accuracy(model.fit(x, y).predict(x), y) > 0.95);
  auto tuned = model.tuned_stack();
  const auto* backbone = tuned.layer(0).as<Backbone<Normalized, double>>();
  const auto s = column_statistics(as_rows<double>(backbone->transform_to("network.0", x)));
  for (Index c = 0; c < 8; ++c) {
    CHECK(std::abs(tuned.parameters()["0.network.1.mean"](c) - s.mean[c]) <
          0.3 * std::sqrt(s.variance[c]));
    CHECK(tuned.parameters()["0.network.1.variance"](c) / s.variance[c] ==
          doctest::Approx(1).epsilon(0.2));
  }
  CHECK(copy_by_fields(model).partial_fit(x, y).predict_probabilities(x) ==
        decltype(model)(model).partial_fit(x, y).predict_probabilities(x));

  const auto get_variance = [&](const Layers& stack, ClassifierOptions<Adam> options) {
    options.training = brief;
    return Classifier{stack, options}.fit(x, y).tuned_stack().parameters()["0.network.1.variance"](
        0);
  };
  CHECK(get_variance(tuned, {}) == tuned.parameters()["0.network.1.variance"](0));
  CHECK(get_variance(make_untrained(), {.frozen = {0}}) == 1);
  CHECK(get_variance(make_untrained(), {.batch_statistics = false}) == 1);
}

TEST_CASE("a regressor learns targets of any scale, and skips missing ones") {
  auto y = empty_matrix<double>(48, 2);
  for (Index r = 0; r < 48; ++r) {
    y(r, 0) = 1e6 + 1e3 * (x(r, 0) - x(r, 1));
    y(r, 1) = 1e-3 * x(r, 2);
  }
  auto given = y;
  given(1, 0) = given(2, 0) = given(2, 1) = NAN;
  Regressor model{make_untrained(), {.training = {.epochs = 200, .batch = 48, .rate = 0.02}}};
  const auto predictions = model.fit(x, given).predict(x);
  CHECK(model.loss(x, y) < 0.05);
  CHECK(std::abs(predictions(1, 0) - y(1, 0)) < 100);
  CHECK(std::abs(predictions(1, 1) - y(1, 1)) < 1e-4);
  CHECK(copy_by_fields(model).predict(x) == predictions);

  CHECK_THROWS_CONTAINING(InvalidInput, "3 targets for 48 rows",
                          model.fit(x, std::vector{1, 2, 3}));
  CHECK_THROWS_CONTAINING(InvalidInput, "1 columns, but had 2",
                          model.partial_fit(x, make_labels(48)));
  given(5, 1) = HUGE_VAL;
  CHECK_THROWS_CONTAINING(InvalidInput, "row 5, column 1", model.fit(x, given));
  CHECK(model.predict(x) == predictions);

  Regressor fixed{model.tuned_stack(), {.training = brief}};
  CHECK(gradient_error(fixed, fixed.fit(x, y).gradient(batch, to_matrix(block_of(y).top(8))),
                       [&] { return fixed.loss(batch, to_matrix(block_of(y).top(8))); }) < 1e-6);
}

TEST_CASE("a multi-label classifier learns any number of labels in a row") {
  auto y = empty_matrix<int>(48, 2);
  for (Index r = 0; r < 48; ++r) {
    y(r, 0) = int(r % 2);
    y(r, 1) = int(r % 4 / 2);
  }
  auto given = y;
  given(3, 1) = -1;
  MultiLabelClassifier model{make_untrained(), {.training = thorough, .batch_statistics = false}};
  CHECK(model.fit(x, given).predict(x) == y);
  const auto few = to_matrix(block_of(given).top(8));
  model = MultiLabelClassifier{make_untrained(), {.training = brief, .batch_statistics = false}};
  CHECK(gradient_error(model, model.fit(x, given).gradient(batch, few),
                       [&] { return model.loss(batch, few); }) < 1e-6);
  given(4, 0) = 2;
  CHECK_THROWS_CONTAINING(InvalidInput, "2 at row 4, column 0", model.fit(x, given));
}

TEST_CASE("gradient_error names the parameter with the largest difference") {
  Coder layer;
  auto gradient = layer.fit(x).gradient(batch);
  gradient.at("bias")(0, 1) += 1;
  std::string name;
  CHECK(gradient_error(layer, gradient, [&] { return layer.loss(batch); }, &name) > 0.01);
  CHECK(name == "bias");
}

}  // namespace supervised_test
