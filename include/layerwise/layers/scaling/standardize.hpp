#pragma once

#include <cmath>
#include <string>

#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Scales each column to mean 0 and population variance 1. A constant column gives 0.
template <Real T>
class BasicStandardize : public LayerBase<BasicStandardize<T>, T> {
 public:
  static constexpr bool is_affine = true;

  static std::string name() { return name_in<T>("Standardize"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    const auto s = column_statistics(x);
    const double to_population = double(s.rows - 1) / double(s.rows);
    map_ = {x.cols(), [&](Index c) { return s.mean[c]; },
            [&](Index c) {
              return detail::inverse_or_zero<T>(std::sqrt(s.variance[c] * to_population));
            }};
  }

  void encode(Block<const T> in, Block<T> out) const { map_.apply(in, out); }

  void decode(Block<const T> in, Block<T> out) const {
    for_cells(out, [=, map = map_.view()](Cells<T> at) { at.store(out, map.inverse(at, at(in))); });
  }

  void describe(Fields& fields) { map_.describe(fields, "column", this->inputs()); }

  // Internal interface, called by fine-tuning.

  void append_modules(detail::ModuleSink<T>& sink) const {
    sink.begin_layer();
    sink.add_column_map(map_);
  }

 private:
  detail::ColumnMap<T> map_;
};

using Standardize = BasicStandardize<float>;

LAYERWISE_LAYER_INSTANCE(Standardize);

}  // namespace layerwise::inline LAYERWISE_ABI
