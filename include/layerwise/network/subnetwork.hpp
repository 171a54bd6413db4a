#pragma once

#include <string>

#include "layerwise/model/simple/batch.hpp"
#include "layerwise/network/chain.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A Network as a member of a SimpleLayer, which lists it with `ParameterList::add` and calls it in
/// its loss. Its input and output rows are images in CHW order.
template <Real T>
class Subnetwork {
 public:
  /// Return the shapes of a row, once the layer's `fit` has begun.
  ImageShape input_shape() const { return chain_.shape(0); }
  ImageShape output_shape() const { return chain_.shape(chain_.size()); }

  /// Returns the network's output for `x`, of shape (rows, input_shape().size()). In a loss, it
  /// uses batch statistics and dropout. Throws Error if the shape differs, or for batch statistics
  /// on a sharded batch.
  Variable forward(const Variable& x, Batch<T>& batch) const;

  /// Excludes this network from training by gradients, as for a teacher. Call it in
  /// `list_parameters`, before `add`.
  void disable_gradients() {
    if (has_gradients_) has_gradients_ = false;
  }

  /// Sets each parameter to `decay` times itself plus 1 - `decay` times that of `source`, which has
  /// the same modules.
  void track(const Subnetwork& source, double decay);

  // Internal interface, called by ParameterList and SelfSupervised.

  detail::ModuleChain<T>& get_chain() { return chain_; }

  template <NetworkPart Net>
  void list_parameters(ParameterList<T>& list, const std::string& name, const Net& network,
                       ImageShape input) {
    if (list.is_building_)
      build(name, input, [&](detail::ModuleChain<T>& chain) { chain.add(name, network); });
    list_arrays(list);
  }

 private:
  class Call;

  void build(const std::string& name, ImageShape input,
             FunctionRef<void(detail::ModuleChain<T>&)> add_modules);
  void list_arrays(ParameterList<T>& list);

  std::string name_;
  mutable detail::ModuleChain<T> chain_;  // a const loss records the update
  bool has_gradients_ = true;
};

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/network/subnetwork.ipp"
#endif
