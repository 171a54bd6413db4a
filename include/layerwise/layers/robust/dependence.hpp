#pragma once

// Statistical tests for which columns of a table are independent of all the others.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/stats/column_map.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

enum class Cardinality {
  two,  // binary, such as one column of a one-hot variable
  few,
  many
};

template <Real T>
class Dependence {
 public:
  // The binary columns of `x` must hold 0 and 1.
  Dependence(Block<const T> x, std::vector<Cardinality> levels)
      : rows_(double(x.rows)),
        levels_(std::move(levels)),
        statistics_(column_statistics(Rows<T>(x))),
        standard_(standardized(x, statistics_)),
        z_threshold_(std::sqrt(
            2 * std::log(20 * double(x.cols) * double(std::min(x.cols, max_reference_columns))))) {}

  // Returns a weight per column, from 0 for an independent low-cardinality column to 1 otherwise.
  // All are 1 unless the table has other structure that such columns could mask.
  std::vector<double> weights() const {
    auto weights = strongest_links(select_most_variable(max_reference_columns));
    double structure = std::ranges::max(weights);
    if (structure < 1) structure = std::max(structure, detect_nonlinear_structure());
    for (std::size_t c = 0; c < weights.size(); ++c) {
      weights[c] = levels_[c] == Cardinality::many ? 1 : std::max(weights[c], 1 - structure);
    }
    return weights;
  }

 private:
  static constexpr Index max_reference_columns = 256;
  static constexpr int bins = 5;

  static Buffer<T> standardized(Block<const T> x, const ColumnStatistics& s) {
    Buffer<T> result(x.rows, x.cols);
    const auto mean = [&](Index c) { return s.mean[c]; };
    const auto scale = [&](Index c) {
      return inverse_or_zero<T>(std::sqrt(s.variance[c] * double(x.rows - 1)));
    };
    ColumnMap<T>(x.cols, mean, scale).apply(x, result.view());
    return result;
  }

  // Returns up to `max_count` columns, by descending cardinality and then variance.
  std::vector<Index> select_most_variable(Index max_count) const {
    std::vector<Index> columns(levels_.size());
    std::ranges::iota(columns, Index{0});
    const auto rank = [&](Index c) { return std::pair(levels_[c], statistics_.variance[c]); };
    std::stable_sort(columns.begin(), columns.end(),
                     [&](Index a, Index b) { return rank(a) > rank(b); });
    columns.resize(std::min(max_count, Index(columns.size())));
    return columns;
  }

  // Maps a z-score to [0, 1], starting at the significance threshold.
  double evidence(double deviations) const {
    return std::clamp((deviations - z_threshold_) / 2, 0.0, 1.0);
  }

  // Returns, for each column, the strongest evidence of dependence on one of the `references`.
  std::vector<double> strongest_links(const std::vector<Index>& references) const {
    Buffer<T> reference_values(standard_.rows(), Index(references.size()));
    for (Index r = 0; r < reference_values.rows(); ++r) {
      for (Index w = 0; w < reference_values.cols(); ++w)
        reference_values(r, w) = standard_(r, references[w]);
    }
    Buffer<T> correlations(standard_.cols(), reference_values.cols());
    multiply_in_parallel(correlations.view(), transposed(standard_.view()),
                         reference_values.view());
    std::vector<double> links(levels_.size());
    for (Index c = 0; c < correlations.rows(); ++c) {
      for (Index w = 0; w < correlations.cols() && links[c] < 1; ++w) {
        if (references[w] == c) continue;
        links[c] = std::max(links[c], evidence(significance(c, references[w], correlations(c, w))));
      }
    }
    return links;
  }

  // Returns a z-score. One-hot columns of one variable are negatively correlated, so between binary
  // columns only co-occurrence counts, by the G-test, which is valid for rare values too.
  double significance(Index a, Index b, double correlation) const {
    const double plain = correlation * std::sqrt(rows_);
    if (levels_[a] != Cardinality::two || levels_[b] != Cardinality::two) return std::abs(plain);
    if (plain <= z_threshold_) return 0;
    const double p = statistics_.mean[a];
    const double q = statistics_.mean[b];
    const double excess = correlation * std::sqrt(p * (1 - p) * q * (1 - q));
    const double sum = g_term(p * q, excess) + g_term((1 - p) * (1 - q), excess) +
                       g_term(p * (1 - q), -excess) + g_term((1 - p) * q, -excess);
    return std::sqrt(2 * rows_ * std::max(sum, 0.0));
  }

  static double g_term(double expected, double excess) {
    return expected + excess > 0 ? (expected + excess) * std::log1p(excess / expected) : 0;
  }

  // Returns the evidence of structure that correlation misses: a bimodal column, or a non-linear
  // dependence.
  double detect_nonlinear_structure() const {
    constexpr double bimodal_kurtosis = 1.65;  // a uniform distribution has 1.8
    std::vector<std::vector<int>> binned;
    double max_evidence = 0;
    for (const Index c : select_most_variable(32)) {
      if (levels_[c] != Cardinality::many) break;
      auto& bin_indices = binned.emplace_back();
      double kurtosis = 0;
      for (Index r = 0; r < standard_.rows(); ++r) {
        const double z = standard_(r, c) * std::sqrt(rows_);
        kurtosis += z * z * z * z / rows_;
        bin_indices.push_back(int(std::clamp(z / 0.6 + bins / 2.0, 0.0, bins - 1.0)));
      }
      if (kurtosis > 0 && kurtosis < bimodal_kurtosis) return 1;
      for (std::size_t other = 0; other + 1 < binned.size(); ++other) {
        max_evidence = std::max(max_evidence, evidence(significance(binned[other], bin_indices)));
      }
    }
    return max_evidence;
  }

  // The G-test of two binned columns, as a z-score by Fisher's approximation.
  double significance(const std::vector<int>& a, const std::vector<int>& b) const {
    std::array<std::array<double, bins>, bins> both{};
    std::array<double, bins> of_a{};
    std::array<double, bins> of_b{};
    for (std::size_t r = 0; r < a.size(); ++r) {
      ++both[a[r]][b[r]];
      ++of_a[a[r]];
      ++of_b[b[r]];
    }
    double sum = 0;
    for (int cell = 0; cell < bins * bins; ++cell) {
      const double expected = of_a[cell / bins] * of_b[cell % bins] / rows_;
      sum += g_term(expected, both[cell / bins][cell % bins] - expected);
    }
    return std::sqrt(4 * std::max(sum, 0.0)) - std::sqrt(2.0 * (bins - 1) * (bins - 1) - 1);
  }

  double rows_;
  std::vector<Cardinality> levels_;
  ColumnStatistics statistics_;
  Buffer<T> standard_;  // centred columns of unit length
  double z_threshold_;  // z-score threshold, corrected for multiple comparisons
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
