#pragma once

#include <optional>
#include <string>

#include "layerwise/kernels/outliers/inlier_rows.hpp"
#include "layerwise/kernels/stats/principal_axes.hpp"
#include "layerwise/model/base.hpp"
#include "layerwise/model/marks.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// With neither `components` nor `variance`, PCA keeps 99% of the variance, up to `limit`.
struct PcaOptions {
  std::optional<Index> components{};
  bool whiten = false;
  /// Fraction of the variance to keep, instead of `components`.
  std::optional<double> variance{};
  PcaSolver solver = PcaSolver::automatic;
  /// Maximum components, if neither `components` nor `variance` is set.
  Index limit = 256;
  double whiten_power = 1;     // `whiten` divides by the standard deviation to this power
  bool keep_outliers = false;  // whether to fit the axes to outliers too; see `select_inliers`
  bool keep_mean = false;      // whether to project rows without centring them

  void describe(Fields& fields) {
    fields.option("components", components, any_width);
    fields.option("whiten", whiten);
    fields.option("variance", variance, above(0).at_most(1));
    fields.choice("solver", solver, {"automatic", "covariance", "iterative"});
    fields.option("limit", limit, any_width);
    fields.option("whiten_power", whiten_power, above(0).at_most(1));
    if (fields.has("keep_outliers", keep_outliers)) fields.option("keep_outliers", keep_outliers);
    if (fields.has("keep_mean", keep_mean)) fields.option("keep_mean", keep_mean);
    if (components && variance) throw InvalidOption("give components or variance, not both");
  }
};

/// Principal component analysis: features = (x - mean) axes * scale.
///
/// Whitening gives 0 for a variance below 8 machine epsilons of the largest. Up to 512 columns, the
/// covariance is decomposed in `double`, and that cut-off is relative to the columns that a
/// direction mixes, so small-scale columns survive.
///
/// The iterative solver runs block Lanczos on the data's shorter side, to a relative residual of
/// 1e-3 (1e-8 in `double`). The automatic solver takes the cheaper method.
template <Real T>
class BasicPCA : public LayerWithOptions<BasicPCA<T>, PcaOptions, T> {
 public:
  using LayerWithOptions<BasicPCA, PcaOptions, T>::LayerWithOptions;

  static constexpr bool fits_shards = true;
  static constexpr bool is_affine = true;

  static std::string name() { return name_in<T>("PCA"); }
  bool ignores_offsets() const { return !this->options().keep_mean; }
  Index outputs() const { return count_; }

  /// Returns the principal axes as unit rows, with shape (outputs(), inputs()). Each row's entry of
  /// largest magnitude is positive.
  Matrix<T> components() const {
    this->require_fitted();
    auto result = empty_matrix<T>(count_, this->inputs());
    detail::copy_transposed(axes_.view(), block_of(result));
    return result;
  }

  /// Returns each component's sample variance, with the denominator rows - 1.
  const Vector<double>& explained_variance() const {
    this->require_fitted();
    return variance_;
  }

  /// Returns each component's fraction of the total variance.
  Vector<double> explained_variance_ratio() const {
    auto ratio = explained_variance();
    for (double& value : ratio) value *= detail::inverse_or_zero<double>(total_variance_);
    return ratio;
  }

  void learn(const Rows<T>& all) {
    const auto& config = this->options();
    detail::require_axes(name(), all, config.components.value_or(1));
    auto inliers = config.keep_outliers ? detail::Inliers<T>{all, {column_statistics(all)}}
                                        : detail::select_inliers(all);
    if (inliers.rows.all_rows() < config.components)
      inliers = {all, {inliers.statistics.of_all_rows()}};
    const auto& x = inliers.rows;
    const auto& statistics = inliers.statistics;
    const Index max_count = std::min(x.all_rows(), x.cols());
    total_variance_ = statistics.total_variance();
    Index count = config.components.value_or(std::min(max_count, config.limit));
    if (config.variance && !detail::worth_iterating(max_count, count)) count = max_count;
    auto found = detail::principal_axes(x, statistics, count, config.solver);
    while (config.variance && count < max_count && count_for_variance(found.values) > count) {
      count = detail::worth_iterating(max_count, 3 * count) ? 3 * count : max_count;
      found = detail::principal_axes(x, statistics, count, config.solver);
    }
    count_ = config.components ? count : std::min(count, count_for_variance(found.values));
    store_components(found, statistics);
  }

  void encode(Block<const T> in, Block<T> out) const {
    // Centre first: subtracting the projected mean afterwards would cause cancellation.
    Buffer<T> centred(in.rows, in.cols);
    detail::shift_and_scale(in, mean_.view(), 1, centred.view());
    multiply(out, centred.view(), axes_.view());
    for_cells(out,
              [=, scale = scale_.view()](auto at) { at.store(out, at(out) * at.column(scale)); });
  }

  /// Centring would densify sparse rows, so the projected mean is subtracted afterwards.
  [[gnu::noinline]] Rows<T> apply(const Rows<T>& x) const {
    if (!x.is_sparse() || !this->origin().is_zero()) return LayerBase<BasicPCA, T>::apply(x);
    this->check_width(x);
    Buffer<T> shift(1, count_);
    multiply(shift.view(), mean_.view(), axes_.view());
    Rows<T> features(x.rows(), count_,
                     [this, sparse = x.sparse(), shift](Selection rows, Block<T> out) {
                       multiply(out, sparse, rows, axes_.view());
                       for_cells(out, [=, mean = shift.view(), scale = scale_.view()](auto at) {
                         at.store(out, (at(out) - at.column(mean)) * at.column(scale));
                       });
                     });
    features.copy_sets(x);
    return features;
  }

  void decode(Block<const T> in, Block<T> out) const {
    using V = Pack<T>;
    Buffer<T> buffer(in.rows, in.cols);
    for_cells(buffer.view(), [=, to = buffer.view(), scale = scale_.view()](auto at) {
      at.store(to, math::select(at.column(scale) == V(0), V(0), at(in) / at.column(scale)));
    });
    multiply(out, buffer.view(), transposed(axes_.view()));
    for_cells(out, [=, mean = mean_.view()](auto at) { at.store(out, at(out) + at.column(mean)); });
  }

  void describe(Fields& fields) {
    fields.learned("outputs", count_, any_width);
    fields.learned("total_variance", total_variance_, at_least(0));
    fields.parameter("mean", mean_, {this->inputs()});
    fields.parameter("axes", axes_, {this->inputs(), count_});
    fields.parameter("scale", scale_, {count_});
    fields.state("explained_variance", variance_, {count_});
  }

 private:
  static constexpr double default_variance_fraction = 0.99;

  // Returns how many `variances` reach the target fraction, or their count + 1 if they do not.
  Index count_for_variance(const std::vector<double>& variances) const {
    double remaining =
        this->options().variance.value_or(default_variance_fraction) * total_variance_;
    Index count = 0;
    for (; count < std::ssize(variances); ++count) {
      if (count > 0 && (remaining <= 0 || variances[count] == 0)) return count;
      remaining -= variances[count];
    }
    return remaining <= 0 ? count : count + 1;
  }

  void store_components(const detail::EigenPairs<T>& found, const ColumnStatistics& statistics) {
    const Index width = this->inputs();
    detail::copy(found.vectors.view().col_range({0, count_}), axes_.resize(width, count_));
    mean_ = detail::row_of<T>(
        width, [&](Index c) { return this->options().keep_mean ? 0 : statistics.mean[c]; });
    scale_ = detail::row_of<T>(count_, [&](Index k) {
      const double spread = std::pow(std::sqrt(found.values[k]), this->options().whiten_power);
      return this->options().whiten ? detail::inverse_or_zero<T>(spread) : 1;
    });
    variance_ = filled_vector(count_, 0.0);
    std::copy_n(found.values.begin(), count_, variance_.begin());
  }

  Index count_ = 0;
  double total_variance_ = 0;
  Buffer<T> mean_;
  Buffer<T> axes_;
  Buffer<T> scale_;

  Vector<double> variance_;
};

using PCA = BasicPCA<float>;
/// PCA that a stack fits on the target, at `adapt`.
using TransductivePCA = Transductive<PCA>;

LAYERWISE_LAYER_INSTANCE(PCA);
LAYERWISE_INSTANCE(class BasicPCA<float>);

}  // namespace layerwise::inline LAYERWISE_ABI
