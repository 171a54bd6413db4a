#pragma once

#include <numeric>
#include <utility>
#include <vector>

#include "layerwise/io/arrays/stored_array.hpp"
#include "layerwise/kernels/parallel/large_vector.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// CSR arrays as read from a file: possibly unsorted, with duplicates and explicit zeros.
struct SparseArrays {
  Index cols = 0;
  std::vector<Index> offsets{0};
  std::vector<std::int32_t> columns;
  std::vector<double> values;
};

/// Entries in any order, with rows and columns counted from 0.
struct Triplets {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> columns;
  std::vector<double> values;

  void add(Index row, Index column, double value) {
    rows.push_back(static_cast<std::int32_t>(row));
    columns.push_back(static_cast<std::int32_t>(column));
    values.push_back(value);
  }
};

inline constexpr Index max_sparse_size = SparseMatrix::max_cols;

inline SparseArrays compress(Triplets entries, Index rows, Index cols) {
  const Index count = std::ssize(entries.values);
  if (rows > count + max_empty_rows) {
    throw_file_error({"claims ", rows, " rows for ", count, " entries; allowed: ", max_empty_rows,
                      " more rows than entries"});
  }
  auto offsets = large_vector<Index>(rows + 1);
  if (std::is_sorted(entries.rows.begin(), entries.rows.end())) {
    // Assigning avoids the loop-carried dependency that counting would have.
    for (Index i = 0; i < count; ++i) offsets[entries.rows[i] + 1] = i + 1;
    for (Index r = 0; r < rows; ++r) offsets[r + 1] = std::max(offsets[r], offsets[r + 1]);
    return {cols, std::move(offsets), std::move(entries.columns), std::move(entries.values)};
  }
  for (const Index row : entries.rows) ++offsets[row + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  SparseArrays result{cols, offsets, large_vector<std::int32_t>(count),
                      large_vector<double>(count)};
  for (Index i = 0; i < count; ++i) {
    const Index position = offsets[entries.rows[i]]++;
    result.columns[position] = entries.columns[i];
    result.values[position] = entries.values[i];
  }
  return result;
}

/// Whether there are no explicit zeros, and each row's columns are strictly ascending.
inline bool is_canonical(const SparseArrays& arrays) {
  const Index count = std::ssize(arrays.values);
  if (count != arrays.offsets.back()) return false;
  const auto* columns = arrays.columns.data();
  const auto* values = arrays.values.data();
  Index violation_count = 0;
#pragma omp simd reduction(+ : violation_count)
  for (Index i = 1; i < count; ++i) {
    violation_count += Index(columns[i] <= columns[i - 1]) + Index(values[i] == 0);
  }
  Index previous = 0;
  for (const Index start : arrays.offsets) {
    if (start > previous && start < count)
      violation_count -= Index(columns[start] <= columns[start - 1]);
    previous = start;
  }
  return violation_count == 0 && (count == 0 || values[0] != 0);
}

/// Sorts each row, sums duplicate entries as SciPy does, and drops zeros.
inline void canonicalize(SparseArrays& arrays) {
  if (is_canonical(arrays)) return;
  auto& columns = arrays.columns;
  auto& values = arrays.values;
  std::vector<std::pair<std::int32_t, double>> row;
  Index kept = 0;
  Index next = 0;
  for (Index& offset : arrays.offsets) {
    if (!std::is_sorted(columns.begin() + next, columns.begin() + offset)) {
      row.clear();
      for (Index i = next; i < offset; ++i) row.emplace_back(columns[i], values[i]);
      std::sort(row.begin(), row.end(), [](auto a, auto b) { return a.first < b.first; });
      for (Index i = next; i < offset; ++i) std::tie(columns[i], values[i]) = row[i - next];
    }
    while (next < offset) {
      const auto column = columns[next];
      double sum = 0;
      while (next < offset && columns[next] == column) sum += values[next++];
      if (sum == 0) continue;
      columns[kept] = column;
      values[kept++] = sum;
    }
    offset = kept;
  }
  columns.resize(kept);
  values.resize(kept);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
