#pragma once

#include <array>
#include <vector>

#include "layerwise/alc/ranking.hpp"
#include "layerwise/core/labels.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

template <Labels Y>
std::vector<bool> positives(const Y& labels, Index rows) {
  std::vector<bool> result;
  result.reserve(std::size(labels));
  for (const auto value : labels) result.push_back(static_cast<double>(value) > 0);
  if (std::ssize(result) != rows) {
    throw InvalidInput("there are ", result.size(), " labels for ", rows, " rows");
  }
  return result;
}

}  // namespace detail

/// Returns the area under the ROC curve: the probability that a positive row (label > 0) outscores
/// a negative one, with ties counting half. Throws InvalidInput if a score is non-finite, the
/// lengths differ, or there is only one class.
template <Labels Scores, Labels Y>
double auc(const Scores& scores, const Y& labels) {
  const auto positive = detail::positives(labels, static_cast<Index>(std::size(scores)));
  std::array<std::vector<double>, 2> sides;
  std::size_t row = 0;
  for (const auto score : scores) {
    detail::check_finite("the list of scores", static_cast<double>(score), Index(row), 0);
    sides[positive[row++] ? 1 : 0].push_back(static_cast<double>(score));
  }
  if (sides[0].empty() || sides[1].empty()) {
    throw InvalidInput("the labels have one class only; an AUC needs positive and negative rows");
  }
  return detail::RankSum().share_above(sides[1], sides[0]);
}

/// The challenge's linear classifier: the weights are the mean of the positive rows (label > 0)
/// minus the mean of the negative ones, and the threshold is midway. An absent class has mean zero.
///
/// Scores grow with the square of the features' scale, so class means that differ by less than
/// 1e-150 or more than 1e150 are rejected.
class Hebbian {
 public:
  template <Input X, Labels Y>
  Hebbian& fit(const X& features, const Y& labels) {
    const auto x = as_rows<double>(features);
    check_rows(x, "the matrix of features");
    const auto positive = detail::positives(labels, x.rows());
    const auto count = std::count(positive.begin(), positive.end(), true);
    Buffer<double> means(2, x.cols(), 0);
    for_each_row(x, [&](Index r, const double* row) {
      const auto members = static_cast<double>(positive[r] ? count : x.rows() - count);
      for (Index c = 0; c < x.cols(); ++c) means(positive[r] ? 1 : 0, c) += row[c] / members;
    });
    auto weights = filled_vector(x.cols(), 0.0);
    double threshold = 0;
    double largest = 0;
    for (Index c = 0; c < x.cols(); ++c) {
      weights(c) = means(1, c) - means(0, c);
      threshold += weights(c) * (means(1, c) + means(0, c)) / 2;
      largest = std::max(largest, std::abs(weights(c)));
    }
    if (largest > 0 && (largest < 1e-150 || largest > 1e150)) {
      throw InvalidInput("Hebbian: the classes' means differ by ", largest,
                         "; allowed: 1e-150 to 1e150, since scores are proportional to its square");
    }
    weights_ = std::move(weights);
    threshold_ = threshold;
    return *this;
  }

  /// Returns one score per row, positive if the row is predicted positive. Throws NotFitted before
  /// `fit`.
  template <Input X>
  Vector<double> score(const X& features) const {
    if (weights_.size() == 0) throw NotFitted("Hebbian is not fitted: call fit first");
    const auto x = as_rows<double>(features);
    check_rows(x, "the matrix of features");
    if (x.cols() != Index(weights_.size())) {
      throw InvalidInput("Hebbian: the input has ", x.cols(), " columns, but it had ",
                         weights_.size(), " at fit");
    }
    auto scores = filled_vector(x.rows(), 0.0);
    for_each_row(x, [&](Index r, const double* row) {
      scores(r) = std::inner_product(row, row + x.cols(), weights_.data(), 0.0) - threshold_;
    });
    return scores;
  }

  const Vector<double>& weights() const { return weights_; }
  double threshold() const { return threshold_; }

 private:
  static void for_each_row(const Rows<double>& x, auto&& visit) {
    for_each_block(x, Worker{}, [&](Range rows, Block<const double> block) {
      for (Index r = 0; r < block.rows; ++r) visit(rows.begin + r, block.row(r));
    });
  }

  Vector<double> weights_;
  double threshold_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI
