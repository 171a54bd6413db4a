#pragma once

#include <vector>

#include "layerwise/core/error.hpp"
#include "layerwise/kernels/blas.hpp"
#include "layerwise/kernels/linalg/lapack.hpp"
#include "layerwise/kernels/linalg/tridiagonal.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Eigenvalues in descending order, with one eigenvector per column.
template <Real T>
struct EigenPairs {
  std::vector<double> values;
  Buffer<T> vectors;
};

// The leading eigenpairs of a tridiagonal matrix, by LAPACK's divide and conquer.
template <Real T>
EigenPairs<T> eigenpairs_of(std::vector<T> diagonal, std::vector<T> off_diagonal, Index count) {
  const Index n = std::ssize(diagonal);
  Buffer<T> all(n, n);
  // Sized by the formula: LAPACK's own query rounds the size down when it returns it as a float.
  xt::uvector<T> work(1 + 4 * n + n * n);
  std::vector<int> integers(3 + 5 * n);
  const SerialBlas serial;
  int info = 0;
  lapack::stedc('I', int(n), diagonal.data(), off_diagonal.data(), all.view().data,
                int(all.view().stride), work.data(), int(work.size()), integers.data(),
                int(integers.size()), info);
  if (info != 0) throw Diverged("LAPACK's eigensolver did not converge (code ", info, ")");

  EigenPairs<T> pairs{{diagonal.rbegin(), diagonal.rbegin() + count}, Buffer<T>(n, count)};
  copy_transposed(Block<T>{all.view().row(n - 1), count, n, -all.view().stride},
                  pairs.vectors.view());
  return pairs;
}

/// Returns the leading `count` eigenpairs of a positive semidefinite matrix, computed in `Work`.
/// Only the lower triangle is read.
template <Real T, Real Work = T, class Stored>
EigenPairs<T> symmetric_eigen(Block<Stored> matrix, Index count) {
  constexpr Index largest = 32'000;  // LAPACK counts its workspace in 32 bits
  const Index n = matrix.rows;
  if (n > largest) {
    throw InvalidInput("a full eigendecomposition of size ", n, " was needed; allowed: at most ",
                       largest);
  }
  double peak = 0;
  for (Index r = 0; r < n; ++r) peak = std::max<double>(peak, std::abs(matrix(r, r)));
  const double unit = std::isnormal(peak) ? std::ldexp(1.0, std::ilogb(peak)) : 1;
  Buffer<Work> lower(n, n, 0);
  for (Index r = 0; r < n; ++r) {
    std::transform(matrix.row(r), matrix.row(r) + r + 1, &lower(r, 0),
                   [by = 1 / unit](double value) { return static_cast<Work>(value * by); });
  }
  Tridiagonal<Work> reduced(std::move(lower));
  auto found = eigenpairs_of(reduced.diagonal, reduced.off_diagonal, count);
  reduced.back_transform(found.vectors.view());

  for (double& value : found.values) value *= unit;
  EigenPairs<T> pairs{std::move(found.values), Buffer<T>(n, count)};
  copy(found.vectors.view(), pairs.vectors.view());
  return pairs;
}

/// Returns the singular values in descending order. They come from the smaller Gram matrix in
/// double, so those below 1e-8 of the largest are inaccurate.
template <Real T>
Vector<double> singular_values(Block<const T> matrix) {
  const Index count = std::min(matrix.rows, matrix.cols);
  Buffer<double> tall(std::max(matrix.rows, matrix.cols), count);
  count == matrix.cols ? copy(matrix, tall.view()) : copy_transposed(matrix, tall.view());
  Buffer<double> gram(count, count, 0);
  lower_gram(gram.view(), tall.view());
  const auto squares = symmetric_eigen<double>(gram.view(), count).values;
  auto values = filled_vector(count, 0.0);
  for (Index k = 0; k < count; ++k) values(k) = std::sqrt(std::max(squares[k], 0.0));
  return values;
}

/// Makes the largest-magnitude entry of each column positive, so that signs are independent of the
/// solver.
template <Real T>
void fix_signs(Block<T> vectors) {
  std::vector<T> largest(vectors.cols);
  for (Index r = 0; r < vectors.rows; ++r) {
    for (Index c = 0; c < vectors.cols; ++c) {
      // The margin makes the first of two equal entries win, regardless of rounding.
      const bool larger = std::abs(vectors(r, c)) > T(1.0001) * std::abs(largest[c]);
      largest[c] = larger ? vectors(r, c) : largest[c];
    }
  }
  for (Index r = 0; r < vectors.rows; ++r) {
    for (Index c = 0; c < vectors.cols; ++c) vectors(r, c) *= largest[c] < 0 ? T{-1} : T{1};
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
