#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "layerwise/core/fields.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Lists a vector as a count and a tensor.
template <class Item>
  requires std::same_as<Item, double> || std::same_as<Item, Index>
void describe_list(Fields& fields, const std::string& name, std::vector<Item>& list) {
  Index count = std::ssize(list);
  fields.learned(name + "_count", count, at_least(0));
  if (count == 0) return;
  auto stored = filled_vector<Item>(std::ssize(list), 0);
  std::copy(list.begin(), list.end(), stored.data());
  fields.state(name, stored, {count});
  if (fields.loads()) list.assign(stored.data(), stored.data() + count);
}

inline void check_loaded(bool is_valid, const char* expectation) {
  if (!is_valid) throw InvalidInput("the saved Coding is invalid: expected ", expectation);
}

/// Each word is its length and then its bytes, in whole numbers of a tensor, since a file's header
/// is limited in size and to UTF-8.
inline void describe_words(Fields& fields, const std::string& name,
                           std::vector<std::string>& words) {
  std::vector<Index> packed;
  for (const auto& word : words) {
    const auto start = packed.size();
    packed.resize(start + 1 + divide_up(std::ssize(word), 8));
    packed[start] = std::ssize(word);
    word.copy(reinterpret_cast<char*>(packed.data() + start + 1), word.size());
  }
  describe_list(fields, name, packed);
  if (!fields.loads()) return;
  words.clear();
  for (Index at = 0; at < std::ssize(packed); at += 1 + divide_up(packed[at], 8)) {
    check_loaded(packed[at] >= 0 && packed[at] <= 8 * (std::ssize(packed) - at - 1),
                 "each string length to be within its tensor");
    words.emplace_back(reinterpret_cast<const char*>(packed.data() + at + 1), packed[at]);
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
