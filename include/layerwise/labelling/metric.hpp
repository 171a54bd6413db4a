#pragma once

// Linear maps, learned from the labels, under which Euclidean distance separates the classes.

#include "layerwise/kernels/linalg/cholesky.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"
#include "layerwise/labelling/encoded_rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

enum class Metric {
  within,   // whitens the regularised within-class scatter
  relevant  // weights each column by its ratio of between-class to within-class variance
};

inline void compute_squared_distances(Block<const float> a, Block<const float> b,
                                      Block<float> out) {
  multiply(out, a, transposed(b), {.scale = -2});
  std::vector<float> b_squares(b.rows);
  for (Index r = 0; r < b.rows; ++r) b_squares[r] = squared_length(b.row(r), b.cols, 1);
  for (Index r = 0; r < a.rows; ++r) {
    for_cells<float>(
        {r, r + 1}, {0, b.rows},
        [=, own = squared_length(a.row(r), a.cols, 1), others = b_squares.data()](auto at) {
          at.store(out, math::max(at(out) + at.load(others) + own, Pack<float>(0)));
        });
  }
}

// Returns x map'.
inline Buffer<float> apply_map(Block<const float> x, Block<const float> map) {
  Buffer<float> mapped(x.rows, map.rows);
  multiply(mapped.view(), x, transposed(map));
  return mapped;
}

inline Buffer<double> compute_class_means(Block<const float> x, const Examples& examples) {
  const auto sizes = examples.count_class_sizes();
  Buffer<double> means(examples.class_count, x.cols, 0);
  for (Index r = 0; r < x.rows; ++r) {
    const Index k = examples.classes[r];
    const double share = 1 / double(sizes[k]);
    for (Index c = 0; c < x.cols; ++c) means(k, c) += share * x(r, c);
  }
  return means;
}

template <Real T>
std::vector<double> sum_column_squares(Block<const T> x) {
  std::vector<double> sums(x.cols);
  for (Index r = 0; r < x.rows; ++r) {
    for (Index c = 0; c < x.cols; ++c) sums[c] += double(x(r, c)) * double(x(r, c));
  }
  return sums;
}

// Returns a square map for `apply_map`, scaled to give the rows of `population` a mean squared
// length of 1. `x` holds the examples in the same view. With one example a class it only scales.
inline Buffer<float> learn_metric(Metric metric, Block<const float> x, const Examples& examples,
                                  Block<const float> population) {
  const auto means = compute_class_means(x, examples);
  Buffer<double> residuals(x.rows, x.cols);
  for (Index r = 0; r < x.rows; ++r) {
    for (Index c = 0; c < x.cols; ++c) residuals(r, c) = x(r, c) - means(examples.classes[r], c);
  }
  const auto within_squares = sum_column_squares<double>(residuals.view());
  const double scatter = std::ranges::fold_left(within_squares, 0.0, std::plus());
  const auto degrees_of_freedom = double(x.rows - examples.class_count);
  Buffer<double> map(x.cols, x.cols, 0);
  for (Index c = 0; c < x.cols; ++c) map(c, c) = 1;
  if (scatter > 1e-9 && metric == Metric::within) {
    lower_gram(map.view(), residuals.view(), scatter / degrees_of_freedom);
    invert_root(map.view());
  } else if (scatter > 1e-9) {
    const auto squares = sum_column_squares(x);
    const auto population_squares = sum_column_squares(population);
    for (Index c = 0; c < x.cols; ++c) {
      double sum = 0;
      for (Index r = 0; r < x.rows; ++r) sum += x(r, c);
      const double variance = (squares[c] - sum * sum / double(x.rows)) / double(x.rows - 1);
      const double prior_noise = population_squares[c] / double(population.rows) + 1e-9;
      const double noise = (within_squares[c] + 2 * prior_noise) / (degrees_of_freedom + 2);
      map(c, c) = std::sqrt((std::max(variance / noise - 1, 0.0) + 0.02) / noise);
    }
  }
  Buffer<float> result(x.cols, x.cols);
  copy(map.view(), result.view());
  const auto squares = sum_column_squares<float>(apply_map(population, result.view()).view());
  const double mean_square =
      std::ranges::fold_left(squares, 0.0, std::plus()) / double(population.rows);
  for_cells(result.view(),
            [to = result.view(), factor = float(mean_square > 0 ? 1 / std::sqrt(mean_square) : 1)](
                auto at) { at.store(to, at(to) * factor); });
  return result;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
