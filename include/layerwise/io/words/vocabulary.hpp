#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Interns words as indices from 0, in order of first occurrence. It is an open-addressing hash
/// table whose slots hold short words inline, which saves two cache misses over std::unordered_map.
class Vocabulary {
 public:
  std::int32_t intern_word(std::string_view word) {
    const std::uint64_t fingerprint = compute_fingerprint(word);
    for (auto at = get_home_slot(fingerprint);; at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.index < 0) return add_word(word, fingerprint);
      if (slot.fingerprint != fingerprint || slot.size != word.size()) continue;
      if (word.size() <= sizeof fingerprint || words_[slot.index] == word) return slot.index;
    }
  }

  Index size() const { return std::ssize(words_); }
  const std::string& operator[](Index index) const { return words_[index]; }

 private:
  struct Slot {
    std::uint64_t fingerprint = 0;
    std::uint32_t size = 0;
    std::int32_t index = -1;
  };

  /// A short word's own bytes, or a long one's hash.
  static std::uint64_t compute_fingerprint(std::string_view word) {
    if (word.size() > sizeof(std::uint64_t)) return std::hash<std::string_view>()(word);
    std::uint64_t bytes = 0;
    for (const char c : word) bytes = bytes << 8U | static_cast<unsigned char>(c);
    return bytes;
  }

  std::size_t get_home_slot(std::uint64_t fingerprint) const {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    return fingerprint * golden >> (64U - std::countr_zero(slots_.size()));
  }

  void insert_slot(Slot slot) {
    auto at = get_home_slot(slot.fingerprint);
    while (slots_[at].index >= 0) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }

  [[gnu::noinline]] std::int32_t add_word(std::string_view word, std::uint64_t fingerprint) {
    const auto index = static_cast<std::int32_t>(size());
    words_.emplace_back(word);
    if (2 * words_.size() > slots_.size()) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.index >= 0) insert_slot(slot);
      }
    }
    insert_slot({fingerprint, static_cast<std::uint32_t>(word.size()), index});
    return index;
  }

  std::vector<std::string> words_;
  std::vector<Slot> slots_ = std::vector<Slot>(64);  // a power of two, and at most half full
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
