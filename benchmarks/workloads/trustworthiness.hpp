#pragma once

#include "layerwise/core/input.hpp"
#include "layerwise/kernels/neighbours.hpp"
#include "support.hpp"

namespace workloads {

/// Venna and Kaski's measure: 1, less a penalty for each of a point's 5 neighbours in the picture
/// by how far it ranks beyond 5 in the input.
inline double trustworthiness(const Matrix<float>& x, const Matrix<float>& embedding) {
  using namespace layerwise;
  constexpr Index k = 5;
  const auto rows = block_of(x);
  const auto near = nearest_neighbours(as_rows<float>(embedding), k, {.exact = true}).rows;
  double penalty = 0;
  std::vector<double> distances(rows.rows);
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < rows.rows; ++j) {
      distances[j] = sum_cells<float>({j, j + 1}, {0, rows.cols}, [&](auto at) {
        const auto difference = at(rows) - at.load(rows.row(i));
        return difference * difference;
      });
    }
    for (Index n = 0; n < k; ++n) {
      const Index rank = std::count_if(distances.begin(), distances.end(),
                                       [&](double d) { return d < distances[near(i, n)]; });
      penalty += double(std::max<Index>(rank - k, 0));
    }
  }
  return 1 - 2 * penalty / double(rows.rows * k * (2 * rows.rows - 3 * k - 1));
}

}  // namespace workloads
