#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "layerwise/model/fit_request.hpp"
#include "layerwise/model/training_plan.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// What a request's rows are.
enum class TrainingPass {
  source,  // at a stack's fit or partial_fit
  target,  // at its adapt
  both     // outside a stack, or inside a marker
};

// The type-erased operations by which model/routing.hpp trains a layer.
template <Real T>
struct RoutedLayer {
  virtual ~RoutedLayer() = default;
  virtual std::string name() const = 0;
  virtual bool fitted() const = 0;
  virtual Index inputs() const = 0;
  virtual Rows<T> apply(const Rows<T>& x) const = 0;
  // Trains the whole layer on `request.rows`, whatever its marker.
  virtual void handle_fit_request(FitRequest<T>& request) = 0;
  // As `forget`, with rollback.
  virtual void discard_training(const FitRequest<T>& request) = 0;

  // The others do nothing unless the layer defines them: a sequence or a composite, Balance, and
  // SourceThenTarget.
  virtual void fit_parts(TrainingPass pass, const TrainingPlan& plan, FitRequest<T>& request) = 0;
  virtual void check_target_rows(const Rows<T>& target) const = 0;
  virtual void restore_source_state(TrainingPass pass, const FitRequest<T>& request) = 0;
};

// Implements RoutedLayer, a base of `Interface`. `Held` is a layer type or a reference to one.
template <class Held, class Interface, Real T = NumberOf<std::remove_reference_t<Held>>>
struct RoutedLayerAdapter : Interface {
  explicit RoutedLayerAdapter(Held given) : layer(std::forward<Held>(given)) {}

  std::string name() const final { return layer.name(); }
  bool fitted() const final { return layer.fitted(); }
  Index inputs() const final { return layer.inputs(); }
  Rows<T> apply(const Rows<T>& x) const final { return layer.apply(x); }
  void handle_fit_request(FitRequest<T>& request) final { layer.handle_fit_request(request); }
  void discard_training(const FitRequest<T>& request) final { layer.discard_training(request); }

  void fit_parts(TrainingPass pass, const TrainingPlan& plan, FitRequest<T>& request) final {
    if constexpr (requires { layer.fit_parts(pass, plan, request); }) {
      layer.fit_parts(pass, plan, request);
    }
  }

  void check_target_rows(const Rows<T>& target) const final {
    if constexpr (requires { layer.check_target_rows(target); }) layer.check_target_rows(target);
  }

  void restore_source_state(TrainingPass pass, const FitRequest<T>& request) final {
    if constexpr (requires { layer.restore_source_state(pass, request); }) {
      layer.restore_source_state(pass, request);
    }
  }

  Held layer;
};

template <class L>
concept HasMarker = requires { requires L::is_marked; };

// Returns a RoutedLayer that refers to `layer`. An unmarked AnyLayer already holds one.
template <InheritsLayerBase L>
decltype(auto) as_routed_layer(L& layer) {
  if constexpr (requires { layer.get_routed_layer(); } && !HasMarker<L>) {
    return layer.get_routed_layer();
  } else {
    return RoutedLayerAdapter<L&, RoutedLayer<NumberOf<L>>>(layer);
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
