#include "layerwise/layers/marginalized_dae.hpp"

#include "samples.hpp"

namespace marginalized_dae_test {

using namespace samples;
using Precise = BasicMarginalizedDAE<double>;

struct Average {
  double loss = 0;
  double steepest = 0;  // the largest entry of the loss's gradient
};

// Over every row and every mask.
Average enumerate(const Precise& layer, const Matrix<double>& x) {
  const std::size_t rows = x.shape()[0];
  const std::size_t cols = x.shape()[1];
  const auto weights = layer.parameters()["weights"];
  const auto bias = layer.parameters()["bias"];
  const double noise = layer.options().noise;
  Average average;
  std::vector<double> gradient((cols + 1) * cols);
  for (unsigned mask = 0; mask < 1U << cols; ++mask) {
    const int kept = std::popcount(mask);
    const double probability =
        std::pow(1 - noise, kept) * std::pow(noise, int(cols) - kept) / double(rows);
    for (std::size_t cell = 0; cell < x.size(); ++cell) {
      const std::size_t j = cell % cols;
      const auto input = [&](std::size_t i) { return (mask >> i & 1U) * x.data()[cell - j + i]; };
      double error = bias(j) - x.data()[cell];
      for (std::size_t i = 0; i < cols; ++i) error += input(i) * weights(i, j);
      average.loss += probability * error * error;
      for (std::size_t i = 0; i < cols; ++i)
        gradient[i * cols + j] += probability * error * input(i);
      gradient[cols * cols + j] += probability * error;
    }
  }
  for (const double slope : gradient)
    average.steepest = std::max(average.steepest, std::abs(slope));
  return average;
}

TEST_CASE("MarginalizedDAE passes the generic checks") {
  CHECK_LAYER(MarginalizedDAE{}, counts(60, 21));
}

TEST_CASE("the marginalised DAE minimises the error averaged over all masks") {
  auto x = clustered_matrix<double>(30, 6);
  for (Index r = 0; r < 30; ++r) {
    x(r, 0) = 0;
    x(r, 1) = 3;
    x(r, 2) = 10 * x(r, 3) - 5;
  }
  const auto held_out = counts<double>(20, 6);
  for (const double noise : {0.1, 0.8}) {
    Precise layer{{.noise = noise, .ridge = 0}};
    CHECK(enumerate(layer.fit(x), x).steepest < 1e-10);
    const double truth = enumerate(layer, held_out).loss;
    CHECK(layer.loss(held_out) == doctest::Approx(truth).epsilon(1e-10));
    CHECK(layer.loss(to_sparse(held_out)) == doctest::Approx(truth).epsilon(1e-10));
  }
}

TEST_CASE("its features are the tanh of the denoised row, unscaled for binary input") {
  // One column with mean 1/2, at noise 1/2: a 1 is a 1, and a 0 was a 1 one time in three.
  const Matrix<float> x{{0}, {1}};
  const Matrix<float> expected{{std::tanh(1 / 3.F)}, {std::tanh(1.F)}};
  for (const double scale : {1.0, 1e-10, 255.0, 1e25}) {
    CHECK(largest_difference(MarginalizedDAE{}.fit_transform(scaled(x, scale)), expected) < 1e-4);
  }
  const auto unscaled = MarginalizedDAE{{.rescale = false}}.fit_transform(scaled(x, 2));
  CHECK(unscaled(1, 0) == doctest::Approx(std::tanh(2)).epsilon(1e-4));
}

TEST_CASE("on held-out rows it beats the mean") {
  const auto held_out = clustered_matrix(200, 40, 4, 1);
  const double mean_alone = column_statistics(as_rows<float>(held_out)).total_variance();
  CHECK(MarginalizedDAE{}.fit(clustered_matrix(400, 40)).loss(held_out) < 0.5 * mean_alone);
}

TEST_CASE("very sparse rows train as their dense form does") {
  const auto x = counts(400, 300, 0, 1.7);
  MarginalizedDAE layer{{.noise = 0.8}};
  const auto dense = layer.fit_transform(x);
  CHECK(largest_difference(layer.fit_transform(to_sparse(x)), dense) < 1e-5);
  CHECK_THROWS_CONTAINING(InvalidOption, "noise is 1", MarginalizedDAE({.noise = 1}));
}

}  // namespace marginalized_dae_test
