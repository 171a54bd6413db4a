#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <string_view>

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/linalg/sparse_product.hpp"
#include "layerwise/kernels/linalg/zero_skipping.hpp"
#include "layerwise/kernels/outliers/inlier_rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Per-column affine scaling: mapped = (x - offset) * scale. If it was fitted on data with
/// outliers, it also clamps the result.
template <Real T>
class ColumnMap {
  using V = Pack<T>;

 public:
  /// A view for element-wise loops, cheap to capture by value.
  struct View {
    const T* offset;
    const T* scale;
    T limit;

    V operator()(Cells<T> at, V x) const {
      return math::clamp((x - at.load(offset)) * at.load(scale), V(-limit), V(limit));
    }
    V inverse(Cells<T> at, V mapped) const {
      const V factor = at.load(scale);
      return math::select(factor == V(0), V(0), mapped / factor) + at.load(offset);
    }
  };

  ColumnMap() = default;
  ColumnMap(Index cols, auto&& offset, auto&& scale)
      : offset_(row_of<T>(cols, offset)), scale_(row_of<T>(cols, scale)) {}

  static ColumnMap identity(Index cols) {
    return {cols, [](Index) { return 0; }, [](Index) { return 1; }};
  }

  /// Normalises with one factor for all columns, which preserves their proportions. Signed data is
  /// centred, with a mean variance of 1. Non-negative data is mapped to [0, 1], or beyond if it is
  /// heavy-tailed. Sparse data keeps its zeros.
  [[gnu::noinline]] static ColumnMap to_ordinary_scale(const ColumnStatistics& s, bool sparse,
                                                       bool non_negative) {
    const auto cols = std::ssize(s.mean);
    const bool centred = !sparse && !non_negative && s.lowest() < 0;
    const auto offset = [&](Index c) { return sparse ? 0 : centred ? s.mean[c] : s.low[c]; };
    double square = 0;
    double range = 0;
    for (Index c = 0; c < cols; ++c) {
      square += (s.variance[c] + std::pow(s.mean[c] - offset(c), 2)) / double(cols);
      range = std::max({range, s.high[c] - offset(c), offset(c) - s.low[c]});
    }
    // For sparse rows the scale is also bounded in terms of the row norm, however few the
    // non-zeros.
    const double max_spread =
        sparse ? std::sqrt(square * std::max(64.0, double(cols) / 64)) : 8 * std::sqrt(square);
    const double spread = centred ? std::sqrt(square) : std::min(range, max_spread);
    const double scale = spread > 0 ? inverse_or_zero<T>(spread) : 1;
    return {cols, offset, [=](Index) { return scale; }};
  }

  /// Scales all columns by one factor to a mean variance of 1. Each is centred, or else shifted to
  /// start at 0.
  [[gnu::noinline]] static ColumnMap to_unit_variance(const ColumnStatistics& s, bool centred) {
    const auto cols = std::ssize(s.mean);
    const double spread = std::sqrt(s.total_variance() / double(cols));
    return {cols, [&](Index c) { return centred ? s.mean[c] : s.low[c]; },
            [=](Index) { return spread > 0 ? inverse_or_zero<T>(spread) : 1; }};
  }

  /// Min-max scaling to [0, 1]. A column already in that range is unchanged, unless the widest
  /// range is under 0.5, in which case all are scaled by one factor. A constant column uses the
  /// widest range. Sparse data is not shifted.
  [[gnu::noinline]] static ColumnMap into_unit_interval(const ColumnStatistics& s, bool sparse) {
    const double widest = sparse ? s.highest() : s.widest_range();
    const bool all_inside = s.lowest() >= 0 && s.highest() <= 1;
    const bool is_low_range = widest > 0 && widest < 0.5;
    const auto is_unchanged = [&](Index c) {
      return !is_low_range && s.low[c] >= 0 && s.high[c] <= 1 &&
             (all_inside || s.high[c] > s.low[c]);
    };
    const auto offset = [&](Index c) { return sparse || is_unchanged(c) ? 0 : s.low[c]; };
    const auto scale = [&](Index c) {
      const double range = s.high[c] - offset(c);
      return is_unchanged(c) ? 1 : inverse_or_zero<T>(is_low_range || range == 0 ? widest : range);
    };
    return {std::ssize(s.mean), offset, scale};
  }

  /// Enables clamping if `s` has outliers, so that they cannot destabilise training.
  [[gnu::noinline]] void clamp_outliers(const InlierStatistics& s) {
    if (!s.with_outliers) return;
    double max_magnitude = 0;
    for (Index c = 0; c < scale_.cols(); ++c) {
      max_magnitude =
          std::max({max_magnitude, std::abs(at(c, s.low[c])), std::abs(at(c, s.high[c]))});
    }
    limit_ = 4 * max_magnitude;  // with a margin, since a target may differ from the source
  }

  void clamp_to(double limit) { limit_ = limit; }

  View view() const { return {offset_.view().data, scale_.view().data, limit()}; }
  T offset(Index column) const { return offset_(0, column); }
  T scale(Index column) const { return scale_(0, column); }

  /// Returns the mapped value, without clamping.
  double at(Index column, double x) const { return (x - offset(column)) * scale(column); }

  /// Returns mapped(x) - mapped(0), the contribution of a sparse entry.
  T above_zero(Index column, T x) const {
    if (!limit_) return x * scale(column);
    const auto mapped = [&](T value) { return std::clamp(at(column, value), -*limit_, *limit_); };
    return static_cast<T>(mapped(x) - mapped(0));
  }

  bool keeps_zeros() const {
    const T* first = offset_.view().data;
    return std::all_of(first, first + offset_.cols(), [](T offset) { return offset == 0; });
  }

  template <Domain D = Domain::real>
  void apply(ConstBlock<T> in, Block<T> out) const {
    for_cells(out,
              [=, map = view()](Cells<T> at) { at.store(out, clamp_into<D>(map(at, at(in)))); });
  }

  /// out = mapped(in) weights.
  template <Domain D = Domain::real>
  void times(ConstBlock<T> in, ConstBlock<T> weights, Block<T> out) const {
    Buffer<T> mapped(in.rows, in.cols);
    apply<D>(in, mapped.view());
    ZeroSkipping<T>().product(out, mapped.view(), weights);
  }

  [[gnu::noinline]] void times(const BasicSparseMatrix<T>& x, Selection rows, ConstBlock<T> weights,
                               Block<T> out) const {
    fill(out, 0);
    if (!keeps_zeros()) {
      // Every row starts from the product of a mapped row of zeros.
      times(Buffer<T>(1, x.cols(), 0).view(), weights, out.top(1));
      for (Index r = 1; r < out.rows; ++r) std::copy_n(out.data, out.cols, out.row(r));
    }
    std::vector<T> values;
    for (Index r = 0; r < out.rows; ++r) {
      auto row = x.row(rows[r]);
      values.resize(row.size);
      for (Index i = 0; i < row.size; ++i) values[i] = above_zero(row.columns[i], row.values[i]);
      row.values = values.data();
      add_product(out.row(r), row, weights, {0, out.cols});
    }
  }

  [[gnu::noinline]] void describe(Fields& fields, std::string_view name, Index cols) {
    fields.parameter(text(name, "_offset"), offset_, {cols});
    fields.parameter(text(name, "_scale"), scale_, {cols});
    fields.learned(text(name, "_limit"), limit_, at_least(0).at_most(1e18));
  }

 private:
  T limit() const { return limit_ ? static_cast<T>(*limit_) : std::numeric_limits<T>::infinity(); }

  Buffer<T> offset_;
  Buffer<T> scale_;
  std::optional<double> limit_;
};

LAYERWISE_INSTANCE(class ColumnMap<float>);

}  // namespace layerwise::inline LAYERWISE_ABI::detail
