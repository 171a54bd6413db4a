#include "layerwise/report/tsne.hpp"
#include "support.hpp"
#include "trustworthiness.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

void time_tsne(benchmark::State& state) {
  const auto x = whitened(50, 4096);
  Matrix<float> embedding;
  for ([[maybe_unused]] auto _ : state) embedding = tsne(x);
  state.counters["trustworthiness"] = trustworthiness(x, embedding);
}

// The recall is that of the first 1,000 rows.
void time_neighbours(benchmark::State& state, Index rows) {
  constexpr Index k = 15;
  constexpr Index checked = 1000;
  const auto data = whitened(50, rows);
  const auto x = as_rows<float>(data);
  Neighbours<float> found;
  for ([[maybe_unused]] auto _ : state) found = nearest_neighbours(x, k);
  const auto truth =
      NeighbourIndex(x, {.exact = true}).nearest(Rows<float>(block_of(data).top(checked)), k + 1);
  double hits = 0;
  for (Index r = 0; r < checked; ++r) {
    for (Index i = 0; i < k; ++i) hits += found.distances(r, i) <= truth.distances(r, k) ? 1 : 0;
  }
  state.counters["recall"] = hits / (checked * k);
}

const bool added =
    add("tsne_4096x50", time_tsne) &&
    add("neighbours_4000x50_k15", [](auto& state) { time_neighbours(state, 4000); }) &&
    add("neighbours_40000x50_k15", [](auto& state) { time_neighbours(state, 40'000); });

}  // namespace
