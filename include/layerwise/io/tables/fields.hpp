#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "layerwise/io/text/plain_number.hpp"
#include "layerwise/io/text/values.hpp"

// Splits delimited text into records, and a record into fields.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

using FieldList = std::vector<std::string_view>;

/// The delimiter of a file that has one field per line.
inline constexpr char no_delimiter = '\n';

struct Dialect {
  char delimiter = ',';  // ' ' stands for any run of blanks
  bool quoting = true;   // whether quotes can enclose delimiters and line breaks

  bool is_delimiter(char c) const { return delimiter == ' ' ? is_blank(c) : c == delimiter; }
  bool is_padding(char c) const { return is_blank(c) && !is_delimiter(c); }
};

struct Record {
  std::string_view text;
  bool has_unpaired_quote = false;  // a quoted field does not end with its closing quote
  bool is_multiline = false;
};

/// Concatenated files have a byte-order mark before each header.
inline std::string_view skip_byte_order_mark(std::string_view record) {
  return record.substr(record.starts_with("\ufeff") ? 3 : 0);
}

/// Returns the index of the quote that closes the one at `open_index`, or npos.
inline std::size_t find_closing_quote(std::string_view text, std::size_t open_index) {
  auto index = text.find('"', open_index + 1);
  while (index != npos && text.substr(index, 2) == "\"\"") index = text.find('"', index + 2);
  return index;
}

/// Removes the first record from `rest`: one line, or several if a quoted field spans them.
/// A record with an unpaired quote is one line, so that it cannot absorb other rows.
inline Record take_record(std::string_view& rest, Dialect dialect) {
  const auto line_end = rest.find('\n');
  const auto is_boundary = [&](auto position, const auto& last) {
    position = std::find_if_not(position, last, [&](char c) { return dialect.is_padding(c); });
    return position == last || *position == '\n' || dialect.is_delimiter(*position);
  };
  Record record{rest.substr(0, line_end)};
  for (std::size_t index = 0; dialect.quoting && (index = record.text.find('"', index)) != npos;
       ++index) {
    if (!is_boundary(rest.rend() - Index(index), rest.rend())) continue;
    index = find_closing_quote(rest, index);
    if (index == npos || !is_boundary(rest.begin() + index + 1, rest.end())) {
      record = {rest.substr(0, line_end), true};
      break;
    }
    if (index > record.text.size()) record = {rest.substr(0, rest.find('\n', index)), false, true};
  }
  rest.remove_prefix(std::min(record.text.size() + 1, rest.size()));
  return record;
}

/// Iterates over the fields of one record.
class FieldCursor {
 public:
  FieldCursor(std::string_view record, Dialect dialect) : dialect_(dialect) {
    if (record.ends_with('\r')) record.remove_suffix(1);
    if (dialect.delimiter == ' ') record = trimmed(record);
    position_ = record.data();
    end_ = position_ + record.size();
  }

  bool has_next() const { return has_next_; }

  /// Whether a field so far had a quote that did not close at its end.
  bool has_unpaired_quote() const { return has_unpaired_quote_; }

  /// The fast path: parses unquoted numbers of a magnitude below `too_large` into `values`, and
  /// returns how many. It stops at any other field. Memory is readable up to `buffer_end`.
  [[gnu::noinline]] Index take_numbers(std::span<double> values, char decimal_mark,
                                       double too_large, const char* buffer_end) {
    const char delimiter = dialect_.delimiter;
    if (decimal_mark == delimiter) return 0;
    const char* const end = end_;
    const char* position = position_;
    const auto ends_field = [&](const char* stop) {
      return stop != position && (stop < end ? *stop == delimiter : stop == end);
    };
    const PlainNumbers plain(decimal_mark);
    Index count = 0;
    for (double& value : values) {
      const char* stop = buffer_end - position >= PlainNumbers::reach
                             ? plain.scan(position, too_large, value)
                             : position;
      if (!ends_field(stop)) [[unlikely]] {
        stop = scan_number(position, end, decimal_mark, value);
        if (!ends_field(stop) || !(std::abs(value) < too_large)) break;
      }
      ++count;
      position = stop + 1;
      if (stop == end || position == end || is_blank(*position)) [[unlikely]] {
        skip_delimiter(stop);
        position = position_;
      }
    }
    position_ = position;
    return count;
  }

  /// Returns the next field, without the blanks and quotes around it.
  [[gnu::noinline]] std::string_view take_field() {
    while (position_ != end_ && dialect_.is_padding(*position_)) ++position_;
    const bool starts_with_quote = position_ != end_ && *position_ == '"';
    const char* close = position_;
    if (starts_with_quote && dialect_.quoting) {
      close += std::min<std::size_t>(find_closing_quote({position_, end_}, 0), end_ - position_);
    }
    const char* stop = find_delimiter(close);
    auto field = trimmed({position_, stop});
    if (starts_with_quote) [[unlikely]] {
      const bool is_enclosed = dialect_.quoting ? trimmed({close, stop}).size() == 1
                                                : field.find('"', 1) == field.size() - 1;
      if (is_enclosed) field = trimmed(field.substr(1, field.size() - 2));
      has_unpaired_quote_ = has_unpaired_quote_ || (dialect_.quoting && !is_enclosed);
    }
    skip_delimiter(stop);
    const bool has_ascii_ends = field.empty() || ((field.front() | field.back()) & 0x80) == 0;
    return has_ascii_ends ? field : trim_no_break_spaces(field);
  }

 private:
  const char* find_delimiter(const char* begin) const {
    if (dialect_.delimiter == ' ') return std::find_if(begin, end_, is_blank);
    const std::string_view rest(begin, end_);
    return begin + std::min(rest.find(dialect_.delimiter), rest.size());
  }

  void skip_delimiter(const char* stop) {
    has_next_ = stop != end_;
    position_ = has_next_ ? stop + 1 : stop;
    while (position_ != end_ && *position_ == ' ') ++position_;
    while (dialect_.delimiter == ' ' && position_ != end_ && is_blank(*position_)) ++position_;
  }

  // Tables that are pasted from web pages contain U+00A0.
  static std::string_view trim_no_break_spaces(std::string_view field) {
    while (field.starts_with("\u00a0")) field = trimmed(field.substr(2));
    while (field.ends_with("\u00a0")) field = trimmed(field.substr(0, field.size() - 2));
    return field;
  }

  Dialect dialect_;
  const char* position_;
  const char* end_;
  bool has_next_ = true;
  bool has_unpaired_quote_ = false;
};

/// Returns all fields of `record`, including empty ones at its end.
[[gnu::noinline]] inline FieldList split_fields(std::string_view record, Dialect dialect) {
  FieldList fields;
  for (FieldCursor cursor(record, dialect); cursor.has_next();) {
    fields.push_back(cursor.take_field());
  }
  return fields;
}

/// Returns the number of fields up to the last non-empty one.
inline Index get_filled_width(const FieldList& fields) {
  return fields.rend() -
         std::ranges::find_if_not(fields.rbegin(), fields.rend(), &std::string_view::empty);
}

/// Whether `record` is a blank line, or a row of empty fields.
inline bool is_empty_record(std::string_view record, Dialect dialect) {
  return std::ranges::all_of(
      record, [&](char c) { return is_blank(c) || c == dialect.delimiter || c == '"'; });
}

/// Returns the first non-empty records of `body`: `max_count`, or fewer if they are long. Lines
/// that start with '#' have a separate limit, so that the sample reaches past a long block of
/// comments.
[[gnu::cold]] inline std::vector<Record> sample_first_records(std::string_view body,
                                                              Dialect dialect, Index max_count) {
  constexpr Index min_count = 10;
  constexpr Index max_comment_count = 5000;
  std::vector<Record> records;
  Index count = 0;
  Index byte_count = 0;
  while (!body.empty() && count < (byte_count < 256 * max_count ? max_count : min_count)) {
    const Record record = take_record(body, dialect);
    if (is_empty_record(record.text, dialect)) continue;
    records.push_back(record);
    if (record.text.starts_with('#') && std::ssize(records) < max_comment_count &&
        record.text.size() < 1000) {
      continue;
    }
    ++count;
    byte_count += std::ssize(record.text);
  }
  return records;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
