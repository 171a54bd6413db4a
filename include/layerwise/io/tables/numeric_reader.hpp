#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "layerwise/io/tables/column_mapping.hpp"
#include "layerwise/io/tables/row_parser.hpp"
#include "layerwise/io/text/classes.hpp"

// Reads a table whose features are all numbers, for `read_matrix`, `read_table` and `read_labels`.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Returns the first of `columns` that starts with a word, past any unlabelled rows. A column of
/// Booleans is a feature unless it is the only such column.
[[gnu::cold]] inline std::optional<Index> guess_label_column(const TextTable& table,
                                                             std::vector<Index> columns) {
  const auto later_row = table.get_fields(std::min<Index>(table.row_count() - 1, 63));
  std::vector<Index> boolean_columns;
  for (Index row = 0; row < table.row_count() && !columns.empty(); ++row) {
    const auto fields = table.get_fields(row);
    for (const Index c : columns) {
      if (!is_word(fields[c]) || is_grouped_number(fields[c]) || is_plain_number(later_row[c])) {
        continue;
      }
      if (!parse_boolean(fields[c])) return c;
      boolean_columns.push_back(c);
    }
    std::erase_if(columns, [&](Index c) { return !is_no_label(fields[c]); });
  }
  return boolean_columns.size() == 1 ? std::optional(boolean_columns[0]) : std::nullopt;
}

/// Returns the number of leading columns that are empty in all rows.
[[gnu::cold]] inline Index count_empty_leading_columns(const TextTable& table) {
  Index count = table.column_count() - 1;
  for (Index row = 0; row < table.row_count() && count > 0; ++row) {
    FieldCursor cursor(table.get_record(row), table.get_dialect());
    Index empty_count = 0;
    while (empty_count < count && cursor.take_field().empty()) ++empty_count;
    count = empty_count;
  }
  return count;
}

/// Returns the feature columns of `mapping` in the order of `options.column_names`, and writes
/// their names to `out`.
[[gnu::cold]] inline std::vector<Index> order_feature_columns(const TextTable& table,
                                                              ColumnMapping& mapping,
                                                              const ReadOptions& options,
                                                              Destination& out) {
  if (table.names.empty()) return mapping.candidates;
  if (options.column_names.empty() || options.by_position || !out.wants_features) {
    for (const Index c : mapping.candidates) out.column_names.push_back(table.names[c]);
    return mapping.candidates;
  }
  Schema schema;
  for (const auto& name : options.column_names) schema.columns.push_back({name});
  mapping.match_schema(schema, false);
  if (!mapping.extra_names.empty()) {
    throw_file_error({"has the extra ", format_column_names(mapping.extra_names),
                      "; leave out what is not a feature with the option `ignore`"});
  }
  out.column_names = options.column_names;
  std::vector<Index> columns;
  for (const auto index : mapping.indices) columns.push_back(index.value_or(0));
  return columns;
}

[[gnu::cold]] inline void check_guessed_labels(const TextTable& table, Index column,
                                               const Destination& out) {
  const char* contents = instead_of_classes(out.class_names, table.row_count());
  if (contents == nullptr) return;
  table.throw_at(0, column,
                 {"this column of words seems to hold ", contents, ", not classes: it has ",
                  out.class_names.size(), " values in ", table.row_count(), " rows, such as ",
                  excerpt(out.class_names[0]), "; leave it out with the option `ignore`, or name ",
                  "the label column in `label`"});
}

[[gnu::cold]] inline void read_numeric_table(const Text& text, std::string_view extension,
                                             const ReadOptions& options, Destination& out) {
  const TextTable table(text, options, {extension, !out.wants_features});
  out.is_table = true;
  Schema schema;
  ColumnMapping mapping(table, schema, options);
  for (const auto& name : mapping.absent_names) {
    if (!out.may_lack_columns) throw_file_error({"has no column named ", excerpt(name)});
    if (!std::ranges::contains(out.lacked, name)) out.lacked.push_back(name);
  }
  if (table.names.empty()) {
    const Index empty_count = count_empty_leading_columns(table);
    std::erase_if(mapping.candidates, [&](Index c) { return c < empty_count; });
  }
  const bool guesses_label = !mapping.label && out.wants_labels;
  const Index label =
      (guesses_label ? guess_label_column(table, mapping.candidates) : mapping.label).value_or(-1);
  std::erase(mapping.candidates, label);
  if (!out.wants_features && !guesses_label) mapping.candidates.clear();

  const auto columns = order_feature_columns(table, mapping, options, out);
  const bool holds_class_ids = !out.wants_features && columns.size() == 1;
  const RowParser parser(table, columns, options, out.too_large,
                         holds_class_ids ? std::optional(-1.0) : std::nullopt);
  parser.allocate_rows(out);
  const Index row_count = table.row_count();
  FieldList labels(label < 0 ? 0 : row_count);
  const double row_cost = pass_cost * double(table.get_buffer().size()) / double(row_count);
  parallel_ranges(row_count, row_cost, [&](Range rows) {
    Buffer<double> values(1, std::ssize(columns));  // in cache lines of its own
    for (Index row = rows.begin; row < rows.end; ++row) {
      parser.parse_row(row, &values(0, 0), [&](Index c, std::string_view field) {
        if (c != label) return;
        labels[row] = field;
        if (!guesses_label || !is_plain_number(field)) return;
        table.throw_at(row, c,
                       {"this column has words above, but here ", excerpt(field),
                        "; if it holds the labels, name it in the option `label`"});
      });
      out.store(row, &values(0, 0));
    }
  });
  if (label < 0 || !out.wants_labels) return;
  number_classes(labels, detect_label_decimal_mark(labels, options), {options.missing_labels}, out);
  if (guesses_label && !columns.empty()) check_guessed_labels(table, label, out);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
