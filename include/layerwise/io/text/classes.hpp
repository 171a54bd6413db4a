#pragma once

#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "layerwise/io/destination.hpp"
#include "layerwise/io/labels/missing_labels.hpp"
#include "layerwise/io/text/values.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Converts a file's labels to class ids, with -1 for unlabelled. Non-negative integers are their
/// own ids. Other labels are numbered in sorted order: by value if all are numbers, or else
/// lexicographically.
[[gnu::cold]] inline void number_classes(const std::vector<std::string_view>& labels, char mark,
                                         const LabelContext& context, Destination& out) {
  const std::set<std::string_view> spellings(labels.begin(), labels.end());
  const MissingLabels missing(spellings, context);
  out.label_error = missing.ambiguity;
  std::map<double, int> values;
  bool numeric = true;
  for (const auto label : spellings) {
    if (missing.contains(label)) continue;
    const auto value = number_in(label, mark);
    numeric = numeric && value;
    if (numeric) values.try_emplace(*value);
  }
  if (numeric) {
    const bool are_ids =
        std::ranges::all_of(values, [](auto entry) { return is_class_id(entry.first); });
    int next = 0;
    for (auto& [value, id] : values) id = are_ids ? static_cast<int>(value) : next++;
    out.class_names.resize(next);
  }
  std::map<std::string_view, int> ids;
  for (const auto label : spellings) {
    int& id = ids[label] = -1;
    if (missing.contains(label)) continue;
    id = numeric ? values[*number_in(label, mark)] : static_cast<int>(out.class_names.size());
    if (!numeric) out.class_names.emplace_back();
    if (!out.class_names.empty()) out.class_names[id] = unescaped(label);
  }
  for (const auto label : labels) out.labels.push_back(ids[label]);
}

/// Whether a cell is spelled as dates and times are: 2024-03, 5 March 2024, 3/5/24 or 09:30.
[[gnu::cold]] inline bool looks_like_date(std::string_view cell) {
  constexpr std::string_view months = " jan feb mar apr may jun jul aug sep oct nov dec";
  const std::string lower = lower_case(cell);
  Index numbers = 0;
  bool has_year_or_month = false;
  for (std::size_t at = 0, end = 0; at < lower.size(); at = std::max(end, at + 1)) {
    const bool digits = is_digit(lower[at]);
    end =
        std::min(lower.find_first_not_of(digits ? "0123456789" : "abcdefghijklmnopqrstuvwxyz", at),
                 lower.size());
    const auto part = lower.substr(at, end - at);
    const bool year = part.size() == 4 && (part.starts_with("19") || part.starts_with("20"));
    const bool month = part.size() >= 3 && months.contains(' ' + part.substr(0, 3));
    if (!digits && !month && part.size() > 3) return false;
    numbers += Index(digits || month);
    has_year_or_month = has_year_or_month || year || month;
  }
  const bool timed = cell.contains(':') || std::count(cell.begin(), cell.end(), '/') == 2;
  return numbers >= 2 && (has_year_or_month || (timed && is_digit(cell[0])));
}

/// Returns what a text column appears to hold if it is not class names (dates or ids), or null.
[[gnu::cold]] inline const char* instead_of_classes(const std::vector<std::string>& names,
                                                    Index rows) {
  const Index count = std::ssize(names);
  if (count > 0 && std::all_of(names.begin(), names.end(), looks_like_date))
    return "dates or times";
  const bool mostly_unique = (count >= 5 && count == rows) || (count >= 10 && 2 * count > rows) ||
                             (count > 1000 && 10 * count > rows);
  return mostly_unique ? "ids" : nullptr;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
