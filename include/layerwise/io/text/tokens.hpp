#pragma once

#include <charconv>
#include <string_view>
#include <vector>

#include "layerwise/io/arrays/sparse_arrays.hpp"
#include "layerwise/io/text/text.hpp"
#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The blank-separated fields of one line of a sparse format, up to its comment.
class Tokens {
 public:
  Tokens(const Text& text, std::string_view line, char comment)
      : text_(&text), rest_(trimmed(line.substr(0, line.find(comment)))) {}

  bool more() const { return !rest_.empty(); }

  /// Empty at the end of the line.
  std::string_view take() {
    std::size_t size = 0;
    while (size < rest_.size() && !is_blank(rest_[size])) ++size;
    const auto token = rest_.substr(0, size);
    advance(size);
    return token;
  }

  /// As `number(take())`, in one pass over a plain number.
  double take_number(double too_large) {
    double value = 0;
    const std::size_t size =
        scan_number(rest_.data(), rest_.data() + rest_.size(), '.', value) - rest_.data();
    if (!ends_token(size) || !(std::abs(value) < too_large)) return number(take(), too_large);
    advance(size);
    return value;
  }

  /// As `integer(take())`, in one pass over plain digits.
  Index take_integer(const char* what, Index min_value, Index max_value) {
    const std::size_t longest = std::min<std::size_t>(rest_.size(), 18);
    Index value = 0;
    std::size_t size = 0;
    for (; size < longest && is_digit(rest_[size]); ++size)
      value = 10 * value + (rest_[size] - '0');
    if (!ends_token(size) || value < min_value || value > max_value)
      return integer(take(), what, min_value, max_value);
    advance(size);
    return value;
  }

  /// The number in the last token, or in a part of it.
  double number(std::string_view token, double too_large) const {
    double value = 0;
    const char* end = token.data() + token.size();
    const bool plain = !token.empty() && scan_number(token.data(), end, '.', value) == end;
    return plain && std::abs(value) < too_large ? value : text_->number(token, column_, too_large);
  }

  Index integer(std::string_view token, const char* what, Index min_value, Index max_value,
                const char* advice = "") const {
    Index value = -1;
    const char* end = token.data() + token.size();
    if (std::from_chars(token.data(), end, value).ptr != end || token.empty()) {
      const double real = number(token, HUGE_VAL);
      value = real == std::floor(real) && std::abs(real) < 0x1p62 ? static_cast<Index>(real) : -1;
    }
    if (value < min_value || value > max_value) {
      throw_file_error(
          {what, " is ", excerpt(token), "; allowed: ", min_value, " to ", max_value, advice});
    }
    return value;
  }

  void finish() {
    if (more()) throw_file_error({excerpt(take()), " is one value too many"});
  }

  /// Throws FileError at the position of the last token.
  [[noreturn]] void throw_file_error(messages::FormatArguments words) const {
    text_->throw_error_at(rest_, column_, words);
  }

 private:
  bool ends_token(std::size_t size) const {
    return size > 0 && (size == rest_.size() || is_blank(rest_[size]));
  }

  void advance(std::size_t size) {
    while (size < rest_.size() && is_blank(rest_[size])) ++size;
    rest_.remove_prefix(size);
    ++column_;
  }

  const Text* text_;
  std::string_view rest_;
  Index column_ = 0;
};

/// The parsed contents of a range of lines. In svmlight, row indices are relative to its first
/// label.
struct Lines {
  Triplets entries;
  std::vector<std::string_view> labels;

  void append(Lines more) {
    for (auto& row : more.entries.rows) row += static_cast<std::int32_t>(labels.size());
    entries.rows.append_range(more.entries.rows);
    entries.columns.append_range(more.entries.columns);
    entries.values.append_range(more.entries.values);
    labels.append_range(more.labels);
  }
};

/// Calls `parse` on each non-empty line of `body`, with one chunk of lines per thread. It reserves
/// space for `expected` entries.
inline Lines parse_lines(const Text& text, std::string_view body, char comment, Index expected,
                         FunctionRef<void(Tokens&, Lines&)> parse) {
  const Index size = std::ssize(body);
  const auto line_start = [&](Index at) {
    return at == 0 ? 0 : std::min(body.find('\n', at), body.size());
  };
  std::vector<Lines> parts(team_size(pass_cost * static_cast<double>(size), size));
  run_team(static_cast<int>(parts.size()), [&](const Worker& worker) {
    const Range local_range = worker.share(size);
    Lines found;
    const Index capacity = worker.rank() == 0 ? expected : expected / worker.size() * 5 / 4;
    reserve(found.entries.rows, capacity);
    reserve(found.entries.columns, capacity);
    reserve(found.entries.values, capacity);
    for (auto rest =
             body.substr(0, line_start(local_range.end)).substr(line_start(local_range.begin));
         !rest.empty();) {
      Tokens tokens(text, take_line(rest), comment);
      if (tokens.more()) parse(tokens, found);
    }
    parts[worker.rank()] = std::move(found);
  });
  for (std::size_t p = 1; p < parts.size(); ++p) parts[0].append(std::move(parts[p]));
  return std::move(parts[0]);
}

/// One more than the largest of `indices`.
inline Index get_index_bound(const std::vector<std::int32_t>& indices) {
  return indices.empty() ? 0 : Index{*std::max_element(indices.begin(), indices.end())} + 1;
}

/// Lines of "row column value", counted from 1. Without values, each entry is 1.
inline Triplets parse_triplets(const Text& text, std::string_view body, Index rows, Index cols,
                               Index expected, bool has_values, double too_large) {
  const auto parse = [&](Tokens& tokens, Lines& lines) {
    const Index row = tokens.take_integer("the row", 1, rows);
    const Index column = tokens.take_integer("the column", 1, cols);
    lines.entries.add(row - 1, column - 1, has_values ? tokens.take_number(too_large) : 1);
    tokens.finish();
  };
  return parse_lines(text, body, '%', expected, parse).entries;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
