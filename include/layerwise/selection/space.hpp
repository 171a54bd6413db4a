#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "layerwise/layers/any_stack.hpp"
#include "layerwise/selection/sampler.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// A layer or a stack, or a function that builds one from a Sampler.
template <class A>
concept Alternative = InheritsLayerBase<A> || std::is_invocable_r_v<AnyStack, const A&, Sampler&>;

}  // namespace detail

/// The search space for one position in a stack: equally likely alternatives, which are called
/// concurrently.
class Space {
 public:
  /// The empty space, which yields no layer.
  Space() = default;

  template <class First, class... Rest>
    requires((sizeof...(Rest) > 0 || !std::same_as<First, Space>) && detail::Alternative<First> &&
             (detail::Alternative<Rest> && ...))
  Space(First first, Rest... rest) {  // NOLINT(google-explicit-constructor): each is a Space
    add(std::move(first));
    (add(std::move(rest)), ...);
  }

  AnyStack operator()(Sampler& draw) const {
    if (alternatives_.empty()) return {};
    const Index last = std::ssize(alternatives_) - 1;
    return alternatives_[last > 0 ? draw.integer(0, last) : 0](draw);
  }

 private:
  template <class A>
  void add(A alternative) {
    if constexpr (detail::InheritsLayerBase<A>) {
      alternatives_.emplace_back(
          [fixed = AnyStack(std::move(alternative))](Sampler&) { return fixed; });
    } else {
      alternatives_.emplace_back(std::move(alternative));
    }
  }

  std::vector<std::function<AnyStack(Sampler&)>> alternatives_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
