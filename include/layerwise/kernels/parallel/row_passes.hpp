#pragma once

#include <cmath>
#include <numeric>
#include <string_view>
#include <vector>

#include "layerwise/core/rows.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"
#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

/// Returns the thread count for a pass over `x` that costs `cost` multiply-adds per element.
template <Real T>
int team_size(const Rows<T>& x, double cost = pass_cost) {
  return team_size(double(x.rows()) * double(x.widest()) * cost, divide_up(x.rows(), 8));
}

}  // namespace detail

/// Calls `visit(rows, block)` on this worker's rows of `x`, as dense blocks, in order.
template <Real T, std::invocable<Range, Block<const T>> Visit>
void for_each_block(const Rows<T>& x, const Worker& worker, Visit&& visit) {
  Buffer<T> scratch;
  detail::for_each_chunk(worker.share(x.rows()), x.block_rows(),
                         [&](Range rows) { visit(rows, x.block(rows, scratch)); });
}

namespace detail {

/// Returns the sum of `total(rows, block)` over the blocks of `x`, divided by the row count.
template <Real T, std::invocable<Range, Block<const T>> Total>
double mean_over_rows(const Rows<T>& x, Total&& total, double cost = pass_cost) {
  const int threads = team_size(x, cost);
  std::vector<double> sums(threads);
  run_team(threads, [&](const Worker& worker) {
    for_each_block(x, worker, [&](Range rows, Block<const T> block) {
      sums[worker.rank()] += total(rows, block);
    });
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0) / double(x.rows());
}

// Reshapes a contiguous block to one row, so that narrow rows still fill whole SIMD packs.
template <class T>
Block<T> flatten_if_contiguous(Block<T> block) {
  const Index size = block.rows * block.cols;
  return block.stride == block.cols ? Block<T>{block.data, 1, size, size} : block;
}

template <Real T>
void check_finite(std::string_view what, T value, Index row, Index col) {
  if (std::isfinite(value)) return;
  const char* infinite =
      std::same_as<T, float> ? "infinity, or a number too large for float," : "infinity";
  throw InvalidInput(what, " has ", std::isnan(value) ? "NaN" : infinite, " at row ", row,
                     ", column ", col, " (counted from 0)");
}

template <Real T>
void check_block(std::string_view what, Selection rows, ConstBlock<T> block) {
  if (all_finite(flatten_if_contiguous(block))) return;
  for (Index r = 0; r < block.rows; ++r) {
    for (Index c = 0; c < block.cols; ++c) check_finite(what, block(r, c), rows[r], c);
  }
}

/// Returns lazy rows that validate `x` as `check_rows` does, block by block while it is in cache.
template <Real T>
[[gnu::noinline]] Rows<T> checked_when_read(Rows<T> x, std::string what) {
  const auto [rows, cols, widest] = std::array{x.rows(), x.cols(), x.widest()};
  return {rows, cols,
          [x = std::move(x), what = std::move(what)](Selection selection, Block<T> out) {
            x.read(selection, out);
            check_block<T>(what, selection, out);
          },
          widest};
}

LAYERWISE_INSTANCE(Rows<float> checked_when_read(Rows<float>, std::string));
LAYERWISE_INSTANCE(Rows<double> checked_when_read(Rows<double>, std::string));

template <Real T>
void read_in_parallel(const Rows<T>& x, Range rows, Block<T> out) {
  const double work = 2 * pass_cost * double(rows.size()) * double(x.widest());
  run_team(team_size(work, divide_up(rows.size(), 8)), [&](const Worker& worker) {
    for_each_chunk(worker.share(rows.size()), x.block_rows(),
                   [&](Range chunk) { x.read(Selection(rows).part(chunk), out.row_range(chunk)); });
  });
}

}  // namespace detail

/// Evaluates `x` in parallel into a dense matrix.
template <Real T>
Matrix<T> materialize(const Rows<T>& x) {
  auto result = empty_matrix<T>(x.rows(), x.cols());
  detail::read_in_parallel(x, {0, x.rows()}, block_of(result));
  return result;
}

/// Throws InvalidInput if `x` is empty or has a NaN or an infinity. `what` names `x` in the
/// message.
template <Real T>
void check_rows(const Rows<T>& x, std::string_view what) {
  if (x.rows() == 0) throw InvalidInput(what, " has no rows");
  if (x.cols() == 0) throw InvalidInput(what, " has no columns");
  if (x.is_sparse()) {
    const Index count = x.sparse().non_zeros();
    if (detail::all_finite<T>({x.sparse().values().data(), 1, count, count})) return;
    for (Index r = 0; r < x.rows(); ++r) {
      const auto row = x.sparse().row(r);
      for (Index i = 0; i < row.size; ++i) {
        detail::check_finite(what, row.values[i], r, row.columns[i]);
      }
    }
    return;
  }
  detail::run_team(detail::team_size(x), [&](const Worker& worker) {
    for_each_block(x, worker, [&](Range rows, Block<const T> block) {
      detail::check_block<T>(what, rows, block);
    });
  });
}

LAYERWISE_INSTANCE(Matrix<float> materialize(const Rows<float>&));
LAYERWISE_INSTANCE(Matrix<double> materialize(const Rows<double>&));
LAYERWISE_INSTANCE(void check_rows(const Rows<float>&, std::string_view));
LAYERWISE_INSTANCE(void check_rows(const Rows<double>&, std::string_view));

}  // namespace layerwise::inline LAYERWISE_ABI
