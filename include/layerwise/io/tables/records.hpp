#pragma once

#include <string_view>
#include <vector>

#include "layerwise/io/tables/sniffer.hpp"
#include "layerwise/kernels/parallel/large_vector.hpp"
#include "layerwise/kernels/parallel/threads.hpp"

// Splits the body of a table into records, in parallel.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Whether `record` repeats `header`, apart from quotes, blanks, letter case and a byte-order mark.
inline bool is_repeated_header(std::string_view record, std::string_view header) {
  record = skip_byte_order_mark(record);
  const auto take_character = [](std::string_view& rest) {
    while (!rest.empty() && (rest[0] == '"' || rest[0] == ' ' || rest[0] == '\r')) {
      rest.remove_prefix(1);
    }
    if (rest.empty()) return -1;
    const int c = static_cast<unsigned char>(rest[0]);
    rest.remove_prefix(1);
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
  };
  for (int c = 0; (c = take_character(header)) == take_character(record);) {
    if (c < 0) return true;
  }
  return false;
}

/// Whether `record` has the header's names in any order. In a typed column, the parser rejects a
/// name.
inline bool is_reordered_header(std::string_view record, const TableLayout& layout) {
  if (layout.is_first_column_typed || record.size() != layout.header_record.size() ||
      layout.names.size() < 2 || !is_name(layout.names[0]) || !record.contains(layout.names[0])) {
    return false;
  }
  auto fields = split_fields(record, layout.dialect);
  auto names = layout.names;
  fields.resize(names.size());
  std::ranges::sort(fields);
  std::ranges::sort(names);
  return fields == names;
}

/// Whether each line of the multi-line `record` would be a complete row without quoting.
[[gnu::cold]] inline bool may_be_several_rows(std::string_view record, const TableLayout& layout) {
  const char delimiter = layout.dialect.delimiter;
  const bool may_be_punctuation = delimiter == ',' || delimiter == ';';
  if (record.contains("\"\"")) return false;  // the writer escapes quotes
  while (!record.empty()) {
    const auto line = take_line(record);
    if (trimmed(line).empty()) continue;
    const auto fields = split_fields(line, {delimiter, false});
    if (std::ssize(fields) < layout.column_count ||
        get_filled_width(fields) > layout.column_count ||
        (layout.is_first_column_typed && is_name(fields[0]))) {
      return false;
    }
    if (may_be_punctuation && is_punctuation(line, delimiter) &&
        !is_punctuation(layout.header_record.empty() ? "," : layout.header_record, delimiter)) {
      return false;
    }
  }
  return true;
}

/// The records that start in one byte range of a table's body.
struct RecordChunk {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::vector<std::string_view> records{};
  bool has_irregular_record = false;     // an empty or short row, a comment or a repeated header
  std::string_view unpaired_quote{};     // the first record that has one
  std::string_view suspect_multiline{};  // the first multi-line record that may be several rows
  bool has_deliberate_quotes = false;

  void split_range(const TableLayout& layout, std::size_t range_begin, std::size_t range_end) {
    *this = {range_begin};
    const std::size_t body_size = layout.body.size();
    // Most rows of numbers differ from the header in their first character.
    const auto starts_as_number = [](std::string_view record) {
      return !record.empty() && (is_digit(record[0]) || record[0] == '-');
    };
    const bool header_starts_as_number = starts_as_number(layout.header_record);
    for (auto rest = layout.body.substr(begin); (end = body_size - rest.size()) < range_end;) {
      const Record taken = take_record(rest, layout.dialect);
      const std::string_view record = taken.text;
      if (taken.has_unpaired_quote || taken.is_multiline || layout.column_count == 1)
        note_quotes(taken, layout);
      const bool is_empty = is_empty_record(record, layout.dialect);
      if (is_empty && layout.column_count > 1 && !record.contains('"') &&
          (layout.dialect.delimiter == ' ' || !record.contains(layout.dialect.delimiter))) {
        continue;
      }
      if (records.size() == 256) {
        // The other chunks are appended to the first.
        reserve(records, Index(320 * (begin == 0 ? body_size : range_end - begin) / (end - begin)));
      }
      records.push_back(record);
      if (is_empty || record[0] == '#' || std::ssize(record) + 1 < layout.column_count) {
        has_irregular_record = true;
      } else if (header_starts_as_number || !starts_as_number(record)) {
        has_irregular_record = has_irregular_record ||
                               is_repeated_header(record, layout.header_record) ||
                               is_reordered_header(record, layout);
      }
    }
  }

  void note_quotes(const Record& taken, const TableLayout& layout) {
    const auto& [record, has_unpaired_quote, is_multiline] = taken;
    if (has_unpaired_quote && unpaired_quote.empty() && !layout.is_comment(record)) {
      unpaired_quote = record;
    }
    if (is_multiline && (!has_deliberate_quotes || suspect_multiline.empty())) {
      const bool is_suspect = may_be_several_rows(record, layout);
      has_deliberate_quotes = has_deliberate_quotes || !is_suspect;
      if (is_suspect && suspect_multiline.empty()) suspect_multiline = record;
    }
    if (layout.column_count == 1 && !is_multiline && record.starts_with('"'))
      has_deliberate_quotes = true;
  }

  void append(const RecordChunk& next) {
    records.append_range(next.records);
    end = next.end;
    has_irregular_record = has_irregular_record || next.has_irregular_record;
    has_deliberate_quotes = has_deliberate_quotes || next.has_deliberate_quotes;
    if (unpaired_quote.empty()) unpaired_quote = next.unpaired_quote;
    if (suspect_multiline.empty()) suspect_multiline = next.suspect_multiline;
  }
};

/// Each thread starts after a line break. If that was inside quotes, its chunk is split again.
inline RecordChunk split_records(const TableLayout& layout) {
  const auto body = layout.body;
  if (body.empty()) return {};
  const auto find_next_line = [&](Index offset) {
    return offset == 0 ? 0 : std::min(body.find('\n', offset), body.size() - 1) + 1;
  };
  std::vector<RecordChunk> chunks(team_size(4 * double(body.size()), std::ssize(body)));
  run_team(int(chunks.size()), [&](const Worker& worker) {
    const Range range = worker.share(std::ssize(body));
    RecordChunk chunk;
    chunk.split_range(layout, find_next_line(range.begin), find_next_line(range.end));
    chunks[worker.rank()] = std::move(chunk);
  });
  RecordChunk& all = chunks[0];
  for (auto& chunk : std::span(chunks).subspan(1)) {
    if (chunk.begin != all.end) chunk.split_range(layout, all.end, chunk.end);
    all.append(chunk);
  }
  return std::move(all);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
