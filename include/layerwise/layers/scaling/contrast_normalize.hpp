#pragma once

#include <cmath>
#include <string>

#include "layerwise/kernels/stats/row_scaling.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct ContrastNormalizeOptions {
  double damping = 0;  // added to each row's variance, as a fraction of its mean at fit

  void describe(Fields& fields) { fields.option("damping", damping, at_least(0)); }
};

/// Normalises each row to mean 0 and population variance 1. A constant row gives zeros.
template <Real T>
class BasicContrastNormalize
    : public LayerWithOptions<BasicContrastNormalize<T>, ContrastNormalizeOptions, T> {
 public:
  using LayerWithOptions<BasicContrastNormalize, ContrastNormalizeOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("ContrastNormalize"); }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    floor_ = 0;
    if (this->options().damping == 0) return;
    const double variance = detail::mean_over_rows(x, [](Range, Block<const T> block) {
      double sum = 0;
      for (Index r = 0; r < block.rows; ++r) {
        sum += std::pow(detail::RowContrast<T>(block.row(r), block.cols).deviation(), 2);
      }
      return sum;
    });
    floor_ = std::sqrt(this->options().damping * variance);
  }

  void encode(Block<const T> in, Block<T> out) const {
    for (Index r = 0; r < in.rows; ++r)
      detail::RowContrast<T>(in.row(r), in.cols).normalize(floor_, out.row(r));
  }

  void describe(Fields& fields) { fields.learned("floor", floor_, at_least(0)); }

 private:
  double floor_ = 0;  // square root of the variance regulariser
};

using ContrastNormalize = BasicContrastNormalize<float>;

LAYERWISE_LAYER_INSTANCE(ContrastNormalize);

}  // namespace layerwise::inline LAYERWISE_ABI
