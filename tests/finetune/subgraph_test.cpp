#include "layerwise/finetune/classifier.hpp"
#include "layerwise/io/models/checkpoint.hpp"
#include "layerwise/layers/any_stack.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/scaling/binarize.hpp"
#include "layerwise/layers/scaling/row_normalize.hpp"
#include "layerwise/layers/scaling/spherize.hpp"
#include "layerwise/layers/side_by_side.hpp"
#include "layerwise/recipes.hpp"
#include "network/network_support.hpp"

namespace subgraph_test {

using namespace network_support;

using Layers = BasicAnyStack<double>;
using Beside = SideBySide<Layers, Layers>;
using Coder = DAE<Tanh, CrossEntropy, double>;
using Unit = BasicRowNormalize<double>;
using Sphere = BasicSpherize<double>;
using Wall = BasicBinarize<double>;

const auto x = clustered_matrix<double>(40, 16);
const auto batch = clustered_matrix<double>(7, 16, 4, 5);
const Training brief{.epochs = 2, .batch = 20, .rate = 0.01};

std::vector<int> labels_of(Index rows, Index classes = 4) {
  std::vector<int> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = int(r % classes);
  return labels;
}

Coder coder(Index hidden = 3) { return Coder{{.hidden = hidden, .training = brief}}; }

// From 2x2x4 to 3x1x2.
auto convolutional() {
  using Encoder = Network<Convolution, BatchNorm<Tanh>, Residual<Convolution>, AveragePool>;
  return Denoising<Encoder, Dense, Distortions<>, double>{
      Encoder{{3}, {}, Residual{Convolution{3, 1}}, {}}, {16}, {}, {ImageShape{2, 2, 4}, brief}};
}

// The model's gradient must be right, and must cover just the layers named. The head on
// the tuned stack's own features must give the model's odds.
template <class S>
void check_tuning(S stack, const std::vector<std::string>& tuned, const LayerIndices& frozen = {}) {
  Classifier model{stack.fit(x), {.frozen = frozen, .training = brief}};
  model.fit(x, labels_of(40));
  const auto y = labels_of(7);
  const auto gradient = model.gradient(batch, y);
  std::vector<std::string> found;
  for (const auto& entry : gradient) {
    const auto end = entry.first.rfind(".weights");
    if (end != std::string::npos && entry.first != "output.weights") {
      found.push_back(entry.first.substr(0, end));
    }
  }
  CHECK(found == tuned);
  CHECK(gradient_error(model, gradient, [&] { return model.loss(batch, y); }) < 1e-6);
  if (tuned.empty()) return;

  const S after = model.tuned_stack();
  for (const auto& name : tuned) {
    CHECK(largest_difference(after.parameters()[name + ".weights"],
                             std::as_const(stack).parameters()[name + ".weights"]) > 1e-4);
  }
  const Matrix<double> h = after.transform(batch);
  const auto p = model.predict_probabilities(batch);
  const auto all = std::as_const(model).parameters();
  const auto w = all["output.weights"];
  double log_odds = all["output.bias"](1) - all["output.bias"](0);
  for (Index j = 0; j < after.outputs(); ++j) {
    log_odds += (h(0, j) - all["head_offset"](j)) * all["head_scale"](j) * (w(j, 1) - w(j, 0));
  }
  CHECK(std::log(p(0, 1) / p(0, 0)) == doctest::Approx(log_odds).epsilon(1e-9));
}

TEST_CASE("a classifier tunes through networks, and gives them back") {
  const Contrastive<Network<Dense, BatchNorm<Tanh>>, Distortions<>, double> table{
      Network{Dense{5}, BatchNorm<Tanh>{}}, {}, {.head = 0, .projection = 3, .training = brief}};
  check_tuning(Stack{coder(16), convolutional(), table},
               {"0", "1.network.0", "1.network.2.0", "2.network.0"});
  check_tuning(Layers{convolutional(), coder()}, {"0.network.0", "0.network.2.0", "1"});
  check_tuning(Layers{coder(16), convolutional()}, {"0"}, {1});
}

TEST_CASE("gradients pass through each kind of normalisation") {
  for (const auto norm : {RowNorm::l2, RowNorm::l1, RowNorm::max}) {
    check_tuning(Layers{coder(), Unit{{norm}}}, {"0"});
  }
  check_tuning(Layers{coder(4), Sphere{}, BasicPCA<double>{{.components = 2}}}, {"0"});
}

TEST_CASE("at run time, a classifier tunes what gradients reach, and keeps the rest") {
  check_tuning(Layers{coder(), Wall{}}, {});
  check_tuning(Layers{coder(), Wall{}, coder(), Unit{}}, {"2"});
  check_tuning(Layers{coder(), coder(), Unit{}}, {"1"}, {0});
  // One part stops the gradient, so the layer below both is fixed.
  const auto split = Beside{Layers{Wall{}}, Layers{coder(), Sphere{}}}.weighted(0.5, 2);
  check_tuning(Layers{coder(), split}, {"1.part1.0"});
  const auto open = Beside{Layers{Unit{}}, Layers{coder(), coder(2)}}.weighted(3, 0.5);
  check_tuning(Layers{coder(), open, coder()}, {"0", "1.part1.0", "1.part1.1", "2"});
  check_tuning(Layers{Beside{Layers{convolutional()}, Layers{split, open}}, Unit{}},
               {"0.part0.0.network.0", "0.part0.0.network.2.0", "0.part1.0.part1.0",
                "0.part1.1.part1.0", "0.part1.1.part1.1"});
}

TEST_CASE("threads change neither the gradient nor the dropout of networks and branches") {
  Layers stack{Beside{Layers{convolutional(), coder(20)}, Layers{Wall{}}}, coder(20)};
  Classifier model{stack.fit(x), {.dropout = 0.2, .weight_decay = 0.1, .training = {.epochs = 1}}};
  const auto alone = model.fit(x, labels_of(40)).gradient(x, labels_of(40));
  const detail::ForcedTeams teams(3);
  for (const auto& entry : model.gradient(x, labels_of(40))) {
    CHECK(largest_difference(entry.second, alone.at(entry.first)) < 1e-12);
  }
}

TEST_CASE("weight decay reaches filters, and leaves gains and running averages alone") {
  Layers stack{convolutional()};
  const auto gradient = [&](double decay) {
    Classifier model{stack, {.weight_decay = decay, .training = {.epochs = 0, .rate = 0.01}}};
    return model.fit(x, labels_of(40)).gradient(batch, labels_of(7));
  };
  stack.fit(x);
  const auto plain = gradient(0);
  const auto decayed = gradient(0.5);
  const std::string filters = "0.network.0.weights";
  CHECK(decayed.at(filters)(1, 2) - plain.at(filters)(1, 2) ==
        doctest::Approx(0.5 * stack.parameters()[filters](1, 2)));
  CHECK(decayed.at("0.network.1.gain") == plain.at("0.network.1.gain"));
  CHECK_FALSE(plain.contains("0.network.1.mean"));
}

TEST_CASE("tuning an image network finds what its head alone cannot") {
  const auto train = bars(100);
  const auto test = bars(100, 1);
  AnyStack stack{Contrastive{Network{Convolution{2}, BatchNorm<Rectifier>{}, MaxPool{8}},
                             Distortions{GaussianNoise{}},
                             {.image = ImageShape{1, 8, 8}, .head = 0, .training = brief}}};
  const auto loss = [&](const LayerIndices& frozen) {
    Classifier model{stack,
                     {.frozen = frozen, .training = {.epochs = 30, .batch = 20, .rate = 0.01}}};
    return model.fit(train, labels_of(100, 2)).loss(test, labels_of(100, 2));
  };
  stack.fit(train);
  CHECK(loss({}) < 0.5 * loss({0}));
}

TEST_CASE("a classifier on an AnyStack loads from the kinds of its layers, or into its like") {
  const Scratch directory;
  const auto y = labels_of(40);
  Layers stack{convolutional(), Sphere{}};
  Classifier model{stack.fit(x), {.training = brief}};
  save(model.fit(x, y), directory / "model");
  auto again = load<decltype(model), decltype(convolutional()), Sphere>(directory / "model");
  Classifier like{Layers{convolutional(), Sphere{}}};
  load_into(like, directory / "model");
  CHECK(like.predict_probabilities(x) == model.predict_probabilities(x));
  CHECK(again.partial_fit(x, y).predict_probabilities(x) ==
        model.partial_fit(x, y).predict_probabilities(x));

  CHECK_THROWS_CONTAINING(Error, "pass its layer types to load",
                          load<decltype(model)>(directory / "model"));
  CHECK_THROWS_CONTAINING(Error, "not one of the given layer types",
                          load<decltype(model), Sphere>(directory / "model"));
  CHECK_THROWS_CONTAINING(InvalidOption, "frozen has 2", Classifier(stack, {.frozen = {2}}));
  CHECK_THROWS_CONTAINING(NotFitted, "pre-train", Classifier{Layers{coder()}}.fit(x, y));
}

TEST_CASE("a classifier on a recipe learns, resumes from a checkpoint, and loads") {
  const Scratch directory;
  const auto rows = clustered_matrix(60, 8);
  const auto y = labels_of(60);
  auto recipe = make_recipe("sylvester", rows);
  // With no memory for features, training reads the layers that a checkpoint loads into.
  Classifier model{recipe.fit(rows, rows).set_memory_budget(0),
                   {.training = {.epochs = 8, .batch = 5, .rate = 0.01}}};
  const auto expected = decltype(model)(model).fit(rows, y).predict_probabilities(rows);
  const auto kill = [](const Progress& now) {
    if (now.epoch == 3) throw Error("killed");
  };
  Checkpoint checkpoint(directory / "steps", std::chrono::seconds(0));
  CHECK_THROWS_CONTAINING(Error, "killed", model.fit(rows, y, checkpoint, kill));
  CHECK(model.fit(rows, y, checkpoint).predict_probabilities(rows) == expected);
  CHECK(accuracy(model.predict(rows), y) > 0.75);
  CHECK(largest_difference(model.tuned_stack().transform(rows), recipe.transform(rows)) > 0.01);
  save(model, directory / "model");
  CHECK(load<Classifier<Recipe>>(directory / "model").predict_probabilities(rows) == expected);
}

}  // namespace subgraph_test
