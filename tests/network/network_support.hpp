#pragma once

#include "layerwise/network.hpp"
#include "support.hpp"

namespace network_support {

using namespace layerwise;
using namespace support;

/// A network on its own, with random arrays. Its loss is the dot product of its output with fixed
/// numbers, and its rows are channels-last.
template <Real T>
struct Bench {
  detail::ModuleChain<T> chain;
  Matrix<T> x;
  Matrix<T> weights;  // of the loss
  Matrix<T> out;
  std::vector<Matrix<T>> gradients;

  Bench(ImageShape image, Index rows, const auto& network)
      : chain(image), x(normal_matrix<T>(rows, image.size())) {
    chain.add("network", network);
    randomize();
  }

  void randomize() {
    Index seed = 0;
    for (auto& array : chain.arrays()) {
      const Index height = array.shape.size() == 2 ? array.shape[0] : 1;
      fill_normal(array.parameter.value.resize(height, array.shape.back()), Random(++seed), 0.5);
    }
    weights = normal_matrix<T>(block_of(x).rows, chain.shape(chain.size()).size(), 1);
  }

  double run(bool backward, bool bfloat16 = false) {
    const Index rows = block_of(x).rows;
    detail::NetworkExecutor<T> executor(chain, true);
    executor.start(rows);
    detail::copy(block_of(x), executor.value(0));
    executor.join({.rows = rows, .bfloat16 = bfloat16});
    executor.forward({0, chain.size()});
    out = to_matrix(executor.value(chain.size()));
    if (backward) {
      detail::copy(block_of(weights), executor.slope(chain.size()));
      executor.backward({0, chain.size()});
      gradients.clear();
      for (std::size_t a = 0; a < chain.arrays().size(); ++a) {
        gradients.push_back(to_matrix(executor.gradient(a)));
      }
    }
    return std::inner_product(out.begin(), out.end(), weights.begin(), 0.0);
  }
};

/// Images of 8 x 8 with one bright bar at a random position. Row r's is upright if r is odd.
inline Matrix<float> bars(Index rows, Index seed = 0) {
  auto x = normal_matrix(rows, 64, seed);
  for (float& value : x) value *= 0.05F;
  for (Index r = 0; r < rows; ++r) {
    const Index position = 2 + Random(seed).below(4, r);
    for (Index i = 1; i < 7; ++i) x(r, r % 2 == 1 ? i * 8 + position : position * 8 + i) += 1;
  }
  return x;
}

}  // namespace network_support
