#pragma once

#include "layerwise/model/module_sink.hpp"
#include "layerwise/network/module.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Adapts a RowFunction to Module.
template <Real T>
struct FunctionModule {
  RowFunction<T>::Plan function;

  static std::string name() { return "Function"; }

  void plan(ModulePlan& plan) const {
    plan.out = {function.outputs, 1, 1};
    plan.work = function.work;
    for (const auto& array : function.arrays) plan.arrays.push_back({array.name, array.shape});
  }

  void forward(Pass<T>& pass) const { get_instance(pass).forward(make_call(pass), pass.out); }

  void backward(Pass<T>& pass) const {
    get_instance(pass).backward(make_call(pass), pass.out_gradient, pass.in_gradient,
                                pass.gradients);
  }

 private:
  struct ThreadState {
    std::unique_ptr<RowFunction<T>> instance;
    Index version = -1;
  };

  static RowFunction<T>::Call make_call(const Pass<T>& pass) {
    return {pass.in, pass.batch_noise, pass.first_row, pass.training, pass.wants_in_gradient};
  }

  // Returns this thread's instance, with the current values of the arrays.
  RowFunction<T>& get_instance(Pass<T>& pass) const {
    auto& [instance, version] = pass.template keep<ThreadState>();
    if (!instance) instance = function.create();
    if (std::exchange(version, pass.version) != pass.version) instance->set_arrays(pass.arrays);
    return *instance;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
