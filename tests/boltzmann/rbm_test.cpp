#include "layerwise/layers/energy/rbm.hpp"

#include "boltzmann_support.hpp"

namespace rbm_test {

using namespace layerwise;
using namespace boltzmann_support;

using Plain = RBM<Binary, Binary, double>;
using RealVisible = RBM<Gaussian, Binary, SGD, double>;
using RealHidden = RBM<Binary, Gaussian, SGD, double>;
using Rectified = RBM<Binary, NoisyRectified, SGD, double>;

// A model on untouched inputs, with random parameters.
template <class Layer>
Layer tiny(Index inputs, Index hidden, double deviation = 1) {
  Layer layer{{.hidden = hidden, .rescale = false, .training = {.epochs = 0, .rate = 1}}};
  layer.fit(all_bits(inputs));
  Index seed = 0;
  for (const auto* name : {"weights", "hidden_bias", "visible_bias"})
    randomize(layer, name, deviation, ++seed);
  return layer;
}

// The energy's terms that are linear in v or h.
template <class Layer>
double coupling(const Layer& layer, const double* v, const double* h) {
  const auto p = layer.parameters();
  const auto w = p["weights"];
  const auto a = p["visible_bias"];
  const auto b = p["hidden_bias"];
  double sum = 0;
  for (Index i = 0; i < layer.inputs(); ++i) {
    sum += a(i) * v[i];
    for (Index j = 0; j < layer.outputs(); ++j) sum += v[i] * w(i, j) * h[j];
  }
  for (Index j = 0; j < layer.outputs(); ++j) sum += b(j) * h[j];
  return sum;
}

template <class Layer>
double sum_over_hidden(const Layer& layer, const double* v) {
  const auto states = all_bits(layer.outputs());
  double sum = 0;
  for (std::size_t s = 0; s < states.shape()[0]; ++s)
    sum += std::exp(coupling(layer, v, &states(s, 0)));
  return sum;
}

double log_sum_of(const Vector<double>& energies) {
  return std::log(std::accumulate(energies.begin(), energies.end(), 0.0,
                                  [](double sum, double f) { return sum + std::exp(-f); }));
}

// How often each pattern of bits is the end of a chain.
template <class Layer>
std::vector<double> frequencies(const Layer& layer) {
  constexpr Index count = 12'000;
  const auto samples = layer.sample(count, {.sweeps = 25});
  std::vector<double> shares(std::size_t{1} << layer.inputs());
  for (Index r = 0; r < count; ++r) {
    Index pattern = 0;
    for (Index c = 0; c < layer.inputs(); ++c) pattern += Index(samples(r, c)) << c;
    shares[pattern] += 1.0 / count;
  }
  return shares;
}

template <class Layer>
void check_gibbs_against_free_energy(const Layer& layer) {
  const auto energies = layer.free_energy(all_bits(layer.inputs()));
  const auto shares = frequencies(layer);
  for (std::size_t s = 0; s < shares.size(); ++s) {
    CHECK(std::abs(shares[s] - std::exp(-energies(s) - log_sum_of(energies))) < 0.015);
  }
}

TEST_CASE("binary units: free energy, Gibbs frequencies and pseudo-likelihood match enumeration") {
  const auto layer = tiny<Plain>(3, 4);
  const auto v = all_bits(3);
  const auto energies = layer.free_energy(v);
  double pseudo = 0;
  for (Index s = 0; s < 8; ++s) {
    const double weight = sum_over_hidden(layer, &v(s, 0));
    CHECK(energies(s) == doctest::Approx(-std::log(weight)));
    for (const Index bit : {1, 2, 4})
      pseudo += std::log(weight / (weight + sum_over_hidden(layer, &v(s ^ bit, 0)))) / 8;
  }
  CHECK(layer.pseudo_likelihood(v) == doctest::Approx(pseudo));
  CHECK(layer.pseudo_likelihood(v, 2000) == doctest::Approx(pseudo).epsilon(0.02));
  check_gibbs_against_free_energy(layer);
}

TEST_CASE("Gaussian visible units: free energy, samples and likelihood match integration") {
  const auto layer = tiny<RealVisible>(1, 3);
  const double bias = layer.parameters()["visible_bias"](0);
  const auto density = [&](double v) {
    return std::exp(-(v * v + bias * bias) / 2) * sum_over_hidden(layer, &v);
  };
  const Matrix<double> point{{0.7}};
  CHECK(layer.free_energy(point)(0) == doctest::Approx(-std::log(density(0.7))));
  check_samples(layer.sample(12'000, {.sweeps = 40}), density);
  CHECK(std::abs(layer.log_likelihood(point, {.temperatures = 300}).value -
                 std::log(density(0.7) / integral(density))) < 0.03);
}

TEST_CASE("Gaussian hidden units: free energy and Gibbs frequencies match integration") {
  const auto layer = tiny<RealHidden>(3, 1);
  const auto v = all_bits(3);
  const double sum =
      integral([&](double h) { return std::exp(coupling(layer, &v(5, 0), &h) - h * h / 2); });
  CHECK(layer.free_energy(v)(5) == doctest::Approx(-std::log(sum)));
  check_gibbs_against_free_energy(layer);
}

TEST_CASE("noisy rectified units: the free energy is the best state's, and the chain has its law") {
  const auto layer = tiny<Rectified>(1, 1, 2);
  const auto p = layer.parameters();
  const double w = p["weights"](0, 0);
  const double a = p["visible_bias"](0);
  std::array<double, 2> turns_on{};
  for (const double v : {0.0, 1.0}) {
    double best = -HUGE_VAL;
    for (int i = 0; i < 4000; ++i) {
      const double h = i / 400.0;
      best = std::max(best, coupling(layer, &v, &h) - h * h / 2);
    }
    CHECK(layer.free_energy(Matrix<double>{{v}})(0) == doctest::Approx(-best).epsilon(1e-4));
    const double drive = p["hidden_bias"](0) + w * v;
    turns_on[std::size_t(v)] = integral([&](double z) {
      const double h = std::max(0.0, drive + z * std::sqrt(math::sigmoid(drive)));
      return math::sigmoid(a + w * h) * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
    });
  }
  CHECK(std::abs(frequencies(layer)[1] - turns_on[0] / (1 - turns_on[1] + turns_on[0])) < 0.015);
}

TEST_CASE_TEMPLATE("the contrast's gradient matches finite differences", L, Plain, RealVisible,
                   RealHidden, Rectified) {
  auto layer = tiny<L>(5, 11);
  CHECK(contrast_error(layer, clustered_matrix<double>(7, 5),
                       clustered_matrix<double>(7, 5, 2, 1)) < 1e-6);
}

TEST_CASE("annealing is within 0.1 nat of the exact log Z with 15 hidden units") {
  const auto layer = tiny<Plain>(12, 15);
  const auto estimate = layer.log_partition({.temperatures = 1000});
  const double miss = std::abs(estimate.value - log_sum_of(layer.free_energy(all_bits(12))));
  CHECK(miss < 0.1);
  CHECK(miss < 4 * estimate.error);
  CHECK(estimate.error < 0.05);
}

TEST_CASE("CD and PCD raise the exact likelihood of held-out rows") {
  const auto bits = [](Index seed) {
    return Matrix<double>(clustered_matrix<double>(300, 10, 4, seed) > 0.5);
  };
  const auto likelihood = [&](const Plain& layer) {
    return -mean_energy(layer, bits(1)) - log_sum_of(layer.free_energy(all_bits(10)));
  };
  const double untrained = likelihood(Plain({.hidden = 8, .training = {.epochs = 0}}).fit(bits(0)));
  for (const bool persistent : {false, true}) {
    Plain layer{{.hidden = 8,
                 .sweeps = 2,
                 .persistent = persistent,
                 .training = {.epochs = 60, .batch = 20}}};
    CHECK(likelihood(layer.fit(bits(0))) > untrained + 1);
  }
}

TEST_CASE("input that binary units cannot model is mapped, and samples come back in its units") {
  const Matrix<double> unit = clustered_matrix<double>(100, 8) > 0.5;
  const Plain fresh{{.hidden = 6, .training = {.epochs = 5}}};
  auto layer = fresh;
  const Matrix<double> bytes = unit * 255;
  CHECK(largest_difference(layer.fit_transform(bytes), Plain(fresh).fit_transform(unit)) < 1e-9);
  for (const double value : layer.sample(4, {.sweeps = 3}))
    CHECK(std::abs(value * (value - 255)) < 1e-6);
}

TEST_CASE("RBMs pass the layer checks, and train alike on any number of threads") {
  CHECK_LAYER(Plain{{.hidden = 9, .training = {.epochs = 2}}}, clustered_matrix<double>(50, 13));
  CHECK_LAYER(RealVisible{{.hidden = 9, .training = {.epochs = 2}}}, normal_matrix<double>(50, 13));
  CHECK(difference_across_thread_counts(Plain{
            {.hidden = 150, .sweeps = 2, .training = {.epochs = 2, .batch = 64, .rate = 1e-3}}}) <
        1e-9);
}

}  // namespace rbm_test
