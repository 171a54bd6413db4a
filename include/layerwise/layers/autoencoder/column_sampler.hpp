#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Importance sampler over columns, favouring frequent ones. Nearly all of a sparse row's loss on
/// its zeros is in frequent columns, so uniform sampling would have much higher variance.
class ColumnSampler {
 public:
  /// `means` has shape (1, columns). A column's probability grows with the magnitude of its mean.
  template <Real T>
  explicit ColumnSampler(Block<const T> means) : edges_(means.cols + 1), guide_(means.cols + 1) {
    // Mixing in a uniform distribution bounds the importance weight of a rare column.
    constexpr double uniform_fraction = 0.3;
    double total = 0;
    for (Index c = 0; c < cols(); ++c) total += std::abs(means(0, c));
    for (Index c = 0; c < cols(); ++c) {
      const double frequency = total > 0 ? std::abs(means(0, c)) / total : 0;
      edges_[c + 1] =
          edges_[c] + uniform_fraction / double(cols()) + (1 - uniform_fraction) * frequency;
    }
    const double sum = edges_.back();
    for (double& edge : edges_) edge /= sum;
    for (Index cell = 0, c = 0; cell <= cols(); ++cell)
      guide_[cell] = c = find_column(c, double(cell) / double(cols()));
  }

  /// Systematic sampling with the offset `uniform`: calls `visit(column, 1 / inclusion
  /// probability)` on at most `count` columns, in ascending order. The cost is independent of the
  /// column count.
  template <std::invocable<Index, double> Visit>
  void draw(Index count, double uniform, Visit&& visit) const {
    for (Index k = 0, last = -1; k < count; ++k) {
      const double point = (double(k) + uniform) / double(count);
      const Index column = find_column(guide_[Index(point * double(cols()))], point);
      if (column == last) continue;
      last = column;
      visit(column, std::max(1 / (double(count) * (edges_[column + 1] - edges_[column])), 1.0));
    }
  }

 private:
  Index cols() const { return std::ssize(edges_) - 1; }

  Index find_column(Index column, double point) const {
    while (column + 1 < cols() && edges_[column + 1] <= point) ++column;
    return column;
  }

  std::vector<double> edges_;  // the CDF: column c covers [edges_[c], edges_[c + 1])
  std::vector<Index> guide_;   // guide table: the column at each multiple of 1 / cols
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
