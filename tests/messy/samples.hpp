#pragma once

#include <vector>

#include "support.hpp"

namespace messy {

using layerwise::Index;
using layerwise::Matrix;

/// Rows of unit variance around centres of deviation `spread`. Row r is in blob r % `count`.
inline Matrix<float> blobs(Index rows, Index cols, Index count, float spread, Index seed = 0) {
  const auto centres = support::normal_matrix(count, cols, seed + 500);
  auto x = support::normal_matrix(rows, cols, seed);
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < cols; ++c) x(r, c) += spread * centres(r % count, c);
  }
  return x;
}

inline std::vector<int> classes_in_turn(Index rows, Index count) {
  std::vector<int> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = int(r % count);
  return labels;
}

inline void fill_row(Matrix<float>& x, Index row, float value) {
  std::fill_n(&x(row, 0), x.shape()[1], value);
}

inline double row_squared_distance(const Matrix<float>& a, Index i, const Matrix<float>& b,
                                   Index j) {
  double sum = 0;
  for (std::size_t c = 0; c < a.shape()[1]; ++c) sum += std::pow(double(a(i, c)) - b(j, c), 2);
  return sum;
}

}  // namespace messy
