#pragma once

#include <vector>

#include "layerwise/kernels/parallel/row_passes.hpp"
#include "layerwise/model/join_columns.hpp"
#include "layerwise/model/sequence.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Returns the horizontal concatenation of a fitted stack's representations of `x`, from level
/// `first` to the top. Level 0 is `x`, and level i the output of the first i layers. The result is
/// sparse if all those levels are. Throws InvalidOption if `first` is out of range.
template <class S, Real T, Input X>
BasicData<T> levels(const Sequence<S, T>& sequence, const X& x, Index first) {
  const auto& stack = static_cast<const S&>(sequence);
  std::vector<Rows<T>> parts{as_rows<T>(x)};
  check_rows(parts[0], "the input");
  stack.for_each_layer(
      [&](const auto& layer, Index) { parts.push_back(layer.apply(parts.back())); });
  if (first < 0 || first >= std::ssize(parts)) {
    throw InvalidOption("the first level is ", first, "; allowed: 0 to ", parts.size() - 1);
  }
  parts.erase(parts.begin(), parts.begin() + first);
  if (std::all_of(parts.begin(), parts.end(), [](const auto& part) { return part.is_sparse(); })) {
    return detail::join_sparse_columns(parts);
  }
  std::vector columns{detail::weighted_columns(parts[0])};
  stack.for_each_layer([&](const auto& layer, Index index) {
    if (index < first) return;
    const auto& below = parts[index - first];
    // A dense level is computed from the previous level's columns, not again from `x`.
    const auto from_left = [&layer](Selection, Block<const T> left, Block<T> out) {
      layer.apply(Rows<T>(left)).read(Range{0, out.rows}, out);
    };
    columns.push_back(below.is_sparse() || below.is_rounded()
                          ? detail::weighted_columns(parts[index - first + 1])
                          : detail::ColumnPart<T>{layer.outputs(), from_left});
  });
  return materialize(detail::join_columns(parts[0].rows(), std::move(columns), 0));
}

}  // namespace layerwise::inline LAYERWISE_ABI
