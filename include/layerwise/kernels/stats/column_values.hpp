#pragma once

#include <bit>
#include <span>
#include <vector>

#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/kernels/stats/radix_sort.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Radix-sorts finite values, which is several times faster than std::sort.
template <Real T>
void radix_sort(std::span<T> values, xt::uvector<T>& scratch) {
  if (values.size() < 16 * sizeof(T)) return std::sort(values.begin(), values.end());
  using Word = std::conditional_t<std::same_as<T, float>, std::uint32_t, std::uint64_t>;
  if (scratch.size() < values.size()) scratch.resize(values.size());
  detail::radix_sort_by(values, scratch.data(), [](T value) -> Word {
    constexpr unsigned sign = 8 * sizeof(T) - 1;
    const auto bits = std::bit_cast<Word>(value);
    return bits ^ ((Word{0} - (bits >> sign)) | (Word{1} << sign));
  });
}

/// Returns `x` if it has at most `max_non_zeros` non-zeros, or else a stratified sample of rows
/// with about that many. Dense and sparse forms of the same data give the same rows.
template <Real T>
Rows<T> thinned_rows(const Rows<T>& x, Index max_non_zeros) {
  if (double(x.rows()) * double(x.cols()) <= double(max_non_zeros)) return x;
  const Index non_zeros = count_non_zeros(x);
  if (non_zeros <= max_non_zeros) return x;
  const auto count =
      std::max<Index>(1, Index(double(x.rows()) * double(max_non_zeros) / double(non_zeros)));
  const auto start = [&](Index run) {
    return Index(double(run) * double(x.rows()) / double(count));
  };
  std::vector<Index> sample_indices(count);
  for (Index i = 0; i < count; ++i)
    sample_indices[i] = start(i) + Random().below(start(i + 1) - start(i), i);
  return detail::subset(x, sample_indices);
}

/// A copy of the non-zero values of a matrix, grouped by column.
template <Real T>
class ColumnValues {
 public:
  explicit ColumnValues(const Rows<T>& x) : starts_(x.cols() + 1) {
    const int threads = team_size(x);
    std::vector<std::vector<Index>> cursors(threads, std::vector<Index>(x.cols()));
    run_team(threads, [&](const Worker& worker) {
      auto& local_cursors = cursors[worker.rank()];
      add_non_zero_counts(x, worker.share(x.rows()), local_cursors);
      worker.wait();
      if (worker.rank() == 0) allocate(cursors);
      worker.wait();
      if (x.is_sparse()) return gather(x.sparse(), worker.share(x.rows()), local_cursors);
      for_each_block(x, worker, [&](Range, Block<const T> block) { gather(block, local_cursors); });
    });
  }

  std::span<T> all() { return {values_.data(), values_.size()}; }
  std::span<T> column(Index c) { return all().subspan(starts_[c], starts_[c + 1] - starts_[c]); }

 private:
  // Converts each thread's counts into write offsets, by a prefix sum.
  void allocate(std::vector<std::vector<Index>>& counts) {
    Index total = 0;
    for (std::size_t c = 0; c + 1 < starts_.size(); ++c) {
      for (auto& part : counts) total += std::exchange(part[c], total);
      starts_[c + 1] = total;
    }
    values_.resize(total);
    detail::prefer_huge_pages(values_.data(), values_.size() * sizeof(T));
  }

  void gather(const BasicSparseMatrix<T>& x, Range rows, std::vector<Index>& cursors) {
    for (Index i = x.offset(rows.begin); i < x.offset(rows.end); ++i) {
      if (x.values()[i] != 0) values_[cursors[x.columns()[i]]++] = x.values()[i];
    }
  }

  void gather(Block<const T> block, std::vector<Index>& cursors) {
    std::vector<T> found(block.rows);
    for (Index c = 0; c < block.cols; ++c) {
      Index count = 0;
      for (Index r = 0; r < block.rows; ++r) {
        found[count] = block(r, c);
        count += Index(block(r, c) != 0);
      }
      std::copy_n(found.data(), count, values_.data() + cursors[c]);
      cursors[c] += count;
    }
  }

  std::vector<Index> starts_;
  xt::uvector<T> values_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
