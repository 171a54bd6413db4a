#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "layerwise/core/rows.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// A group of adjacent output columns. `write(selection, left, out)` may read the preceding group.
template <Real T>
struct ColumnPart {
  Index cols = 0;
  std::function<void(Selection, Block<const T>, Block<T>)> write;
};

template <Real T>
ColumnPart<T> weighted_columns(const Rows<T>& x, T weight = 1) {
  return {x.cols(), [x, weight](Selection selection, Block<const T> /*left*/, Block<T> out) {
            x.read(selection, out);
            if (weight != 1) for_cells(out, [=](Cells<T> at) { at.store(out, at(out) * weight); });
          }};
}

// Concatenates `parts` horizontally, lazily. `widest` is as in Rows.
template <Real T>
Rows<T> join_columns(Index rows, std::vector<ColumnPart<T>> parts, Index widest) {
  Index cols = 0;
  for (const auto& part : parts) cols += part.cols;
  auto read = [parts = std::move(parts)](Selection selection, Block<T> out) {
    Range left;
    for (const auto& part : parts) {
      const Range columns{left.end, left.end + part.cols};
      part.write(selection, out.col_range(left), out.col_range(columns));
      left = columns;
    }
  };
  return {rows, cols, std::move(read), widest};
}

// Concatenates matrices of equal row count horizontally, each multiplied by its weight.
template <Real T>
Rows<T> join_weighted(const std::vector<std::pair<Rows<T>, T>>& sets) {
  std::vector<ColumnPart<T>> parts;
  Index widest = 0;
  for (const auto& [x, weight] : sets) {
    parts.push_back(weighted_columns(x, weight));
    widest = std::max(widest, x.widest());
  }
  return join_columns(sets[0].first.rows(), std::move(parts), widest);
}

// Concatenates sparse matrices horizontally.
template <Real T>
BasicSparseMatrix<T> join_sparse_columns(const std::vector<Rows<T>>& parts) {
  SparseBuilder<T> builder;
  Index first = 0;
  for (Index r = 0; r < parts[0].rows(); ++r) {
    first = 0;
    for (const auto& part : parts) {
      const auto row = part.sparse().row(r);
      for (Index i = 0; i < row.size; ++i) builder.add(first + row.columns[i], row.values[i]);
      first += part.cols();
    }
    builder.end_row();
  }
  return std::move(builder).finish(first);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
