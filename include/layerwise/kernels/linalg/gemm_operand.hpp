#pragma once

#include "layerwise/core/function_ref.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// An operand of a matrix product: a block, optionally transposed.
template <Real T>
struct GemmOperand {
  Block<const T> block;
  bool transposed = false;

  // NOLINTBEGIN(google-explicit-constructor): a block is a factor
  GemmOperand(Block<const T> source, bool is_transposed = false)
      : block(source), transposed(is_transposed) {}
  GemmOperand(Block<T> source) : block(source) {}
  // NOLINTEND(google-explicit-constructor)

  Index rows() const { return transposed ? block.cols : block.rows; }
  Index cols() const { return transposed ? block.rows : block.cols; }
  GemmOperand transpose() const { return {block, !transposed}; }

  GemmOperand part(Range row_range, Range col_range) const {
    if (transposed) std::swap(row_range, col_range);
    return {block.row_range(row_range).col_range(col_range), transposed};
  }
};

/// Returns `block` as a transposed operand for `multiply`, without a copy.
template <class T>
GemmOperand<std::remove_const_t<T>> transposed(Block<T> block) {
  return {block, true};
}

namespace detail {

/// A callback that receives the row range, the column range and the values of one tile of a
/// product.
template <Real T>
using TileVisit = FunctionRef<void(Range, Range, Block<const T>)>;

}  // namespace detail

/// The alpha and beta of GEMM: out = scale * product + keep * out.
struct Blend {
  double scale = 1;
  double keep = 0;
};

namespace detail {

// Returns a TileVisit that computes out = tile + keep * out on each tile's rectangle.
template <Real T>
auto blend_into(Block<T> out, double keep) {
  return [out, kept = T(keep)](Range rows, Range cols, Block<const T> tile) {
    const auto to = out.row_range(rows).col_range(cols);
    for_cells(to, [=](auto at) { at.store(to, kept == 0 ? at(tile) : at(tile) + at(to) * kept); });
  };
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
