#include "layerwise/finetune/deep_boltzmann.hpp"

#include <cmath>
#include <vector>

#include "support.hpp"

namespace deep_boltzmann_test {

using namespace layerwise;
using namespace support;

using Machine = RBM<Binary, Binary, double>;
using Deep = DeepBoltzmannMachine<Stack<Machine, Machine, Machine>>;

constexpr std::array<Index, 4> widths{4, 3, 3, 2};

// Row i has the bits of states[i].
Matrix<double> rows_of(const std::vector<Index>& states) {
  auto x = empty_matrix<double>(std::ssize(states), 4);
  for (std::size_t r = 0; r < states.size(); ++r) {
    for (Index c = 0; c < 4; ++c) x(r, c) = double(states[r] >> c & 1);
  }
  return x;
}

const std::vector<Index> seen{3, 3, 3, 12, 12, 12, 7, 14};

Matrix<double> data() {
  std::vector<Index> states(128);
  for (std::size_t r = 0; r < states.size(); ++r) states[r] = seen[r % seen.size()];
  return rows_of(states);
}

Deep machine(Index epochs) {
  const Training training{.epochs = 20, .batch = 32, .rate = 0.02};
  const auto layer = [&](Index l) { return Machine{{.hidden = widths[l], .training = training}}; };
  return Deep(
      Stack{layer(1), layer(2), layer(3)}.fit(data()),
      {.mean_field = 60, .sweeps = 2, .training = {.epochs = epochs, .batch = 64, .rate = 0.01}});
}

// The sum over hidden states of exp(-energy), for each visible state.
std::vector<double> enumerated(const Deep& model) {
  std::vector<double> energies(1 << 12);
  const auto parameters = model.parameters();
  for (Index l = 0, first = 0; l < 4; first += widths[l++]) {
    const auto bias = parameters[text("bias.", l)];
    const auto weights = parameters[text("weights.", std::min<Index>(l, 2))];
    for (Index state = 0; state < 1 << 12; ++state) {
      for (Index i = 0; i < widths[l]; ++i) {
        if ((state >> (first + i) & 1) == 0) continue;
        energies[state] -= bias(i);
        for (Index j = 0; l < 3 && j < widths[l + 1]; ++j) {
          energies[state] -= double(state >> (first + widths[l] + j) & 1) * weights(i, j);
        }
      }
    }
  }
  std::vector<double> sums(16);
  for (Index state = 0; state < 1 << 12; ++state) sums[state % 16] += std::exp(-energies[state]);
  return sums;
}

double sum_of(const std::vector<double>& v) { return std::accumulate(v.begin(), v.end(), 0.0); }

double log_likelihood(const Deep& model) {
  const auto weights = enumerated(model);
  double total = 0;
  for (const Index state : seen) total += std::log(weights[state] / sum_of(weights));
  return total / double(seen.size());
}

Deep with_random_weights(double deviation) {
  auto model = machine(0).fit(data());
  Index position = 0;
  for (auto entry : model.parameters()) {
    if (!entry.first.starts_with("weights") && !entry.first.starts_with("bias")) continue;
    for (double& value : entry.second) value = deviation * Random(1).normal<double>(position++);
  }
  return model;
}

TEST_CASE("the mean-field free energy bounds the enumerated one, closely") {
  const auto model = with_random_weights(0.6);
  const auto exact = enumerated(model);
  for (Index state = 0; state < 16; ++state) {
    const double difference = model.free_energy(rows_of({state}))(0) + std::log(exact[state]);
    CHECK(difference >= 0);
    CHECK(difference < 0.2);
  }
}

TEST_CASE("a deep machine's samples follow its enumerated distribution") {
  const auto model = with_random_weights(1);
  const auto exact = enumerated(model);
  constexpr Index count = 20'000;
  const auto samples = model.sample(count, {.sweeps = 20});
  std::vector<double> shares(16);
  for (Index r = 0; r < count; ++r) {
    const double state = samples(r, 0) + 2 * samples(r, 1) + 4 * samples(r, 2) + 8 * samples(r, 3);
    shares[std::lround(state)] += 1.0 / count;
  }
  for (Index state = 0; state < 16; ++state) {
    const double p = exact[state] / sum_of(exact);
    CHECK(std::abs(shares[state] - p) < 4 * std::sqrt(p / count) + 1e-4);
  }
}

TEST_CASE("a deep machine's gradient matches finite differences of its bound") {
  auto model = with_random_weights(0.6);
  const auto real = rows_of({3, 12, 7});
  const auto dreamt = rows_of({1, 15, 6});
  CHECK(gradient_error(model, model.gradient(real, dreamt), [&] {
          const auto a = model.free_energy(real);
          const auto b = model.free_energy(dreamt);
          return (a(0) + a(1) + a(2) - b(0) - b(1) - b(2)) / 3;
        }) < 1e-6);
}

TEST_CASE("joint training raises the exact likelihood") {
  const double before = log_likelihood(machine(0).fit(data()));
  const double after = log_likelihood(machine(300).fit(data()));
  CHECK(before > -std::log(16.0));
  CHECK(after > before + 0.1);
  CHECK_LAYER(machine(2), data());
}

TEST_CASE("threads do not change a deep machine's training") {
  const auto x = clustered_matrix<double>(128, 60);
  const Machine layer{{.hidden = 70, .training = {.epochs = 2, .rate = 0.01}}};
  Deep model(Stack{layer, layer, layer}.fit(x), {.training = {.epochs = 3, .rate = 0.001}});
  const auto together = model.fit(x).transform(x);
  const detail::ThreadLimit one(1);
  CHECK(largest_difference(model.fit(x).transform(x), together) < 1e-8);
}

}  // namespace deep_boltzmann_test
