#pragma once

#include <cmath>
#include <string>

#include "layerwise/kernels/neighbours.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/kernels/stats/centred_map.hpp"
#include "layerwise/kernels/stats/covariance.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// `neighbours` is capped at a quarter of the rows, and duplicate rows count once.
struct NeighbourWhitenOptions {
  Index neighbours = 10;
  double damping = 0.1;   // added to each variance, as a fraction of their mean
  Index max_rows = 8192;  // larger sets are subsampled
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.option("neighbours", neighbours, at_least(1).at_most(4096));
    fields.option("damping", damping, above(0));
    fields.option("max_rows", max_rows, at_least(2));
    fields.option("seed", seed);
  }
};

/// Whitens the differences between nearest neighbours. Neighbours usually share a class, so this
/// approximates the within-class whitening of linear discriminant analysis without labels.
template <Real T>
class BasicNeighbourWhiten
    : public LayerWithOptions<BasicNeighbourWhiten<T>, NeighbourWhitenOptions, T> {
 public:
  using LayerWithOptions<BasicNeighbourWhiten, NeighbourWhitenOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("NeighbourWhiten"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    detail::require_covariance(name(), x, 4096);
    const auto& config = this->options();
    const auto inliers = detail::select_inliers(x);
    const auto rows = detail::distinct_rows(
        detail::sample_rows(inliers.rows, config.max_rows, Random(config.seed)));
    const auto scatter = neighbour_scatter(block_of(rows));
    const auto axes = detail::symmetric_eigen<T, double>(scatter.view(), x.cols());
    const double regularizer = config.damping *
                               std::accumulate(axes.values.begin(), axes.values.end(), 0.0) /
                               double(x.cols());
    const auto deviation = [&](Index k) {
      return std::sqrt(std::max(axes.values[k], 0.0) + regularizer);
    };
    map_ = detail::CentredMap<T>::whitening(inliers.statistics, axes.vectors.view(), deviation)
               .rotated(transposed(axes.vectors.view()));
  }

  void encode(Block<const T> in, Block<T> out) const { map_.apply(in, out); }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    map_.apply(x, rows, out);
  }

  void decode(Block<const T> in, Block<T> out) const { map_.invert(in, out); }
  void describe(Fields& fields) { map_.describe(fields, this->inputs(), outputs()); }

 private:
  // Returns the mean outer product of the differences between neighbours, computed as x' (L x),
  // where L is the graph Laplacian.
  Buffer<double> neighbour_scatter(Block<const T> x) const {
    Buffer<double> scatter(x.cols, x.cols, 0);
    if (x.rows == 1) return scatter;
    const Index count = std::min(this->options().neighbours, detail::divide_up(x.rows, 4));
    const auto nearest = nearest_neighbours(Rows<T>(x), count, {.seed = this->options().seed}).rows;
    Buffer<double> shifted(x.rows, x.cols);
    Buffer<double> differences(x.rows, x.cols);
    const auto add_differences = [&](Range cols) {
      detail::fill(differences.view().col_range(cols), 0);
      for (Index r = 0; r < x.rows; ++r) {
        // The differences sum to zero, so x may be shifted by its first row, which avoids
        // cancellation.
        for (Index c = cols.begin; c < cols.end; ++c) shifted(r, c) = double(x(r, c)) - x(0, c);
        for (Index n = 0; n < count; ++n) {
          const Index other = nearest(r, n);
          for (Index c = cols.begin; c < cols.end; ++c) {
            const double difference = double(x(r, c)) - x(other, c);
            differences(r, c) += difference;
            differences(other, c) -= difference;
          }
        }
      }
    };
    detail::parallel_ranges(x.cols, detail::pass_cost * double(nearest.size()), add_differences,
                            64);
    detail::multiply_in_parallel(scatter.view(), transposed(shifted.view()), differences.view(),
                                 {.scale = 1 / double(nearest.size())});
    return scatter;
  }

  detail::CentredMap<T> map_;
};

using NeighbourWhiten = BasicNeighbourWhiten<float>;

LAYERWISE_LAYER_INSTANCE(NeighbourWhiten);

}  // namespace layerwise::inline LAYERWISE_ABI
