#pragma once

#include <string>

#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct PowerTransformOptions {
  double exponent = 0.5;

  void describe(Fields& fields) { fields.option("exponent", exponent, above(0).at_most(16)); }
};

/// sign(x) |x|^exponent, value by value.
///
/// `exponent` is in (0, 16], and is not learned. Overflow throws InvalidInput.
template <Real T>
class BasicPowerTransform
    : public LayerWithOptions<BasicPowerTransform<T>, PowerTransformOptions, T> {
 public:
  using LayerWithOptions<BasicPowerTransform, PowerTransformOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("PowerTransform"); }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& /*x*/) {}

  void encode(Block<const T> in, Block<T> out) const { raise(in, this->options().exponent, out); }

  BasicSparseMatrix<T> encode(const BasicSparseMatrix<T>& x) const {
    return detail::map_values(x, [this](Block<const T> in, Block<T> out) { encode(in, out); });
  }

  void decode(Block<const T> in, Block<T> out) const {
    raise(in, 1 / this->options().exponent, out);
  }

 private:
  static void raise(Block<const T> in, double exponent, Block<T> out) {
    using V = Pack<T>;
    if (exponent == 1) return detail::copy(in, out);
    for_cells(out, [=](Cells<T> at) {
      const V x = at(in);
      const V size = math::abs(x);
      // Zeros are common and take the logarithm's slow path, so they are replaced first.
      const V safe = math::select(x == V(0), V(1), size);
      const V power = exponent == 0.5 ? math::sqrt(size)
                                      : math::exp(math::log(safe) * static_cast<T>(exponent));
      at.store(out, math::select(x == V(0), x, math::select(x < V(0), -power, power)));
    });
    if (exponent > 1 && !detail::all_finite<T>(out)) {
      throw InvalidInput(name(), ": a value to the power ", exponent,
                         " overflows; allowed: magnitudes below ",
                         std::pow(double(std::numeric_limits<T>::max()), 1 / exponent));
    }
  }
};

using PowerTransform = BasicPowerTransform<float>;

LAYERWISE_LAYER_INSTANCE(PowerTransform);

}  // namespace layerwise::inline LAYERWISE_ABI
