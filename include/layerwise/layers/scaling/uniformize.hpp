#pragma once

#include <string>

#include "layerwise/layers/scaling/empirical_cdfs.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <bool NonZerosOnly>
struct UniformizeOptions {
  bool per_feature = !NonZerosOnly;  // a sparse column has too few values for its own CDF
  Index quantiles = 1000;
  /// Maximum non-zeros stored by fit; beyond it, rows are subsampled.
  Index max_values = Index{1} << 26;

  void describe(Fields& fields) {
    fields.option("per_feature", per_feature);
    fields.option("quantiles", quantiles, at_least(2).at_most(1 << 24));
    fields.option("max_values", max_values, at_least(1));
  }
};

/// Quantile transform: maps each value to its empirical CDF in the training data. With
/// `NonZerosOnly`, zeros are excluded from the CDF, and stay zero.
///
/// A distribution with more than `quantiles` distinct values is interpolated, with an error below 1
/// / quantiles. Subsampling beyond `max_values` adds an error near 0.5 / sqrt(sampled rows).
/// `inverse_transform` returns the smallest value that reaches a fraction. With `NonZerosOnly` and
/// `per_feature`, a column that had no non-zero at `fit` maps every positive value to 1.
template <Real T, bool NonZerosOnly = false>
class BasicUniformize : public LayerWithOptions<BasicUniformize<T, NonZerosOnly>,
                                                UniformizeOptions<NonZerosOnly>, T> {
 public:
  using LayerWithOptions<BasicUniformize, UniformizeOptions<NonZerosOnly>, T>::LayerWithOptions;

  static std::string name() {
    return name_in<T>(NonZerosOnly ? "UniformizeNonZeros" : "Uniformize");
  }
  bool ignores_offsets() const { return !NonZerosOnly && this->options().per_feature; }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    const auto& config = this->options();
    cdfs_ = {detail::thinned_rows(x, config.max_values), config.per_feature, !NonZerosOnly,
             config.quantiles};
  }

  void encode(Block<const T> in, Block<T> out) const {
    for (Index c = 0; c < in.cols; ++c) {
      cdfs_.shares(get_cdf_index(c), in.col_range({c, c + 1}), out.col_range({c, c + 1}));
    }
    restore_zeros(in, out);
  }

  BasicSparseMatrix<T> encode(const BasicSparseMatrix<T>& x) const
    requires NonZerosOnly
  {
    if (!this->options().per_feature) {
      return detail::map_values(x, [this](Block<const T> in, Block<T> out) {
        cdfs_.shares(0, {in.data, in.cols, 1, 1}, {out.data, out.cols, 1, 1});
        restore_zeros(in, out);
      });
    }
    return detail::map_rows(x,
                            [this](const std::int32_t* columns, Block<const T> in, Block<T> out) {
                              for (Index i = 0; i < in.cols; ++i)
                                out(0, i) = cdfs_.share(columns[i], in(0, i));
                              restore_zeros(in, out);
                            });
  }

  /// Looks up only the stored values: each row starts as the output for a row of zeros.
  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const
    requires(!NonZerosOnly)
  {
    Buffer<T> of_zeros(1, out.cols, 0);
    encode(of_zeros.view(), of_zeros.view());
    for (Index r = 0; r < out.rows; ++r) {
      std::copy_n(of_zeros.view().data, out.cols, out.row(r));
      const auto row = x.row(rows[r]);
      for (Index i = 0; i < row.size; ++i) {
        const Index c = row.columns[i];
        out(r, c) = cdfs_.share(get_cdf_index(c), row.values[i]);
      }
    }
  }

  void decode(Block<const T> in, Block<T> out) const {
    for (Index c = 0; c < in.cols; ++c) {
      for (Index r = 0; r < in.rows; ++r) out(r, c) = cdfs_.quantile(get_cdf_index(c), in(r, c));
    }
    restore_zeros(in, out);
  }

  void describe(Fields& fields) {
    cdfs_.describe(fields, this->options().per_feature ? this->inputs() : 1);
  }

 private:
  Index get_cdf_index(Index column) const { return this->options().per_feature ? column : 0; }

  static void restore_zeros(Block<const T> in, Block<T> out) {
    using V = Pack<T>;
    if (!NonZerosOnly) return;
    for_cells(out,
              [=](Cells<T> at) { at.store(out, math::select(at(in) == V(0), V(0), at(out))); });
  }

  detail::EmpiricalCdfs<T> cdfs_;
};

template <Real T>
using BasicUniformizeNonZeros = BasicUniformize<T, true>;

using Uniformize = BasicUniformize<float>;
using UniformizeNonZeros = BasicUniformizeNonZeros<float>;

LAYERWISE_LAYER_INSTANCE(Uniformize);
LAYERWISE_LAYER_INSTANCE(UniformizeNonZeros);

}  // namespace layerwise::inline LAYERWISE_ABI
