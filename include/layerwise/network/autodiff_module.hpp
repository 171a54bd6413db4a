#pragma once

#include <optional>
#include <string>

#include "layerwise/autodiff/functions.hpp"
#include "layerwise/core/function_ref.hpp"
#include "layerwise/network/module.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// What an AutodiffModule's `forward` may use. A parameter is created when the network is built, by
/// the first call that names it. Every call of `forward` must name the same parameters.
class ModuleContext {
 public:
  using ParameterSource = FunctionRef<Variable(const ModulePlan::Array&)>;

  ModuleContext(detail::Graph& graph, const ModulePlan& plan, Index rows, bool is_training,
                ParameterSource source)
      : graph_(graph), plan_(plan), rows_(rows), is_training_(is_training), source_(source) {}

  ImageShape input_shape() const { return plan_.in; }
  bool is_training() const { return is_training_; }

  /// Returns a trainable matrix of shape (inputs, outputs), initialised from N(0, 1 / inputs).
  Variable get_weights(const std::string& name, Index inputs, Index outputs) const {
    return source_({name, {inputs, outputs}, 0, 1 / std::sqrt(double(inputs))});
  }

  /// Returns a trainable vector, of shape (1, size), initialised from N(start, deviation^2).
  Variable get_vector(const std::string& name, Index size, double start = 0,
                      double deviation = 0) const {
    return source_({name, {size}, start, deviation});
  }

  /// Return new random values, with one row per row of the input.
  LAYERWISE_ONCE Variable sample_uniform(Index cols) const;
  LAYERWISE_ONCE Variable sample_normal(Index cols) const;

  /// Sets the shape of an output row. By default, a result with one row per pixel keeps the height
  /// and width, one of the input's size keeps its shape, and any other is flat.
  void set_output_shape(ImageShape shape) { output_shape_ = shape; }

  // Internal interface, called by the module's adapter.

  /// Returns the shape of a row of `result`. Throws Error if its size does not fit.
  LAYERWISE_ONCE ImageShape infer_output_shape(const Variable& result) const;

 private:
  detail::Graph& graph_;
  const ModulePlan& plan_;
  Index rows_;
  bool is_training_;
  ParameterSource source_;
  std::optional<ImageShape> output_shape_;
};

/// A module that defines only its forward pass, on Variables. `x` has one image per row, in
/// channels-last order. It gets a few rows at a time, from any thread, so it must treat them
/// independently.
template <class M>
concept AutodiffModule = requires(const M& module, const Variable& x, ModuleContext& context) {
  { M::name() } -> std::convertible_to<std::string>;
  { module.forward(x, context) } -> std::convertible_to<Variable>;
};

namespace detail {

// The passes of a type-erased AutodiffModule. The backward pass recomputes the forward one, so that
// only the input is stored for the whole batch.
template <Real T>
struct ModuleTracer {
  std::string name;
  FunctionRef<Variable(const Variable&, ModuleContext&)> function;

  void plan(ModulePlan& plan) const;
  void run(Pass<T>& pass, bool is_backward) const;
};

// Adapts an AutodiffModule to Module.
template <AutodiffModule M, Real T>
struct TapedModule {
  M module;

  static std::string name() { return M::name(); }
  void plan(ModulePlan& plan) const { ModuleTracer<T>{name(), *this}.plan(plan); }
  void forward(Pass<T>& pass) const { ModuleTracer<T>{name(), *this}.run(pass, false); }
  void backward(Pass<T>& pass) const { ModuleTracer<T>{name(), *this}.run(pass, true); }
  Variable operator()(const Variable& x, ModuleContext& context) const {
    return module.forward(x, context);
  }
};

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/network/autodiff_module.ipp"
#endif
