#pragma once

#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

template <class Number>
void reserve(std::vector<Number>& numbers, Index count) {
  numbers.reserve(count);
  prefer_huge_pages(numbers.data(), count * sizeof(Number));
}

/// Returns `count` zeros, in huge pages if the vector is large.
template <class Number>
std::vector<Number> large_vector(Index count) {
  std::vector<Number> numbers;
  reserve(numbers, count);
  numbers.resize(count);
  return numbers;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
