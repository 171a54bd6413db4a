#include "layerwise/core/random.hpp"

#include "support.hpp"

namespace random_test {

using namespace layerwise;

constexpr Index count = 200'000;

double mean_of(const std::function<double(Index)>& value) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += value(i);
  return sum / count;
}

TEST_CASE_TEMPLATE("a pack holds the numbers that its positions give one at a time", T, float,
                   double) {
  const Random random(5);
  std::array<T, Pack<T>::size> uniform{};
  std::array<T, Pack<T>::size> normal{};
  random.uniform<Pack<T>>(37).store_unaligned(uniform.data());
  random.normal<Pack<T>>(37).store_unaligned(normal.data());
  for (std::size_t i = 0; i < uniform.size(); ++i) {
    CHECK(uniform[i] == random.uniform<T>(37 + Index(i)));
    CHECK(normal[i] == doctest::Approx(random.normal<T>(37 + Index(i))).epsilon(1e-5));
  }
}

TEST_CASE("normal numbers have the moments and the tails of a Gaussian") {
  const auto z = [](Index i) { return Random(1).normal<double>(i); };
  CHECK(std::abs(mean_of(z)) < 0.01);
  CHECK(mean_of([&](Index i) { return std::pow(z(i), 2); }) == doctest::Approx(1).epsilon(0.006));
  CHECK(mean_of([&](Index i) { return std::pow(z(i), 4); }) == doctest::Approx(3).epsilon(0.02));
  CHECK(std::abs(mean_of([&](Index i) { return z(i) > 2; }) - std::erfc(std::sqrt(2.0)) / 2) <
        1e-3);
}

TEST_CASE("neighbouring positions, seeds and forks are uncorrelated") {
  const auto u = [](Random random, Index i) { return random.uniform<double>(i) - 0.5; };
  const Random base(0);
  CHECK(std::abs(mean_of([&](Index i) { return u(base, i) * u(base, i + 1); })) < 7e-4);
  CHECK(std::abs(mean_of([&](Index i) { return u(base, i) * u(Random(1), i); })) < 7e-4);
  CHECK(std::abs(mean_of([&](Index i) { return u(base.fork(i), 0) * u(base.fork(i + 1), 0); })) <
        7e-4);
  CHECK(std::abs(mean_of([&](Index i) { return u(base, i) * u(base, i); }) - 1.0 / 12) < 7e-4);
}

TEST_CASE("every order of three is equally likely") {
  std::map<std::vector<Index>, int> seen;
  for (Index seed = 0; seed < 6000; ++seed) ++seen[Random(seed).permutation(3)];
  CHECK(seen.size() == 6);
  for (const auto& entry : seen) CHECK(std::abs(entry.second - 1000) < 110);
}

}  // namespace random_test
