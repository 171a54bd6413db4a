#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "layerwise/kernels/linalg/lanczos.hpp"
#include "layerwise/kernels/linalg/sparse_product.hpp"
#include "layerwise/kernels/neighbours.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// A random walk on the undirected graph that links each row to its neighbours.
template <Real T>
class RandomWalk {
 public:
  /// The edge to the n-th neighbour, from 1, has weight n^-decay. Mutual neighbours get the sum of
  /// both weights.
  RandomWalk(Block<const Index> neighbours, double decay) : roots_(neighbours.rows, 1) {
    const auto weights = rank_weights(neighbours.cols, decay);
    std::vector<double> degrees(size(), std::accumulate(weights.begin(), weights.end(), 0.0));
    for (Index r = 0; r < size(); ++r) {
      for (Index n = 0; n < neighbours.cols; ++n) degrees[neighbours(r, n)] += weights[n];
    }
    const double volume = std::accumulate(degrees.begin(), degrees.end(), 0.0);
    SparseBuilder<T> builder;
    std::vector<std::pair<Index, double>> links(neighbours.cols);
    for (Index r = 0; r < size(); ++r) {
      roots_(r, 0) = static_cast<T>(std::sqrt(degrees[r] / volume));
      for (Index n = 0; n < neighbours.cols; ++n) links[n] = {neighbours(r, n), weights[n]};
      std::sort(links.begin(), links.end());
      for (const auto& [other, weight] : links) {
        builder.add(other, static_cast<T>(weight / std::sqrt(degrees[r] * degrees[other])));
      }
      builder.end_row();
    }
    outward_ = std::move(builder).finish(size());
    inward_ = transpose(outward_);
  }

  static std::vector<double> rank_weights(Index count, double decay) {
    std::vector<double> weights(count);
    for (Index n = 0; n < count; ++n) weights[n] = std::pow(double(n + 1), -decay);
    return weights;
  }

  /// Returns the leading `count` non-trivial eigenpairs; `count` must be below the row count. Each
  /// vector has mean 0 and variance 1 under the stationary distribution. Each further connected
  /// component adds an eigenvalue 1, with a piecewise constant vector.
  EigenPairs<T> slowest_modes(Index count) const {
    // The leading eigenvalues cluster near 1. Raising the operator to a power separates them, which
    // saves Lanczos steps.
    const int steps = worth_iterating(size(), count) ? 8 : 1;
    Buffer<T> before;
    const auto apply = [&](Block<const T> in, Block<T> out) {
      copy(in, out);
      for (int step = 0; step < steps; ++step) {
        copy(out, before.resize(in.rows, in.cols));
        lazy_step(before.view(), out);
      }
      project_out(out, roots_.view());
    };
    auto modes = leading_eigenpairs<T>(apply, size(), count);
    for (double& value : modes.values) {
      value = std::min(2 * std::pow(std::max(value, 0.0), 1.0 / steps) - 1, 1.0);
    }
    const auto vectors = modes.vectors.view();
    for_cells(vectors, [=, roots = roots_.view()](Cells<T> at) {
      at.store(vectors, at(vectors) / roots(at.row, 0));
    });
    fix_signs(vectors);
    return modes;
  }

 private:
  Index size() const { return roots_.rows(); }

  // One step of the symmetrised lazy walk, (I + P) / 2, which has no negative eigenvalue.
  void lazy_step(Block<const T> in, Block<T> out) const {
    const double links = 2 * double(outward_.non_zeros()) / double(size());
    parallel_ranges(size(), 8 * links * double(in.cols), [&](Range local_range) {
      for (Index r = local_range.begin; r < local_range.end; ++r) {
        for_cells<T>({r, r + 1}, {0, in.cols}, [&](Cells<T> at) {
          const auto moved = gather(at, outward_.row(r), in) + gather(at, inward_.row(r), in);
          at.store(out, (at(in) + moved) * T(0.5));
        });
      }
    });
  }

  // Unlike `add_product`, it keeps the sum in registers, which suits a narrow block.
  static Pack<T> gather(Cells<T> at, SparseRow<T> links, Block<const T> in) {
    const auto term = [&](Index i) { return at.load(in.row(links.columns[i])) * links.values[i]; };
    Pack<T> even(0);
    Pack<T> odd = links.size % 2 == 1 ? term(links.size - 1) : even;
    for (Index i = 0; i + 1 < links.size; i += 2) {
      even += term(i);
      odd += term(i + 1);
    }
    return even + odd;
  }

  Buffer<T> roots_;  // square roots of the stationary distribution: the trivial eigenvector
  BasicSparseMatrix<T> outward_;
  BasicSparseMatrix<T> inward_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
