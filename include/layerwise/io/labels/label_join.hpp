#pragma once

#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "layerwise/io/labels/label_entries.hpp"
#include "layerwise/io/labels/row_checksum.hpp"
#include "layerwise/io/tables/table_file.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Finds the key that a table of labels shares with the data, and the data's row for each of its
/// rows.
///
/// A numeric id may lack its leading zeros, and a file its extension and subdirectories if the rest
/// is unique. Row indices need the shared columns to agree. A column is matched by its values only
/// in data of up to 100 columns. A table without a key is rejected if a column looks like a key,
/// matches nothing, and is not a line counter.
class LabelJoin {
 public:
  std::vector<Index> rows;         // by row of the table; negative where it has no single match
  std::vector<Index> key_columns;  // of the table; empty if it has no key

  /// `value_columns` hold classes or the like, and are no key.
  LabelJoin(const TextTable& table, const LabelFileContext& context,
            const std::vector<Index>& value_columns)
      : table_(&table), context_(&context), data_(&context.index.data()) {
    for (Index c = 0; c < table.column_count(); ++c) {
      if (!std::ranges::contains(value_columns, c)) candidates_.push_back(c);
    }
    if (table.column_count() < 2) return;
    const auto id_column = find_id_column();
    const auto shared = data_->ids.empty() || !id_column ? find_shared_columns() : ColumnPairs();
    // The data's own column of that name is the whole key, although the coding took no ids from it.
    const auto own_id = std::ranges::find(shared.in_table, id_column.value_or(-1));
    if (own_id != shared.in_table.end()) {
      join_on_shared_columns({{*own_id}, {shared.in_data[own_id - shared.in_table.begin()]}});
    } else if (id_column && agrees_with_ids(*id_column, shared)) {
      join_on_id_column(*id_column);
    } else if (!shared.in_table.empty()) {
      join_on_shared_columns(shared);
    } else {
      join_on_values();
    }
  }

  /// Returns the data's row, or throws an error that names the line and the key.
  Index get_row(Index table_row) const {
    if (rows[table_row] >= 0) return rows[table_row];
    const auto cells = table_->read_cells(table_row);
    std::vector<std::string> key;
    for (const Index c : key_columns) key.push_back(cells[c]);
    const bool is_missing_row = rows[table_row] == no_row;
    table_->throw_at(table_row, {key.size() == 1 ? "the id " : "the key ", list_names(key),
                                 is_missing_row ? " matches no row of " : " names several rows of ",
                                 data_->path.native(), advice_});
  }

  /// Throws unless a table without a key can be taken to list the data's rows in order. It cannot
  /// if a column's values are distinct, as those of a key are, and do not count the lines.
  void check_positional() const {
    const Index count = table_->row_count();
    const bool is_data_copy = table_->names.empty() && table_->column_count() > 3;
    for (const Index column : candidates_) {
      if (table_->column_count() < 2 || is_data_copy || !looks_like_key(column)) continue;
      table_->throw_at(
          0, {"the id ", excerpt(table_->read_cells(0)[column], 200), " in column ", column + 1,
              " matches no row of ", data_->path.native(), ", whose first id is ",
              excerpt(data_->id(0), 200), "; name the column 'id' if it holds those ids"});
    }
    if (count != data_->rows.rows()) {
      throw_file_error({"has ", count, " labels for the ", data_->rows.rows(), " rows of ",
                        data_->path.native(), "; to label only some rows, add a column 'id'"});
    }
    context_->check_row_numbers();
  }

 private:
  struct ColumnPairs {
    std::vector<Index> in_table, in_data;
  };

  /// Whether the column numbers all the data's rows in order, from `first`.
  bool counts_rows(Index column, Index first) const {
    if (table_->row_count() != data_->rows.rows()) return false;
    return std::ranges::all_of(std::views::iota(Index{0}, table_->row_count()), [&](Index row) {
      return RowIndex::parse_integer(table_->read_cells(row)[column]) == first + row;
    });
  }

  /// An array has no key, so words beside its labels can only name its rows.
  bool looks_like_key(Index column) const {
    std::set<std::string> values;
    for (Index row = 0; row < table_->row_count(); ++row) {
      const auto cell = table_->read_cells(row)[column];
      const bool is_word = !parse_any_number(cell) && !is_blank_label(cell);
      const bool is_id =
          is_word ? bool(data_->source.read_row) : RowIndex::parse_integer(cell).has_value();
      if (!is_id || !values.insert(cell).second) return false;
    }
    return !counts_rows(column, 0) && !counts_rows(column, 1);
  }

  std::optional<Index> find_id_column() const {
    std::vector<std::string> names;
    const auto& source = data_->source;
    if (source.id_column && !source.column_names.empty()) {
      names.push_back(source.column_names[*source.id_column]);
    }
    const auto& option = context_->options.id;
    if (option && std::holds_alternative<std::string>(*option)) {
      names.push_back(std::get<std::string>(*option));
    }
    names.emplace_back("id");
    for (const auto& name : names) {
      const auto column = table_->find_named_column(name);
      if (column && std::ranges::contains(candidates_, *column)) return column;
    }
    return std::nullopt;
  }

  ColumnPairs find_shared_columns() const {
    ColumnPairs shared;
    const auto& names = data_->source.column_names;
    for (Index c = 0; c < std::ssize(names); ++c) {
      const auto column = table_->find_named_column(names[c]);
      if (!column || !std::ranges::contains(candidates_, *column) ||
          c == data_->source.label_column)
        continue;
      shared.in_table.push_back(*column);
      shared.in_data.push_back(c);
    }
    return shared;
  }

  static std::uint64_t hash_key(const std::vector<std::string>& cells,
                                const std::vector<Index>& columns) {
    std::uint64_t hash = 0;
    for (const Index c : columns)
      hash = mix_bits(hash + hash_cell(remove_formula_escape(cells[c])) + 1);
    return hash;
  }

  /// Whether each line has, in the shared columns, the cells of the row that its id names.
  bool agrees_with_ids(Index id_column, const ColumnPairs& shared) const {
    for (Index line = 0; line < table_->row_count() && !shared.in_table.empty(); ++line) {
      const auto cells = table_->read_cells(line);
      const Index row = context_->index.find_by_id(cells[id_column]);
      if (row < 0 || hash_key(cells, shared.in_table) !=
                         hash_key(data_->source.read_row(row).cells, shared.in_data))
        return false;
    }
    return true;
  }

  void join_on_ids(Index column) {
    key_columns = {column};
    rows.clear();
    for (Index row = 0; row < table_->row_count(); ++row) {
      rows.push_back(context_->index.find_by_id(table_->read_cells(row)[column]));
    }
  }

  void join_on_id_column(Index column) {
    // An array has no key. A file with a line for each of its rows may number them from 1, or name
    // them.
    const bool has_names = !parse_any_number(table_->read_cells(0)[column]);
    const bool is_array = !data_->source.read_row && data_->ids.empty();
    if (is_array && (has_names || counts_rows(column, 1))) return;
    join_on_ids(column);
    if (context_->index.are_ids_row_numbers()) context_->check_row_numbers();
    if (data_->ids.empty()) {
      advice_ = ", whose rows are numbered from 0; if it has a column of ids, name it in `id`";
    }
  }

  /// Joins on pairs of the table's and the data's columns. Equal rows are paired in order. Returns
  /// whether the key tells all other rows apart.
  bool join_on_columns(const ColumnPairs& key) {
    struct Group {
      std::vector<Index> rows;
      std::size_t next = 0;
    };
    std::unordered_map<std::uint64_t, Group> groups;
    const auto& keys = context_->index.get_keys();
    for (Index row = 0; row < data_->rows.rows(); ++row) {
      auto& group = groups[hash_key(data_->source.read_row(row).cells, key.in_data)].rows;
      const bool is_equal =
          group.empty() || (group[0] >= 0 && RowIndex::has_same_content(keys[group[0]], keys[row]));
      is_equal ? group.push_back(row) : group.assign(1, several_rows);
    }
    key_columns = key.in_table;
    rows.clear();
    for (Index row = 0; row < table_->row_count(); ++row) {
      const auto found = groups.find(hash_key(table_->read_cells(row), key.in_table));
      Group* group = found == groups.end() ? nullptr : &found->second;
      rows.push_back(
          group == nullptr ? no_row : group->rows[std::min(group->next++, group->rows.size() - 1)]);
    }
    return !std::ranges::contains(rows, several_rows);
  }

  void join_on_shared_columns(const ColumnPairs& shared) {
    join_on_columns(shared);
    const Index column = shared.in_data[0];
    if (shared.in_data.size() == 1 &&
        std::ranges::contains(data_->source.feature_columns, column)) {
      context_->notes.push_back(text("joined on the column ",
                                     excerpt(data_->source.column_names[column]),
                                     ", which is also a feature unless `id` names it"));
    }
  }

  /// A column of any name is the key if most of its values are the data's ids, or the values of one
  /// of the data's columns. Numbers match by chance, so they must come first, and must not be the
  /// unnamed index that pandas writes.
  void join_on_values() {
    const auto is_mostly_matched = [&] {
      std::set<Index> matched(rows.begin(), rows.end());
      std::erase_if(matched, [](Index row) { return row < 0; });
      return 2 * (std::ssize(matched) + std::ranges::count(rows, several_rows)) > std::ssize(rows);
    };
    const auto first_cells = table_->read_cells(0);
    const auto& source = data_->source;
    const Index width = source.feature_columns.empty() ? 0 : std::ssize(source.read_row(0).cells);
    for (const Index column : candidates_) {
      const auto& names = table_->names;
      const bool is_index =
          !names.empty() && (names[column].empty() || names[column].starts_with("Unnamed"));
      if (parse_any_number(first_cells[column]) && (column != candidates_[0] || is_index)) continue;
      if (!data_->ids.empty()) join_on_ids(column);
      if (!data_->ids.empty() && is_mostly_matched()) return join_on_id_column(column);
      for (Index c = 0; c < width && width <= max_searched_columns; ++c) {
        if (c == source.label_column) continue;
        if (join_on_columns({{column}, {c}}) && is_mostly_matched()) return;
      }
    }
    key_columns.clear();
  }

  static constexpr Index max_searched_columns = 100;  // each takes a pass over the data

  const TextTable* table_;
  const LabelFileContext* context_;
  const Dataset* data_;
  std::vector<Index> candidates_;  // the columns that may be a key
  const char* advice_ = "";
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
