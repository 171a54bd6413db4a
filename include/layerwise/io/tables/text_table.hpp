#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/io/tables/json_lines.hpp"
#include "layerwise/io/tables/row_finder.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline bool is_json_lines(const Text& text, std::string_view extension) {
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".json" ||
         looks_like_json_lines(text.all());
}

/// Delimited text, JSON Lines or one text per line, as column names and unparsed records.
class TextTable {
 public:
  Names names;  // empty without a header
  Names notes;  // a sentence for each kind of line that is not a row

  /// `text` must outlive the table.
  [[gnu::cold]] TextTable(const Text& text, const ReadOptions& options, TableContext context)
      : text_(&text), buffer_(text.all()), normalize_(context.normalize) {
    const bool is_json = options.format == FileFormat::detect
                             ? is_json_lines(text, context.extension)
                             : options.format == FileFormat::json_lines;
    is_json ? open_json_lines(options) : open_delimited(options, context);
    // pandas writes a whole table as one object by default.
    if (context.extension == ".json" && options.format == FileFormat::detect && row_count() == 1 &&
        options.column_names.empty()) {
      throw_file_error(
          {"is one JSON object, not JSON Lines; write one object per line, or if it is a table ",
           "of one row, set the option `format`"});
    }
  }
  TextTable(const TextTable&) = delete;
  TextTable& operator=(const TextTable&) = delete;
  ~TextTable() = default;

  Index row_count() const { return std::ssize(records_); }
  Index column_count() const { return layout_.column_count; }
  Dialect get_dialect() const { return layout_.dialect; }
  std::string_view get_buffer() const { return buffer_; }
  std::string_view get_record(Index row) const { return records_[row]; }
  bool is_json() const { return !json_line_numbers_.empty(); }
  bool has_text_lines() const { return layout_.has_text_lines; }
  std::string normalize_name(std::string_view name) const { return normalize_(name); }

  /// For error messages: it takes time linear in the size of the file.
  Index get_line_number(Index row) const {
    return is_json() ? json_line_numbers_[row] : text_->line_of(records_[row]);
  }

  /// Throws FileError with the line number of `row`, followed by `message`.
  [[noreturn]] void throw_at(Index row, messages::FormatArguments message) const {
    throw_file_error({"line ", get_line_number(row), ": ", messages::concatenate(message)});
  }

  /// As `find_column`, but an empty `name` matches no column.
  std::optional<Index> find_named_column(const std::string& name) const {
    return name.empty() ? std::nullopt : find_column(name);
  }

  /// Returns one field per column, whatever the length of the row.
  FieldList get_fields(Index row) const {
    auto fields = split_fields(records_[row], layout_.dialect);
    fields.resize(column_count(), records_[row].substr(0, 0));
    return fields;
  }

  /// Returns the text of a field, which must point into the buffer, without its escapes.
  std::string decode_field(std::string_view field) const {
    const bool is_escaped = layout_.dialect.quoting && field.contains('"') && is_quoted(field);
    return is_escaped ? unescaped(field) : std::string(field);
  }

  bool is_quoted(std::string_view field) const {
    const std::string_view before(buffer_.data(), field.data());
    return before.substr(0, before.find_last_not_of(" \u00a0") + 1).ends_with('"');
  }

  /// Returns the text of each cell of `row`. Throws FileError if the row is malformed.
  Names read_cells(Index row) const {
    Names cells;
    cells.reserve(column_count());
    FieldCursor cursor(records_[row], layout_.dialect);
    for (Index c = 0; c < column_count(); ++c)
      cells.push_back(decode_field(take_field(cursor, row, c)));
    check_row_end(cursor, row);
    return cells;
  }

  /// Returns the field of `column`, at which `cursor` stands.
  std::string_view take_field(FieldCursor& cursor, Index row, Index column) const {
    if (!cursor.has_next()) throw_ragged_row(row, column, column);
    const auto field = cursor.take_field();
    if (cursor.has_unpaired_quote()) {
      throw_at(row, column,
               {"a quote is not closed at the end of its field; close it, or if quotes are ",
                "ordinary characters, set the option `quoting`"});
    }
    return field;
  }

  /// Past the last column, a row may have only empty fields.
  void check_row_end(FieldCursor& cursor, Index row) const {
    while (cursor.has_next()) {
      if (cursor.take_field().empty()) continue;
      throw_ragged_row(row, column_count(),
                       get_filled_width(split_fields(records_[row], layout_.dialect)));
    }
  }

  [[noreturn, gnu::cold]] void throw_at(Index row, Index column,
                                        messages::FormatArguments words) const {
    throw_file_error({"line ", get_line_number(row), is_json() ? ", key " : ", column ",
                      is_json() ? excerpt(names[column]) : text(column + 1), ": ",
                      messages::concatenate(words)});
  }

  /// Returns the index of a column, or nothing for a name that the header lacks. A name that no
  /// column has exactly may differ in letter case.
  [[gnu::cold]] std::optional<Index> find_column(const ColumnName& column) const {
    const Index count = column_count();
    const auto* index = std::get_if<Index>(&column);
    if (index != nullptr && *index >= -count && *index < count) return (*index + count) % count;
    // A number that is no index may be a name, such as a year.
    const auto name = index != nullptr ? text(*index) : std::get<std::string>(column);
    const bool is_exact = std::ranges::contains(names, name);
    const auto key = normalize_(name);
    std::optional<Index> found;
    for (Index c = 0; c < std::ssize(names); ++c) {
      if (is_exact ? names[c] != name : normalize_(names[c]) != key) continue;
      if (found) throw_file_error({"has two columns named ", excerpt(name)});
      found = c;
    }
    if (!found && index != nullptr) {
      throw_file_error({"has no column ", *index, "; allowed: ", -count, " to ", count - 1});
    }
    return found;
  }

 private:
  [[noreturn, gnu::cold]] void throw_ragged_row(Index row, Index column, Index field_count) const {
    throw_at(row, column,
             {"the row has ", field_count, field_count == 1 ? " value" : " values", ", but the ",
              names.empty() ? "first row" : "header", " has ", column_count(),
              is_prose(records_[row]) ? "; quote a text that contains the delimiter, or if each "
                                        "line is one text, set the option `format` to lines"
                                      : ""});
  }

  [[gnu::cold]] void open_json_lines(const ReadOptions& options) {
    JsonLinesConverter converter(buffer_);
    names = converter.names;
    if (names.empty()) throw_file_error({"has no keys"});
    // A key may be absent from all rows of a short file. If most are, it is another kind of file.
    std::set<std::string> keys;
    for (const auto& name : names) keys.insert(normalize_(name));
    Names absent_names;
    for (const auto& name : options.column_names) {
      if (!keys.contains(normalize_(name))) absent_names.push_back(name);
    }
    if (!absent_names.empty() && 2 * absent_names.size() <= options.column_names.size()) {
      notes.push_back(text("no line has the key ", excerpt(absent_names[0])));
      names.append_range(absent_names);
      converter.names = names;
    }
    const auto record_ends = converter.write_records(converted_);
    buffer_ = converted_;
    for (std::size_t begin = 0; const std::size_t end : record_ends) {
      records_.push_back(buffer_.substr(begin, end - begin));
      begin = end + 1;
    }
    layout_.column_count = std::ssize(names);
    json_line_numbers_ = std::move(converter.line_numbers);
  }

  [[gnu::cold]] void open_delimited(const ReadOptions& options, const TableContext& context) {
    RowFinder found(*text_, options, context);
    layout_ = std::move(found.layout);
    records_ = std::move(found.records);
    notes = std::move(found.notes);
    for (const auto name : layout_.names) names.push_back(decode_field(name));
  }

  const Text* text_;
  std::string converted_;    // JSON Lines as CSV
  std::string_view buffer_;  // contains the records
  NameNormalizer normalize_;
  TableLayout layout_;
  std::vector<std::string_view> records_;
  std::vector<Index> json_line_numbers_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
