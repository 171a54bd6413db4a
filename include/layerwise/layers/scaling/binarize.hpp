#pragma once

#include <algorithm>
#include <limits>
#include <string>

#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct BinarizeOptions {
  double threshold = 0;  // not negative, so that zeros stay zero

  void describe(Fields& fields) { fields.option("threshold", threshold, at_least(0)); }
};

/// 1 where a value is above the threshold, and 0 elsewhere.
template <Real T>
class BasicBinarize : public LayerWithOptions<BasicBinarize<T>, BinarizeOptions, T> {
 public:
  using LayerWithOptions<BasicBinarize, BinarizeOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("Binarize"); }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& /*x*/) {}

  void encode(Block<const T> in, Block<T> out) const {
    using V = Pack<T>;
    const auto threshold = math::constant<V>(
        std::min<double>(this->options().threshold, std::numeric_limits<T>::max()));
    for_cells(out,
              [=](Cells<T> at) { at.store(out, math::select(at(in) > threshold, V(1), V(0))); });
  }

  BasicSparseMatrix<T> encode(const BasicSparseMatrix<T>& x) const {
    auto bits = detail::map_values(x, [this](Block<const T> in, Block<T> out) { encode(in, out); });
    if (!std::ranges::contains(bits.values(), T{0})) return bits;
    return detail::move_non_zeros(bits, x.cols(), [](Index column) { return column; });
  }
};

using Binarize = BasicBinarize<float>;

LAYERWISE_LAYER_INSTANCE(Binarize);

}  // namespace layerwise::inline LAYERWISE_ABI
