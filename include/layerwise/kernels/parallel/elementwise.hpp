#pragma once

#include "layerwise/core/random.hpp"
#include "layerwise/core/simd.hpp"
#include "layerwise/kernels/parallel/transpose.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The position of one SIMD pack of adjacent elements in a row. It loads from and stores to that
/// position in any block.
template <Real T>
struct Cells {
  using V = Pack<T>;
  static constexpr auto width = static_cast<Index>(V::size);

  Index row = 0;
  Index col = 0;
  Index count = width;  // less at the end of a row

  V load(const T* from) const {
    return count == width ? V::load_unaligned(from + col) : detail::load_first(from + col, count);
  }

  void store(T* to, V value) const {
    count == width ? value.store_unaligned(to + col) : detail::store_first(to + col, count, value);
  }

  V operator()(Block<const T> block) const { return load(block.row(row)); }
  void store(Block<T> block, V value) const { store(block.row(row), value); }

  /// Loads these columns of a one-row block, such as a bias.
  V column(Block<const T> block) const { return load(block.data); }

  /// Zeroes the lanes past the row's end.
  V masked(V value) const {
    if (count == width) return value;
    return math::select(detail::lane_numbers<T>() < V(static_cast<T>(count)), value, V(0));
  }
};

/// Returns the random generator for the position `cells` in a matrix of `cols` columns.
template <Real T>
Draw<Pack<T>> draw_at(const Cells<T>& cells, Random random, Index cols) {
  return {random, cells.row * cols + cells.col};
}

/// Calls `visit(Cells<T>)` across a rectangle, row by row, on this thread. Capture blocks by value:
/// the compiler then keeps them in registers.
template <Real T, std::invocable<Cells<T>> Visit>
[[gnu::flatten]] void for_cells(Range rows, Range cols, Visit visit) {
  constexpr Index width = Cells<T>::width;
  for (Index row = rows.begin; row < rows.end; ++row) {
    Index col = cols.begin;
    for (; col + width <= cols.end; col += width) visit(Cells<T>{row, col, width});
    if (col < cols.end) visit(Cells<T>{row, col, (cols.end - col) % width});
  }
}

template <Real T, std::invocable<Cells<T>> Visit>
void for_cells(Block<T> block, Visit visit) {
  for_cells<T>({0, block.rows}, {0, block.cols}, visit);
}

/// As `for_cells`, but returns the sum of the packs that `term` returns.
template <Real T, std::invocable<Cells<T>> Term>
[[gnu::flatten]] double sum_cells(Range rows, Range cols, Term term) {
  // Accumulates short runs in T and their totals in double, to bound the rounding error.
  double total = 0;
  detail::for_each_chunk(rows, detail::divide_up(4096, cols.size() + 1), [&](Range run) {
    Pack<T> sum(0);
    for_cells<T>(run, cols, [&sum, term](Cells<T> at) { sum += at.masked(term(at)); });
    total += detail::sum_lanes<T>(sum);
  });
  return total;
}

/// Writes the column sums of `term` over `rows` to the columns `cols` of the one-row block `sums`.
template <Real T, std::invocable<Cells<T>> Term>
[[gnu::flatten]] void sum_columns(Range rows, Range cols, Block<T> sums, Term term) {
  detail::fill(sums.top(1).col_range(cols), 0);
  // A few rows at a time: the sum stays in a register, and memory is still read in order.
  detail::for_each_chunk(rows, 8, [&](Range run) {
    for_cells<T>({0, 1}, cols, [=](Cells<T> at) {
      Pack<T> sum = at(sums);
      for (Index r = run.begin; r < run.end; ++r) sum += term(Cells<T>{r, at.col, at.count});
      at.store(sums, sum);
    });
  });
}

namespace detail {

template <Real T>
bool all_finite(Block<const T> block) {
  // x * 0 is 0, unless x is NaN or infinite.
  return sum_cells<T>({0, block.rows}, {0, block.cols},
                      [=](Cells<T> at) { return at(block) * Pack<T>(0); }) == 0;
}

}  // namespace detail

/// Fills `block` with samples from N(0, deviation 2).
template <Real T>
void fill_normal(Block<T> block, Random random, double deviation) {
  for_cells(block, [=](Cells<T> at) {
    const auto normal = random.fork(at.row).template normal<Pack<T>>(at.col);
    at.store(block, normal * static_cast<T>(deviation));
  });
}

}  // namespace layerwise::inline LAYERWISE_ABI
