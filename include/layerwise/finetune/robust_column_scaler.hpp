#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "layerwise/kernels/outliers/robust_scale.hpp"
#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/kernels/stats/column_values.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Scales each column by its RobustScale. A classifier uses it when one common scale factor would
// suppress the discriminative columns.
template <Real T>
class RobustColumnScaler {
 public:
  // `classes` has each row's class index. Unless `centred`, zeros stay zero.
  RobustColumnScaler(const Rows<T>& all, std::span<const Index> classes, bool centred)
      : x_(all), classes_(classes.begin(), classes.end()), centred_(centred) {
    if (all.rows() > max_rows) take_sample();
    ColumnValues<T> values(x_);
    for (Index c = 0; c < x_.cols(); ++c)
      columns_.push_back(compute_column_statistics(values.column(c)));
    mostly_zeros_ = 10 * double(values.all().size()) < double(x_.rows()) * double(x_.cols());
  }

  // Returns whether, under the scaling `baseline`, much of the class information is in columns
  // whose scale is far below the largest column's.
  bool is_dominated_by(const ColumnMap<T>& baseline) const {
    // In sparse data the large columns are frequent terms, which do little harm.
    const double min_relative_scale = mostly_zeros_ ? 0.01 : 0.1;
    constexpr double min_relevance_ratio = 1.0 / 3;
    const double largest = get_max_rms(baseline);
    std::vector<double> sizes(std::ranges::max(classes_) + 1);
    for (const Index k : classes_) ++sizes[k];
    const auto relevances = relevance(sizes);
    const auto rows = double(x_.rows());
    const auto present = double(std::ssize(sizes) - std::count(sizes.begin(), sizes.end(), 0.0));
    const double null_relevance = (present - 1) / (rows - 1);  // expected of a random column
    double suppressed = 0;
    double others = 0;
    Index count = 0;
    for (Index c = 0; c < x_.cols(); ++c) {
      if (columns_[c].variance == 0) continue;
      const bool is_suppressed =
          columns_[c].unit * baseline.scale(c) < min_relative_scale * largest;
      (is_suppressed ? suppressed : others) += relevances[c] - null_relevance;
      count += Index(is_suppressed);
    }
    // A three-sigma margin: with few labels, many small columns would separate the classes by
    // chance.
    const double noise_margin =
        3 * std::sqrt(double(count) * 2 * null_relevance * (1 - null_relevance) / (rows + 1));
    return null_relevance < 1 &&
           suppressed - noise_margin > min_relevance_ratio * std::max(others, 0.0);
  }

  // Returns the rows that the statistics were computed on.
  const Rows<T>& sample() const { return x_; }

  // Returns the scaling, normalised so that the column variances sum to `total_variance`.
  ColumnMap<T> map(double total_variance) const {
    double total = 0;
    for (const Column& column : columns_) total += column.variance;
    const double factor = total > 0 ? std::sqrt(total_variance / total) : 1;
    const auto offset = [&](Index c) {
      return centred_ ? columns_[c].centre + columns_[c].mean * columns_[c].unit : 0;
    };
    ColumnMap<T> result(x_.cols(), offset,
                        [&](Index c) { return factor * inverse_or_zero<T>(columns_[c].unit); });
    result.clamp_to(factor * RobustScale::max_score);
    return result;
  }

 private:
  static constexpr Index max_rows = 4096;

  struct Column : RobustScale {
    double mean = 0, variance = 0;  // of the scores
  };

  void take_sample() {
    auto sample_indices = sample_row_indices(x_.rows(), max_rows, Random());
    x_ = subset(x_, sample_indices);
    for (Index& row : sample_indices) row = classes_[row];
    classes_ = std::move(sample_indices);
  }

  Column compute_column_statistics(std::span<T> non_zeros) const {
    const Index zeros = x_.rows() - std::ssize(non_zeros);
    Column column{RobustScale::estimate(non_zeros, zeros, centred_)};
    double squares = 0;
    const auto add = [&](double value, Index count) {
      const double share = double(count) / double(x_.rows());
      column.mean += share * value;
      squares += share * value * value;
    };
    add(column.get_score(0), zeros);
    for (const T value : non_zeros) add(column.get_score(value), 1);
    column.variance = std::max(squares - column.mean * column.mean, 0.0);
    return column;
  }

  // Calls `visit(row, column, value)` on each value that is not zero.
  void for_each_non_zero(const auto& visit) const {
    if (x_.is_sparse()) {
      for (Index r = 0; r < x_.rows(); ++r) {
        const auto row = x_.sparse().row(r);
        for (Index i = 0; i < row.size; ++i) visit(r, row.columns[i], row.values[i]);
      }
      return;
    }
    for_each_block(x_, Worker{}, [&](Range rows, Block<const T> block) {
      for (Index r = 0; r < block.rows; ++r) {
        for (Index c = 0; c < block.cols; ++c) {
          if (block(r, c) != 0) visit(rows.begin + r, c, block(r, c));
        }
      }
    });
  }

  // Returns the largest column RMS under the scaling `baseline`.
  double get_max_rms(const ColumnMap<T>& baseline) const {
    const auto square = [&, limit = double(baseline.view().limit)](Index c, double value) {
      return std::pow(std::min(std::abs(baseline.at(c, value)), limit), 2);
    };
    std::vector<double> sums(x_.cols());
    for (Index c = 0; c < x_.cols(); ++c) sums[c] = double(x_.rows()) * square(c, 0);
    for_each_non_zero([&](Index, Index c, T value) { sums[c] += square(c, value) - square(c, 0); });
    return std::sqrt(std::max(std::ranges::max(sums), 0.0) / double(x_.rows()));
  }

  // Returns each scaled column's between-class fraction of variance. `sizes` are the class sizes.
  std::vector<double> relevance(const std::vector<double>& sizes) const {
    Buffer<T> sums(std::ssize(sizes), x_.cols(), 0);
    for_each_non_zero([&](Index r, Index c, T value) {
      sums(classes_[r], c) += T(columns_[c].get_score(value) - columns_[c].get_score(0));
    });
    std::vector<double> shares(x_.cols());
    for (Index c = 0; c < x_.cols(); ++c) {
      const Column& column = columns_[c];
      if (column.variance == 0) continue;
      double between = 0;
      for (Index k = 0; k < std::ssize(sizes); ++k) {
        if (sizes[k] == 0) continue;
        between +=
            sizes[k] * std::pow(column.get_score(0) + sums(k, c) / sizes[k] - column.mean, 2);
      }
      shares[c] = between / double(x_.rows()) / column.variance;
    }
    return shares;
  }

  Rows<T> x_;
  std::vector<Index> classes_;
  bool centred_;
  bool mostly_zeros_ = false;
  std::vector<Column> columns_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
