#pragma once

#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/kernels/outliers/inlier_rows.hpp"
#include "layerwise/kernels/stats/centred_map.hpp"
#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/kernels/stats/principal_axes.hpp"
#include "layerwise/layers/linear/fast_ica.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// By default there is one component per direction of non-zero variance, up to 64.
///
/// Components beyond the data's rank give 0. Iteration stops once each column of the rotation has
/// an absolute cosine within `tolerance` of 1 with its previous value.
struct IcaOptions {
  std::optional<Index> components{};
  Index max_iterations = 200;
  double tolerance = 1e-4;
  Index seed = 0;

  void describe(Fields& fields) {
    fields.option("components", components, any_width);
    fields.option("max_iterations", max_iterations, at_least(1));
    fields.option("tolerance", tolerance, at_least(0));
    fields.option("seed", seed);
  }
};

/// Independent component analysis: PCA whitening followed by a FastICA rotation.
///
/// The sources have unit sample variance and are ordered by explained variance. Each has a positive
/// weight on its dominant principal component. If the leading columns' standard deviations differ
/// over 30 times, the large ones are scaled down first, so that no source is lost.
///
/// The whitened rows are cached up to 1 GiB, and otherwise recomputed for each step. `parameters()`
/// has `mean`, `forward` (unmixing) and `backward` (mixing).
template <Real T>
class BasicICA : public LayerWithOptions<BasicICA<T>, IcaOptions, T> {
 public:
  using LayerWithOptions<BasicICA, IcaOptions, T>::LayerWithOptions;

  static constexpr bool is_affine = true;

  static std::string name() { return name_in<T>("ICA"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return count_; }

  Index iterations() const { return iterations_; }

  /// Whether FastICA converged. It cannot on Gaussian directions. The features are white either
  /// way.
  bool converged() const { return converged_; }

  void learn(const Rows<T>& x) {
    constexpr Index default_limit = 64;
    const auto& components = this->options().components;
    const Index component_count =
        components.value_or(std::min({x.rows(), x.cols(), default_limit}));
    detail::require_axes(name(), x, component_count);
    auto inliers = detail::select_inliers(x);
    const auto factors = compute_scale_factors(inliers.statistics, component_count);
    if (!factors.empty())
      inliers = detail::select_inliers(detail::scaled_columns(inliers.rows, factors));
    const auto& statistics = inliers.statistics;
    auto axes = detail::principal_axes(inliers.rows, statistics,
                                       std::min(component_count, inliers.rows.rows()));
    const Index active = std::max<Index>(move_varying_first(axes), 1);
    count_ = components.value_or(active);
    map_ = detail::CentredMap<T>::whitening(statistics, axes.vectors.view().col_range({0, active}),
                                            [&](Index k) { return std::sqrt(axes.values[k]); });
    map_ = map_.rotated(sort_components(unmix(whitened(inliers.rows)).view(), axes.values).view());
    if (!factors.empty()) map_.absorb_input_scaling(factors);
  }

  void encode(Block<const T> in, Block<T> out) const { map_.apply(in, out); }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    map_.apply(x, rows, out);
  }

  void decode(Block<const T> in, Block<T> out) const { map_.invert(in, out); }

  void describe(Fields& fields) {
    fields.learned("outputs", count_, any_width);
    fields.learned("iterations", iterations_, at_least(0));
    fields.learned("converged", converged_);
    map_.describe(fields, this->inputs(), count_);
  }

 private:
  // Returns per-column factors that shrink columns whose scale alone would dominate the principal
  // axes. It is empty if the highest variances are similar, as for pixels.
  static std::vector<T> compute_scale_factors(const ColumnStatistics& s, Index component_count) {
    constexpr double max_variance_ratio = 30 * 30;
    auto leading = s.variance;
    std::erase(leading, 0.0);
    if (leading.empty()) return {};
    std::sort(leading.begin(), leading.end(), std::greater<>());
    const double min_variance = leading[std::min(2 * component_count, Index(leading.size())) - 1];
    if (leading[0] <= max_variance_ratio * min_variance) return {};
    std::vector<T> factors;
    for (const double variance : s.variance)
      factors.push_back(T(1 / std::sqrt(std::max(variance, min_variance))));
    return factors;
  }

  // Moves the axes of non-zero variance to the front, and returns their count.
  static Index move_varying_first(detail::EigenPairs<T>& axes) {
    const auto vectors = axes.vectors.view();
    Index rank = 0;
    for (Index k = 0; k < vectors.cols; ++k) {
      if (axes.values[k] == 0) continue;
      if (rank < k)
        detail::copy(vectors.col_range({k, k + 1}), vectors.col_range({rank, rank + 1}));
      axes.values[rank++] = axes.values[k];
    }
    return rank;
  }

  // Returns the whitened rows: cached up to 1 GiB, and otherwise recomputed on each iteration.
  Rows<T> whitened(const Rows<T>& x) const {
    const Index width = map_.forward.cols();
    const auto read_sparse = [&](Selection rows, Block<T> out) { encode(x.sparse(), rows, out); };
    const auto z =
        x.is_sparse() ? Rows<T>(x.rows(), width, read_sparse)
                      : this->by_block(
                            x, width, [this](Block<const T> in, Block<T> out) { encode(in, out); });
    return double(z.rows()) * double(width) * sizeof(T) <= 0x1p30 ? Rows<T>(materialize(z)) : z;
  }

  Buffer<T> unmix(Rows<T> white) {
    const auto& config = this->options();
    const Index size = white.cols();
    Buffer<T> rotation(size, size, 1);
    iterations_ = 0;
    converged_ = size == 1;
    if (converged_) return rotation;
    detail::FastIca<T> solver(std::move(white), Random(config.seed));
    for (; !converged_ && iterations_ < config.max_iterations; ++iterations_) {
      converged_ = solver.step() < config.tolerance;
    }
    detail::copy(solver.rotation(), rotation.view());
    return rotation;
  }

  // Sorts the sources by the variance that they explain, fixes their signs, and adds a
  // column of zeros for each component beyond the rank.
  Buffer<T> sort_components(Block<const T> rotation, const std::vector<double>& variances) const {
    const Index size = rotation.rows;
    std::vector<double> explained(size);
    for (Index r = 0; r < size; ++r) {
      for (Index c = 0; c < size; ++c)
        explained[c] += variances[r] * rotation(r, c) * rotation(r, c);
    }
    std::vector<Index> order(size);
    std::ranges::iota(order, Index{0});
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return explained[a] > explained[b]; });
    Buffer<T> sorted(size, count_, 0);
    for (Index r = 0; r < size; ++r) {
      for (Index c = 0; c < size; ++c) sorted(r, c) = rotation(r, order[c]);
    }
    detail::fix_signs(sorted.view());
    return sorted;
  }

  Index count_ = 0;
  Index iterations_ = 0;
  bool converged_ = false;
  detail::CentredMap<T> map_;
};

using ICA = BasicICA<float>;

LAYERWISE_LAYER_INSTANCE(ICA);

}  // namespace layerwise::inline LAYERWISE_ABI
