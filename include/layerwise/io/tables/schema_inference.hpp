#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "layerwise/io/tables/column_mapping.hpp"
#include "layerwise/io/tables/row_parser.hpp"

// Infers the kind of each column of the first table.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

struct ColumnSample {
  FieldList values;  // neither missing nor placeholders
  bool has_placeholder = false;
};

/// Samples up to 1,000 rows from all over `table`, and searches all rows for sparse `columns`.
[[gnu::cold]] inline std::vector<ColumnSample> sample_columns(const TextTable& table,
                                                              std::vector<Index> columns,
                                                              const Names& missing_values) {
  constexpr Index min_count = 20;
  const Index row_count = table.row_count();
  const Index count =
      std::min(row_count, std::clamp<Index>(100'000 / table.column_count(), min_count, 1000));
  std::vector<ColumnSample> samples(table.column_count());
  const auto add_row = [&](Index row) {
    const auto fields = table.get_fields(row);
    for (const Index c : columns) {
      if (is_missing(fields[c]) || std::ranges::contains(missing_values, fields[c])) continue;
      if (is_placeholder(fields[c])) {
        samples[c].has_placeholder = true;
      } else {
        samples[c].values.push_back(fields[c]);
      }
    }
  };
  // The steps are uneven, so that they follow no period of the file.
  for (Index i = 0; i < count; ++i) add_row(i * row_count / count + i * i % (row_count / count));
  const auto has_values = [&](Index min_size) {
    return [&samples, min_size](Index c) { return std::ssize(samples[c].values) >= min_size; };
  };
  std::erase_if(columns, has_values(count < row_count ? min_count : 0));
  for (const Index c : columns) samples[c].values.clear();
  for (Index row = 0; row < row_count && !columns.empty(); ++row) {
    add_row(row);
    std::erase_if(columns, has_values(5 * min_count));
  }
  return samples;
}

/// Whether every row has its own, non-empty value in `column`.
[[gnu::cold]] inline bool has_distinct_values(const TextTable& table, Index column) {
  std::unordered_set<std::string_view> seen;
  for (Index row = 0; row < table.row_count(); ++row) {
    FieldCursor cursor(table.get_record(row), table.get_dialect());
    for (Index c = 0; c < column; ++c) cursor.take_field();
    const auto field = cursor.take_field();
    if (field.empty() || !seen.insert(field).second) return false;
  }
  return true;
}

/// Whether the last word of `name` is "id", as in customer_id and CustomerID but not AMOUNT_PAID.
inline bool ends_with_id(std::string_view name) {
  if (name.size() < 2 || lower_case(name.substr(name.size() - 2)) != "id") return false;
  if (name.size() == 2) return true;
  const char before = name[name.size() - 3];
  return !is_letter(before) || (before >= 'a' && before <= 'z' && name[name.size() - 2] == 'I');
}

/// Whether `name` is "index", or ends in the word "no" as order_no and "Order No." do.
inline bool is_serial_number_name(std::string_view name) {
  const auto lower = lower_case(name.ends_with('.') ? name.substr(0, name.size() - 1) : name);
  // NO is also nitric oxide.
  return lower == "index" ||
         ((lower.ends_with("_no") || lower.ends_with(" no")) && !name.ends_with("NO"));
}

/// Whether at least one in `denominator` of about 100 of `values` satisfies `predicate`.
inline bool has_share(const FieldList& values, bool (*predicate)(std::string_view),
                      Index denominator) {
  Index balance = 0;
  for (std::size_t i = 0; i < values.size(); i += values.size() / 100 + 1) {
    balance += predicate(values[i]) ? denominator - 1 : -1;
  }
  return balance >= 0;
}

/// Whether `field` has several words, as a title or a slug has and a code or a file name has not.
inline bool is_phrase(std::string_view field) {
  const bool is_slug = field.contains('-') && field.find_first_of("0123456789.@") == npos;
  const auto starts_three_byte_character = [](char c) { return (c & 0xf0) == 0xe0; };
  return count_words(field) >= 2 || is_slug ||
         std::ranges::count_if(field, starts_three_byte_character) >= 4;
}

/// Whether whole numbers are ids: by their column's name, or because they number the rows.
[[gnu::cold]] inline bool are_numeric_ids(const TextTable& table, Index column,
                                          std::string_view name, const FieldList& values) {
  std::set<double> distinct;
  for (const auto field : values) {
    const auto value = number_in(field);
    if (!value || *value != std::floor(*value)) return false;
    distinct.insert(*value);
  }
  if (distinct.size() >= 5 && 2 * distinct.size() > values.size() && ends_with_id(name))
    return true;
  const auto row_count = double(table.row_count());
  const double low = *distinct.begin();
  const double high = *distinct.rbegin();
  const bool numbers_rows =
      row_count >= 20 && low >= 0 && high <= row_count && high - low + 1 >= 0.95 * row_count;
  return (numbers_rows || (distinct.size() >= 5 && is_serial_number_name(name))) &&
         distinct.size() == values.size() && has_distinct_values(table, column);
}

[[gnu::cold]] inline ColumnKind infer_column_kind(const TextTable& table, Index column,
                                                  const ColumnSample& sample) {
  const FieldList& values = sample.values;
  if (values.empty()) return sample.has_placeholder ? ColumnKind::category : ColumnKind::empty;
  const std::string_view name = table.names.empty() ? std::string_view() : table.names[column];
  if (lower_case(name) == "id" && has_distinct_values(table, column)) return ColumnKind::id;
  const auto is_number = [](std::string_view field) {
    return looks_like_number(field) || is_grouped_number(field);
  };
  if (has_share(values, is_number, 2)) {
    return are_numeric_ids(table, column, name, values) ? ColumnKind::id : ColumnKind::number;
  }
  if (has_share(values, is_date, 2)) return ColumnKind::date;

  // As categories, numbers and dates would lose their order. The parser rejects the words among
  // them, and names the options.
  const std::set<std::string_view> distinct(values.begin(), values.end());
  const Index distinct_count = std::ssize(distinct);
  const auto dominates = [&](bool (*predicate)(std::string_view)) {
    const Index count = std::ranges::count_if(distinct, predicate);
    return count >= 3 && count >= 3 * (distinct_count - count);
  };
  if (dominates(is_number)) return ColumnKind::number;
  if (dominates(is_date)) return ColumnKind::date;
  const bool is_mostly_distinct = distinct_count > 2 && 2 * distinct_count > std::ssize(values);
  if ((distinct_count > 12 || is_mostly_distinct) && has_share(values, is_number_with_unit, 2)) {
    return ColumnKind::number;
  }
  if (ends_with_id(name) && distinct_count >= 5 && distinct_count == std::ssize(values)) {
    return ColumnKind::id;
  }
  if ((distinct_count > 64 || is_mostly_distinct) && has_share(values, is_prose, 2)) {
    return ColumnKind::text;
  }
  // So many categories would all be too rare for a feature, but their words may repeat.
  const bool is_nearly_unique =
      distinct_count >= 5 && 20 * distinct_count >= 19 * std::ssize(values);
  if ((is_nearly_unique || (distinct_count > 64 && is_mostly_distinct)) &&
      has_share(values, is_phrase, 4)) {
    return ColumnKind::text;
  }
  return is_nearly_unique && !sample.has_placeholder ? ColumnKind::id : ColumnKind::category;
}

/// Makes the column named "id", or else the first named column of ids, the id column, if all of its
/// values are distinct.
[[gnu::cold]] inline void choose_id_column(const TextTable& table, Schema& schema,
                                           ColumnMapping& mapping) {
  auto& columns = schema.columns;
  for (const bool requires_id_name : {true, false}) {
    const auto found = std::ranges::find_if(columns, [&](const Schema::Column& column) {
      return column.kind == ColumnKind::id && !column.name.empty() &&
             (lower_case(column.name) == "id") == requires_id_name &&
             has_distinct_values(table, column.index);
    });
    if (found == columns.end()) continue;
    schema.id = found->name;
    mapping.id = found->index;
    mapping.indices.erase(mapping.indices.begin() + (found - columns.begin()));
    columns.erase(found);
    return;
  }
}

/// Fills the columns of `schema` and the indices of `mapping`. With `only_numbers`, no other kind
/// of column is inferred.
[[gnu::cold]] inline void infer_schema(const TextTable& table, const ReadOptions& options,
                                       bool only_numbers, Schema& schema, ColumnMapping& mapping) {
  std::map<Index, ColumnKind> requested_kinds;
  if (table.has_text_lines()) requested_kinds[0] = ColumnKind::text;
  for (const auto& [list, kind] : {std::pair{&options.number, ColumnKind::number},
                                   {&options.category, ColumnKind::category},
                                   {&options.text, ColumnKind::text}}) {
    for (const auto& column : *list) {
      const auto index = table.find_column(column);
      if (!index)
        throw_file_error({"has no column named ", excerpt(std::get<std::string>(column))});
      requested_kinds[*index] = kind;
    }
  }
  const auto samples = sample_columns(table, mapping.candidates, options.missing_values);
  for (const Index c : mapping.candidates) {
    const auto name = table.names.empty() ? "" : table.names[c];
    const bool is_margin = name.empty() && samples[c].values.empty();
    const auto kind = requested_kinds.contains(c)  ? requested_kinds[c]
                      : only_numbers && !is_margin ? ColumnKind::number
                                                   : infer_column_kind(table, c, samples[c]);
    schema.columns.push_back({name, kind, {}, c});
    mapping.indices.emplace_back(c);
  }
  if (options.finds_id && !options.id) choose_id_column(table, schema, mapping);
  if (std::ranges::any_of(schema.columns, &Schema::Column::is_used)) return;
  throw_file_error(
      {"has no column to learn from, beside its ids, labels and empty columns; name one in ",
       "the option `text`, `category` or `number`"});
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
