#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "layerwise/io/tables/dates.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Saved models hold these values.
enum class ColumnKind { number, category, date, text, id, empty };

/// The columns of the first table, to which later tables are matched.
struct Schema {
  struct Column {
    std::string name;  // empty without a header
    ColumnKind kind = ColumnKind::number;
    DateFormat date_format{};
    Index index = 0;  // in the first table

    std::string get_title() const { return name.empty() ? text("column ", index) : name; }
    bool is_used() const { return kind != ColumnKind::id && kind != ColumnKind::empty; }
  };

  std::vector<Column> columns;  // all but the label, id and ignored columns
  std::string label;
  std::string id;
  std::vector<std::string> ignored;
  std::vector<std::string> missing_values;  // from the option of that name

  Index count_columns(ColumnKind kind) const {
    return std::ranges::count(columns, kind, &Column::kind);
  }

  std::vector<std::string> get_titles(ColumnKind kind) const {
    std::vector<std::string> titles;
    for (const auto& column : columns) {
      if (column.kind == kind) titles.push_back(column.get_title());
    }
    return titles;
  }

  /// Returns the names of the columns that a later table must have; none without a header.
  std::vector<std::string> get_required_names() const {
    std::vector<std::string> names;
    for (const auto& column : columns) {
      if (column.is_used()) names.push_back(column.name);
    }
    if (std::ranges::all_of(names, &std::string::empty)) names.clear();
    return names;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
