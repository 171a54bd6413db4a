#pragma once

#include <concepts>

#include "layerwise/core/build.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <class Signature>
class FunctionRef;

/// Non-owning reference to a callable, for use as a function parameter. Unlike std::function it
/// never allocates, and it is cheap to compile.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <std::invocable<Arguments...> Function>
  FunctionRef(const Function& function)  // NOLINT(google-explicit-constructor): takes a lambda
      : function_(&function), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(arguments...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(function_, arguments...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace layerwise::inline LAYERWISE_ABI
