#pragma once

#include <array>
#include <span>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/stats/column_values.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// A set of empirical CDFs. Each is a list of knots: an observed value, the exact CDF at it, and
/// the probability mass strictly between it and the next knot, which is interpolated linearly. If
/// every value is a knot, the CDF is exact.
template <Real T>
class EmpiricalCdfs {
 public:
  EmpiricalCdfs() = default;

  /// Builds one CDF per column of `x`, or one for all. Each has an error below 1 / `quantiles`.
  EmpiricalCdfs(const Rows<T>& x, bool per_column, bool count_zeros, Index quantiles) {
    ColumnValues<T> non_zeros(x);
    const Index count = per_column ? x.cols() : 1;
    const Index cells = x.rows() * (x.cols() / count);
    std::vector<std::vector<Knot>> lists(count);
    const double cost = 20 * pass_cost * double(non_zeros.all().size()) / double(count);
    parallel_ranges(count, cost, [&](Range local_range) {
      xt::uvector<T> scratch;
      for (Index d = local_range.begin; d < local_range.end; ++d) {
        const auto values = per_column ? non_zeros.column(d) : non_zeros.all();
        radix_sort(values, scratch);
        lists[d] = knots_of(values, count_zeros ? cells - std::ssize(values) : 0, quantiles);
      }
    });
    store(lists);
  }

  /// Evaluates CDF `d` on the one-column block `in`, which may alias `out`.
  void shares(Index d, Block<const T> in, Block<T> out) const {
    constexpr Index batch = 8;
    Index r = 0;
    for (; r + batch <= in.rows; r += batch)
      shares_of<batch>(d, in.row_range({r, r + batch}), out.row_range({r, r + batch}));
    for (; r < in.rows; ++r) out(r, 0) = share(d, in(r, 0));
  }

  T share(Index d, T value) const {
    shares_of<1>(d, {&value, 1, 1, 1}, {&value, 1, 1, 1});
    return value;
  }

  /// Inverse CDF: returns the smallest value, within the observed range, whose CDF reaches `share`.
  T quantile(Index d, T share) const {
    const T* first = shares_.data() + starts_[d];
    const T* last = shares_.data() + starts_[d + 1] - 1;
    const Index k = std::lower_bound(first, last, share) - shares_.data();
    if (k == starts_[d] || share - shares_[k - 1] >= between_[k - 1]) return values_[k];
    return std::lerp(values_[k - 1], values_[k], (share - shares_[k - 1]) / between_[k - 1]);
  }

  void describe(Fields& fields, Index count) {
    Index knots = std::ssize(values_);
    fields.learned("knots", knots, at_least(1));
    fields.state("starts", starts_, {count + 1});
    fields.parameter("values", values_, {knots});
    fields.parameter("shares", shares_, {knots});
    fields.parameter("between", between_, {knots});
    if (!fields.loads()) return;
    const bool rise =
        std::adjacent_find(starts_.begin(), starts_.end(), std::greater_equal<>()) == starts_.end();
    if (!rise || starts_[0] != 0 || starts_[count] != knots) {
      throw InvalidInput("tensor 'starts' must be strictly increasing from 0 to ", knots);
    }
  }

 private:
  struct Knot {
    T value, share, between;
  };

  // A run of equal values is a knot if it is the first, or reaches the next quantile.
  static std::vector<Knot> knots_of(std::span<const T> sorted, Index zeros, Index quantiles) {
    const Index size = std::ssize(sorted);
    const Index total = size + zeros;
    if (total == 0) return {{0, 1, 0}};
    Index distinct = Index(size > 0) + Index(zeros > 0);
    for (Index i = 1; i < size; ++i) distinct += Index(sorted[i] != sorted[i - 1]);

    std::vector<Knot> knots;
    knots.reserve(std::min(distinct, quantiles + 1));
    Index seen = 0;
    Index at_last_knot = 0;
    Index next_quantile = 0;
    const auto share = [&](Index count) { return static_cast<T>(double(count) / double(total)); };
    const auto add_run = [&](T value, Index length) {
      seen += length;
      if (length == 0 || (distinct > quantiles && seen * quantiles < next_quantile * total)) return;
      if (!knots.empty()) knots.back().between = share(seen - length - at_last_knot);
      knots.push_back({value, share(seen), 0});
      at_last_knot = seen;
      if (distinct > quantiles) next_quantile = seen * quantiles / total + 1;
    };
    for (Index begin = 0, end = 0; begin < size; begin = end) {
      while (end < size && sorted[end] == sorted[begin]) ++end;
      if (zeros > 0 && sorted[begin] > 0) add_run(0, std::exchange(zeros, 0));
      add_run(sorted[begin], end - begin);
    }
    add_run(0, zeros);
    return knots;
  }

  void store(const std::vector<std::vector<Knot>>& lists) {
    starts_ = filled_vector<Index>(std::ssize(lists) + 1, 0);
    for (std::size_t d = 0; d < lists.size(); ++d)
      starts_[d + 1] = starts_[d] + std::ssize(lists[d]);
    values_ = shares_ = between_ = filled_vector<T>(starts_[lists.size()], 0);
    Index k = 0;
    for (const auto& list : lists) {
      for (const Knot& knot : list) {
        values_[k] = knot.value;
        shares_[k] = knot.share;
        between_[k++] = knot.between;
      }
    }
  }

  // Runs `Count` branch-free binary searches in lockstep, so that their loads overlap.
  template <Index Count>
  void shares_of(Index d, Block<const T> in, Block<T> out) const {
    const T* values = values_.data();
    std::array<T, Count> x{};
    std::array<Index, Count> at{};
    for (Index i = 0; i < Count; ++i) x[i] = in(i, 0);
    at.fill(starts_[d]);
    for (Index left = starts_[d + 1] - starts_[d]; left > 1; left -= left / 2) {
      const Index half = left / 2;
#pragma GCC unroll 8
      for (Index i = 0; i < Count; ++i) at[i] += half & -Index(values[at[i] + half] <= x[i]);
    }
    const Index last = starts_[d + 1] - 1;
#pragma GCC unroll 8
    for (Index i = 0; i < Count; ++i) {
      const Index k = at[i];
      const T low = values[k];
      const T spacing = std::clamp(values[std::min(k + 1, last)] - low,
                                   std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
      const T share =
          shares_.data()[k] + between_.data()[k] * (std::min(spacing, x[i] - low) / spacing);
      out(i, 0) = x[i] < low ? 0 : share;
    }
  }

  Vector<Index> starts_;
  Vector<T> values_;
  Vector<T> shares_;
  Vector<T> between_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
