#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

// Multiply-adds on registers alone, on every thread: the limit that training is measured against.
void peak(benchmark::State& state) {
  using V = Pack<float>;
  constexpr Index rounds = 10'000'000;
  constexpr std::size_t chains = 12;  // enough to hide each one's latency
  const int threads = omp_get_max_threads();
  for ([[maybe_unused]] auto _ : state) {
    detail::run_team(threads, [](const Worker& worker) {
      const V factor(1 / float(2 + worker.rank()));
      std::array<V, chains> sums;
#pragma GCC unroll 12
      for (std::size_t c = 0; c < chains; ++c) sums[c] = V(float(c));
      for (Index round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
        for (V& sum : sums) sum = xsimd::fma(sum, factor, factor);
      }
      V total(0);
#pragma GCC unroll 12
      for (const V& sum : sums) total += sum;
      benchmark::DoNotOptimize(detail::sum_lanes<float>(total));
    });
  }
  count_work(state, double(V::size * chains * rounds * threads));
}

const bool added = add("peak_float32", peak);

}  // namespace
