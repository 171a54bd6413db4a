#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Maps each term to the number of rows that have it.
using RowCounts = std::unordered_map<std::string_view, Index>;

/// Returns, in sorted order, up to `max_count` of the commonest terms with at least
/// `min_row_count`.
inline std::vector<std::string> select_terms(const RowCounts& row_counts, Index min_row_count,
                                             Index max_count) {
  std::vector<std::pair<Index, std::string_view>> ranked;
  for (const auto& [term, row_count] : row_counts) {
    if (row_count >= min_row_count) ranked.emplace_back(-row_count, term);
  }
  if (std::ssize(ranked) > max_count) {
    std::nth_element(ranked.begin(), ranked.begin() + max_count, ranked.end());
    ranked.resize(max_count);
  }
  std::vector<std::string> terms;
  for (const auto& entry : ranked) terms.emplace_back(entry.second);
  std::sort(terms.begin(), terms.end());
  return terms;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
