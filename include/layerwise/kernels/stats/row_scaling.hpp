#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class RowNorm {
  l2,  // the root of the sum of squares
  l1,  // the sum of magnitudes
  max  // the largest magnitude
};

namespace detail {

// Returns the largest magnitude, floored at the smallest normal number so that it is a safe
// divisor.
template <Real T>
T row_peak(const T* row, Index size) {
  Pack<T> peak(std::numeric_limits<T>::min());
  for_cells<T>({0, 1}, {0, size},
               [&peak, row](Cells<T> at) { peak = math::max(peak, math::abs(at.load(row))); });
  std::array<T, Pack<T>::size> lanes{};
  peak.store_unaligned(lanes.data());
  return std::reduce(lanes.begin(), lanes.end(), T{0}, [](T a, T b) { return std::max(a, b); });
}

// As `sum_cells` for one row, with less overhead.
template <Real T, std::invocable<Cells<T>> Term>
T row_sum(Index size, Term term) {
  Pack<T> sum(0);
  for_cells<T>({0, 1}, {0, size}, [&sum, term](Cells<T> at) { sum += at.masked(term(at)); });
  return sum_lanes<T>(sum);
}

// Rows shorter than this, as many sparse ones are, are faster in scalar code.
inline constexpr Index short_row = 8;

template <Real T>
T sum_of(const T* row, Index size, auto term) {
  if (size >= short_row) return row_sum<T>(size, [=](Cells<T> at) { return term(at.load(row)); });
  T sum = 0;
  for (Index c = 0; c < size; ++c) sum += term(row[c]);
  return sum;
}

template <Real T>
T squared_length(const T* values, Index size, std::type_identity_t<T> scale) {
  return sum_of(values, size, [=](auto value) { return (value * scale) * (value * scale); });
}

template <Real T>
[[gnu::flatten]] T squared_distance(const T* a, const T* b, Index count) {
  constexpr Index width = Cells<T>::width;
  const auto square = [=](Cells<T> at) {
    return (at.load(a) - at.load(b)) * (at.load(a) - at.load(b));
  };
  std::array<Pack<T>, 2> sums{T{0}, T{0}};  // two accumulators hide the latency of addition
  Index c = 0;
  for (; count > 64 && c + 4 * width <= count; c += 4 * width) {
    sums[0] += square({0, c}) + square({0, c + width});
    sums[1] += square({0, c + 2 * width}) + square({0, c + 3 * width});
  }
  for_cells<T>({0, 1}, {c, count}, [&](Cells<T> at) { sums[0] += square(at); });
  return sum_lanes<T>(sums[0] + sums[1]);
}

template <Real T>
void map_row(const T* row, Index size, T* out, auto map) {
  if (size >= short_row) {
    return for_cells<T>({0, 1}, {0, size}, [=](Cells<T> at) { at.store(out, map(at.load(row))); });
  }
  for (Index c = 0; c < size; ++c) out[c] = map(row[c]);
}

// Outside this range a sum of squares may have overflowed or underflowed, so it is recomputed on
// the row divided by its maximum.
template <Real T>
bool is_ordinary(T sum) {
  return sum > T(1e-20) && sum < T(1e30);
}

/// Divides each row by its norm. A row of zeros is unchanged. `in` may alias `out`.
template <Real T>
[[gnu::flatten]] void normalize_rows(ConstBlock<T> in, RowNorm norm, Block<T> out) {
  for (Index r = 0; r < in.rows; ++r) {
    const T* row = in.row(r);
    if (norm == RowNorm::max) {
      const T peak = detail::row_peak(row, in.cols);
      detail::map_row(row, in.cols, out.row(r), [=](auto value) { return value / peak; });
      continue;
    }
    const auto sum_in = [=](T unit) {
      return detail::sum_of(row, in.cols, [=](auto given) {
        const auto value = given * unit;
        return norm == RowNorm::l2 ? value * value : math::abs(value);
      });
    };
    T unit = 1;
    T sum = sum_in(unit);
    if (!detail::is_ordinary(sum)) {
      unit = 1 / detail::row_peak(row, in.cols);
      sum = sum_in(unit);
    }
    const T factor = sum == 0 ? 0 : 1 / (norm == RowNorm::l2 ? std::sqrt(sum) : sum);
    detail::map_row(row, in.cols, out.row(r), [=](auto value) { return value * unit * factor; });
  }
}

/// One row's mean and population standard deviation.
template <Real T>
class RowContrast {
 public:
  RowContrast(const T* row, Index size) : row_(row), size_(size), first_(row[0]) {
    measure(1);
    if (!detail::is_ordinary(variance_)) measure(1 / detail::row_peak(row, size));
    const T rounding = std::numeric_limits<T>::epsilon() / 2 * (first_ * unit_);
    if (variance_ <= rounding * rounding) variance_ = 0;
  }

  /// Returns 0 for a row that is constant up to rounding.
  double deviation() const { return std::sqrt(double(variance_)) / unit_; }

  /// out = (row - mean) / sqrt(variance + floor^2), or zeros for a flat row.
  void normalize(double floor, T* out) const {
    const double lift = floor * unit_;
    const auto factor = static_cast<T>(variance_ == 0 ? 0 : 1 / std::sqrt(variance_ + lift * lift));
    for_cells<T>({0, 1}, {0, size_},
                 [*this, out, factor](Cells<T> at) { at.store(out, centred(at) * factor); });
  }

 private:
  void measure(T unit) {
    const T share = 1 / static_cast<T>(size_);
    unit_ = unit;
    mean_ = 0;
    mean_ = share * detail::row_sum<T>(size_, [*this](Cells<T> at) { return centred(at); });
    variance_ = share * detail::row_sum<T>(
                            size_, [*this](Cells<T> at) { return centred(at) * centred(at); });
  }

  // Shifted by the first value, to avoid cancellation from a large offset.
  Pack<T> centred(Cells<T> at) const { return (at.load(row_) - first_) * unit_ - mean_; }

  const T* row_;
  Index size_;
  T first_;
  T unit_ = 1;
  T mean_ = 0;
  T variance_ = 0;
};

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
