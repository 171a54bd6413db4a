#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/labels.hpp"
#include "layerwise/core/random.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct AlcOptions {
  /// Draws per training size. By default 10 to 500, until the standard error is at most 0.01.
  std::optional<Index> repeats{};
  std::int64_t seed = 0;
  /// Whether a training size counts rows per class, instead of in total.
  bool per_class = false;
  /// Whether the features are a square matrix of similarities between the rows.
  bool kernel = false;
  /// Explicit draws, one per row: the first m row indices are the training set of size m.
  Matrix<Index> draws{};

  void describe(Fields& fields) {
    fields.option("repeats", repeats, at_least(1).at_most(1e6));
    if (draws.size() > 0 && (repeats || per_class)) {
      throw InvalidOption("draws cannot be combined with repeats or per_class");
    }
  }
};

namespace detail {

// Samples the training rows of each repeat, as indices among the labelled rows.
class DrawSampler {
 public:
  DrawSampler(const Membership& labels, const AlcOptions& options) : options_(options) {
    std::vector<Index> all(labels.rows.size());
    std::ranges::iota(all, Index{0});
    pools_ = options.per_class ? labels.classes : std::vector<std::vector<Index>>{all};
    Index max_size = 64;
    for (const auto& pool : pools_) max_size = std::min<Index>(max_size, std::ssize(pool) / 2);
    if (options.draws.size() > 0) max_size = std::min(max_size, block_of(options.draws).cols);
    for (Index size = 1; size <= max_size; size *= 2) sizes_.push_back(size);
    if (sizes_.empty()) throw InvalidInput("a class has 1 labelled row; per_class needs 2 of each");
    if (options.draws.size() > 0) take_given(labels.rows);
  }

  const std::vector<Index>& sizes() const { return sizes_; }

  /// Returns the number of training rows at `size`.
  Index rows_at(Index size) const { return size * std::ssize(pools_); }

  std::optional<Index> fixed_count() const {
    return given_.empty() ? options_.repeats : std::ssize(given_);
  }

  /// Returns the rows of draw `repeat`. Classes are interleaved, so each size is a prefix.
  std::vector<Index> operator[](Index repeat) const {
    if (!given_.empty()) return given_[repeat];
    const auto count = std::ssize(pools_);
    std::vector<Index> rows(rows_at(sizes_.back()));
    std::vector<Index> taken;
    for (Index p = 0; p < count; ++p) {
      const auto random = Random(options_.seed).fork(repeat).fork(p);
      taken.clear();
      for (Index tries = 0; std::ssize(taken) < sizes_.back(); ++tries) {
        const Index row = pools_[p][random.below(std::ssize(pools_[p]), tries)];
        if (std::ranges::contains(taken, row)) continue;
        rows[std::ssize(taken) * count + p] = row;
        taken.push_back(row);
      }
    }
    return rows;
  }

 private:
  void take_given(const std::vector<Index>& labelled) {
    const auto draws = block_of(options_.draws);
    given_.resize(draws.rows);
    for (Index r = 0; r < draws.rows; ++r) {
      for (Index i = 0; i < sizes_.back(); ++i) {
        const auto found = std::lower_bound(labelled.begin(), labelled.end(), draws(r, i));
        if (found == labelled.end() || *found != draws(r, i)) {
          throw InvalidInput("draw ", r, " has row ", draws(r, i), ", which is not a labelled row");
        }
        if (std::ranges::contains(draws.row(r), draws.row(r) + i, draws(r, i))) {
          throw InvalidInput("draw ", r, " has row ", draws(r, i), " twice");
        }
        given_[r].push_back(found - labelled.begin());
      }
    }
  }

  const AlcOptions& options_;
  std::vector<std::vector<Index>> pools_;
  std::vector<Index> sizes_;
  std::vector<std::vector<Index>> given_;
};

}  // namespace detail
}  // namespace layerwise::inline LAYERWISE_ABI
