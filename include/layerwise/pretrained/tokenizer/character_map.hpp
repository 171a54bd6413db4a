#pragma once

#include <glib.h>
#include <unicode/utext.h>

#include <cstring>
#include <optional>
#include <vector>

#include "layerwise/pretrained/tokenizer/utf8.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// SentencePiece's precompiled normalisation rules: a double-array trie whose values are offsets of
// null-terminated replacements. They are applied per grapheme, as Hugging Face's tokenizers does.
class CharacterMap {
 public:
  explicit CharacterMap(std::string base64) {
    gsize size = 0;
    if (base64.size() > 1) g_base64_decode_inplace(base64.data(), &size);
    std::uint32_t trie_bytes = 0;
    if (size > sizeof trie_bytes) std::memcpy(&trie_bytes, base64.data(), sizeof trie_bytes);
    if (trie_bytes < sizeof(std::uint32_t) || trie_bytes > size - sizeof trie_bytes) {
      io::throw_file_error({"is damaged: precompiled_charsmap is truncated"});
    }
    units_.resize(trie_bytes / sizeof(std::uint32_t));
    std::memcpy(units_.data(), &base64[sizeof trie_bytes], units_.size() * sizeof(std::uint32_t));
    replacements_ = base64.substr(0, size).substr(sizeof trie_bytes + trie_bytes);
  }

  std::string operator()(std::string_view utf8) const {
    constexpr std::size_t max_grapheme_bytes = 5;
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUTextPointer source(
        utext_openUTF8(nullptr, utf8.data(), io::icu_size(utf8), &status));
    const std::unique_ptr<icu::BreakIterator> breaks(
        icu::BreakIterator::createCharacterInstance(icu::Locale::getRoot(), status));
    io::check_icu(status);
    breaks->setText(source.getAlias(), status);
    std::string result;
    for (auto begin = breaks->first(), end = breaks->next(); end != icu::BreakIterator::DONE;
         begin = std::exchange(end, breaks->next())) {
      const auto grapheme = utf8.substr(begin, end - begin);
      const auto whole = grapheme.size() <= max_grapheme_bytes ? look_up(grapheme) : std::nullopt;
      if (whole) {
        result += *whole;
        continue;
      }
      for_each_code_point(grapheme, [&](UChar32, std::string_view bytes) {
        result += look_up(bytes).value_or(bytes);
      });
    }
    return result;
  }

 private:
  // Returns the replacement of the shortest prefix of `key` that has one.
  std::optional<std::string_view> look_up(std::string_view key) const {
    constexpr std::uint32_t leaf_bit = 1U << 31U;
    const auto get_offset = [](std::uint32_t unit) { return unit >> 10U << ((unit & 512U) >> 6U); };
    std::size_t node = get_offset(units_[0]);
    for (const unsigned char byte : key) {
      node ^= byte;
      if (byte == 0 || node >= units_.size() || (units_[node] & (leaf_bit | 255U)) != byte) break;
      const bool has_leaf = (units_[node] & 256U) != 0;
      node ^= get_offset(units_[node]);
      if (!has_leaf || node >= units_.size()) continue;
      const std::size_t offset = units_[node] & ~leaf_bit;
      if (offset < replacements_.size()) return replacements_.c_str() + offset;
    }
    return std::nullopt;
  }

  std::vector<std::uint32_t> units_;
  std::string replacements_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
