#pragma once

#include <cmath>
#include <string>

#include "layerwise/kernels/outliers/inlier_rows.hpp"
#include "layerwise/kernels/stats/centred_map.hpp"
#include "layerwise/kernels/stats/covariance.hpp"
#include "layerwise/kernels/stats/principal_axes.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct ZcaOptions {
  double damping = 0;  // added to each variance, as a fraction of the mean column variance

  void describe(Fields& fields) { fields.option("damping", damping, at_least(0)); }
};

/// ZCA whitening: PCA whitening rotated back to the input axes, which preserves image structure.
///
/// A direction whose variance is only rounding error is dropped; contrast-normalised rows always
/// have one. `parameters()` has `mean`, the whitening matrix `forward`, and its inverse `backward`.
template <Real T>
class BasicZCA : public LayerWithOptions<BasicZCA<T>, ZcaOptions, T> {
 public:
  using LayerWithOptions<BasicZCA, ZcaOptions, T>::LayerWithOptions;

  static constexpr bool is_affine = true;

  static std::string name() { return name_in<T>("ZCA"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& all) {
    detail::require_covariance(name(), all, 16'384);
    const auto inliers = detail::select_inliers(all);
    const auto& x = inliers.rows;
    const auto& statistics = inliers.statistics;
    const auto axes = detail::principal_axes(x, statistics, std::min(x.rows(), x.cols()));
    const double regularizer =
        this->options().damping * statistics.total_variance() / double(x.cols());
    const auto deviation = [&](Index k) {
      return axes.values[k] == 0 ? 0 : std::sqrt(axes.values[k] + regularizer);
    };
    map_ = detail::CentredMap<T>::whitening(statistics, axes.vectors.view(), deviation)
               .rotated(transposed(axes.vectors.view()));
  }

  void encode(Block<const T> in, Block<T> out) const { map_.apply(in, out); }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    map_.apply(x, rows, out);
  }

  void decode(Block<const T> in, Block<T> out) const { map_.invert(in, out); }
  void describe(Fields& fields) { map_.describe(fields, this->inputs(), outputs()); }

 private:
  detail::CentredMap<T> map_;
};

using ZCA = BasicZCA<float>;

LAYERWISE_LAYER_INSTANCE(ZCA);

}  // namespace layerwise::inline LAYERWISE_ABI
