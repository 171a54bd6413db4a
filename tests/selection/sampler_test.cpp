#include "layerwise/selection/sampler.hpp"

#include <set>

#include "support.hpp"

namespace sampler_test {

using namespace layerwise;

TEST_CASE("draws follow their distributions") {
  for (const auto sampling : {Sampling::random, Sampling::quasi_random}) {
    constexpr Index count = 4000;
    std::array<Index, 6> hits{};
    for (Index trial = 0; trial < count; ++trial) {
      Sampler draw(Random(3), trial, sampling);
      const bool low = draw.uniform(2, 6) < 3;
      const bool small = draw.log_uniform(1e-6, 1e-2) < 1e-5;
      hits[0] += static_cast<Index>(low);
      hits[1] += static_cast<Index>(small);
      hits[2] += static_cast<Index>(draw.integer(-1, 2) == 2);
      hits[3] += static_cast<Index>(draw.log_integer(1, 40) == 1);  // log 3 over log 81
      hits[4] += static_cast<Index>(draw.choice({'a', 'b', 'c', 'd'}) == 'a');
      hits[5] += 4 * static_cast<Index>(low && small);
    }
    for (const Index hit : hits) CHECK(std::abs(double(hit) / count - 0.25) < 0.04);
  }
}

TEST_CASE("quasi-random trials fill every cell of a grid once") {
  std::set<std::array<Index, 3>> cells;
  for (Index trial = 0; trial < 4 * 9 * 5; ++trial) {
    Sampler draw(Random(1), trial, Sampling::quasi_random);
    cells.insert({draw.integer(1, 4), draw.integer(1, 9), draw.integer(1, 5)});
  }
  CHECK(cells.size() == 4 * 9 * 5);
}

TEST_CASE("a range that cannot be drawn from is rejected") {
  Sampler draw(Random(), 0, Sampling::random);
  CHECK_THROWS_CONTAINING(InvalidOption, "uniform got 2 to 1", draw.uniform(2, 1));
  CHECK_THROWS_CONTAINING(InvalidOption, "finite", draw.uniform(0, NAN));
  CHECK_THROWS_CONTAINING(InvalidOption, "above 0", draw.log_uniform(0, 1));
  CHECK_THROWS_CONTAINING(InvalidOption, "from 1", draw.log_integer(0, 1));
  CHECK_THROWS_CONTAINING(InvalidOption, "at least one", draw.choice<int>({}));
  CHECK(draw.integer(7, 7) == 7);
  CHECK(draw.log_uniform(0.1, 0.1) == 0.1);
}

}  // namespace sampler_test
