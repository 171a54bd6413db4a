#pragma once

#include <utility>
#include <vector>

#include "layerwise/kernels/neighbours.hpp"
#include "layerwise/kernels/stats/undirected.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/report/repulsion.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct TsneOptions {
  double perplexity = 30;   // capped at a third of the row count
  Index iterations = 1000;  // the first quarter use early exaggeration
  double exaggeration = 12;
  double angle = 0.5;     // Barnes-Hut theta; 0 is exact
  Index components = 50;  // wider rows are first reduced to this many principal components
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.option("perplexity", perplexity, at_least(1).at_most(1000));
    fields.option("iterations", iterations, at_least(1));
    fields.option("exaggeration", exaggeration, at_least(1).at_most(1000));
    fields.option("angle", angle, at_least(0).at_most(1));
    fields.option("components", components, any_width);
  }
};

namespace detail {

// Converts each row of ascending distances to Gaussian probabilities with the given perplexity, or
// the nearest that ties allow, by bisection on the bandwidth.
inline void calibrate_perplexity(Block<float> distances, double perplexity) {
  constexpr int halvings = 24;
  const Range all{0, distances.cols};
  parallel_ranges(
      distances.rows, 2 * halvings * pass_cost * double(all.end), [&](Range local_range) {
        for (Index r = local_range.begin; r < local_range.end; ++r) {
          float* row = distances.row(r);
          const double unit = inverse_or_zero<float>(row[all.end - 1]);
          const double nearest = row[0] * unit;
          for (Index c = 0; c < all.end; ++c) {
            row[c] = static_cast<float>((row[c] * unit - nearest) * (row[c] * unit + nearest));
          }
          float precision = 0;
          double total = 0;
          const auto weight = [&](auto at) { return math::exp(at.load(row) * -precision); };
          double exponent = 20;
          for (int halving = 0; halving < halvings; ++halving) {
            const double step = std::ldexp(16.0, -halving);
            precision = static_cast<float>(std::exp2(exponent));
            total = sum_cells<float>({0, 1}, all, weight);
            const double mean =
                sum_cells<float>({0, 1}, all, [&](auto at) { return weight(at) * at.load(row); });
            exponent += total * std::exp(precision * mean / total) > perplexity ? step : -step;
          }
          for_cells<float>({0, 1}, all, [&](auto at) { at.store(row, weight(at) / float(total)); });
        }
      });
}

// The joint probabilities of neighbours: symmetric, and summing to 1.
inline BasicSparseMatrix<float> affinities(const Rows<float>& x, const TsneOptions& options) {
  const Index rows = x.rows();
  const double perplexity = std::min(options.perplexity, std::max(double(rows - 1) / 3, 1.5));
  const Index count = std::min(rows - 1, static_cast<Index>(3 * perplexity));
  auto near = nearest_neighbours(x, count, {.seed = options.seed});
  calibrate_perplexity(block_of(near.distances), perplexity);

  for (float& weight : near.distances.storage()) weight /= float(2 * rows);
  return undirected(block_of(near.rows), block_of(near.distances));
}

// Returns the gradient of the KL divergence at point `i`. `total` is Repulsion::total().
inline std::array<float, 2> tsne_slope(SparseRow<float> edges, Block<const float> points, Index i,
                                       Block<const float> repulsion, double total,
                                       double exaggeration) {
  const float* xs = points.row(0);
  const float* ys = points.row(1);
  const float x = xs[i];
  const float y = ys[i];
  float attraction_x = 0;
  float attraction_y = 0;
#pragma omp simd reduction(+ : attraction_x, attraction_y)
  for (Index e = 0; e < edges.size; ++e) {
    const float dx = x - xs[edges.columns[e]];
    const float dy = y - ys[edges.columns[e]];
    const float strength = edges.values[e] / (1 + dx * dx + dy * dy);
    attraction_x += strength * dx;
    attraction_y += strength * dy;
  }
  return {static_cast<float>(4 * (exaggeration * attraction_x - repulsion(0, i) / total)),
          static_cast<float>(4 * (exaggeration * attraction_y - repulsion(1, i) / total))};
}

// Returns the initial embedding: the first two principal components, scaled down, with noise to
// separate duplicates.
inline Buffer<float> tsne_start(const Matrix<float>& components, Random random) {
  constexpr double size = 1e-4;
  const auto z = block_of(components);
  Buffer<float> start(2, z.rows);
  fill_normal(start.view(), random, size / 100);
  const double spread = std::sqrt(compute_inlier_statistics(Rows<float>(z)).variance[0]);
  for (Index axis = 0; axis < std::min<Index>(2, z.cols); ++axis) {
    for (Index i = 0; i < z.rows; ++i) {
      const double coordinate =
          std::clamp(z(i, axis) * inverse_or_zero<float>(spread), -100.0, 100.0);
      start(axis, i) += static_cast<float>(coordinate * size);
    }
  }
  return start;
}

// Gradient descent with momentum and per-coordinate gains. The learning rate is the largest at
// which the attractive forces are stable.
inline void tsne_descent(const BasicSparseMatrix<float>& joint, Block<float> points,
                         Index iterations, double exaggeration, float momentum, double angle) {
  constexpr Index regroup_every = 10;
  const Index count = points.cols;
  const auto rate = static_cast<float>(double(count) / (4 * exaggeration));
  Repulsion repulsion(count, angle);
  Buffer<float> velocities(2, count, 0);
  Buffer<float> gains(2, count, 1);
  const int threads = team_size(pass_cost * double(joint.non_zeros()), divide_up(count, 16));
  run_team(threads, [&](const Worker& worker) {
    [[maybe_unused]] const FlushDenormals flush;
    const Range local_range = worker.share(count, 16);
    for (Index iteration = 0; iteration < iterations; ++iteration) {
      if (worker.rank() == 0 && iteration % regroup_every == 0) repulsion.regroup(points);
      repulsion.compute(points, worker);
      const double total = repulsion.total();
      for (Index i = local_range.begin; i < local_range.end; ++i) {
        const auto slope =
            tsne_slope(joint.row(i), points, i, repulsion.forces(), total, exaggeration);
        for (const Index axis : {0, 1}) {
          float& velocity = velocities(axis, i);
          float& gain = gains(axis, i);
          gain = slope[axis] * velocity < 0 ? gain + 0.2F : std::max(gain * 0.8F, 0.01F);
          velocity = momentum * velocity - rate * gain * slope[axis];
        }
      }
      worker.wait();
      for_cells<float>({0, 2}, local_range, [points, by = velocities.view()](auto at) {
        at.store(points, at(points) + at(by));
      });
      worker.wait();
    }
  });
}

inline Matrix<float> tsne_of(const Rows<float>& x, const TsneOptions& options) {
  check_rows(x, "the input");
  Matrix<float> result({static_cast<std::size_t>(x.rows()), 2}, 0.0F);
  if (x.rows() == 1) return result;
  // Shuffled, since ties between neighbours go to the lower index, which would bias the embedding.
  const auto order = Random(options.seed).fork(0).permutation(x.rows());
  const auto components = PCA({.components = std::min({options.components, x.rows(), x.cols()})})
                              .fit_transform(subset(x, order));
  const auto joint = affinities(as_rows<float>(components), options);
  const auto start = tsne_start(components, Random(options.seed));
  auto points = start;
  const Index early = options.iterations / 4;
  tsne_descent(joint, points.view(), early, options.exaggeration, 0.5F, options.angle);
  // Early exaggeration can collapse a small set to one point, so the initial offsets are added
  // again.
  for_cells(points.view(), [to = points.view(), from = start.view()](auto at) {
    at.store(to, at(to) + at(from));
  });
  tsne_descent(joint, points.view(), options.iterations - early, 1, 0.8F, options.angle);
  for (Index i = 0; i < x.rows(); ++i) {
    for (const Index axis : {0, 1}) result(order[i], axis) = points(axis, i);
  }
  return result;
}

}  // namespace detail

/// Returns a t-SNE embedding of `x` (van der Maaten and Hinton 2008), with shape (rows, 2). Throws
/// InvalidInput if `x` is empty or non-finite.
template <Input X>
Matrix<float> tsne(const X& x, const TsneOptions& options = {}) {
  return detail::tsne_of(as_rows<float>(x), checked_options("tsne", options));
}

}  // namespace layerwise::inline LAYERWISE_ABI
