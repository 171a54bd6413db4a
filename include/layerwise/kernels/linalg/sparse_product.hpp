#pragma once

#include <vector>

#include "layerwise/core/rows.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

/// Adds the product of a sparse row and `weights` to `out`, in the given columns.
template <Real T>
[[gnu::flatten]] void add_product(T* out, SparseRow<T> row, ConstBlock<T> weights, Range cols) {
  using V = Pack<T>;
  constexpr Index width = Cells<T>::width;
  // Up to eight packs of the result stay in registers across the weight rows.
  const auto add = [&]<std::size_t Packs>(Index first, Index count) {
    std::array<V, Packs> sums;
    const auto cells = [=](std::size_t p) {
      return Cells<T>{0, first + Index(p) * width, Packs > 1 ? width : count};
    };
#pragma GCC unroll 8
    for (std::size_t p = 0; p < Packs; ++p) sums[p] = cells(p).load(out);
    for (Index i = 0; i < row.size; ++i) {
      const T* w = weights.row(row.columns[i]);
#pragma GCC unroll 8
      for (std::size_t p = 0; p < Packs; ++p) sums[p] += cells(p).load(w) * row.values[i];
    }
#pragma GCC unroll 8
    for (std::size_t p = 0; p < Packs; ++p) cells(p).store(out, sums[p]);
  };
  Index c = cols.begin;
  for (; c + 8 * width <= cols.end; c += 8 * width) add.template operator()<8>(c, width);
  for (; c + 2 * width <= cols.end; c += 2 * width) add.template operator()<2>(c, width);
  for (; c + width <= cols.end; c += width) add.template operator()<1>(c, width);
  if (c < cols.end) add.template operator()<1>(c, (cols.end - c) % width);
}

/// Whether a sparse product is faster than densifying the rows.
template <Real T>
bool is_mostly_zeros(const BasicSparseMatrix<T>& x) {
  return 6 * double(x.non_zeros()) < double(x.rows()) * double(x.cols());
}

// Returns the cost of one row-by-column product, in dense multiply-adds.
template <Real T>
double row_cost(const Rows<T>& x) {
  const bool skips_zeros = x.is_sparse() && is_mostly_zeros(x.sparse());
  return skips_zeros ? 6 * double(x.sparse().non_zeros()) / double(x.rows()) : double(x.cols());
}

}  // namespace detail

/// out = the selected rows of `x`, times `weights`, on this thread.
template <Real T>
void multiply(Block<T> out, const BasicSparseMatrix<T>& x, Selection rows, ConstBlock<T> weights) {
  for (Index r = 0; r < rows.size(); ++r) {
    std::fill_n(out.row(r), out.cols, T{0});
    detail::add_product(out.row(r), x.row(rows[r]), weights, {0, out.cols});
  }
}

namespace detail {

template <Real T>
BasicSparseMatrix<T> transpose(const BasicSparseMatrix<T>& x) {
  std::vector<Index> offsets(x.cols() + 1);
  for (const auto column : x.columns()) ++offsets[column + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<std::int32_t> columns(x.non_zeros());
  std::vector<T> values(x.non_zeros());
  auto next = offsets;
  for (Index r = 0; r < x.rows(); ++r) {
    const auto row = x.row(r);
    for (Index i = 0; i < row.size; ++i) {
      const Index position = next[row.columns[i]]++;
      columns[position] = static_cast<std::int32_t>(r);
      values[position] = row.values[i];
    }
  }
  return {x.rows(), std::move(offsets), std::move(columns), std::move(values)};
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
