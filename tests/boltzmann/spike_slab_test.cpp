#include "layerwise/layers/energy/spike_slab.hpp"

#include "boltzmann_support.hpp"

namespace spike_slab_test {

using namespace layerwise;
using namespace boltzmann_support;

using Layer = SpikeSlabRBM<double>;

Layer tiny(Index inputs, Index hidden, SpikeSlabFeatures features = SpikeSlabFeatures::spikes) {
  Layer layer{{.hidden = hidden,
               .pool = 2,
               .features = features,
               .rescale = false,
               .training = {.epochs = 0, .rate = 1}}};
  layer.fit(normal_matrix<double>(9, inputs));
  Index seed = 0;
  for (const auto* name : {"weights", "spike_bias", "mu", "log_alpha", "log_lambda", "log_phi"})
    randomize(layer, name, 0.4, ++seed);
  return layer;
}

// exp(-E) for one input, integrated over one unit's slabs, with its spike at h. The first slab
// is raised to `power` in the integral.
double unit_weight(const Layer& layer, Index unit, double v, double h, int power = 0) {
  const auto p = layer.parameters();
  double weight =
      std::exp(h * (p["spike_bias"](unit) - v * v * std::exp(p["log_phi"](0, unit)) / 2));
  for (Index k = 0; k < 2; ++k) {
    const Index slab = k * layer.options().hidden + unit;
    const double a = p["weights"](0, slab) * v;
    const double mu = p["mu"](slab);
    const double alpha = std::exp(p["log_alpha"](slab));
    weight *= integral([&](double s) {
      return (k == 0 && power > 0 ? s : 1) *
             std::exp(a * s * h - alpha * s * s / 2 + alpha * mu * s * h - alpha * mu * mu * h / 2);
    });
  }
  return weight;
}

double density(const Layer& layer, double v) {
  double weight = std::exp(-v * v * std::exp(layer.parameters()["log_lambda"](0)) / 2);
  for (Index unit = 0; unit < 2; ++unit)
    weight *= unit_weight(layer, unit, v, 0) + unit_weight(layer, unit, v, 1);
  return weight;
}

TEST_CASE("free energy, features and samples match integration of the energy") {
  const auto layer = tiny(1, 2);
  const Matrix<double> point{{1.3}};
  const double either = unit_weight(layer, 1, 1.3, 0) + unit_weight(layer, 1, 1.3, 1);
  CHECK(layer.free_energy(point)(0) == doctest::Approx(-std::log(density(layer, 1.3))));
  CHECK(layer.transform(point)(0, 1) == doctest::Approx(unit_weight(layer, 1, 1.3, 1) / either));
  CHECK(tiny(1, 2, SpikeSlabFeatures::slabs).transform(point)(0, 1) ==
        doctest::Approx(unit_weight(layer, 1, 1.3, 1, 1) / either));
  check_samples(layer.sample(12'000, {.sweeps = 30}),
                [&](double v) { return std::exp(-layer.free_energy(Matrix<double>{{v}})(0)); });
}

TEST_CASE("the spike-and-slab gradient matches finite differences") {
  auto layer = tiny(5, 11);
  CHECK(contrast_error(layer, normal_matrix<double>(7, 5, 1), normal_matrix<double>(7, 5, 2)) <
        1e-6);
  CHECK(gradient_error(layer, normal_matrix<double>(6, layer.inputs(), 3)) < 1e-6);
}

TEST_CASE("training raises the exact likelihood of rows with two modes") {
  auto x = normal_matrix<double>(400, 1);
  for (Index r = 0; r < 400; ++r) x(r, 0) = x(r, 0) / 4 + (r % 4 == 0 ? 1.5 : -0.5);
  const auto likelihood = [&](Index epochs) {
    Layer layer{
        {.hidden = 4,
         .pool = 1,
         .rescale = false,
         .training = {.epochs = epochs, .batch = 20, .rate = 0.003, .schedule = Schedule::linear}}};
    layer.fit(x);
    return -mean_energy(layer, x) - std::log(integral([&](double v) {
      return std::exp(-layer.free_energy(Matrix<double>{{v}})(0));
    }));
  };
  CHECK(likelihood(1500) > likelihood(0) + 0.2);
}

TEST_CASE(
    "the spike-and-slab RBM passes the layer checks, and trains alike on any number of threads") {
  CHECK_LAYER(Layer{{.hidden = 7, .training = {.epochs = 2}}}, clustered_matrix<double>(51, 13));
  CHECK(difference_across_thread_counts(Layer{
            {.hidden = 101, .pool = 2, .training = {.epochs = 2, .batch = 64, .rate = 1e-3}}}) <
        1e-9);
}

}  // namespace spike_slab_test
