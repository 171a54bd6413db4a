#pragma once

// Greedy k-means++ (Arthur and Vassilvitskii 2007): each centre is the best of a few rows, sampled
// in proportion to their squared distance from the previous centres.

#include <algorithm>
#include <numeric>
#include <vector>

#include "layerwise/kernels/neighbours/distances.hpp"
#include "layerwise/kernels/outliers/inlier_rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Writes some rows of `x` to the columns of `centres`.
template <Real T>
void rows_to_centres(const Rows<T>& x, Selection rows, Block<T> centres) {
  Buffer<T> scratch;
  for_each_chunk({0, rows.size()}, x.block_rows(), [&](Range chunk) {
    copy_transposed(x.block(rows.part(chunk), scratch), centres.col_range(chunk));
  });
}

// A weighted sample of rows: each represents `weights` rows of the full set.
template <Real T>
struct WeightedRows {
  std::vector<Index> numbers;
  std::vector<T> weights;

  // Priority sampling: a row's inclusion probability is proportional to its importance, capped at
  // 1.
  WeightedRows(const std::vector<double>& importance, Index count, Random random)
      : numbers(importance.size()) {
    std::vector<double> priorities(importance.size());
    std::ranges::iota(numbers, Index{0});
    for (const Index r : numbers) priorities[r] = importance[r] / random.uniform<double>(r);
    double threshold = 0;
    if (count < std::ssize(numbers)) {
      std::nth_element(numbers.begin(), numbers.begin() + count, numbers.end(),
                       [&](Index a, Index b) { return priorities[a] > priorities[b]; });
      threshold = priorities[numbers[count]];
      numbers.resize(count);
      std::sort(numbers.begin(), numbers.end());
    }
    for (const Index r : numbers) weights.push_back(T(std::max(threshold / importance[r], 1.0)));
  }
};

template <Real T>
void seed_kmeans_plus_plus(const Rows<T>& x, const WeightedRows<T>& sample, Random random,
                           Block<T> centres) {
  auto rows = subset(x, sample.numbers);
  if (rows.is_on_demand()) rows = Rows<T>(materialize(rows));
  NearestDistances<T> distances(rows);
  const auto trials = 2 + static_cast<Index>(std::log(double(centres.cols)));
  std::vector<double> sums(rows.rows());
  std::vector<Index> drawn(trials);
  Buffer<T> tried(x.cols(), trials);
  Buffer<T> narrowed(trials, rows.rows());
  for (Index k = 0; k < centres.cols; ++k) {
    double sum = 0;
    for (Index r = 0; r < rows.rows(); ++r) {
      sums[r] = sum += double(sample.weights[r]) * (k > 0 ? distances.values()[r] : 1);
    }
    for (Index t = 0; t < trials; ++t) {
      const double point = sum * random.fork(k).uniform<double>(k > 0 ? t : 0);
      drawn[t] = std::lower_bound(sums.begin(), sums.end(), point) - sums.begin();
    }
    rows_to_centres(rows, Selection(drawn), tried.view());
    distances.try_centres(tried.view(), [&](Range chunk, Block<const T> block) {
      copy(block, narrowed.view().col_range(chunk));
    });
    std::vector<double> remaining_errors(trials);
    for (Index t = 0; t < trials; ++t) {
      remaining_errors[t] = sum_cells<T>({t, t + 1}, {0, rows.rows()},
                                         [all = narrowed.view(), weights = sample.weights.data()](
                                             Cells<T> at) { return at(all) * at.load(weights); });
    }
    const Index best = std::min_element(remaining_errors.begin(), remaining_errors.end()) -
                       remaining_errors.begin();
    std::copy_n(&narrowed(best, 0), rows.rows(), distances.values().begin());
    for (Index c = 0; c < x.cols(); ++c) centres(c, k) = tried(c, best);
  }
}

// Initialises the columns of `centres` by k-means++ on a sample. If the sample misses a small
// distant cluster, it is redrawn with more weight on such rows.
template <Real T>
void initialize_centres(const Rows<T>& x, Random random, Block<T> centres) {
  constexpr Index max_rounds = 3;
  std::vector<double> importance(x.rows(), 1);
  for (Index round = 1;; ++round) {
    const WeightedRows<T> sample(importance, 256 + 16 * centres.cols, random.fork(2 * round));
    seed_kmeans_plus_plus(x, sample, random.fork(2 * round + 1), centres);
    if (round == max_rounds || std::ssize(sample.numbers) == x.rows()) return;

    NearestDistances<T> all(x);
    all.add_centres(centres);
    const auto distances = all.values();
    double widest_seen = 0;
    for (const Index r : sample.numbers) widest_seen = std::max<double>(widest_seen, distances[r]);
    double seen = 0;
    double missed = 0;
    for (const T distance : distances) (distance > 2 * widest_seen ? missed : seen) += distance;
    if (missed * 4 * double(centres.cols) <= seen) return;
    const double mean_distance = std::max(seen, 1e-6 * missed) / double(x.rows());
    for (Index r = 0; r < x.rows(); ++r) importance[r] += distances[r] / mean_distance;
  }
}

// Whether outliers may get their own centres: if they form few groups, or fewer groups than centres
// with at least 3 rows each. Scattered outliers would take every centre.
template <Real T>
bool should_cluster_outliers(const Rows<T>& x, const Inliers<T>& inliers, Index centres) {
  const double near = outlier_threshold * outlier_threshold * inliers.statistics.total_variance();
  Buffer<T> leaders(std::min<Index>(centres, std::ssize(inliers.outliers)), x.cols());
  std::vector<Index> sizes;
  for (const Index r : inliers.outliers) {
    const Index next = std::ssize(sizes);
    x.read(Range{r, r + 1}, leaders.view().row_range({next, next + 1}));
    Index group = 0;
    while (group < next && squared_distance(&leaders(group, 0), &leaders(next, 0), x.cols()) > near)
      ++group;
    if (group == next) sizes.push_back(0);
    ++sizes[group];
    if (std::ssize(sizes) == centres) return false;
  }
  return 2 * std::ssize(sizes) <= centres || *std::min_element(sizes.begin(), sizes.end()) >= 3;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
