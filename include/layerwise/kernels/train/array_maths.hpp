#pragma once

// SIMD versions of element-wise xtensor operations.

#include <array>
#include <span>
#include <utility>

#include "layerwise/core/input.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

template <Expression E>
using ElementOf = std::remove_const_t<typename E::value_type>;

// Returns `array` itself if it is contiguous, row-major and of type T, or else such a copy.
template <Real T, Expression E>
decltype(auto) packed(const E& array) {
  if constexpr (xt::has_data_interface<E>::value && E::contiguous_layout &&
                E::static_layout == xt::layout_type::row_major && std::same_as<ElementOf<E>, T>) {
    return array;
  } else {
    return xt::xarray<T>(array);
  }
}

// Returns a view of a contiguous array. A vector has one row.
template <Expression E>
Block<const ElementOf<E>> packed_block(const E& array) {
  if (array.dimension() != 1 && array.dimension() != 2) {
    throw InvalidInput("got an array of ", array.dimension(), " dimensions; allowed: 1 or 2");
  }
  const auto rows = static_cast<Index>(array.dimension() == 2 ? array.shape()[0] : 1);
  const auto cols = static_cast<Index>(array.shape()[array.dimension() - 1]);
  return {array.data() + array.data_offset(), rows, cols, cols};
}

// Allocates the result of broadcasting `blocks` by NumPy's rules, and sets the stride of one-row
// blocks to 0.
template <Real T>
[[gnu::noinline]] Matrix<T> broadcast_result(std::span<Block<const T>> blocks) {
  Index rows = 1;
  Index cols = 1;
  for (auto& block : blocks) {
    if ((block.rows != rows && block.rows != 1 && rows != 1) ||
        (block.cols != cols && block.cols != 1 && cols != 1)) {
      throw InvalidInput("elementwise: an array of ", block.rows, " x ", block.cols,
                         " does not fit one of ", rows, " x ", cols);
    }
    if (block.rows != 1) rows = block.rows;
    if (block.cols != 1) cols = block.cols;
    if (block.rows == 1) block.stride = 0;
  }
  return empty_matrix<T>(rows, cols);
}

template <Real T, std::size_t... I>
Matrix<T> map_blocks(const auto& function, std::array<Block<const T>, sizeof...(I)> blocks,
                     std::index_sequence<I...> /*indices*/) {
  auto result = broadcast_result<T>(blocks);
  for_cells(block_of(result), [=, out = block_of(result)](Cells<T> at) {
    const auto read = [at](Block<const T> in) {
      return in.cols == 1 ? Pack<T>(in(at.row, 0)) : at(in);
    };
    at.store(out, function(read(blocks[I])...));
  });
  return result;
}

template <Real T>
[[gnu::noinline]] double sum_of_block(Block<const T> block) {
  return sum_cells<T>({0, block.rows}, {0, block.cols}, [=](Cells<T> at) { return at(block); });
}

}  // namespace detail

/// Returns the matrix of `function(a, b, ...)` over the elements of the arrays, in the first
/// array's value type. `function` receives SIMD packs, so it takes `auto` and calls `math::` or a
/// policy. Vectors and one-column matrices are broadcast. Throws InvalidInput if the shapes are
/// incompatible.
template <class Function, Expression First, Expression... Rest>
auto elementwise(const Function& function, const First& first, const Rest&... rest) {
  using T = detail::ElementOf<First>;
  return detail::map_blocks<T>(function,
                               {detail::packed_block(detail::packed<T>(first)),
                                detail::packed_block(detail::packed<T>(rest))...},
                               std::index_sequence_for<First, Rest...>{});
}

/// Returns the sum of all elements, accumulated in double.
template <Expression E>
double sum_of(const E& array) {
  return detail::sum_of_block(detail::packed_block(detail::packed<detail::ElementOf<E>>(array)));
}

/// Returns the sum of each row, with shape (rows, 1).
template <Expression E, Real T = detail::ElementOf<E>>
Matrix<T> row_sums(const E& array) {
  const auto& values = detail::packed<T>(array);
  const auto block = detail::packed_block(values);
  auto sums = empty_matrix<T>(block.rows, 1);
  for (Index r = 0; r < block.rows; ++r) {
    sums.data()[r] = static_cast<T>(detail::sum_of_block(block.row_range({r, r + 1})));
  }
  return sums;
}

}  // namespace layerwise::inline LAYERWISE_ABI
