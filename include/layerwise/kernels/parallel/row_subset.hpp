#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <ranges>
#include <vector>

#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the given `rows` of `x`, in that order. Dense rows are not copied.
template <Real T>
[[gnu::noinline]] Rows<T> subset(const Rows<T>& x, const std::vector<Index>& rows) {
  if (std::ranges::equal(rows, std::views::iota(Index{0}, x.rows()))) return x;
  if (x.is_sparse()) {
    SparseBuilder<T> builder;
    for (const Index r : rows) builder.add_row(x.sparse().row(r));
    return Rows<T>(std::move(builder).finish(x.cols()));
  }
  const auto read = [x, indices = std::make_shared<const std::vector<Index>>(rows)](
                        Selection selection, Block<T> out) {
    std::vector<Index> source_indices(selection.size());
    for (Index i = 0; i < selection.size(); ++i) source_indices[i] = (*indices)[selection[i]];
    x.read(Selection(source_indices), out);
  };
  Rows<T> result(std::ssize(rows), x.cols(), read, x.widest());
  if (x.is_rounded()) {
    result.set_shifter(
        [x, rows](const std::vector<double>& offsets) { return subset(x.less(offsets), rows); });
  }
  return result;
}

LAYERWISE_INSTANCE(Rows<float> subset(const Rows<float>&, const std::vector<Index>&));
LAYERWISE_INSTANCE(Rows<double> subset(const Rows<double>&, const std::vector<Index>&));

// Returns 0 to `rows` - 1, or a random sample of `max_count` of them if there are more.
inline std::vector<Index> sample_row_indices(Index rows, Index max_count, Random random) {
  std::vector<Index> order(rows);
  std::ranges::iota(order, Index{0});
  if (rows > max_count) random.shuffle(order);
  order.resize(std::min(rows, max_count));
  return order;
}

// Returns a sorted random sample of at most `max_count` of the sorted `numbers`.
inline std::vector<Index> sample_sorted(std::vector<Index> numbers, Index max_count,
                                        Random random) {
  if (std::ssize(numbers) <= max_count) return numbers;
  random.shuffle(numbers);
  numbers.resize(max_count);
  std::ranges::sort(numbers);
  return numbers;
}

template <Real T>
Rows<T> random_rows(const Rows<T>& x, Index max_count, Random random) {
  return x.rows() <= max_count ? x
                               : detail::subset(x, sample_row_indices(x.rows(), max_count, random));
}

template <Real T>
Matrix<T> sample_rows(const Rows<T>& x, Index max_count, Random random) {
  return materialize(random_rows(x, max_count, random));
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
