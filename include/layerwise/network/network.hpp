#pragma once

#include "layerwise/network/autodiff_module.hpp"
#include "layerwise/network/parts.hpp"
#include "layerwise/policies/activations.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// What a Network is made of: a module, an activation, a Residual or another Network.
template <class P>
concept NetworkPart =
    Module<P> || AutodiffModule<P> || Activation<P> || requires { P::adds_input; };

/// A sequence of modules. It is only a description, with no weights: an objective such as
/// Contrastive or Denoising turns it into a layer.
template <NetworkPart... Part>
struct Network : detail::Parts<Part...> {
  using detail::Parts<Part...>::Parts;
  static constexpr bool adds_input = false;
  static std::string name() { return Network::name_as("Network"); }
};

template <class... Part>
Network(Part...) -> Network<Part...>;

/// A residual block (He et al. 2016): adds its input to its modules' output, which must have the
/// same shape.
template <NetworkPart... Part>
struct Residual : detail::Parts<Part...> {
  using detail::Parts<Part...>::Parts;
  static constexpr bool adds_input = true;
  static std::string name() { return Residual::name_as("Residual"); }
};

template <class... Part>
Residual(Part...) -> Residual<Part...>;

}  // namespace layerwise::inline LAYERWISE_ABI
