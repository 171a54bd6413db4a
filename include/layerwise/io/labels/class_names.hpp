#pragma once

#include <map>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "layerwise/io/datasets/raw_rows.hpp"
#include "layerwise/io/labels/missing_labels.hpp"

// From the spellings in a column of labels to class ids.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Whether a spreadsheet would run `cell` as a formula, were its leading apostrophes removed.
inline bool starts_like_formula(std::string_view cell) {
  const auto first = cell.find_first_not_of('\'');
  return first != npos && std::string_view("=+-@\t\r").contains(cell[first]);
}

/// The inverse of the formula escape that `text_cell` applies.
inline std::string_view remove_formula_escape(std::string_view cell) {
  return cell.starts_with('\'') && starts_like_formula(cell) ? cell.substr(1) : cell;
}

/// As `name_key`, but letter case is kept.
inline std::string make_exact_key(std::string_view name) {
  if (!is_utf8(name) || parse_any_number(trimmed(name))) return name_key(name);
  return is_ascii(name) ? std::string(trimmed(name))
                        : from_icu(normalized(name, LetterCase::kept).trim());
}

/// A key that a spreadsheet's formats do not change: 01, 1 and 1.00 share one, as true and TRUE do.
inline std::string make_loose_key(std::string_view name) {
  const auto number = parse_any_number(trimmed(name));
  if (!number) return name_key(name);
  std::string key;
  append_number(key, *number);
  return key;
}

/// "'a', 'b' and 3 more", for a message.
inline std::string list_names(const std::vector<std::string>& names, std::size_t max_count = 5) {
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), max_count); ++i) {
    list += text(i > 0 ? ", " : "", excerpt(names[i], 80));
  }
  return names.size() > max_count ? text(list, " and ", names.size() - max_count, " more") : list;
}

/// The labels of class ids, which have `names` or are their own. -1 is an unlabelled row.
inline LabelCells make_label_cells(std::span<const int> ids,
                                   const std::vector<std::string>& names) {
  std::map<int, std::int32_t> indices{{-1, -1}};
  LabelCells cells;
  for (const int id : ids) {
    const auto [entry, is_new] = indices.try_emplace(id, cells.spellings.size());
    if (is_new) cells.spellings.push_back(id < std::ssize(names) ? names[id] : text(id));
    cells.of_row.push_back(entry->second);
  }
  return cells;
}

/// Removes formula escapes, sets the rows of `cells` that have no label to -1, and returns a
/// message if that is ambiguous.
inline std::string mark_unlabelled_rows(LabelCells& cells, const LabelContext& context,
                                        Notes& notes) {
  for (auto& spelling : cells.spellings) spelling = std::string(remove_formula_escape(spelling));
  const std::set<std::string_view> spellings(cells.spellings.begin(), cells.spellings.end());
  const MissingLabels missing(spellings, context);
  std::vector<Index> row_counts(cells.spellings.size());
  for (const auto index : cells.of_row) ++row_counts[index];
  std::map<std::string, Index> markers;
  std::set<std::string> classes;
  std::vector<bool> is_marker;
  for (std::size_t i = 0; i < row_counts.size(); ++i) {
    is_marker.push_back(missing.contains(cells.spellings[i]));
    if (!is_marker[i]) classes.insert(make_loose_key(cells.spellings[i]));
    if (is_marker[i] && !cells.spellings[i].empty()) markers[cells.spellings[i]] += row_counts[i];
  }
  for (auto& index : cells.of_row) index = is_marker[index] ? -1 : index;
  for (const auto& [marker, row_count] : markers) {
    const bool is_inferred = !is_blank_label(marker) && !context.missing_labels;
    // -1, 0 and 1 are common classes. As a marker, -1 would usually be on most rows.
    if (is_inferred && is_minus_one(marker) && classes == std::set<std::string>{"0", "1"} &&
        2 * row_count < std::ssize(cells.of_row)) {
      return describe_ambiguous_label(marker);
    }
    notes.push_back(text("took ", excerpt(marker), " in ", counted(row_count, "row"),
                         " for no label",
                         is_inferred ? "; if it is a class, set `missing_labels` to ''" : ""));
  }
  return missing.ambiguity;
}

/// Returns the class id of each row of `cells`, or -1, and appends new classes to `names`. A
/// spelling is matched exactly if it can be, and otherwise by `make_loose_key`.
inline std::vector<int> assign_class_ids(LabelCells cells, std::vector<std::string>& names,
                                         bool is_case_sensitive, Notes& notes) {
  std::map<std::string, int> exact_ids;
  std::map<std::string, int> loose_ids;
  for (int id = 0; id < std::ssize(names); ++id) {
    exact_ids.emplace(make_exact_key(names[id]), id);
    if (!is_case_sensitive) loose_ids.emplace(make_loose_key(names[id]), id);
  }
  std::vector<int> known_ids;
  for (const auto& spelling : cells.spellings) {
    if (!is_utf8(spelling)) throw_file_error({"the label ", excerpt(spelling), " ", not_utf8});
    const auto exact = exact_ids.find(make_exact_key(spelling));
    const auto loose = loose_ids.find(make_loose_key(spelling));
    known_ids.push_back(exact != exact_ids.end()   ? exact->second
                        : loose != loose_ids.end() ? loose->second
                                                   : -1);
  }
  auto unknown = cells.of_row;
  for (auto& index : unknown) index = index >= 0 && known_ids[index] < 0 ? index : -1;
  const auto levels =
      levels_of(cells.spellings, std::move(unknown), is_case_sensitive ? make_exact_key : name_key);
  std::vector<int> ids(cells.of_row.size(), -1);
  std::vector<int> used_ids(cells.spellings.size(), -1);
  for (std::size_t row = 0; row < ids.size(); ++row) {
    const auto index = cells.of_row[row];
    if (index < 0) continue;
    ids[row] = used_ids[index] =
        known_ids[index] >= 0 ? known_ids[index] : int(names.size()) + levels.of_row[row];
  }
  for (const auto& level : levels.all) names.push_back(level.name);

  std::set<std::string> merges;
  for (std::size_t i = 0; i < used_ids.size(); ++i) {
    if (used_ids[i] < 0 || make_exact_key(cells.spellings[i]) == make_exact_key(names[used_ids[i]]))
      continue;
    merges.insert(text(excerpt(cells.spellings[i]), " for ", excerpt(names[used_ids[i]])));
  }
  std::string list;
  for (const auto& merge : merges | std::views::take(10))
    list += (list.empty() ? "" : ", ") + merge;
  if (!list.empty()) {
    notes.push_back("took the label " + list + "; to keep them apart, set `case_sensitive_labels`");
  }
  return ids;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
