#include "layerwise/layers/clusters/k_means.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

void time_k_means(benchmark::State& state, const Matrix<float>& x, Index clusters) {
  KMeans layer{{.clusters = clusters, .code = KMeansCode::nearest}};
  for ([[maybe_unused]] auto _ : state) layer.fit(x);
  const auto rows = as_rows<float>(x);
  const auto centres = layer.centres();
  Buffer<float> columns(rows.cols(), clusters);
  detail::copy_transposed(block_of(centres), columns.view());
  detail::NearestDistances<float> distances(rows);
  distances.add_centres(columns.view());
  state.counters["error"] =
      std::ranges::fold_left(distances.values(), 0.0, std::plus()) / rows.rows();
}

const bool added =
    add("k_means_20000x784_k256", [](auto& state) { time_k_means(state, pixels(20'000), 256); }) &&
    add("k_means_60000x32_k100",
        [](auto& state) { time_k_means(state, whitened(32, 60'000), 100); });

}  // namespace
