#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "layerwise/io/text/text.hpp"

// Spellings of the values in a table's fields.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
}

inline bool is_digits(std::string_view field) {
  return !field.empty() && std::ranges::all_of(field, is_digit);
}

/// Parses a number with thousands separators, such as 1,234.5, 1.234,5, 1'234 or 1 234.
[[gnu::cold]] inline std::optional<double> parse_grouped_number(std::string_view field,
                                                                char decimal_mark) {
  const std::size_t sign_size = field.starts_with('-') || field.starts_with('+') ? 1 : 0;
  const auto first_end = field.find_first_not_of("0123456789", sign_size);
  if (first_end == sign_size || first_end > sign_size + 3 || field[sign_size] == '0') return {};
  for (const std::string_view separator :
       {decimal_mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"}) {
    std::string digits(field.substr(0, first_end));
    auto rest = field.substr(first_end);
    while (rest.starts_with(separator) && rest.size() >= separator.size() + 3 &&
           is_digits(rest.substr(separator.size(), 3))) {
      digits += rest.substr(separator.size(), 3);
      rest.remove_prefix(separator.size() + 3);
    }
    if (digits.size() > first_end && (rest.empty() || rest[0] == decimal_mark)) {
      return number_in(digits.append(rest), decimal_mark);
    }
  }
  return {};
}

/// Whether `field` is a number with either decimal mark.
inline bool looks_like_number(std::string_view field) {
  return number_in(field, '.') || number_in(field, ',');
}

inline bool is_grouped_number(std::string_view field) {
  if (std::ranges::count(field, '.') == 3 && field.size() >= 14) return false;  // an IPv4 address
  return parse_grouped_number(field, '.') || parse_grouped_number(field, ',');
}

/// Parses "true" and "false", in any letter case.
inline std::optional<bool> parse_boolean(std::string_view field) {
  if (field.size() != 4 && field.size() != 5) return {};
  const auto word = lower_case(field);
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

/// Whether `field` stands for a missing value in a column of numbers or dates. In a categorical
/// column, only those that `is_missing` accepts do, and the others are categories.
inline bool is_placeholder(std::string_view field) {
  static constexpr auto spellings = std::to_array<std::string_view>(
      {"-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "na", "nan", "n.a.", "none", "nil",
       "unknown", "missing", "not available", "not applicable", "\\n"});
  if (is_missing(field)) return true;
  return field.size() <= 14 && !is_digit(field.back()) &&
         std::ranges::contains(spellings, lower_case(field));
}

inline bool is_word(std::string_view field) {
  return !looks_like_number(field) && !is_missing(field);
}

/// Whether `field` marks an unlabelled row in a column of class names.
inline bool is_no_label(std::string_view field) {
  return is_missing(field) || number_in(field, '.') == -1.0 || number_in(field, ',') == -1.0;
}

/// Whether `field` is a number other than the -1 of an unlabelled row.
inline bool is_plain_number(std::string_view field) {
  return looks_like_number(field) && !is_no_label(field);
}

/// Counts the space-separated tokens of `field` that contain a letter.
inline Index count_words(std::string_view field) {
  Index word_count = 0;
  bool is_counted = false;
  for (const char c : field) {
    word_count += Index(is_letter(c) && !is_counted);
    is_counted = c != ' ' && c != '\n' && (is_counted || is_letter(c));
  }
  return word_count;
}

/// Whether `field` has three words, or eight characters of a script that is written without spaces.
inline bool is_prose(std::string_view field) {
  const auto starts_three_byte_character = [](char c) { return (c & 0xf0) == 0xe0; };
  return count_words(field) >= 3 || std::ranges::count_if(field, starts_three_byte_character) >= 8;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
