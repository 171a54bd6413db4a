#pragma once

#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL  // so that there is no library to link
#endif
#include <xxhash.h>

#include <compare>
#include <cstdint>
#include <string_view>

#include "layerwise/core/build.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// A 128-bit XXH3 hash, which is the same in every build.
struct ContentHash {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  static ContentHash compute(std::string_view bytes, std::uint64_t seed = 0) {
    const auto hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
    return {hash.high64, hash.low64};
  }

  // Chains `bytes` to the input so far.
  void add(std::string_view bytes) {
    const ContentHash next = compute(bytes, low);
    *this = {high ^ next.high, next.low};
  }

  auto operator<=>(const ContentHash&) const = default;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
