#pragma once

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Groups rows into sets of duplicates. The sets are ordered by a hash of their values, so nothing
// built from them reveals the row order.
class EqualRows {
 public:
  EqualRows() = default;

  template <Real T>
  explicit EqualRows(Block<const T> x) {
    std::vector<std::pair<std::uint64_t, Index>> hashed(x.rows);
    parallel_ranges(x.rows, pass_cost * double(x.cols), [&](Range local_range) {
      for (Index r = local_range.begin; r < local_range.end; ++r)
        hashed[r] = {hash_of(x.row(r), x.cols), r};
    });
    std::sort(hashed.begin(), hashed.end());
    for (const auto& [hash, r] : hashed) {
      const bool repeats = !rows_.empty() && hash == hashed[rows_.size() - 1].first &&
                           std::equal(x.row(r), x.row(r) + x.cols, x.row(rows_.back()));
      if (!repeats) starts_.push_back(std::ssize(rows_));
      rows_.push_back(r);
    }
  }

  Index sets() const { return std::ssize(starts_); }

  // Returns the rows of set `number`, in ascending order.
  std::span<const Index> set(Index number) const {
    const Index end = number + 1 < sets() ? starts_[number + 1] : Index(rows_.size());
    return std::span(rows_).subspan(starts_[number], end - starts_[number]);
  }

  // The first row of each set.
  std::vector<Index> firsts() const {
    auto result = starts_;
    for (Index& index : result) index = rows_[index];
    return result;
  }

 private:
  template <Real T>
  static std::uint64_t hash_of(const T* row, Index size) {
    const Random mixer;
    std::uint64_t sum = 0;
    // Adding 0.0 turns -0.0 into 0.0.
    for (Index c = 0; c < size; ++c) sum += mixer.fork(c).bits(std::bit_cast<Index>(row[c] + 0.0));
    return sum;
  }

  std::vector<Index> rows_;
  std::vector<Index> starts_;
};

// Returns `rows` without duplicates, which would otherwise be each other's only neighbours.
template <Real T>
Matrix<T> distinct_rows(const Matrix<T>& rows) {
  const auto firsts = EqualRows(block_of(rows)).firsts();
  auto result = empty_matrix<T>(std::ssize(firsts), block_of(rows).cols);
  Rows<T>(block_of(rows)).read(Selection(firsts), block_of(result));
  return result;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
