#pragma once

#include <optional>
#include <span>
#include <vector>

#include "layerwise/finetune/network_builder.hpp"
#include "layerwise/finetune/robust_column_scaler.hpp"
#include "layerwise/model/column_offsets.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Reparameterises `weights` and `bias` so that inputs scaled by `to` give the pre-activations that
// inputs scaled by `from` gave, ignoring clamping. `to` is applied to rows from which `shift` has
// been subtracted.
template <Real T>
void change_input_map(Block<T> weights, Block<T> bias, const ColumnMap<T>& from,
                      const ColumnMap<T>& to, const std::vector<double>& shift) {
  for (Index c = 0; c < weights.rows; ++c) {
    const double moved = (shift[c] + to.offset(c) - from.offset(c)) * from.scale(c);
    const double factor = to.scale(c) == 0 ? 0 : double(from.scale(c)) / to.scale(c);
    for (Index j = 0; j < weights.cols; ++j) {
      bias(0, j) += static_cast<T>(moved * weights(c, j));
      weights(c, j) *= static_cast<T>(factor);
    }
  }
}

// Returns a map that centres the columns, and scales them by one factor to unit mean variance.
template <Real T>
ColumnMap<T> map_for_head(const Rows<T>& sample) {
  const auto s = compute_inlier_statistics(sample);
  auto map = ColumnMap<T>::to_unit_variance(s, /*centred=*/true);
  map.clamp_outliers(s);
  return map;
}

// A classifier's own input scaling. It is used if no pre-trained layer is tuned, or if that layer's
// scaling would suppress the discriminative columns. Otherwise it is a no-op.
template <Real T>
class ClassifierInput {
 public:
  ClassifierInput() = default;

  // `pretrained` is the scaling of the first tuned layer, or null if only the head is trained.
  ClassifierInput(const Rows<T>& given, std::span<const Index> classes,
                  const ColumnMap<T>* pretrained)
      : origin_(given) {
    const auto x = shifted(given);
    const RobustColumnScaler<T> scaler(x, classes, /*centred=*/true);
    if (pretrained == nullptr) map_ = map_for_head(scaler.sample());
    const bool is_rounded_away = pretrained != nullptr && !origin_.is_zero();
    if (is_rounded_away || scaler.is_dominated_by(map_ ? *map_ : *pretrained)) {
      map_ = scaler.map(double(x.cols()));
    }
  }

  bool is_own() const { return map_.has_value(); }
  Rows<T> shifted(const Rows<T>& x) const { return origin_.subtract_from(x); }

  // Whether the first weights of `builder`, if any, can be reparameterised for another scaling.
  static bool can_apply_to(const NetworkBuilder<T>& builder) {
    return builder.first_dense || (builder.is_plain && builder.chain.code == 0);
  }

  // Installs this scaling in `builder`'s chain, preserving the pre-trained pre-activations.
  void put_into(NetworkBuilder<T>& builder) const {
    if (!map_) return;
    if (!can_apply_to(builder))
      throw InvalidInput("unexpected key 'input_scale': the lowest tuned layer is not dense");
    auto& chain = builder.chain;
    if (chain.code > 0) {
      const auto weights = chain.modules.arrays()[0].parameter.view();
      change_input_map(weights, chain.modules.arrays()[1].parameter.view(),
                       chain.input.value_or(ColumnMap<T>::identity(weights.rows)), *map_,
                       shift(weights.rows, 1));
    }
    chain.input = map_;
    chain.domain = Domain::real;
  }

  // Converts tuned weights that were copied into `layer` back to that layer's scaling.
  void restore(const NetworkBuilder<T>::DenseLayer& layer) const {
    if (!map_) return;
    const auto [weights, bias] = layer.weights;
    change_input_map(weights, bias, *map_, *layer.input_map, shift(weights.rows, -1));
  }

  void describe(Fields& fields, Index cols) {
    const bool own = fields.has("input_scale", is_own());
    if (!own && fields.loads()) *this = {};
    if (!own) return;
    if (!map_) map_.emplace();
    map_->describe(fields, "input", cols);
    origin_.describe(fields, cols);
  }

 private:
  std::vector<double> shift(Index cols, double sign) const {
    std::vector<double> offsets(cols);
    for (Index c = 0; c < cols; ++c) offsets[c] = sign * origin_.offset(c);
    return offsets;
  }

  ColumnOffsets<T> origin_;
  std::optional<ColumnMap<T>> map_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
