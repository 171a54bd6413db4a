#pragma once

#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "layerwise/io/words/unicode.hpp"
#include "layerwise/io/words/vocabulary.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// A categorical column: its distinct values (levels), and each row's level.
struct Levels {
  struct Level {
    std::string key;
    std::string name;  // its most frequent spelling
    Index rows = 0;
  };

  std::vector<Level> all;            // sorted by value if all are numbers, or else by key
  std::vector<std::int32_t> of_row;  // -1 for a missing value

  Index count_missing() const { return std::count(of_row.begin(), of_row.end(), -1); }
};

/// A column of labels as it is spelled.
struct LabelCells {
  std::vector<std::string> spellings;  // unquoted; they may repeat
  std::vector<std::int32_t>
      of_row;  // an index into `spellings`; -1 once it is known to be no label
  char decimal_mark = '.';
};

/// `of_row` holds numbers of `spellings`, or -1. Spellings with the same key become one level.
inline Levels levels_of(const std::vector<std::string>& spellings, std::vector<std::int32_t> of_row,
                        std::string (*make_key)(std::string_view) = name_key) {
  std::vector<Index> counts(spellings.size() + 1);
  for (const auto spelling : of_row) ++counts[spelling + 1];
  std::map<std::string, std::vector<Index>> by_key;
  for (Index s = 0; s < std::ssize(spellings); ++s) {
    if (counts[s + 1] > 0) by_key[make_key(spellings[s])].push_back(s);
  }
  std::vector<std::pair<double, const std::string*>> order;
  bool numeric = true;
  for (const auto& entry : by_key) {
    const auto value = number_in(entry.first, !entry.first.contains(',') ? '.' : ',');
    numeric = numeric && value;
    order.emplace_back(value.value_or(0), &entry.first);
  }
  const auto is_less = [](const auto& a, const auto& b) { return a.first < b.first; };
  if (numeric) std::stable_sort(order.begin(), order.end(), is_less);

  Levels levels{{}, std::move(of_row)};
  std::vector<std::int32_t> renumbered(counts.size(), -1);
  for (const auto& [value, key] : order) {
    std::map<std::string, Index> forms;
    Index rows = 0;
    for (const Index s : by_key[*key]) {
      renumbered[s + 1] = static_cast<std::int32_t>(levels.all.size());
      forms[without_outer_spaces(spellings[s])] += counts[s + 1];
      rows += counts[s + 1];
    }
    const auto commonest = std::max_element(forms.begin(), forms.end(),
                                            [](auto& a, auto& b) { return a.second < b.second; });
    levels.all.push_back({*key, commonest->first, rows});
  }
  for (auto& level : levels.of_row) level = renumbered[level + 1];
  return levels;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
