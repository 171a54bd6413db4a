#pragma once

#include <string>
#include <type_traits>

#include "layerwise/policies/update_rules.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <class X>
concept RuleOrPrecision = UpdateRule<X> || Real<X>;

namespace detail {

// The first of `Given` that satisfies the trait `Is`, or else `Default`. It lets a layer's optional
// policies be given in any order.
template <template <class> class Is, class Default, class... Given>
struct Pick {
  using type = Default;
};

template <template <class> class Is, class Default, class First, class... Rest>
struct Pick<Is, Default, First, Rest...>
    : std::conditional_t<Is<First>::value, std::type_identity<First>, Pick<Is, Default, Rest...>> {
  static_assert(!Is<First>::value || !(Is<Rest>::value || ...),
                "two policies of one kind were given");
};

template <class T>
struct IsReal : std::bool_constant<Real<T>> {};

template <class X>
struct IsUpdateRule : std::bool_constant<UpdateRule<X>> {};

template <class... Given>
using RuleAmong = Pick<IsUpdateRule, Adam, Given...>::type;

template <class... Given>
using RealAmong = Pick<IsReal, float, Given...>::type;

// Returns ", Name" for a non-default policy, and "" for the default.
template <class Policy, class Default>
std::string unless_default() {
  if constexpr (std::same_as<Policy, Default>) {
    return "";
  } else if constexpr (Real<Policy>) {
    return ", double";
  } else {
    return ", " + std::string(Policy::name());
  }
}

}  // namespace detail
}  // namespace layerwise::inline LAYERWISE_ABI
