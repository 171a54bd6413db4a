#pragma once

#include <map>
#include <numeric>
#include <ranges>
#include <string>
#include <vector>

#include "layerwise/io/labels/class_names.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The count of insertions, deletions, substitutions and transpositions of bytes between two names
/// (Damerau 1964, as optimal string alignment).
inline Index compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<Index> current(b.size() + 1);
  std::ranges::iota(current, Index{0});
  auto previous = current;
  auto older = current;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    std::swap(older, previous);
    std::swap(previous, current);
    current[0] = Index(i);
    for (std::size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min(
          {previous[j] + 1, current[j - 1] + 1, previous[j - 1] + Index(a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], older[j - 2] + 1);
      }
    }
  }
  return current.back();
}

/// Names that differ only in their digits, as class1 and class2 do, are meant to differ.
inline bool is_likely_typo(std::string rare, std::string common) {
  constexpr Index max_length = 64;
  const Index max_distance = common.size() < 8 ? 1 : 2;
  if (std::ssize(common) > max_length) return false;
  if (std::abs(std::ssize(rare) - std::ssize(common)) > max_distance) return false;
  if (make_loose_key(rare) == make_loose_key(common)) return true;
  std::erase_if(rare, is_digit);
  std::erase_if(common, is_digit);
  return rare != common && common.size() >= 3 &&
         compute_edit_distance(name_key(rare), name_key(common)) <= max_distance;
}

/// A line with the count of labels of each class, and one for each rare name that is near a
/// commoner one.
inline std::string describe_class_counts(std::span<const int> labels,
                                         const std::vector<std::string>& names) {
  constexpr std::size_t max_listed = 200;
  constexpr Index max_warnings = 20;
  std::map<int, Index> counts;
  for (const int id : labels) ++counts[id];
  counts.erase(-1);
  std::vector<std::pair<int, Index>> classes(counts.begin(), counts.end());
  std::ranges::stable_sort(classes, std::greater(), [](auto entry) { return entry.second; });
  std::string lines = classes.empty() ? "No row has a label yet" : "Labels: ";
  for (std::size_t i = 0; i < std::min(classes.size(), max_listed); ++i) {
    lines += text(i > 0 ? ", " : "", excerpt(names[classes[i].first]), ' ', classes[i].second);
  }
  if (classes.size() > max_listed) lines += text(" and ", classes.size() - max_listed, " more");
  Index warning_count = 0;
  for (const auto& [rare, rare_count] : classes | std::views::reverse) {
    for (const auto& [common, common_count] : classes) {
      const Index min_ratio = rare_count == 1 ? 2 : 4;
      if (common_count < min_ratio * rare_count || warning_count == max_warnings) break;
      if (!is_likely_typo(names[rare], names[common])) continue;
      lines += text("\nwarning: is ", excerpt(names[rare]), " (", counted(rare_count, "label"),
                    ") a typing error for ", excerpt(names[common]), " (", common_count, ")?");
      ++warning_count;
      break;
    }
  }
  return lines;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
