#pragma once

#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/model/any_activation.hpp"
#include "layerwise/model/module_sink.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Views of a dense layer's weights, for fine-tuning:
///
///   features = Up(clamp_into<InputDomain>(input(x)) weights + hidden_bias)
///   reconstruction = target.inverse(Down(features decoder' + visible_bias))
///
/// `Up` and `Down` are each an activation, or a unit or a loss with a `Mean` activation.
template <class Up, class Down, Domain InputDomain, Real T>
struct Wiring {
  using Hidden = Up;
  using Visible = Down;
  static constexpr Domain domain = InputDomain;

  const detail::ColumnMap<T>& input;
  const detail::ColumnMap<T>& target;
  Block<T> weights, hidden_bias, decoder, visible_bias;
  Up activation{};  // with its options, if it has any

  // Internal interface, called by LayerBase.

  void append_encoder(detail::ModuleSink<T>& sink) const
    requires requires { typename detail::MeanOf<Up>::type; }
  {
    sink.begin_layer(&input, domain);
    sink.add_dense(weights, hidden_bias, detail::AnyActivation<T>(detail::mean_of(activation)));
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
