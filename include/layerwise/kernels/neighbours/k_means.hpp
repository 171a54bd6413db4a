#pragma once

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/neighbours/lloyd.hpp"
#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"
#include "layerwise/kernels/stats/statistics.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Replaces a row of distances by the one-hot code of its first minimum.
template <Real T>
void mark_nearest(Block<T> row) {
  T* nearest = std::find(row.data, row.data + row.cols - 1, find_min(row.data, {0, row.cols}));
  fill(row, 0);
  *nearest = 1;
}

enum class KMeansStart {
  spread,  // k-means++, for the lowest error
  random   // random rows, for cells of similar size
};

/// The centres of one or more k-means runs on the same rows, stored together so that one product
/// serves all runs. Distances are in units of the RMS radius of the inlier rows.
template <Real T>
class Centres {
  using V = Pack<T>;

 public:
  Centres() = default;

  /// `runs` are consecutive ranges of centres, and none is shorter than the first.
  Centres(const Rows<T>& rows, const std::vector<Range>& runs, Index iterations, Random random,
          KMeansStart start = KMeansStart::spread) {
    const auto x = normalize_input(rows, runs[0].size());
    centres_.resize(x.cols(), runs.back().end);
    const double cost = detail::row_cost(x) * double(x.rows()) * double(runs[0].size());
    parallel_ranges(Index(runs.size()), pass_cost * cost, [&](Range local_range) {
      for (Index run = local_range.begin; run < local_range.end; ++run) {
        const auto centres = centres_.view().col_range(runs[run]);
        if (start == KMeansStart::random && centres.cols <= x.rows()) {
          const auto order = random.fork(run).permutation(x.rows());
          detail::rows_to_centres(x, Selection(order).part({0, centres.cols}), centres);
        } else {
          detail::initialize_centres(x, random.fork(run), centres);
        }
      }
    });
    detail::Lloyd<T>(x, runs, centres_.view()).iterate(iterations);
    update_derived_values();
  }

  /// Returns weights for averaging over the centres, which are zero for outlier centres.
  Block<const T> shares() const { return shares_.view(); }

  Index count() const { return centres_.cols(); }

  /// Returns the centres, one per row, in the input's units.
  Matrix<T> positions() const {
    auto result = empty_matrix<T>(count(), centres_.rows());
    for (Index k = 0; k < count(); ++k) {
      for (Index c = 0; c < centres_.rows(); ++c) {
        result(k, c) = mean_(0, c) + centres_(c, k) * inverse_or_zero<T>(scale_);
      }
    }
    return result;
  }

  void squared_distances(const Rows<T>& x, Selection rows, Block<T> out) const {
    if (x.is_sparse() && keeps_zeros_ && is_mostly_zeros(x.sparse())) {
      multiply(out, x.sparse(), rows, centres_.view());
      for (Index r = 0; r < out.rows; ++r) {
        const auto row = x.sparse().row(rows[r]);
        to_distances(out.row(r), scale_, detail::squared_length(row.values, row.size, scale_));
      }
      return;
    }
    Buffer<T> scratch;
    Buffer<T> scaled;
    for_each_chunk({0, rows.size()}, x.block_rows(), [&](Range chunk) {
      const auto z = scaled.resize(chunk.size(), x.cols());
      centre_and_scale(x.block(rows.part(chunk), scratch), z);
      multiply(out.row_range(chunk), z, centres_.view());
      for (Index r = 0; r < z.rows; ++r) {
        T* distances = out.row(chunk.begin + r);
        const T length = detail::squared_length(z.row(r), z.cols, 1);
        if (!to_distances(distances, 1, length)) continue;
        for (Index k = 0; k < count(); ++k) {
          if (distances[k] >= length * detail::cancellation_threshold<T>) continue;
          distances[k] = detail::exact_squared_distance(z.row(r), centres_.view(), k);
        }
      }
    });
  }

  /// For each run, the mean squared distance from a row to its nearest centre.
  std::vector<double> mean_squared_errors(const Rows<T>& x, const std::vector<Range>& runs) const {
    Buffer<T> minimum(std::ssize(runs), x.rows());
    parallel_ranges(x.rows(), double(count()) * (detail::row_cost(x) + pass_cost),
                    [&](Range local_range) {
                      Buffer<T> distances;
                      for_each_chunk(local_range, detail::rows_per_batch, [&](Range rows) {
                        squared_distances(x, rows, distances.resize(rows.size(), count()));
                        for (Index r = 0; r < rows.size(); ++r) {
                          for (Index run = 0; run < minimum.rows(); ++run) {
                            minimum(run, rows.begin + r) = find_min(&distances(r, 0), runs[run]);
                          }
                        }
                      });
                    });
    std::vector<double> errors(runs.size());
    for (Index run = 0; run < minimum.rows(); ++run) {
      const T* first = &minimum(run, 0);
      errors[run] = std::accumulate(first, first + x.rows(), 0.0) / double(x.rows());
    }
    return errors;
  }

  /// Moves each centre that is the nearest of its run for under `min_rows` rows of `x` to the mean
  /// of its `min_rows` nearest rows, so that no centre is a copy of a row.
  void enlarge_small_clusters(const Rows<T>& x, const std::vector<Range>& runs, Index min_rows) {
    Buffer<T> distances(x.rows(), count());
    parallel_ranges(x.rows(), double(count()) * (detail::row_cost(x) + pass_cost), [&](Range rows) {
      squared_distances(x, rows, distances.view().row_range(rows));
    });
    std::vector<Index> sizes(count());
    for (Index r = 0; r < x.rows(); ++r) {
      const T* row = distances.view().row(r);
      for (const Range run : runs) ++sizes[std::min_element(row + run.begin, row + run.end) - row];
    }
    std::vector<Index> order(x.rows());
    std::ranges::iota(order, Index{0});
    Buffer<T> nearest(std::min(min_rows, x.rows()), x.cols());
    for (Index k = 0; k < count(); ++k) {
      if (sizes[k] >= min_rows) continue;
      std::ranges::partial_sort(order, order.begin() + nearest.rows(), {},
                                [&](Index r) { return std::pair(distances(r, k), r); });
      x.read(Selection(order).part({0, nearest.rows()}), nearest.view());
      centre_and_scale(nearest.view(), nearest.view());
      for (Index c = 0; c < x.cols(); ++c) {
        double sum = 0;
        for (Index r = 0; r < nearest.rows(); ++r) sum += nearest(r, c);
        centres_(c, k) = T(sum / double(nearest.rows()));
      }
    }
    update_derived_values();
  }

  void describe(Fields& fields, Index inputs, Index centres) {
    fields.learned("scale", scale_, at_least(0));
    fields.state("mean", mean_, {inputs});
    fields.state("centres", centres_, {inputs, centres});
    if (fields.loads()) inlier_squared_radius_.reset();
    if (fields.has("reach", inlier_squared_radius_.has_value()))
      fields.learned("reach", inlier_squared_radius_, at_least(0));
    if (fields.loads()) update_derived_values();
  }

 private:
  // Centres and scales the rows. Sparse rows stay sparse and uncentred, unless a large offset would
  // cause cancellation.
  Rows<T> normalize_input(const Rows<T>& rows, Index min_centres) {
    const bool mostly_zeros = rows.is_sparse() && is_mostly_zeros(rows.sparse());
    const auto inliers = select_inliers(rows);
    const auto& s = inliers.statistics;
    const bool with_outliers =
        !inliers.outliers.empty() && detail::should_cluster_outliers(rows, inliers, min_centres);
    const auto& x = with_outliers ? rows : inliers.rows;
    const double offset = std::inner_product(s.mean.begin(), s.mean.end(), s.mean.begin(), 0.0);
    const bool stays_sparse = mostly_zeros && offset <= 16 * s.total_variance();
    scale_ = inverse_or_zero<T>(std::sqrt(s.total_variance()));
    mean_ = row_of<T>(x.cols(), [&](Index c) { return stays_sparse ? 0 : s.mean[c]; });
    if (with_outliers) {
      double& squared_radius = inlier_squared_radius_.emplace(0);
      for (Index c = 0; c < x.cols(); ++c) {
        squared_radius +=
            std::pow(std::max(s.high[c] - mean_(0, c), mean_(0, c) - s.low[c]) * scale_, 2);
      }
    }
    if (stays_sparse) {
      return Rows<T>(map_values(x.sparse(), [by = scale_](Block<const T> in, Block<T> out) {
        for_cells(out, [=](Cells<T> at) { at.store(out, clamp_finite(at(in) * by)); });
      }));
    }
    const auto read = [&](Selection selection, Block<T> out) {
      x.read(selection, out);
      centre_and_scale(out, out);
    };
    return Rows<T>(materialize(Rows<T>(x.rows(), x.cols(), read, x.widest())));
  }

  // Clamps `value` so that its square cannot overflow.
  static V clamp_finite(V value) { return math::clamp(value, V(T(-1e12)), V(T(1e12))); }

  void centre_and_scale(Block<const T> in, Block<T> out) const {
    for_cells(out, [=, mean = mean_.view(), by = scale_](Cells<T> at) {
      at.store(out, clamp_finite((at(in) - at.column(mean)) * by));
    });
  }

  void update_derived_values() {
    sum_columns<T>({0, centres_.rows()}, {0, count()}, squares_.resize(1, count()),
                   [all = centres_.view()](Cells<T> at) { return at(all) * at(all); });
    const T* mean = mean_.view().data;
    keeps_zeros_ = std::all_of(mean, mean + mean_.cols(), [](T value) { return value == 0; });
    const auto is_near = [&](T square) {
      return !inlier_squared_radius_ || square <= *inlier_squared_radius_;
    };
    const auto near = std::count_if(&squares_(0, 0), &squares_(0, 0) + count(), is_near);
    shares_ = row_of<T>(count(), [&](Index k) { return is_near(squares_(0, k)) ? 1.0 / near : 0; });
  }

  // Converts a row's dot products with the centres, times `scale`, to squared distances. Returns
  // whether any suffers from cancellation.
  bool to_distances(T* row, T scale, T own_square) const {
    V minimum(own_square);
    for_cells<T>({0, 1}, {0, count()}, [=, &minimum, squares = squares_.view()](Cells<T> at) {
      const auto sum = at(squares) - at.load(row) * scale * T{2} + own_square;
      at.store(row, math::max(sum, V(0)));
      minimum = xsimd::min(minimum, sum);
    });
    return xsimd::any(minimum < V(own_square * detail::cancellation_threshold<T>));
  }

  bool keeps_zeros_ = false;
  T scale_ = 1;
  Buffer<T> mean_;
  Buffer<T> centres_;  // one centre per column
  std::optional<double>
      inlier_squared_radius_;  // bound on the inliers' squared norm, if outliers have centres
  Buffer<T> squares_;
  Buffer<T> shares_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
