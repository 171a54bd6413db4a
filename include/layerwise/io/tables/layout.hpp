#pragma once

#include <string>
#include <string_view>

#include "layerwise/io/tables/header.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Returns a key that is equal for two spellings of one column name.
using NameNormalizer = std::string (*)(std::string_view);

/// What the caller knows about a table's file.
struct TableContext {
  std::string_view extension{};
  bool holds_labels = false;  // in a single column, a blank line is then an unlabelled row
  NameNormalizer normalize = lower_case;

  bool is_csv_file() const { return extension == ".csv" || extension == ".tsv"; }
};

/// Where a table lies in its text.
struct TableLayout {
  Dialect dialect;
  Index column_count = 1;
  FieldList names;                 // empty without a header
  std::string_view preamble;       // titles and comments
  std::string_view header_record;  // empty without a header
  std::string_view units_record;
  std::string_view body;
  bool is_first_column_typed = false;
  bool has_text_lines = false;  // whether each line is one text

  /// A line that starts with '#' is a comment only if it cannot be a row.
  bool is_comment(std::string_view record) const {
    if (!record.starts_with('#')) return false;
    const auto fields = split_fields(record, dialect);
    if (is_missing(fields[0])) return false;
    if (column_count == 1) return is_first_column_typed;
    if (dialect.delimiter == ' ' && is_first_column_typed) return true;
    if (!record.starts_with("# ")) return fields.size() == 1;
    return std::ssize(fields) < column_count || get_filled_width(fields) > column_count ||
           (is_first_column_typed && std::ranges::none_of(fields, is_typed_value));
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
