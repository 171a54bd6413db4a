#include "layerwise/layers/linear/pca.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

// What a wide layer of untrained rectifiers gives.
Matrix<float> rectified(Index rows, Index width) {
  const auto x = pixels(rows);
  Buffer<float> weights(784, width);
  fill_normal(weights.view(), Random(), 0.03);
  auto result = empty_matrix<float>(rows, width);
  detail::multiply_in_parallel(block_of(result), block_of(x), weights.view());
  for (float& value : result) value = std::max(value, 0.0F);
  return result;
}

const bool added =
    add("pca_60000x784_k256",
        [](auto& state) {
          time_pca(state, PCA{{.components = 256}}, pixels(60'000));
          count_work(state, 60'000.0 * 784 * (392 + 256));
        }) &&
    add("pca_10000x800_k100",
        [](auto& state) { time_pca(state, PCA{{.components = 100}}, rectified(10'000, 800)); }) &&
    add("pca_5000x2000_k200",
        [](auto& state) { time_pca(state, PCA{{.components = 200}}, rectified(5000, 2000)); }) &&
    add("pca_4096x5000_k4",
        [](auto& state) { time_pca(state, PCA{{.components = 4}}, rectified(4096, 5000)); });

}  // namespace
