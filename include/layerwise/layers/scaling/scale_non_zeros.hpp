#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class ScaleBy {
  largest,          // magnitude
  root_mean_square  // of the non-zeros
};

struct ScaleNonZerosOptions {
  bool per_feature = true;
  ScaleBy by = ScaleBy::largest;

  void describe(Fields& fields) {
    fields.option("per_feature", per_feature);
    fields.choice("by", by, {"largest", "root_mean_square"});
  }
};

/// Divides by the maximum magnitude or the RMS of the non-zeros at fit, without centring, so that
/// sparsity is preserved.
///
/// With `per_feature`, each column has its own divisor, and one without a non-zero at `fit` uses
/// the matrix's. The layer is invertible, and `parameters()` has `divisor`.
template <Real T>
class BasicScaleNonZeros : public LayerWithOptions<BasicScaleNonZeros<T>, ScaleNonZerosOptions, T> {
 public:
  using LayerWithOptions<BasicScaleNonZeros, ScaleNonZerosOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("ScaleNonZeros"); }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    const auto s = column_statistics(x);
    std::vector<double> sizes(x.cols());
    double overall = std::max(s.highest(), -s.lowest());
    if (this->options().by == ScaleBy::largest) {
      for (Index c = 0; c < x.cols(); ++c) sizes[c] = std::max(s.high[c], -s.low[c]);
    } else {
      const auto counts = detail::non_zero_counts(x, {0, x.rows()});
      const auto squares = detail::mean_squares(s);
      for (Index c = 0; c < x.cols(); ++c) {
        if (counts[c] > 0) sizes[c] = std::sqrt(squares[c] * double(x.rows()) / double(counts[c]));
      }
      overall = detail::non_zero_size(s, std::accumulate(counts.begin(), counts.end(), Index{0}));
    }
    // An all-zero column uses the overall scale, since it may be non-zero in new rows.
    divisor_ = detail::row_of<T>(x.cols(), [&](Index c) {
      const auto size =
          static_cast<T>(this->options().per_feature && sizes[c] > 0 ? sizes[c] : overall);
      return size > 0 ? size : 1;
    });
  }

  // Division, not multiplication by the reciprocal, so that the maximum maps to exactly 1.
  void encode(Block<const T> in, Block<T> out) const {
    for_cells(out,
              [=, by = divisor_.view()](Cells<T> at) { at.store(out, at(in) / at.column(by)); });
  }

  BasicSparseMatrix<T> encode(const BasicSparseMatrix<T>& x) const {
    const T* by = divisor_.view().data;
    return detail::map_rows(x, [by](const std::int32_t* columns, Block<const T> in, Block<T> out) {
      for (Index i = 0; i < in.cols; ++i) out.data[i] = in.data[i] / by[columns[i]];
    });
  }

  void decode(Block<const T> in, Block<T> out) const {
    for_cells(out,
              [=, by = divisor_.view()](Cells<T> at) { at.store(out, at(in) * at.column(by)); });
  }

  void describe(Fields& fields) { fields.parameter("divisor", divisor_, {this->inputs()}); }

 private:
  Buffer<T> divisor_;
};

using ScaleNonZeros = BasicScaleNonZeros<float>;

LAYERWISE_LAYER_INSTANCE(ScaleNonZeros);

}  // namespace layerwise::inline LAYERWISE_ABI
