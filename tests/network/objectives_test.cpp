#include "layerwise/io/models/checkpoint.hpp"
#include "layerwise/policies/observers.hpp"
#include "layerwise/selection.hpp"
#include "network/network_support.hpp"

namespace objectives_test {

using namespace network_support;

constexpr ImageShape square{1, 8, 8};
const Network encoder{Convolution{.channels = 5, .bias = false}, BatchNorm<Rectifier>{}, MaxPool{4},
                      Dropout{0.05}};
const Network decoder{Upsample{4}, Convolution{1}};
const Distortions shifts{Affine{0.1, 0.1, 0, 0.2}, GaussianNoise{0.1}};

ContrastiveOptions<> brief(Index epochs, Index neighbours = 0) {
  return {.image = square,
          .head = 12,
          .projection = 6,
          .neighbours = neighbours,
          .training = {.epochs = epochs, .batch = 16, .rate = 0.01}};
}

auto contrastive(const ContrastiveOptions<>& options) {
  return Contrastive{encoder, shifts, options};
}

auto denoising(Index epochs) {
  return Denoising{encoder, decoder, shifts, {.image = square, .training = brief(epochs).training}};
}

std::vector<int> alternating(Index rows) {
  std::vector<int> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = int(r % 2);
  return labels;
}

// The share of each row's 20 nearest that are of its class.
double purity(const Matrix<float>& features) {
  const auto nearest = nearest_neighbours(as_rows<float>(features), 20).rows;
  double right = 0;
  for (Index i = 0; i < std::ssize(nearest); ++i)
    right += double(nearest.flat(i) % 2 == i / 20 % 2);
  return right / double(nearest.size());
}

TEST_CASE("InfoNCE has the value of its definition, without the views of a pair's own group") {
  const auto codes = normal_matrix<double>(6, 3);
  const std::vector<double> groups{0, 0, 1, 1, 0, 0};
  const auto dot = [&](Index a, Index b) {
    return std::inner_product(&codes(a, 0), &codes(a, 0) + 3, &codes(b, 0), 0.0);
  };
  const auto weight = [&](Index a, Index b) {
    return std::exp(dot(a, b) / std::sqrt(dot(a, a) * dot(b, b)) / 0.3);
  };
  double expected = 0;
  for (Index a = 0; a < 6; ++a) {
    double total = weight(a, a ^ 1);
    for (Index b = 0; b < 6; ++b) total += groups[a] == groups[b] ? 0 : weight(a, b);
    expected -= std::log(weight(a, a ^ 1) / total) / 2;
  }
  detail::InfoNce<double> contrast(8, 3, 0.3);
  detail::Backend<double> backend;
  CHECK(contrast.loss(backend, block_of(codes), groups) == doctest::Approx(expected));
}

TEST_CASE("each objective's gradient matches finite differences, on one thread and on two") {
  using Encoder = std::remove_const_t<decltype(encoder)>;
  using Shifts = std::remove_const_t<decltype(shifts)>;
  const auto x = normal_matrix<double>(9, 128);
  auto options = brief(0);
  options.image = {2, 8, 8};
  options.head = 4;
  options.projection = 3;
  Contrastive<Encoder, Shifts, double> plain{encoder, shifts, options};
  Denoising<Encoder, std::remove_const_t<decltype(decoder)>, Shifts, double> restoring{
      encoder, decltype(decoder){{4}, {2}}, shifts, {options.image, options.training}};
  CHECK(gradient_error(plain.fit(x), x) < 1e-6);
  CHECK(gradient_error(restoring.fit(x), x) < 1e-6);

  const auto alone = plain.gradient(x);
  const detail::ForcedTeams teams(2);
  for (const auto& entry : plain.gradient(x)) {
    CHECK(largest_difference(entry.second, alone.at(entry.first)) < 1e-10);
  }
}

TEST_CASE("the contrastive loss leaves out rows of one class, and has the slope of its values") {
  const std::vector<double> groups{0, 0, 1, 1, 0, 0, 3, 3};
  Matrix<double> codes = normal_matrix(8, 3);
  detail::InfoNce<double> contrast(8, 3, 0.3);
  detail::Backend<double> backend;
  const auto loss = [&] { return contrast.loss(backend, block_of(codes), groups); };
  const auto weight = [&](Index a, Index b) {
    const auto dot = [&](Index i, Index j) {
      return xt::sum(xt::row(codes, i) * xt::row(codes, j))();
    };
    return std::exp(dot(a, b) / std::sqrt(dot(a, a) * dot(b, b)) / 0.3);
  };
  double expected = 0;
  for (Index a = 0; a < 8; ++a) {
    double total = weight(a, a ^ 1);
    for (Index b = 0; b < 8; ++b) total += groups[a] == groups[b] ? 0 : weight(a, b);
    expected -= std::log(weight(a, a ^ 1) / total) / 2;
  }
  CHECK(loss() == doctest::Approx(expected));
  auto slopes = codes;
  contrast.gradient(backend, block_of(slopes));
  for (Index i = 0; i < std::ssize(codes); ++i) {
    codes.flat(i) += 1e-7;
    CHECK((loss() - expected) / 1e-7 == doctest::Approx(slopes.flat(i)).epsilon(1e-3));
    codes.flat(i) -= 1e-7;
  }
}

TEST_CASE("network layers pass the generic checks") {
  const auto x = bars(37);
  CHECK_LAYER(contrastive(brief(2)), x);
  CHECK_LAYER(contrastive(brief(2, 3)), x);
  CHECK_LAYER(denoising(2), x);
}

TEST_CASE("contrastive training learns to ignore shifts, and labels add to that") {
  const auto x = bars(96);
  const auto other = bars(60, 1);
  const double untrained = purity(contrastive(brief(0)).fit(x).transform(other));
  auto layer = contrastive(brief(40, 5));
  auto labelled = contrastive(brief(40)).fit(x, SourceLabels(alternating(96)));
  const double trained = purity(layer.fit(x).transform(other));
  CHECK(trained > untrained + 0.05);
  CHECK(purity(labelled.transform(other)) > trained + 0.05);
  CHECK(layer.output_shape() == ImageShape{5, 2, 2});
}

TEST_CASE(
    "a denoising layer restores rows in their own scale and layout, at a rate that it finds") {
  auto x = normal_matrix(64, 48);
  for (Index i = 0; i < std::ssize(x); ++i) x.flat(i) = 100 * x.flat(i) + (i % 48 < 16 ? 900 : 0);
  Denoising layer{Convolution{4, 1},
                  Convolution{3, 1},
                  Distortions{GaussianNoise{0.01}},
                  {.image = ImageShape{3, 4, 4}, .training = {.epochs = 100, .batch = 16}}};
  CHECK(largest_difference(layer.fit(x).reconstruct(x), x) < 5);

  // The features are channel after channel, too.
  const auto weights = layer.parameters()["network.weights"];
  auto moved = x;
  moved(0, 16 + 5) += 100;
  const auto before = layer.transform(x);
  const auto after = layer.transform(moved);
  CHECK((after(0, 2 * 16 + 5) - before(0, 2 * 16 + 5)) / (after(0, 5) - before(0, 5)) ==
        doctest::Approx(weights(1, 2) / weights(1, 0)).epsilon(1e-3));
}

TEST_CASE("partners are of one class, or mutual neighbours") {
  const std::vector<Index> classes{0, 1, -1, 0, 2, 1, 0};
  const std::vector<Index> rows{5, 0, 1, 2, 3, 4};
  CHECK(detail::choose_class_partners(classes, Selection(rows), Random(1)) ==
        std::vector<Index>{2, 4, 0, 3, 1, 5});
  const Matrix<float> line{{0}, {1}, {3}, {10}, {10.5}};
  CHECK(detail::choose_neighbour_partners(as_rows<float>(line), 1, Random(1)) ==
        std::vector<Index>{1, 0, 2, 4, 3});
}

// Claims so much work that observers hear of each step.
struct Costly : Dropout {
  static void plan(ModulePlan& plan) { plan.work = 1e10; }
};

TEST_CASE("a network layer is saved whole, and resumes within an epoch to the same bits") {
  const Scratch scratch;
  auto options = brief(2, 3);
  options.training.batch = 4;
  struct Kill {
    static void on_steps(const Progress& progress) {
      if (progress.step == 4) throw Error("killed");
    }
  };
  const auto x = bars(12);
  std::vector<int> labels(12, -1);
  labels[1] = labels[3] = labels[5] = 0;
  auto whole = Contrastive{Network{encoder, Costly{}}, shifts, options};
  const SourceLabels classes(labels);
  auto resumed = whole;
  const auto expected = whole.fit_transform(x, classes);
  Checkpoint checkpoint(scratch / "steps", std::chrono::seconds(0));
  CHECK_THROWS_CONTAINING(Error, "killed", resumed.fit(x, classes, checkpoint, Kill{}));
  CHECK(largest_difference(resumed.fit_transform(x, classes, checkpoint), expected) == 0);

  save(whole, scratch / "model");
  auto loaded = load<decltype(whole)>(scratch / "model");
  CHECK(largest_difference(loaded.transform(x), expected) == 0);
  CHECK(largest_difference(loaded.partial_fit(x).transform(x), whole.partial_fit(x).transform(x)) ==
        0);
}

TEST_CASE("a search takes network layers, and its winner is a stack") {
  const auto x = bars(40);
  const Space space = [](Sampler& draw) {
    auto options = brief(2);
    options.temperature = draw.uniform(0.1, 0.5);
    return contrastive(options);
  };
  auto found = random_search(validation_alc(x, x, alternating(40), {.repeats = 2}),
                             {{space, denoising(2)}}, {.trials = 6, .snapshots = {1, 2}});
  for (const auto& trial : found.trials) CHECK(trial.error == "");
  CHECK(found.winner.score > 0.1);
  CHECK(found.best.fit(x).outputs() == 20);
}

TEST_CASE("bad input is rejected with the sizes, and a collapsed code has diverged") {
  const auto x = bars(20);
  auto options = brief(1);
  CHECK_THROWS_CONTAINING(InvalidInput, "the input has 1 row", contrastive(options).fit(bars(1)));
  CHECK_THROWS_CONTAINING(InvalidInput, "there are 19 labels for the 20 rows",
                          contrastive(options).fit(x, SourceLabels(alternating(19))));
  CHECK_THROWS_CONTAINING(InvalidInput, "an image of 1x8x8 has 64 numbers, but a row has 60",
                          contrastive(options).fit(normal_matrix(20, 60)));
  options.image = {4, 2, 8};
  CHECK_THROWS_CONTAINING(InvalidInput,
                          "Contrastive: module network.2, MaxPool: its input of 5x2x8",
                          contrastive(options).fit(x));
  CHECK_THROWS_CONTAINING(InvalidInput, "the decoder gives 1x4x4, but the input is 1x8x8",
                          Denoising(encoder, decltype(decoder){{2}, {1}}, shifts, {square}).fit(x));
  options.image.reset();
  CHECK_THROWS_CONTAINING(InvalidInput, "requires images", contrastive(options).fit(x));
  options.training.batch = 1;
  CHECK_THROWS_CONTAINING(InvalidOption, "training.batch is 1; allowed: at least 2",
                          contrastive(options));

  auto layer = contrastive(brief(1, 2));
  const auto kill = [&](const Progress&) { layer.parameters()["network.1.bias"].fill(-100); };
  CHECK_THROWS_CONTAINING(Diverged, "100% of the units are dead", layer.fit(x, kill));
}

}  // namespace objectives_test
