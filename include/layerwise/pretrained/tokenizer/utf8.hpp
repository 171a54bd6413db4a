#pragma once

#include <unicode/utf8.h>

#include <array>
#include <string>
#include <string_view>

#include "layerwise/io/words/unicode.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// Decodes the code point at `offset`, and advances `offset`. An invalid sequence gives U+FFFD.
inline UChar32 read_code_point(std::string_view utf8, std::size_t& offset) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(utf8.data());
  UChar32 code_point = 0;
  U8_NEXT_OR_FFFD(bytes, offset, utf8.size(), code_point);  // NOLINT: ICU's macro
  return code_point;
}

// Calls `visit(code_point, bytes)` on each code point.
inline void for_each_code_point(std::string_view utf8,
                                FunctionRef<void(UChar32, std::string_view)> visit) {
  for (std::size_t end = 0; end < utf8.size();) {
    const std::size_t begin = end;
    const UChar32 code_point = read_code_point(utf8, end);
    visit(code_point, utf8.substr(begin, end - begin));
  }
}

inline bool is_continuation_byte(char byte) { return U8_IS_TRAIL(byte); }
inline bool is_whitespace(UChar32 code_point) { return u_isUWhiteSpace(code_point) != 0; }

// Whether the general category is in `mask`. The reference tokenizer has the tables of Unicode 8,
// in which later characters are unassigned, and a few have another category.
inline bool has_category(UChar32 code_point, std::uint32_t mask) {
  constexpr std::array<std::pair<UChar32, std::uint32_t>, 6> former_categories{
      {{0x166D, U_GC_PO_MASK},
       {0x1734, U_GC_MN_MASK},
       {0x1885, U_GC_LO_MASK},
       {0x1886, U_GC_LO_MASK},
       {0xA9BD, U_GC_MC_MASK},
       {0x111C9, U_GC_PO_MASK}}};
  for (const auto& [changed, category] : former_categories) {
    if (changed == code_point) return (category & mask) != 0;
  }
  if ((U_GET_GC_MASK(code_point) & mask) == 0) return false;
  std::array<std::uint8_t, U_MAX_VERSION_LENGTH> age{};
  u_charAge(code_point, age.data());
  return age[0] <= 8;
}

inline std::string_view strip_whitespace(std::string_view utf8, bool left, bool right) {
  const char* first = utf8.data() + utf8.size();
  const char* last = utf8.data();
  for_each_code_point(utf8, [&](UChar32 code_point, std::string_view bytes) {
    if (is_whitespace(code_point)) return;
    first = std::min(first, bytes.data());
    last = bytes.data() + bytes.size();
  });
  if (!left) first = utf8.data();
  if (!right) last = utf8.data() + utf8.size();
  return first < last ? std::string_view(first, last) : std::string_view();
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
