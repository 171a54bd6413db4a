#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "layerwise/io/tables/schema.hpp"
#include "layerwise/io/tables/text_table.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Formats the first few of `names` for a message, as "columns 'a', 'b'".
[[gnu::cold]] inline std::string format_column_names(const Names& names) {
  constexpr std::size_t max_count = 5;
  std::string list = names.size() == 1 ? "column " : "columns ";
  for (std::size_t i = 0; i < std::min(names.size(), max_count); ++i) {
    list.append(i > 0 ? ", " : "").append(excerpt(names[i]));
  }
  return names.size() > max_count ? text(list, " and ", names.size() - max_count, " more") : list;
}

/// Whether pandas or R wrote `name` above the row names, or gave it to them on reading.
inline bool is_row_index_name(std::string_view name) {
  return name.empty() || name.starts_with("Unnamed: 0") || name == "...1";
}

/// Returns the number of leading columns that hold row names. Without a header, R's row numbers
/// are recognised by their quotes.
[[gnu::cold]] inline Index count_row_index_columns(const TextTable& table) {
  if (table.is_json()) return 0;
  if (!table.names.empty()) {
    return std::find_if_not(table.names.begin(), table.names.end() - 1, is_row_index_name) -
           table.names.begin();
  }
  const auto is_bare_number = [&](auto field) {
    return looks_like_number(field) && !table.is_quoted(field);
  };
  if (std::ranges::none_of(table.get_fields(0), is_bare_number)) return 0;
  std::set<std::string_view> seen;
  for (Index row = 0; row < std::min<Index>(table.row_count(), 64); ++row) {
    const auto name = FieldCursor(table.get_record(row), table.get_dialect()).take_field();
    if (!is_digits(name) || !table.is_quoted(name) || !seen.insert(name).second) return 0;
  }
  return Index(seen.size() > 1 || seen.contains("1"));
}

/// Assigns the columns of a table to the roles that the options and a schema give them.
class ColumnMapping {
 public:
  std::optional<Index> label;
  std::optional<Index> id;
  std::vector<Index> candidates;  // the columns that are not labels, ids, row names or ignored
  std::vector<std::optional<Index>> indices;  // by schema column: its index in the table
  Names absent_names;                         // that the options name, but the table lacks
  Names extra_names;                          // of candidates that the schema lacks
  bool has_row_names = false;                 // which are left out

  /// `schema` remembers the names of the label and id columns, and of the first table's ignored
  /// ones.
  [[gnu::cold]] ColumnMapping(const TextTable& table, Schema& schema, const ReadOptions& options)
      : table_(&table) {
    label = find_and_remember(options.label, schema.label);
    id = find_and_remember(options.id, schema.id);
    std::set<std::optional<Index>> excluded{label, id};
    for (const auto& name : schema.ignored) excluded.insert(table.find_column(name));
    for (const auto& column : options.ignore) {
      std::string name;
      excluded.insert(find_and_remember(column, name));
      if (!name.empty() && schema.columns.empty()) schema.ignored.push_back(name);
    }
    for (Index c = 0, count = count_row_index_columns(table); c < count; ++c) {
      if (!is_requested_feature(c, schema, options) && excluded.emplace(c).second) {
        has_row_names = true;
      }
    }
    for (Index c = 0; c < table.column_count(); ++c) {
      if (!excluded.contains(c)) candidates.push_back(c);
    }
  }

  /// Fills `indices` and `extra_names`. Throws FileError if the table lacks a column in use.
  [[gnu::cold]] void match_schema(const Schema& schema, bool by_position) {
    if (by_position || table_->names.empty() || schema.get_required_names().empty()) {
      match_by_position(schema);
    } else {
      match_by_name(schema);
    }
  }

 private:
  static constexpr const char* position_advice = "match by position with the option `by_position`";

  std::optional<Index> find_and_remember(const std::optional<ColumnName>& option,
                                         std::string& saved_name) {
    if (!option) return saved_name.empty() ? std::nullopt : table_->find_column(saved_name);
    const auto index = table_->find_column(*option);
    if (!index) absent_names.push_back(std::get<std::string>(*option));
    if (index && !table_->names.empty()) saved_name = table_->names[*index];
    return index;
  }

  /// Whether a column that looks like row names was given a type, now or when `schema` was learned.
  bool is_requested_feature(Index index, const Schema& schema, const ReadOptions& options) const {
    const auto is_this_column = [&](auto& column) { return table_->find_column(column) == index; };
    for (const auto* list : {&options.text, &options.category, &options.number}) {
      if (std::ranges::any_of(*list, is_this_column)) return true;
    }
    return !table_->names.empty() && !schema.get_required_names().empty() &&
           std::ranges::any_of(schema.columns, [&](const Schema::Column& column) {
             return column.is_used() && column.index == index &&
                    column.name == table_->names[index];
           });
  }

  /// The table may have all columns of the schema, or only those in use.
  void match_by_position(const Schema& schema) {
    const bool has_all = candidates.size() == schema.columns.size();
    if (!has_all &&
        std::ssize(candidates) != std::ranges::count_if(schema.columns, &Schema::Column::is_used)) {
      throw_file_error(
          {"has ", candidates.size(), " columns, but should have ", schema.columns.size()});
    }
    auto next = candidates.begin();
    for (const auto& column : schema.columns) {
      indices.push_back(has_all || column.is_used() ? std::optional(*next++) : std::nullopt);
    }
  }

  [[noreturn]] static void throw_duplicate_name(std::string_view name) {
    throw_file_error({"its columns cannot be matched by name, since two are named ", excerpt(name),
                      "; rename one, or ", position_advice});
  }

  /// Exact names are matched first, and then normalised ones.
  void match_by_name(const Schema& schema) {
    const Names& names = table_->names;
    const auto& columns = schema.columns;
    const auto has_name = [&](auto& column, Index c) { return column.name == names[c]; };
    if (std::ranges::equal(columns, candidates, has_name)) {
      return indices.assign(candidates.begin(), candidates.end());
    }
    std::set<std::string> seen;
    for (const auto& name : schema.get_required_names()) {
      if (!seen.insert(name).second) throw_duplicate_name(name);
    }
    std::map<std::string, Index> unmatched;
    for (const Index c : candidates) {
      if (!unmatched.emplace(names[c], c).second && !names[c].empty())
        throw_duplicate_name(names[c]);
    }
    for (const auto& column : columns) {
      const auto match = unmatched.extract(column.name);
      indices.push_back(match ? std::optional(match.mapped()) : std::nullopt);
    }
    std::multimap<std::string, Index> by_key;
    for (const auto& [name, c] : unmatched) by_key.emplace(table_->normalize_name(name), c);
    Names missing_names;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (indices[i]) continue;
      const auto match = by_key.extract(table_->normalize_name(columns[i].name));
      if (match) indices[i] = match.mapped();
      if (!match && columns[i].is_used()) missing_names.push_back(columns[i].name);
    }
    for (const auto& entry : by_key) extra_names.push_back(names[entry.second]);
    if (missing_names.empty()) return;
    if (extra_names.empty()) {
      throw_file_error(
          {"lacks the ", format_column_names(missing_names), " of the rows that it must match"});
    }
    throw_file_error({"lacks the ", format_column_names(missing_names), ", and has the extra ",
                      format_column_names(extra_names),
                      "; rename them, leave them out with the option ", "`ignore`, or ",
                      position_advice});
  }

  const TextTable* table_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
