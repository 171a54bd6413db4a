#pragma once

#include <string>

#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct RowNormalizeOptions {
  RowNorm norm = RowNorm::l2;

  void describe(Fields& fields) { fields.choice("norm", norm, {"l2", "l1", "max"}); }
};

/// Divides each row by its norm. A row of zeros is unchanged.
template <Real T>
class BasicRowNormalize : public LayerWithOptions<BasicRowNormalize<T>, RowNormalizeOptions, T> {
 public:
  using LayerWithOptions<BasicRowNormalize, RowNormalizeOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("RowNormalize"); }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& /*x*/) {}

  void encode(Block<const T> in, Block<T> out) const {
    detail::normalize_rows(in, this->options().norm, out);
  }

  BasicSparseMatrix<T> encode(const BasicSparseMatrix<T>& x) const {
    return detail::map_rows(x, [this](auto, Block<const T> in, Block<T> out) { encode(in, out); });
  }

  // Internal interface, called by fine-tuning.

  void append_modules(detail::ModuleSink<T>& sink) const {
    sink.begin_layer();
    sink.add_row_norm(this->options().norm);
  }
};

using RowNormalize = BasicRowNormalize<float>;

LAYERWISE_LAYER_INSTANCE(RowNormalize);

}  // namespace layerwise::inline LAYERWISE_ABI
