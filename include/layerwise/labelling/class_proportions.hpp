#pragma once

// Estimation of the class proportions among all rows. The label frequencies estimate them under
// random sampling, but not under stratified sampling.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

inline std::vector<double> normalize_sum(std::vector<double> values) {
  const double sum = std::reduce(values.begin(), values.end());
  for (double& value : values) value /= sum;
  return values;
}

// The log probability of `sizes` under a symmetric Dirichlet-multinomial distribution.
inline double compute_log_evidence(std::span<const Index> sizes, double concentration) {
  const double total_concentration = concentration * double(sizes.size());
  double sum = 0;
  double draw_count = 0;
  for (const Index size : sizes) {
    for (Index i = 0; i < size; ++i, ++draw_count) {
      sum += std::log((concentration + double(i)) / double(i + 1) * (draw_count + 1) /
                      (total_concentration + draw_count));
    }
  }
  return sum;
}

// The posterior probability that the labels were chosen by class, which gives equal or similar
// `sizes`. Under random sampling all sizes are equally likely.
inline double estimate_stratified_probability(std::span<const Index> sizes) {
  constexpr double prior_odds = 0.15;
  const double random_evidence = compute_log_evidence(sizes, 1);
  const bool are_equal = std::ranges::min(sizes) == std::ranges::max(sizes);
  const double similar_ratio =
      std::exp(std::min(compute_log_evidence(sizes, 12) - random_evidence, 50.0));
  const double equal_ratio = are_equal ? std::exp(std::min(-random_evidence, 50.0)) : 0;
  const double odds = prior_odds * (similar_ratio + equal_ratio) / 2;
  return odds / (1 + odds);
}

struct ProportionEstimate {
  std::vector<double> proportions;
  std::vector<double> logit_shifts;  // for a classifier that is calibrated on the labelled rows
};

// EM (Saerens, Latinne and Decaestecker 2002) on that classifier's `probabilities` of unlabelled
// rows. Its errors would make EM drift, so the result is shrunk toward the labels' frequencies, or
// toward equal ones as far as the labels look stratified. More labels shrink it less.
inline ProportionEstimate estimate_proportions(std::span<const Index> sizes,
                                               Block<const float> probabilities) {
  const Index class_count = std::ssize(sizes);
  const auto frequencies = normalize_sum({sizes.begin(), sizes.end()});
  const double stratified = estimate_stratified_probability(sizes);
  const double mean_size = double(std::reduce(sizes.begin(), sizes.end())) / double(class_count);
  const double em_share =
      0.97 * double(probabilities.rows) / double(probabilities.rows + 20) *
      std::lerp(mean_size / (mean_size + 200), mean_size / (mean_size + 2.5), stratified);
  auto prior = frequencies;
  for (double& value : prior) value = std::pow(value, 1 - stratified);
  prior = normalize_sum(std::move(prior));

  auto proportions = prior;
  std::vector<double> ratios(class_count);
  for (int iteration = 0; iteration < 20; ++iteration) {
    for (Index c = 0; c < class_count; ++c) {
      ratios[c] = proportions[c] / frequencies[c];
      proportions[c] = (1 - em_share) * prior[c];
    }
    for (Index r = 0; r < probabilities.rows; ++r) {
      const float* row = probabilities.row(r);
      const double factor = em_share / double(probabilities.rows) /
                            std::transform_reduce(ratios.begin(), ratios.end(), row, 0.0);
      for (Index c = 0; c < class_count; ++c) proportions[c] += factor * ratios[c] * row[c];
    }
  }
  // Flattening the proportions a little raises the recall of rare classes at almost no cost in
  // accuracy (Menon et al. 2021). Those of stratified labels are flattened by the shrinkage.
  const double exponent = 1 - 0.2 * (1 - stratified) * mean_size / (mean_size + 30);
  std::vector<double> shifts(class_count);
  for (Index c = 0; c < class_count; ++c) {
    shifts[c] = exponent * std::log(proportions[c]) - std::log(frequencies[c]);
  }
  return {std::move(proportions), std::move(shifts)};
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
