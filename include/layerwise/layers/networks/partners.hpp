#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/neighbours.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

inline Vector<Index> no_rows() { return filled_vector<Index>(0, 0); }

// Lists a vector that has one value per training row, or is empty.
inline void describe_by_row(Fields& fields, std::string_view name, Vector<Index>& numbers) {
  std::optional<Index> rows;
  if (numbers.size() > 0) rows = std::ssize(numbers);
  fields.group(name, [&] {
    fields.learned("rows", rows, at_least(1));
    if (rows) fields.state("by_row", numbers, {*rows});
  });
  if (!rows && fields.loads()) numbers = no_rows();
}

// The next two choose a positive partner for each row, and return its index among the given rows. A
// row with no candidate is paired with itself.

// Chooses another row of the same class. `classes` has a class, or -1, for every row of the set.
inline std::vector<Index> choose_class_partners(const std::vector<Index>& classes, Selection rows,
                                                Random random) {
  std::vector<Index> partners(rows.size());
  std::ranges::iota(partners, Index{0});
  if (classes.empty()) return partners;
  std::map<Index, std::vector<Index>> members;
  for (Index i = 0; i < rows.size(); ++i) {
    if (classes[rows[i]] >= 0) members[classes[rows[i]]].push_back(i);
  }
  for (const auto& entry : members) {
    const auto& all = entry.second;
    const Index count = std::ssize(all);
    for (Index m = 0; count > 1 && m < count; ++m) {
      partners[all[m]] = all[(m + 1 + random.below(count - 1, all[m])) % count];
    }
  }
  return partners;
}

// Chooses a random mutual neighbour among the `count` nearest.
template <Real T>
std::vector<Index> choose_neighbour_partners(const Rows<T>& codes, Index count, Random random) {
  std::vector<Index> partners(codes.rows());
  if (codes.rows() < 2) return partners;
  const auto found = nearest_neighbours(codes, std::min(count, codes.rows() - 1));
  const auto nearest = block_of(found.rows);
  std::vector<Index> mutual;
  for (Index r = 0; r < nearest.rows; ++r) {
    mutual.clear();
    for (const Index other : std::span(nearest.row(r), nearest.cols)) {
      if (std::ranges::contains(nearest.row(other), nearest.row(other + 1), r))
        mutual.push_back(other);
    }
    partners[r] = mutual.empty() ? r : mutual[random.below(std::ssize(mutual), r)];
  }
  return partners;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
