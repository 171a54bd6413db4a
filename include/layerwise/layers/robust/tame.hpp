#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "layerwise/kernels/outliers/inlier_range.hpp"
#include "layerwise/kernels/outliers/robust_scale.hpp"
#include "layerwise/kernels/stats/column_values.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class TameUnit {
  range,  // the 1% to 99% quantile range, which suits pixels
  /// Of the non-zeros, which suits counts; a column far from the common median uses its own.
  median
};

struct TameOptions {
  TameUnit unit = TameUnit::range;

  void describe(Fields& fields) { fields.choice("unit", unit, {"range", "median"}); }
};

/// Outlier clipping for columns with a common unit, such as pixels or counts: replaces sentinel
/// values by zero, clamps other outliers, and divides by one scale. Zeros stay zero.
///
/// It finds one inlier range for all non-zeros. With TameUnit::median, a column whose own median is
/// 8 times larger or smaller than the common one is divided by its own.
template <Real T>
class BasicTame : public LayerWithOptions<BasicTame<T>, TameOptions, T> {
  using V = Pack<T>;

 public:
  using LayerWithOptions<BasicTame, TameOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("Tame"); }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    const bool by_median = this->options().unit == TameUnit::median;
    const auto factors = by_median ? inverse_medians(x) : std::vector<T>(x.cols(), 1);
    auto values =
        sample_non_zeros(detail::scaled_columns(detail::random_rows(x, 1024, Random()), factors));
    // Adding some zeros gives a non-zero range when all the non-zeros are equal.
    values.resize(values.size() + values.size() / 8 + 1, 0);
    xt::uvector<T> scratch;
    detail::radix_sort<T>(values, scratch);
    const detail::InlierRange<T> inlier_range(values);
    const double range = double(inlier_range.quantile(0.99)) - inlier_range.quantile(0.01);
    scale_ = T(range > 0 && !by_median ? detail::inverse_or_zero<T>(range) : 1);
    bounds_ = inlier_range.bounds();
    factors_ = detail::row_of<T>(factors);
  }

  void encode(Block<const T> in, Block<T> out) const {
    const detail::OutlierBounds<V> bounds{bounds_.fill_below, bounds_.low, bounds_.high,
                                          bounds_.fill_above};
    for_cells(out, [=, factors = factors_.view(), scale = scale_](Cells<T> at) {
      at.store(out, clip_outliers(at(in) * at.column(factors), bounds) * scale);
    });
  }

  BasicSparseMatrix<T> encode(const BasicSparseMatrix<T>& x) const {
    return detail::map_rows(
        x, [this](const std::int32_t* columns, Block<const T> in, Block<T> out) {
          for (Index i = 0; i < in.cols; ++i) {
            out(0, i) = clip_outliers(in(0, i) * factors_(0, columns[i]), bounds_) * scale_;
          }
        });
  }

  void describe(Fields& fields) {
    fields.parameter("factors", factors_, {this->inputs()});
    fields.learned("fill_below", bounds_.fill_below);
    fields.learned("low", bounds_.low);
    fields.learned("high", bounds_.high);
    fields.learned("fill_above", bounds_.fill_above);
    fields.learned("scale", scale_, at_least(0));
  }

 private:
  template <Value Any>
  static Any clip_outliers(Any x, const detail::OutlierBounds<Any>& bounds) {
    return math::select(x == Any(0), x, bounds.repair(x, Any(0)));
  }

  static std::vector<T> inverse_medians(const Rows<T>& x) {
    constexpr T max_scale_ratio = 8;
    detail::ColumnValues<T> values(detail::thinned_rows(x, Index{1} << 22));
    std::vector<T> medians(x.cols());
    for (Index c = 0; c < x.cols(); ++c) {
      medians[c] = T(detail::RobustScale::estimate(values.column(c), 0, /*centred=*/false).unit);
    }
    auto seen = medians;
    std::erase(seen, T{0});
    const T common_median = seen.empty() ? 1 : detail::select_median<T>(seen);
    for (T& median : medians) {
      const bool is_alike = median == 0 || (median < max_scale_ratio * common_median &&
                                            common_median < max_scale_ratio * median);
      median = T(detail::inverse_or_zero<T>(is_alike ? common_median : median));
    }
    return medians;
  }

  // Samples non-zeros with a cap per row, since a row of sentinels may be the only dense one.
  static std::vector<T> sample_non_zeros(const Rows<T>& sample) {
    constexpr Index max_values_per_row = 256;
    std::vector<T> values;
    Buffer<T> scratch;
    for (Index r = 0; r < sample.rows(); ++r) {
      const auto row = detail::stored_values(sample, r, scratch);
      const auto first = Index(values.size());
      std::copy_if(row.values, row.values + row.size, std::back_inserter(values),
                   [](T value) { return value != 0; });
      const Index count = Index(values.size()) - first;
      if (count <= max_values_per_row) continue;
      for (Index i = 0; i < max_values_per_row; ++i)
        values[first + i] = values[first + i * count / max_values_per_row];
      values.resize(first + max_values_per_row);
    }
    return values;
  }

  Buffer<T> factors_;
  detail::OutlierBounds<T> bounds_{};
  T scale_ = 1;
};

using Tame = BasicTame<float>;

LAYERWISE_LAYER_INSTANCE(Tame);

}  // namespace layerwise::inline LAYERWISE_ABI
