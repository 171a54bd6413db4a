#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "layerwise/kernels/outliers/inlier_range.hpp"
#include "layerwise/kernels/outliers/inlier_rows.hpp"
#include "layerwise/kernels/stats/column_values.hpp"
#include "layerwise/layers/robust/dependence.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct BalanceOptions {
  /// Weight of a low-cardinality column that is independent of all others.
  double lone_weight = 0.03;
  /// Maximum distance between a binary column's values, in standard deviations.
  double flag_step = 6;
  /// Number of trailing columns that encode one variable, and so share one column's weight.
  Index group_width = 0;

  void describe(Fields& fields) {
    fields.option("lone_weight", lone_weight, at_least(0).at_most(1));
    fields.option("flag_step", flag_step, above(0));
    if (fields.loads()) group_width = 0;
    if (fields.has("group_width", group_width != 0)) {
      fields.option("group_width", group_width, at_least(0));
    }
  }
};

/// Robust standardisation of tabular data, so that no column dominates through its scale, heavy
/// tails, sentinel values or low cardinality. See docs/layers/scaling.md.
///
/// The inlier range grows from the densest half of a column's values until it meets a gap of six
/// times its width; a group of over a tenth of the rows beyond such a gap is included. A small
/// compact group outside the range may be a rare class, so it is only clamped, to one width from
/// the range. A column has low cardinality if eight values cover 95% of the rows. Correlation
/// within one one-hot variable does not count, and nothing is down-weighted in a table with no
/// other structure. It fits on a random sample of at most 8,192 rows, or fewer with over 512
/// columns.
template <Real T>
class BasicBalance : public LayerWithOptions<BasicBalance<T>, BalanceOptions, T> {
  using V = Pack<T>;

 public:
  using LayerWithOptions<BasicBalance, BalanceOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("Balance"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    const Index rows = std::clamp<Index>((Index{1} << 22) / x.cols(), 256, 8192);
    auto sample = detail::sample_rows(x, rows, Random());
    columns_.resize(field_count, x.cols());
    std::vector<detail::Cardinality> levels(x.cols());
    std::vector<T> flag_thresholds(x.cols());
    detail::parallel_ranges(
        x.cols(), 8 * detail::pass_cost * double(sample.shape()[0]), [&](Range local_range) {
          Buffer<T> sorted;
          xt::uvector<T> scratch;
          detail::for_each_chunk(local_range, 16, [&](Range chunk) {
            detail::copy_transposed(block_of(sample).col_range(chunk),
                                    sorted.resize(chunk.size(), Index(sample.shape()[0])));
            for (Index c = chunk.begin; c < chunk.end; ++c) {
              const std::span<T> values(&sorted(c - chunk.begin, 0), sorted.cols());
              detail::radix_sort(values, scratch);
              const detail::InlierRange<T> inlier_range(values);
              levels[c] = classify_cardinality(inlier_range.inliers(), flag_thresholds[c]);
              learn_column(c, inlier_range,
                           levels[c] == detail::Cardinality::two ? this->options().flag_step : 6);
            }
          });
        });
    downweight_group(x.cols());
    if (std::count(levels.begin(), levels.end(), detail::Cardinality::many) == x.cols()) return;
    downweight_independent_columns(block_of(sample), levels, flag_thresholds);
  }

  void encode(Block<const T> in, Block<T> out) const {
    for_cells(out, [=, table = columns_.view()](Cells<T> at) {
      const auto field = [&](Field which) { return at.load(table.row(which)); };
      const detail::OutlierBounds<V> bounds{field(fill_below), field(low), field(high),
                                            field(fill_above)};
      const V x = bounds.repair(at(in), field(median));
      at.store(out,
               (compress_tails(x, field(median), field(inner_scale)) - field(mean)) * field(scale));
    });
  }

  void describe(Fields& fields) {
    fields.parameter("columns", columns_, {field_count, this->inputs()});
  }

  /// Called at adapt. Throws InvalidInput if the target's scale differs greatly from the source's.
  void check_target_rows(const Rows<T>& target) const {
    constexpr double max_scale_ratio = 30;
    BasicBalance other;
    other.fit_rows(detail::random_rows(target, 512, Random()), {});
    std::vector<double> ratios;
    for (Index c = 0; c < target.cols(); ++c) {
      if (width(c) > 0 && other.width(c) > 0) ratios.push_back(other.width(c) / width(c));
    }
    const double ratio = ratios.empty() ? 1 : detail::quantile(ratios, 0.51);
    if (target.rows() < 20 || (ratio < max_scale_ratio && ratio > 1 / max_scale_ratio)) return;
    throw InvalidInput(name(), ": most columns of the target span ", std::max(ratio, 1 / ratio),
                       " times ", ratio > 1 ? "more" : "less",
                       " than in the source; give both in the same units");
  }

 private:
  double width(Index c) const { return double(columns_(high, c)) - columns_(low, c); }

  enum Field : Index {
    fill_below,
    low,
    high,
    fill_above,
    median,
    inner_scale,
    mean,
    scale,
    field_count
  };

  // asinh: linear near the median, and logarithmic in the tails. Halving first avoids overflow.
  static V compress_tails(V x, V centre, V by) {
    return xsimd::asinh((x * T(0.5) - centre * T(0.5)) * by);
  }

  // Returns the width of the linear region, from the narrower side of the median, which reduces
  // skew.
  static double get_linear_width(const detail::InlierRange<T>& inlier_range) {
    double spread = 0;
    for (const auto& [share, deviations] :
         {std::pair{0.1, 2.6}, {0.02, 4.1}, {0.004, 5.3}, {0.0, 6.2}}) {
      if (spread == 0)
        spread =
            (double(inlier_range.quantile(1 - share)) - inlier_range.quantile(share)) / deviations;
    }
    double width = spread;
    for (const double share : {0.16, 0.84}) {
      const double side =
          std::abs(double(inlier_range.quantile(share)) - inlier_range.quantile(0.5));
      if (side > 0) width = std::min(width, side);
    }
    return 1.5 * std::max(width, spread / 20);
  }

  void learn_column(Index c, const detail::InlierRange<T>& inlier_range, double max_span) {
    const auto bounds = inlier_range.bounds();
    const T centre = inlier_range.quantile(0.5);
    const T by = T(detail::inverse_or_zero<T>(get_linear_width(inlier_range) / 2));
    const auto inliers = inlier_range.inliers();
    Buffer<T> mapped(1, Index(inliers.size()));
    const auto y = mapped.view();
    const auto average = [&](auto term) {
      return sum_cells<T>({0, 1}, {0, y.cols}, term) / double(y.cols);
    };
    const T middle = T(average([&](Cells<T> at) {
      at.store(y, compress_tails(at.load(inliers.data()), centre, by));
      return at(y);
    }));
    const double variance =
        average([&](Cells<T> at) { return (at(y) - middle) * (at(y) - middle); });
    // Scaling by the standard deviation alone would make a rarely non-zero column dominate.
    const double unit = std::max(std::sqrt(variance), (y(0, y.cols - 1) - y(0, 0)) / max_span);
    const std::array<T, field_count> learned{bounds.fill_below,
                                             bounds.low,
                                             bounds.high,
                                             bounds.fill_above,
                                             centre,
                                             by,
                                             middle,
                                             T(detail::inverse_or_zero<T>(unit))};
    for (Index field = 0; field < field_count; ++field) columns_(field, c) = learned[field];
  }

  // Classifies a column by how many distinct values cover 95% of its rows. A binary column is 1
  // where it exceeds `threshold`.
  static detail::Cardinality classify_cardinality(std::span<const T> sorted, T& threshold) {
    constexpr Index few = 8;
    std::vector<std::pair<Index, T>> runs(few, {0, sorted.back()});
    for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
      end = std::find_if(first, sorted.end(), [&](T value) { return value != *first; });
      runs.emplace_back(end - first, *first);
    }
    std::partial_sort(runs.begin(), runs.begin() + few, runs.end(), std::greater<>());
    threshold = std::min(runs[0].second, runs[1].second);
    Index covered = 0;
    for (Index level = 0; level < few; ++level) {
      covered += runs[level].first;
      if (20 * covered < 19 * Index(sorted.size())) continue;
      return level < 2 ? detail::Cardinality::two : detail::Cardinality::few;
    }
    return detail::Cardinality::many;
  }

  // With this factor, the group adds as much variance to an inner product as one column does.
  void downweight_group(Index column_count) {
    const Index group_width = this->options().group_width;
    if (group_width > column_count) {
      throw InvalidInput(name(), ": group_width is ", group_width, ", but the input has ",
                         column_count, " columns");
    }
    for (Index c = column_count - group_width; c < column_count; ++c)
      columns_(scale, c) *= T(std::pow(double(group_width), -0.25));
  }

  // Down-weights low-cardinality columns that depend on no other column. They split the rows into
  // sharp but meaningless groups, which would dominate any clustering.
  void downweight_independent_columns(Block<T> sample,
                                      const std::vector<detail::Cardinality>& levels,
                                      const std::vector<T>& flag_thresholds) {
    Buffer<T> encoded(sample.rows, sample.cols);
    Index count = 0;
    for (Index r = 0; r < sample.rows; ++r) {
      encode(sample.row_range({r, r + 1}), encoded.view().row_range({count, count + 1}));
      Index outlier_count = 0;
      for (Index c = 0; c < sample.cols; ++c) {
        const bool is_outlier = sample(r, c) < columns_(low, c) || sample(r, c) > columns_(high, c);
        outlier_count += Index(is_outlier);
        if (levels[c] == detail::Cardinality::two)
          encoded(count, c) = T(!is_outlier && sample(r, c) > flag_thresholds[c]);
      }
      // Skip rows that are mostly outliers, which would correlate all the columns.
      count += Index(2 * outlier_count <= sample.cols);
    }
    if (count < 2) return;
    const auto weights = detail::Dependence<T>(encoded.top(count), levels).weights();
    for (Index c = 0; c < sample.cols; ++c)
      columns_(scale, c) *= T(std::max(weights[c], this->options().lone_weight));
  }

  Buffer<T> columns_;  // one row per Field
};

using Balance = BasicBalance<float>;

LAYERWISE_LAYER_INSTANCE(Balance);

}  // namespace layerwise::inline LAYERWISE_ABI
