#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "layerwise/kernels/stats/non_zeros.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the binary exponent that scales the largest labelled value to 2^450. Sums of products
// then cannot overflow, and underflow as little as possible.
inline int safe_exponent(const Rows<double>& x, const std::vector<Index>& labelled) {
  constexpr int highest = 450;
  constexpr int lowest = -480;
  const auto magnitudes = max_deviations_by_row(x, std::vector<double>(x.cols()));
  std::vector<double> sizes;
  for (const Index row : labelled) {
    if (magnitudes[row] > 0) sizes.push_back(magnitudes[row]);
  }
  if (sizes.empty()) return 0;
  const auto median = sizes.begin() + (std::ssize(sizes) - 1) / 2;
  std::nth_element(sizes.begin(), median, sizes.end());
  const double largest = *std::max_element(median, sizes.end());
  const int exponent = highest - std::ilogb(largest);
  if (std::ilogb(*median) + exponent < lowest) {
    throw InvalidInput("the largest feature magnitude is ", largest, ", but the median row's is ",
                       *median, "; their products exceed the range of double");
  }
  return exponent;
}

// Returns the features times a power of two, which is exact and preserves all rankings.
inline Rows<double> rescaled(const Rows<double>& x, const std::vector<Index>& labelled) {
  const int exponent = safe_exponent(x, labelled);
  // Applied as two factors, since a single one may overflow.
  const auto scale = [first = std::ldexp(1.0, exponent / 2),
                      second = std::ldexp(1.0, exponent - exponent / 2)](Block<const double> in,
                                                                         Block<double> out) {
    for_cells(out, [=](Cells<double> at) { at.store(out, at(in) * first * second); });
  };
  if (x.is_sparse()) return Rows<double>(map_values(x.sparse(), scale));
  const auto read = [x, scale](Selection selection, Block<double> out) {
    x.read(selection, out);
    scale(out, out);
  };
  return {x.rows(), x.cols(), read, x.widest()};
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
