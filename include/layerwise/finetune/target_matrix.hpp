#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "layerwise/finetune/supervised.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Numeric targets of shape (rows, cols). NaN marks a missing value.
class TargetMatrix {
 public:
  // Reads a vector as one column. Throws InvalidInput unless it has `row_count` rows.
  template <Labels Y>
  TargetMatrix(const Y& targets, Index row_count) {
    for (const auto value : targets) values_.push_back(static_cast<double>(value));
    Index count = std::ssize(values_);
    if constexpr (Expression<Y>) {
      if (targets.dimension() != 1 && targets.dimension() != 2)
        throw InvalidInput("the targets have ", targets.dimension(),
                           " dimensions; allowed: 1 or 2");
      count = static_cast<Index>(*targets.shape().begin());
    }
    if (count != row_count)
      throw InvalidInput("there are ", count, " targets for ", row_count, " rows");
    rows_ = row_count;
    cols_ = std::ssize(values_) / row_count;
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  double& at(Index row, Index col) { return values_[row * cols_ + col]; }

  // Throws InvalidInput unless there are `expected` columns, as at `fit`.
  void check_cols(const std::string& owner, Index expected) const {
    if (cols_ == expected) return;
    throw InvalidInput(owner, ": the targets have ", cols_, " columns, but had ", expected,
                       " at fit");
  }

  // Returns the rows that have any value, grouped by which of their first values are positive.
  // Throws InvalidInput if there is none.
  TrainingTargets select_labelled() const {
    constexpr Index grouping_cols = 3;
    TrainingTargets targets;
    for (Index r = 0; r < rows_; ++r) {
      const auto row = std::span(values_).subspan(r * cols_, cols_);
      if (std::ranges::all_of(row, [](double value) { return std::isnan(value); })) continue;
      Index group = 0;
      for (const double value : row.first(std::min(cols_, grouping_cols)))
        group = 2 * group + Index(value > 0);
      targets.rows.push_back(r);
      targets.classes.push_back(group);
      targets.values.insert(targets.values.end(), row.begin(), row.end());
    }
    if (targets.rows.empty()) throw InvalidInput("no row is labelled");
    return targets;
  }

 private:
  std::vector<double> values_;
  Index rows_ = 0;
  Index cols_ = 0;
};

// Returns the loss of the `scores` of labelled row `row`, and writes its gradient to `deltas`.
// `compute_terms(score, target)` returns one value's loss and derivative. A missing value has none.
template <Real T, std::invocable<double, double> Terms>
double sum_value_losses(const TrainingTargets& targets, Index row, Block<const T> scores, T* deltas,
                        Terms compute_terms) {
  double total = 0;
  for (Index c = 0; c < scores.cols; ++c) {
    const double target = targets.values[row * scores.cols + c];
    const auto [loss, slope] =
        std::isnan(target) ? std::pair{0.0, 0.0} : compute_terms(scores(0, c), target);
    total += loss;
    deltas[c] = T(slope);
  }
  return total;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
