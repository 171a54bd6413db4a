#include <xtensor-blas/xlinalg.hpp>
// That comes first here, and last in the docs: both orders must compile.
#include "../boltzmann/boltzmann_support.hpp"
#include "layerwise/layers/energy/mc_rbm.hpp"
#include "layerwise/layers/energy/mpot.hpp"
#include "simple_support.hpp"

namespace hamiltonian_test {

using namespace simple_support;
using McRbm = BasicMcRBM<double>;
using Pot = BasicMPoT<double>;

template <class L>
L scrambled(Index inputs, double gain) {
  L layer{{.mean_units = 2,
           .covariance_units = 3,
           .leaps = 8,
           .gain = gain,
           .rescale = false,
           .training = {.epochs = 0, .rate = 0.01}}};
  layer.fit(normal_matrix<double>(8, inputs));
  Index seed = 0;
  for (const auto& name : layer.parameters().names()) {
    if (!name.starts_with("input")) boltzmann_support::randomize(layer, name.c_str(), 0.7, ++seed);
  }
  return layer;
}

// exp(-F) on a grid over the plane, by the midpoint rule.
struct Plane {
  static constexpr Index side = 160;
  static constexpr double cell = 0.1;
  Matrix<double> points = empty_matrix<double>(side * side, 2);
  Vector<double> mass;
  double total = 0;

  template <class L>
  explicit Plane(const L& layer) {
    for (Index i = 0; i < side * side; ++i) {
      const Index row = i / side;
      points(i, 0) = (double(row) + 0.5) * cell - 8;
      points(i, 1) = (double(i % side) + 0.5) * cell - 8;
    }
    mass = layer.free_energy(points);
    for (double& value : mass) total += value = std::exp(-value) * cell * cell;
  }
};

TEST_CASE("the energies and the features are those of the formulas") {
  const auto v = normal_matrix<double>(1, 4, 9);
  const auto dot_with = [&](const auto& weights, Index unit) {
    double sum = 0;
    for (Index i = 0; i < 4; ++i) sum += weights(i, unit) * v(0, i);
    return sum;
  };
  const auto softplus = [](double z) { return std::log(1 + std::exp(z)); };
  const auto mean_part = [&](const Parameters<double>& p) {
    double energy = 0;
    for (Index i = 0; i < 4; ++i) energy += v(0, i) * (v(0, i) / 2 - p["visible_bias"](i));
    for (Index j = 0; j < 2; ++j)
      energy -= softplus(p["hidden_bias"](j) + dot_with(p["weights"], j));
    return energy;
  };

  auto pot = scrambled<Pot>(4, 1);
  double expected = mean_part(pot.parameters());
  for (Index k = 0; k < 3; ++k) {
    const double gamma = std::exp(pot.parameters()["log_gamma"](k));
    const double rate = 1 + std::pow(dot_with(pot.parameters()["filters"], k), 2) / 2;
    expected += gamma * std::log(rate);
    CHECK(pot.transform(v)(0, 2 + k) == doctest::Approx(gamma / rate));
  }
  CHECK(pot.free_energy(v)(0) == doctest::Approx(expected));

  auto rbm = scrambled<McRbm>(4, 1);
  const auto pooling = rbm.pooling();
  expected = mean_part(rbm.parameters());
  for (Index k = 0; k < 3; ++k) {
    double z = rbm.parameters()["covariance_bias"](k);
    for (Index f = 0; f < 3; ++f) {
      z -=
          pooling(k, f) * std::pow(dot_with(rbm.parameters()["filters"], f), 2) / sum_of(v * v) / 2;
    }
    expected -= softplus(z);
    CHECK(rbm.transform(v)(0, 2 + k) == doctest::Approx(1 / (1 + std::exp(-z))));
    CHECK(pooling(k, 0) + pooling(k, 1) + pooling(k, 2) == doctest::Approx(1));
  }
  CHECK(rbm.free_energy(v)(0) == doctest::Approx(expected));
}

TEST_CASE_TEMPLATE("an energy's derivatives agree with finite differences", L, McRbm, Pot) {
  auto layer = scrambled<L>(4, 2.5);
  auto v = normal_matrix<double>(5, 4, 1);
  CHECK(layer.gradient(v, v).size() + 2 == layer.parameters().names().size());
  CHECK(boltzmann_support::contrast_error(layer, v, normal_matrix<double>(7, 4, 2)) < 1e-6);
  CHECK(gradient_error(layer, v) < 1e-6);
  const auto slopes = layer.energy_slope(v);
  for (std::size_t i = 0; i < v.size(); ++i) {
    v.flat(i) += 1e-6;
    const double higher = sum_of(layer.energy(v));
    v.flat(i) -= 2e-6;
    CHECK(std::abs((higher - sum_of(layer.energy(v))) / 2e-6 - slopes.flat(i)) < 1e-6);
    v.flat(i) += 1e-6;
  }
}

TEST_CASE_TEMPLATE("samples follow the integrated density in two dimensions", L, McRbm, Pot) {
  const auto layer = scrambled<L>(2, 3);
  const Plane plane(layer);
  const auto samples = layer.sample(4000, {.sweeps = 60});
  // The share of each of 16 boxes, whose edges are those of the grid.
  const auto box = [](const double* point) {
    const auto band = [](double at) { return int(at > -0.8) + int(at > 0) + int(at > 0.8); };
    return 4 * band(point[0]) + band(point[1]);
  };
  std::array<double, 16> expected{};
  std::array<double, 16> found{};
  for (Index i = 0; i < Index(plane.mass.size()); ++i) {
    expected[box(&plane.points(i, 0))] += plane.mass(i) / plane.total;
  }
  for (Index i = 0; i < 4000; ++i) found[box(&samples(i, 0))] += 1.0 / 4000;
  double chi_squared = 0;
  for (int b = 0; b < 16; ++b)
    chi_squared += 4000 * std::pow(found[b] - expected[b], 2) / expected[b];
  CHECK(chi_squared < 37.7);  // exceeded once in 1,000 times
}

TEST_CASE("step sizes are steered to nine accepted moves in ten") {
  const auto layer = scrambled<Pot>(4, 3);
  detail::RowNoise<double> noise{Random(), Random().permutation(50)};
  for (const double start : {0.01, 5.0}) {
    detail::HamiltonianChains<double> chains{noise.normal(4), noise.uniform(1) * start};
    double accepted = 0;
    for (int move = 0; move < 900; ++move) {
      const auto probabilities = chains.move(layer, 4, noise);
      chains.adapt_step_sizes(probabilities);
      if (move >= 800) accepted += sum_of(probabilities) / 5000;
    }
    CHECK(std::abs(accepted - 0.9) < 0.02);
  }
}

TEST_CASE_TEMPLATE("training beats the best Gaussian on a cross of points", L, McRbm, Pot) {
  auto x = normal_matrix<double>(512, 2);
  for (Index r = 0; r < 512; ++r) {
    x(r, r % 2) *= 1.4;
    x(r, 1 - r % 2) *= 0.2;
  }
  L layer{{.mean_units = 2,
           .covariance_units = 4,
           .leaps = 8,
           .rescale = false,
           .training = {.epochs = 150}}};
  const auto log_likelihood = [&] {
    return -boltzmann_support::mean_energy(layer, x) - std::log(Plane(layer).total);
  };
  layer.fit(x);
  const double gaussian = -std::log(2 * std::numbers::pi * sum_of(x * x) / 1024) - 1;
  CHECK(log_likelihood() > gaussian + 0.15);
}

TEST_CASE_TEMPLATE("a Hamiltonian layer passes the generic checks, at any scale", L, McRbm, Pot) {
  const auto x = clustered_matrix<double>(60, 7);
  L layer{{.mean_units = 3, .covariance_units = 5, .leaps = 4, .training = {.epochs = 3}}};
  CHECK_LAYER(layer, x);
  CHECK_THROWS_CONTAINING(NotFitted, "not fitted", layer.sample(1));
  const auto features = layer.fit_transform(x);
  const auto samples = layer.sample(3, {.sweeps = 4});
  CHECK(largest_difference(layer.fit_transform(x * 1e8), features) < 1e-6);
  CHECK(largest_difference(layer.sample(3, {.sweeps = 4}) / 1e8, samples) < 1e-6);
  CHECK_THROWS_CONTAINING(InvalidOption, "count is 0", layer.sample(0));
  CHECK(boltzmann_support::difference_across_thread_counts(L{
            {.mean_units = 20, .covariance_units = 40, .training = {.epochs = 2, .rate = 1e-3}}}) <
        1e-8);
}

}  // namespace hamiltonian_test
