#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "layerwise/kernels/parallel/large_vector.hpp"
#include "layerwise/kernels/stats/statistics.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Adds to `counts` the non-zeros per column in `rows`, on the calling thread.
template <Real T>
void add_non_zero_counts(const Rows<T>& x, Range rows, std::vector<Index>& counts) {
  if (x.is_sparse()) {
    const auto& sparse = x.sparse();
    const Index end = sparse.offset(rows.end);
    for (Index i = sparse.offset(rows.begin); i < end; ++i) {
      counts[sparse.columns()[i]] += Index(sparse.values()[i] != 0);
    }
    return;
  }
  using V = Pack<T>;
  Buffer<T> scratch;
  Buffer<T> sums(1, x.cols());
  for_each_chunk(rows, x.block_rows(), [&](Range chunk) {
    sum_columns({0, chunk.size()}, {0, x.cols()}, sums.view(),
                [block = x.block(chunk, scratch)](Cells<T> at) {
                  return math::select(at(block) == V(0), V(0), V(1));
                });
    for (Index c = 0; c < x.cols(); ++c) counts[c] += static_cast<Index>(sums(0, c));
  });
}

/// Returns the non-zeros per column in `rows`. Explicitly stored zeros are not counted.
template <Real T>
std::vector<Index> non_zero_counts(const Rows<T>& x, Range rows) {
  const int threads = x.is_sparse()
                          ? team_size(pass_cost * double(x.sparse().non_zeros()), rows.size())
                          : team_size(x);
  std::vector<std::vector<Index>> parts(threads, std::vector<Index>(x.cols()));
  run_team(threads, [&](const Worker& worker) {
    const Range local_range = worker.share(rows.size());
    add_non_zero_counts(x, {rows.begin + local_range.begin, rows.begin + local_range.end},
                        parts[worker.rank()]);
  });
  for (int p = 1; p < threads; ++p) {
    for (Index c = 0; c < x.cols(); ++c) parts[0][c] += parts[p][c];
  }
  return std::move(parts[0]);
}

/// Whether the columns so outnumber the non-zeros that no per-column array should be allocated.
template <Real T>
bool is_hypersparse(const Rows<T>& x) {
  return x.is_sparse() && x.cols() > 65'536 + 4 * x.sparse().non_zeros();
}

/// Returns the columns that are non-zero in at least `min_rows` of `rows`, in ascending order.
template <Real T>
std::vector<Index> active_columns(const Rows<T>& x, Range rows, Index min_rows = 1) {
  std::vector<Index> active;
  if (!is_hypersparse(x)) {
    const auto counts = non_zero_counts(x, rows);
    for (Index c = 0; c < x.cols(); ++c) {
      if (counts[c] >= min_rows) active.push_back(c);
    }
    return active;
  }
  std::vector<Index> all;
  for (Index i = x.sparse().offset(rows.begin); i < x.sparse().offset(rows.end); ++i) {
    if (x.sparse().values()[i] != 0) all.push_back(x.sparse().columns()[i]);
  }
  std::sort(all.begin(), all.end());
  for (Index i = 0; i <= Index(all.size()) - min_rows; ++i) {
    if (all[i] == all[i + min_rows - 1] && (i == 0 || all[i - 1] != all[i]))
      active.push_back(all[i]);
  }
  return active;
}

template <Real T>
Index count_non_zeros(const Rows<T>& x) {
  const auto counts = non_zero_counts(x, {0, x.rows()});
  return std::accumulate(counts.begin(), counts.end(), Index{0});
}

/// The mean of each column's squares.
inline std::vector<double> mean_squares(const ColumnStatistics& s) {
  std::vector<double> squares(s.mean.size());
  for (std::size_t c = 0; c < squares.size(); ++c) {
    squares[c] = s.variance[c] * double(s.rows - 1) / double(s.rows) + s.mean[c] * s.mean[c];
  }
  return squares;
}

/// Returns the RMS of the non-zero values that `s` describes, given their count.
inline double non_zero_size(const ColumnStatistics& s, Index non_zeros) {
  const auto squares = mean_squares(s);
  const double sum = std::accumulate(squares.begin(), squares.end(), 0.0) * double(s.rows);
  return std::sqrt(sum / double(std::max<Index>(non_zeros, 1)));
}

// Flattened, since a function call would cost more than a short row.
template <Real T>
[[gnu::flatten]] void visit_rows(const BasicSparseMatrix<T>& x, Range rows, const auto& visit) {
  for (Index r = rows.begin; r < rows.end; ++r) visit(r, x.row(r));
}

/// Calls `visit(r, row)` on each row, from several threads.
template <Real T, std::invocable<Index, SparseRow<T>> Visit>
void for_each_row(const BasicSparseMatrix<T>& x, Visit&& visit) {
  const double cost = pass_cost * (8 + double(x.non_zeros()) / double(x.rows()));
  parallel_ranges(x.rows(), cost,
                  [&](Range local_range) { detail::visit_rows(x, local_range, visit); });
}

/// Returns `x` with its stored values transformed, chunk by chunk, by `map(in, out)`.
template <Real T, std::invocable<Block<const T>, Block<T>> Map>
BasicSparseMatrix<T> map_values(const BasicSparseMatrix<T>& x, Map&& map) {
  auto values = detail::large_vector<T>(x.non_zeros());
  parallel_ranges(x.non_zeros(), pass_cost, [&](Range local_range) {
    map(Block<const T>{x.values().data() + local_range.begin, 1, local_range.size(),
                       local_range.size()},
        Block<T>{values.data() + local_range.begin, 1, local_range.size(), local_range.size()});
  });
  return x.with_values(std::move(values));
}

/// As `map_values`, a row at a time: `map(columns, in, out)`.
template <Real T, std::invocable<const std::int32_t*, Block<const T>, Block<T>> Map>
BasicSparseMatrix<T> map_rows(const BasicSparseMatrix<T>& x, Map&& map) {
  auto values = detail::large_vector<T>(x.non_zeros());
  for_each_row(x, [&](Index r, SparseRow<T> row) {
    map(row.columns, Block<const T>{row.values, 1, row.size, row.size},
        Block<T>{values.data() + x.offset(r), 1, row.size, row.size});
  });
  return x.with_values(std::move(values));
}

/// Each column of `x` times its factor. Sparse rows stay so.
template <Real T>
Rows<T> scaled_columns(const Rows<T>& x, const std::vector<T>& factors) {
  if (x.is_sparse()) {
    return Rows<T>(
        map_rows(x.sparse(), [&](const std::int32_t* columns, Block<const T> in, Block<T> out) {
          for (Index i = 0; i < in.cols; ++i) out.data[i] = in.data[i] * factors[columns[i]];
        }));
  }
  const auto read = [x, factors](Selection selection, Block<T> out) {
    x.read(selection, out);
    for_cells(out, [=, by = factors.data()](Cells<T> at) { at.store(out, at(out) * at.load(by)); });
  };
  return {x.rows(), x.cols(), read, x.widest()};
}

// A bit mask marks the retained entries, which avoids a branch per entry or row.
template <Real T>
void pack_non_zeros(const BasicSparseMatrix<T>& x, Range rows, auto map_column, Index* offsets,
                    std::int32_t* columns, T* values) {
  constexpr Index run = 63;  // under 64, so that shifting by `run` is defined
  std::array<std::int32_t, run> new_columns{};
  const Index end = x.offset(rows.end);
  Index to = x.offset(rows.begin);
  for (Index r = rows.begin, first = to; r < rows.end; first += run) {
    const Index count = std::min(run, end - first);
    const std::int32_t* given_columns = x.columns().data() + first;
    const T* given = x.values().data() + first;
    std::uint64_t retained = 0;
    for (Index i = 0; i < count; ++i)
      new_columns[i] = static_cast<std::int32_t>(map_column(given_columns[i]));
    for (Index i = 0; i < count; ++i) {
      retained |= (std::uint64_t(new_columns[i] >= 0) & std::uint64_t(given[i] != 0)) << i;
    }
    for (; r < rows.end && x.offset(r + 1) <= first + count; ++r) {
      offsets[r + 1] =
          to + std::popcount(retained & ~(~std::uint64_t{0} << (x.offset(r + 1) - first)));
    }
    for (; retained != 0; retained &= retained - 1, ++to) {
      columns[to] = new_columns[std::countr_zero(retained)];
      values[to] = given[std::countr_zero(retained)];
    }
  }
}

/// Returns the non-zeros of `x` moved to the columns `map_column(column)` of a matrix of `cols`
/// columns. A result of -1 drops the entry.
template <Real T, std::invocable<Index> MapColumn>
BasicSparseMatrix<T> move_non_zeros(const BasicSparseMatrix<T>& x, Index cols,
                                    MapColumn map_column) {
  auto offsets = detail::large_vector<Index>(x.rows() + 1);
  auto columns = detail::large_vector<std::int32_t>(x.non_zeros());
  auto values = detail::large_vector<T>(x.non_zeros());
  // Each thread compacts its rows at their original offset. The gaps are closed afterwards.
  std::vector<Range> shares(team_size(pass_cost * double(x.non_zeros()), x.rows()));
  run_team(int(shares.size()), [&](const Worker& worker) {
    shares[worker.rank()] = worker.share(x.rows());
    detail::pack_non_zeros(x, shares[worker.rank()], map_column, offsets.data(), columns.data(),
                           values.data());
  });
  for (const Range rows : shares) {
    const Index from = x.offset(rows.begin);
    const Index gap = from - offsets[rows.begin];
    if (gap == 0 || rows.size() == 0) continue;
    std::shift_left(columns.begin() + from - gap, columns.begin() + offsets[rows.end], gap);
    std::shift_left(values.begin() + from - gap, values.begin() + offsets[rows.end], gap);
    for (Index r = rows.begin; r < rows.end; ++r) offsets[r + 1] -= gap;
  }
  columns.resize(offsets.back());
  values.resize(offsets.back());
  if (2 * offsets.back() < x.non_zeros()) {
    columns.shrink_to_fit();
    values.shrink_to_fit();
  }
  return {cols, std::move(offsets), std::move(columns), std::move(values)};
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
