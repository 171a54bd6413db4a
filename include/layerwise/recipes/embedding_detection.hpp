#pragma once

#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "layerwise/kernels/outliers/inlier_rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the mean squared correlation between the standardised columns that are `lag` apart.
inline double compute_squared_correlation(Block<const float> scores, Index lag) {
  std::vector<double> sums(scores.cols - lag);
  for (Index r = 0; r < scores.rows; ++r) {
    for (Index c = 0; c < std::ssize(sums); ++c) sums[c] += scores(r, c) * scores(r, c + lag);
  }
  return std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0) /
         (double(sums.size()) * double(scores.rows) * double(scores.rows));
}

// Whether the rows are clearly an encoder's output: hundreds of continuous columns on one scale,
// which correlate regardless of their order. Measurements differ in scale, adjacent pixels and
// samples of a signal correlate more than distant ones, and columns of noise do not correlate.
inline bool looks_like_embeddings(const Rows<float>& x) {
  constexpr Index min_width = 256;
  constexpr Index max_sampled_width = 8192;
  constexpr Index min_rows = 100;
  constexpr double max_scale_ratio = 3;
  if (x.cols() < min_width || x.cols() > max_sampled_width || x.rows() < min_rows) return false;
  auto sample = sample_rows(x, 500, Random());
  const auto values = block_of(sample);
  const auto integer_count = std::ranges::count_if(
      sample.storage(), [](float value) { return value == std::rint(value); });
  if (2 * integer_count > std::ssize(sample)) return false;

  const auto statistics = column_statistics(Rows<float>(block_of(std::as_const(sample))));
  std::vector<double> deviations;
  for (Index c = 0; c < values.cols; ++c) deviations.push_back(std::sqrt(statistics.variance[c]));
  if (quantile(deviations, 0.95) >= max_scale_ratio * quantile(deviations, 0.2)) return false;
  for (Index r = 0; r < values.rows; ++r) {
    for (Index c = 0; c < values.cols; ++c) {
      values(r, c) =
          float((values(r, c) - statistics.mean[c]) * inverse_or_zero<float>(deviations[c]));
    }
  }
  // The skewed columns of rectified activations score better under a table's robust scaling.
  const auto add_cube = [](double sum, double score) { return sum + score * score * score; };
  if (std::ranges::fold_left(sample.storage(), 0.0, add_cube) > 0.5 * double(sample.size())) {
    return false;
  }
  const double distant = compute_squared_correlation(values, values.cols / 3 + 1);
  const double by_chance = 1 / double(values.rows);
  // The unexplained variance is compared too: an offset per row makes all correlations high.
  const auto is_like_distant = [&](Index lag) {
    const double near = compute_squared_correlation(values, lag);
    return near < 1.5 * distant && 1 - distant < 1.5 * (1 - near);
  };
  return distant > 1.5 * by_chance && std::ranges::all_of(std::array{1, 2, 3, 4}, is_like_distant);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
