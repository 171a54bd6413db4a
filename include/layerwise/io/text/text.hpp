#pragma once

#include <fast_float/fast_float.h>
#include <bit>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "layerwise/io/errors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline constexpr auto npos = std::string_view::npos;

inline bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

[[gnu::always_inline]] inline std::string_view trimmed(std::string_view words) {
  while (!words.empty() && is_blank(words.front())) words.remove_prefix(1);
  while (!words.empty() && is_blank(words.back())) words.remove_suffix(1);
  return words;
}

/// Removes the first line from `rest`, and returns it.
inline std::string_view take_line(std::string_view& rest) {
  const auto line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  return line;
}

/// Reads the number that starts at `begin`, and returns its end: `begin` itself if there is none.
inline const char* scan_number(const char* begin, const char* end, char mark, double& value) {
  const char* start = end - begin > 1 && *begin == '+' && begin[1] != '-' ? begin + 1 : begin;
  const fast_float::parse_options format{fast_float::chars_format::general, mark};
  const char* stop = fast_float::from_chars_advanced(start, end, value, format).ptr;
  return stop == start ? begin : stop;
}

/// Parses all of `cell` as a number. Returns nullopt for NaN, which is a missing value.
[[gnu::noinline]] inline std::optional<double> number_in(std::string_view cell, char mark = '.') {
  constexpr std::string_view typeset_minus = "\xe2\x88\x92";
  const bool negated = cell.starts_with(typeset_minus);
  if (negated) cell.remove_prefix(typeset_minus.size());
  double value = 0;
  const char* end = cell.data() + cell.size();
  if (cell.empty() || scan_number(cell.data(), end, mark, value) != end || std::isnan(value)) {
    return std::nullopt;
  }
  return negated ? -value : value;
}

/// What a spreadsheet saves for a formula that failed, in any language: #DIV/0!, #NAME?, Err:502.
inline bool is_error_cell(std::string_view cell) {
  if (cell.starts_with("Err:")) return cell.size() == 7 && is_digit(cell.back());
  return cell.starts_with('#') && cell.size() > 3 && (cell.back() == '!' || cell.back() == '?') &&
         cell.find_first_of(" abcdefghijklmnopqrstuvwxyz") == npos;
}

/// Whether `cell` is a conventional spelling of a missing value. "Na" and "Nan" are words.
inline bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> spellings{"",     "?",    "na",   "n/a", "nan",
                                                      "-nan", "null", "#n/a", "<na>"};
  if (is_error_cell(cell) || cell == "NaT") return true;
  return cell.size() <= 4 && cell != "Na" && cell != "Nan" &&
         std::ranges::contains(spellings, lower_case(cell));
}

/// Returns the contents of a quoted field, with each doubled quote made single.
inline std::string unescaped(std::string_view field) {
  if (!field.contains('"')) return std::string(field);
  std::string result;
  for (std::size_t i = 0; i < field.size(); i += field.substr(i, 2) == "\"\"" ? 2 : 1) {
    result += field[i];
  }
  return result;
}

/// A file's text as UTF-8, without a byte-order mark, with a '\n' between its lines.
class Text {
 public:
  explicit Text(std::string_view bytes) : all_(bytes) {
    if (all_.starts_with("\xff\xfe") || all_.starts_with("\xfe\xff")) decode_utf16();
    while (all_.starts_with("\xef\xbb\xbf")) all_.remove_prefix(3);
    if (all_.ends_with('\x1a')) all_.remove_suffix(1);
    if (all_.substr(0, 1024).contains('\0')) {
      throw_file_error({"is not text, nor a .npy, .npz or IDX file"});
    }
    for (auto at = all_.find('\r'); at != npos; at = all_.find('\r', at + 1)) {
      if (all_.substr(at, 2) == "\r\n") continue;
      if (converted_.empty()) all_ = converted_ = all_;
      // Python on Windows doubles the '\r' of a line's end.
      converted_[all_.data() - converted_.data() + at] =
          all_.substr(at, 3) == "\r\r\n" ? ' ' : '\n';
    }
  }
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;
  ~Text() = default;

  std::string_view all() const { return all_; }

  /// Returns the 1-based line number of `position`, which is a view into the text.
  Index line_of(std::string_view position) const {
    return std::count(all_.data(), position.data(), '\n') + 1;
  }

  /// Throws FileError with the line of `position`, and the 1-based field number `column`.
  [[noreturn, gnu::cold]] void throw_error_at(std::string_view position, Index column,
                                              messages::FormatArguments words) const {
    throw_file_error(
        {"line ", line_of(position), ", column ", column, ": ", messages::concatenate(words)});
  }

  /// Parses `cell`. Throws FileError unless it is a number of magnitude below `too_large`.
  double number(std::string_view cell, Index column, double too_large, char mark = '.',
                const char* advice = "") const {
    const auto value = number_in(cell, mark);
    if (value && std::abs(*value) < too_large) return *value;
    if (value) throw_error_at(cell, column, {excerpt(cell), " is infinite or too large"});
    if (cell.empty()) throw_error_at(cell, column, {"a value is missing"});
    if (is_missing(cell))
      throw_error_at(cell, column, {"a value is missing (", excerpt(cell), ")"});
    throw_error_at(cell, column, {excerpt(cell), " is not a number", advice});
  }

 private:
  [[gnu::cold]] void decode_utf16() {
    if (all_.size() % 2 != 0) throw_file_error({"is truncated inside a UTF-16 character"});
    std::u16string units(all_.size() / 2, 0);
    std::memcpy(units.data(), all_.data(), all_.size());
    if (all_[0] == '\xfe') {
      for (auto& unit : units) unit = std::byteswap(unit);
    }
    try {
      all_ = converted_ = Path(units).native();
    } catch (const std::system_error&) {
      throw_file_error({"starts as UTF-16 text does, but does not decode; save it as UTF-8"});
    }
  }

  std::string_view all_;
  std::string converted_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
