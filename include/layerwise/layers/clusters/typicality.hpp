#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "layerwise/kernels/outliers/inlier_rows.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// One feature: an inlier score that falls from 1 near the mean to 0 far from it. Rows of a rare
/// class tend to be far from the mean, so it separates them even without labels.
///
///   feature = sigmoid(0.5 - (log(squared distance) - median) / spread)
///
/// The median and the spread are those of the logarithms at `fit`.
template <Real T>
class BasicTypicality : public LayerBase<BasicTypicality<T>, T> {
 public:
  static std::string name() { return name_in<T>("Typicality"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return 1; }

  void learn(const Rows<T>& x) {
    const auto inliers = detail::select_inliers(x);
    mean_ = detail::row_of<T>(inliers.statistics.mean);
    update_mean_square();
    const auto sample = detail::random_rows(inliers.rows, 4096, Random());
    std::vector<double> logs(sample.rows());
    Buffer<T> scratch;
    for (Index r = 0; r < sample.rows(); ++r)
      logs[r] = log_distance(detail::stored_values(sample, r, scratch));
    // The median, and the median absolute deviation scaled to a standard deviation.
    median_ = detail::quantile(logs, 0.5);
    for (double& value : logs) value = std::abs(value - median_);
    spread_ = std::max(1.48 * detail::quantile(logs, 0.5), 1e-3);
  }

  void encode(Block<const T> in, Block<T> out) const {
    for (Index r = 0; r < in.rows; ++r) out(r, 0) = score_row({{}, in.row(r), in.cols});
  }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    for (Index r = 0; r < out.rows; ++r) out(r, 0) = score_row(x.row(rows[r]));
  }

  void describe(Fields& fields) {
    fields.learned("middle", median_);
    fields.learned("spread", spread_, above(0));
    fields.parameter("mean", mean_, {this->inputs()});
    if (fields.loads()) update_mean_square();
  }

 private:
  void update_mean_square() {
    mean_square_ = 0;
    for (Index c = 0; c < mean_.cols(); ++c) mean_square_ += double(mean_(0, c)) * mean_(0, c);
  }

  double log_distance(SparseRow<T> row) const {
    const bool is_dense = row.size == mean_.cols();
    double square = is_dense ? 0 : mean_square_;
    for (Index i = 0; i < row.size; ++i) {
      const double mean = mean_(0, is_dense ? i : row.columns[i]);
      square += (row.values[i] - mean) * (row.values[i] - mean) - (is_dense ? 0 : mean * mean);
    }
    return std::log(std::max(square, std::numeric_limits<double>::min()));
  }

  T score_row(SparseRow<T> row) const {
    return T(math::sigmoid(0.5 - (log_distance(row) - median_) / spread_));
  }

  Buffer<T> mean_;
  double mean_square_ = 0;
  double median_ = 0;  // median of the log squared distances
  double spread_ = 1;
};

using Typicality = BasicTypicality<float>;

LAYERWISE_LAYER_INSTANCE(Typicality);

}  // namespace layerwise::inline LAYERWISE_ABI
