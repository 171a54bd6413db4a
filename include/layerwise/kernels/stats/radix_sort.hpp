#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <numeric>
#include <span>
#include <utility>

#include "layerwise/core/build.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// A stable least-significant-byte radix sort by the unsigned `key(item)`. `scratch` must hold
// items.size() items.
template <class Item, std::invocable<const Item&> Key>
void radix_sort_by(std::span<Item> items, Item* scratch, Key key) {
  if (items.empty()) return;
  constexpr unsigned byte_count = sizeof(key(items[0]));
  const auto digit = [=](const Item& item, unsigned byte_index) {
    return (key(item) >> (8 * byte_index)) & 255U;
  };
  std::array<std::array<std::size_t, 256>, byte_count> counts{};
  for (const Item item : items) {
#pragma GCC unroll 8
    for (unsigned byte_index = 0; byte_index < byte_count; ++byte_index)
      ++counts[byte_index][digit(item, byte_index)];
  }
  std::span<Item> from = items;
  std::span<Item> to(scratch, items.size());
  for (unsigned byte_index = 0; byte_index < byte_count; ++byte_index) {
    auto& next = counts[byte_index];
    if (next[digit(from[0], byte_index)] == items.size()) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
    for (const Item item : from) to[next[digit(item, byte_index)]++] = item;
    std::swap(from, to);
  }
  if (from.data() != items.data()) std::copy(from.begin(), from.end(), items.begin());
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
