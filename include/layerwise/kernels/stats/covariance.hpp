#pragma once

#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "layerwise/kernels/stats/principal_axes.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// As `require_axes`, for a layer that holds a columns-by-columns matrix.
template <Real T>
void require_covariance(std::string_view owner, const Rows<T>& x, Index widest) {
  require_axes(owner, x, 1);
  if (x.cols() > widest) {
    throw InvalidInput(owner, ": the input has ", x.cols(), " columns; allowed: at most ", widest,
                       ". Put PCA or SelectActive below it");
  }
}

// Calls `take(c, products)` with the sums of column c times each column up to c.
template <Real T, std::invocable<Index, const double*> Take>
void for_each_column_product(const BasicSparseMatrix<T>& x, Take&& take) {
  const auto by_column = transpose(x);
  const double work = pass_cost * (double(x.cols()) * double(x.cols()) + double(x.non_zeros()));
  run_team(team_size(work, x.cols()), [&](const Worker& worker) {
    std::vector<double> products(x.cols());
    for (Index c = worker.rank(); c < x.cols(); c += worker.size()) {
      std::fill_n(products.begin(), c + 1, 0.0);
      const auto column = by_column.row(c);
      for (Index k = 0; k < column.size; ++k) {
        const auto row = x.row(column.columns[k]);
        const double value = column.values[k];
        for (Index i = 0; i < row.size && row.columns[i] <= c; ++i) {
          products[row.columns[i]] += value * row.values[i];
        }
      }
      take(c, products.data());
    }
  });
}

/// Returns the population covariance of the columns of `x`, each multiplied by its `factor`. `x`
/// needs at least 2 rows. The upper triangle is zero.
template <Real T>
Buffer<T> scaled_covariance(const Rows<T>& x, const ColumnStatistics& statistics,
                            std::span<const double> factor) {
  const Index size = x.cols();
  const auto rows = static_cast<double>(x.rows());
  Buffer<T> result(size, size);
  const auto write_row = [&](Index r, auto covariance) {
    T* out = result.view().row(r);
#pragma omp simd
    for (Index c = 0; c <= r; ++c) out[c] = static_cast<T>(covariance(c) * factor[r] * factor[c]);
    std::fill(out + r + 1, out + size, T{0});
  };
  if (x.is_sparse() && detail::has_few_pairs(x.sparse())) {
    const auto& mean = statistics.mean;
    detail::for_each_column_product(x.sparse(), [&](Index r, const double* products) {
      write_row(r, [&](Index c) { return products[c] / rows - mean[r] * mean[c]; });
    });
    return result;
  }
  const CentredRows<T> z(x, statistics);
  const auto scatter = z.scatter();
  const double unit = z.to_variance() * (rows - 1) / rows;
  for (Index r = 0; r < size; ++r) write_row(r, [&](Index c) { return scatter(r, c) * unit; });
  return result;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
