#pragma once

#include <array>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "layerwise/core/error.hpp"
#include "layerwise/core/matrix.hpp"
#include "layerwise/kernels/parallel/memory_limit.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

using Path = std::filesystem::path;

/// Throws FileError. `add_path_context` prepends the file's path.
[[noreturn, gnu::cold]] inline void throw_file_error(messages::FormatArguments arguments) {
  throw FileError(arguments);
}

[[noreturn, gnu::cold]] inline void throw_errno_error(const char* action) {
  throw_file_error({action, ": ", std::generic_category().message(errno)});
}

/// Returns `raw` quoted, truncated and without control characters, for an error message.
[[gnu::cold]] inline std::string excerpt(std::string_view raw, std::size_t max_length = 40) {
  std::string shown(raw.substr(0, max_length));
  for (char& c : shown) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') c = '?';
  }
  return messages::concatenate({"'", shown, raw.size() > max_length ? "...'" : "'"});
}

/// Appends the shortest text that reads back as the same number.
template <class Number>
void append_number(std::string& out, Number value) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr - digits.data());
}

/// Converts ASCII letters to lower case, independently of the locale.
inline std::string lower_case(std::string_view original) {
  std::string result(original);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

template <class Number>
bool fits_memory(Index rows, Index cols) {
  return static_cast<double>(rows) * cols * sizeof(Number) <= process::get_memory_limit().bytes;
}

/// Runs `action`, and rethrows any Error as a FileError prefixed with `path`.
template <std::invocable Action>
auto add_path_context(const Path& path, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw_file_error({path.native(), ": ", error.what()});
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
