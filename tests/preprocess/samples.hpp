#pragma once

#include <vector>

#include "support.hpp"

namespace samples {

using namespace layerwise;
using namespace support;

/// A copy of `x` with `change(value)` in each cell.
template <class T, class Change>
Matrix<T> mapped(Matrix<T> x, Change change) {
  for (T& value : x) value = static_cast<T>(change(value));
  return x;
}

template <class T>
Matrix<T> scaled(const Matrix<T>& x, double factor) {
  return mapped(x, [=](double value) { return value * factor; });
}

/// Small whole numbers, zero where a normal number is below `cut`.
template <class T = float>
Matrix<T> counts(Index rows, Index cols, Index seed = 0, double cut = 0.5) {
  return mapped(normal_matrix<T>(rows, cols, seed),
                [=](double value) { return value > cut ? std::ceil(3 * (value - cut)) : 0; });
}

/// The sparse form of `x` that stores its zeros too.
inline SparseMatrix with_stored_zeros(const Matrix<float>& x) {
  const auto ones = to_sparse(mapped(x, [](float) { return 1; }));
  return ones.with_values(std::vector<float>(x.begin(), x.end()));
}

/// Divides by rows - 1.
template <class T>
Matrix<double> covariance(const Matrix<T>& matrix) {
  const auto x = block_of(matrix);
  std::vector<double> mean(x.cols);
  auto result = empty_matrix<double>(x.cols, x.cols);
  result.fill(0);
  for (Index r = 0; r < x.rows; ++r) {
    for (Index c = 0; c < x.cols; ++c) mean[c] += x(r, c) / double(x.rows);
  }
  for (Index r = 0; r < x.rows; ++r) {
    for (Index i = 0; i < x.cols; ++i) {
      for (Index j = 0; j < x.cols; ++j) {
        result(i, j) += (x(r, i) - mean[i]) * (x(r, j) - mean[j]) / double(x.rows - 1);
      }
    }
  }
  return result;
}

inline Matrix<double> identity(Index size) {
  auto result = empty_matrix<double>(size, size);
  result.fill(0);
  for (Index i = 0; i < size; ++i) result(i, i) = 1;
  return result;
}

/// The generic checks, and that dense, sparse and stored zeros train and transform alike.
template <KeepsSparsity L>
void check_sparse_layer(L layer, const Matrix<float>& x = counts(60, 21)) {
  CHECK_LAYER(layer, x);
  const Matrix<float> dense = layer.fit_transform(x);
  const SparseMatrix sparse = layer.fit_transform(to_sparse(x));
  CHECK(sparse.non_zeros() <= to_sparse(x).non_zeros());
  CHECK(largest_difference(to_dense(sparse), dense) < 1e-5);
  CHECK(largest_difference(to_dense(layer.fit_transform(with_stored_zeros(x))), dense) < 1e-5);
}

}  // namespace samples
