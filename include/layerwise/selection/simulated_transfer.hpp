#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/selection/criteria.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct SimulatedTransferOptions {
  Index splits = 4;                       // at most the number of distinct class subsets
  std::optional<Index> target_classes{};  // by default half of the classes, and at least 2
  double spread = 1;                      // the standard deviations to subtract from the mean
  std::optional<Index> source_rows{};     // maximum per split; by default all
  Index target_rows = 4096;               // maximum per split
  std::int64_t seed = 0;
  AlcOptions alc{};

  void describe(Fields& fields) {
    fields.option("splits", splits, at_least(1).at_most(1000));
    fields.option("target_classes", target_classes, at_least(2));
    fields.option("spread", spread, at_least(0));
    fields.option("source_rows", source_rows, at_least(1));
    fields.option("target_rows", target_rows, at_least(4));
  }
};

namespace detail {

// Returns up to `count` distinct subsets of `size` classes, preferring the least used classes.
inline std::set<std::vector<Index>> class_subsets(Index classes, Index size, Index count,
                                                  Random random) {
  std::set<std::vector<Index>> subsets;
  std::vector<Index> uses(classes);
  for (Index tries = 0, misses = 0; std::ssize(subsets) < count && misses < 20 * count; ++tries) {
    auto subset_classes = random.fork(tries).permutation(classes);
    if (misses < 10) {
      std::stable_sort(subset_classes.begin(), subset_classes.end(),
                       [&](Index a, Index b) { return uses[a] < uses[b]; });
    }
    subset_classes.resize(size);
    std::sort(subset_classes.begin(), subset_classes.end());
    misses = subsets.insert(subset_classes).second ? 0 : misses + 1;
    for (const Index c : subset_classes) uses[c] += static_cast<Index>(misses == 0);
  }
  return subsets;
}

inline void add_split(Criterion& criterion, const Rows<float>& x, const Membership& labels,
                      const std::vector<Index>& classes, const SimulatedTransferOptions& options) {
  std::vector<bool> hidden(x.rows());
  for (const Index c : classes) {
    for (const Index member : labels.classes[c]) hidden[labels.rows[member]] = true;
  }
  std::vector<Index> source;
  std::vector<Index> target;
  for (Index row = 0; row < x.rows(); ++row) (hidden[row] ? target : source).push_back(row);
  if (source.empty()) {
    throw InvalidInput(criterion.name, ": with ", classes.size(), " of the ", labels.classes.size(),
                       " classes as the target, no row is left for the source");
  }
  const auto random = Random(options.seed).fork(std::ssize(criterion.folds) + 1);
  source = sample_sorted(std::move(source), options.source_rows.value_or(x.rows()), random.fork(0));
  target = sample_sorted(std::move(target), options.target_rows, random.fork(1));

  Matrix<int> one_hot = xt::zeros<int>({target.size(), classes.size()});
  for (std::size_t k = 0; k < classes.size(); ++k) {
    for (const Index member : labels.classes[classes[k]]) {
      const auto found = std::lower_bound(target.begin(), target.end(), labels.rows[member]);
      if (found != target.end() && *found == labels.rows[member])
        one_hot(found - target.begin(), k) = 1;
    }
  }
  add_alc_fold(criterion, subset(x, source), subset(x, target),
               layerwise::detail::membership(one_hot, std::ssize(target)), options.alc);
}

}  // namespace detail

/// Returns a criterion that cross-validates transfer on the source's labels. Each split holds out
/// some classes as the target: the stack is fitted on the other rows, adapted to these, and scored
/// by their ALC. Throws InvalidInput if there are too few classes.
template <Input Source, Labels Y>
Criterion simulated_transfer(Source&& source, const Y& labels,
                             const SimulatedTransferOptions& options = {}) {
  Criterion criterion{.name = "simulated transfer ALC", .spread = options.spread};
  checked_options(criterion.name, options);
  const auto x = criterion.take(std::forward<Source>(source), "the source");
  const auto known = detail::membership(labels, x.rows());
  const auto classes = std::ssize(known.classes);
  const Index size = options.target_classes.value_or(std::max<Index>(classes / 2, 2));
  if (size > classes) {
    throw InvalidInput(criterion.name, ": a target needs ", size, " classes, but the labels have ",
                       classes);
  }
  const auto random = Random(options.seed).fork(0);
  for (const auto& hidden : detail::class_subsets(classes, size, options.splits, random)) {
    detail::add_split(criterion, x, known, hidden, options);
  }
  return criterion;
}

}  // namespace layerwise::inline LAYERWISE_ABI
