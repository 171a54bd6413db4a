#pragma once

#include <cmath>
#include <functional>
#include <limits>

#include "layerwise/kernels/linalg/eigen.hpp"
#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Computes out = A * in for a positive semidefinite A. It may use all threads.
template <Real T>
using SymmetricOperator = std::function<void(Block<const T> in, Block<T> out)>;

/// Subtracts from `block` its projection onto the orthonormal columns of `basis`, and returns the
/// projection's coefficients.
template <Real T>
Buffer<T> project_out(Block<T> block, ConstBlock<T> basis) {
  Buffer<T> coefficients(basis.cols, block.cols);
  multiply_in_parallel(coefficients.view(), transposed(basis), block);
  multiply_in_parallel(block, basis, coefficients.view(), {.scale = -1, .keep = 1});
  return coefficients;
}

/// Makes the columns of `block` orthonormal, and orthogonal to `basis`. A linearly dependent
/// direction is replaced by a random one. `projected` is whether `project_out` has just been
/// called.
template <Real T>
void orthonormalize(Block<T> block, ConstBlock<T> basis, Random random, bool projected = false) {
  constexpr double epsilon = std::numeric_limits<T>::epsilon();
  Buffer<T> gram(block.cols, block.cols);
  Buffer<T> before(block.rows, block.cols);
  for (Index pass = 0; pass < 40; ++pass) {
    if (pass > 0 || !projected) project_out(block, basis);
    multiply_in_parallel(gram.view(), transposed(block), block);
    auto eigen = symmetric_eigen<T, double>(gram.view(), block.cols);
    const double floor = std::max(eigen.values[0] * epsilon, 1e-30);
    for (Index r = 0; r < block.cols; ++r) {
      for (Index c = 0; c < block.cols; ++c) {
        eigen.vectors(r, c) /= static_cast<T>(std::sqrt(std::max(eigen.values[c], floor)));
      }
    }
    copy(block, before.view());
    multiply_in_parallel(block, before.view(), eigen.vectors.view());
    // After a well-conditioned pass, only rounding error remains.
    if (pass > 0 && eigen.values.back() > 0.25 && eigen.values[0] < 4) return;
    for (Index c = 0; c < block.cols; ++c) {
      if (pass % 4 == 3 && eigen.values[c] < 0.25) {
        fill_normal(block.col_range({c, c + 1}), random.fork(pass).fork(c),
                    1 / std::sqrt(double(block.rows)));
      }
    }
  }
  throw Diverged("no orthonormal basis was found for ", block.cols, " directions");
}

// Block Lanczos with full reorthogonalisation and thick restarts. Blocks make each pass over the
// data a matrix product, whereas a single vector would be memory-bound.
template <Real T>
class Lanczos {
 public:
  static constexpr Index width = 16;

  static Index basis_limit(Index count) {
    return round_up(std::max(3 * count, count + 400), width);
  }

  Lanczos(const SymmetricOperator<T>& apply, Index size, Index count, double tolerance)
      : apply_(apply),
        count_(count),
        tolerance_(tolerance),
        limit_(basis_limit(count)),
        basis_(size, limit_),
        next_(size, width),
        image_(size, width),
        projected_(limit_, limit_, 0) {}

  EigenPairs<T> solve() {
    constexpr Index max_steps = 20'000;
    fill_normal(next_.view(), Random(), 1);
    orthonormalize(next_.view(), known(), Random());
    Index check_at = count_ + 2 * width;
    for (Index step = 0; step < max_steps; ++step) {
      extend();
      if (used_ < check_at && used_ + width <= limit_) {
        orthonormalize(next_.view(), known(), Random(step), true);
        continue;
      }
      const bool is_full = used_ + width > limit_;
      const Index kept = is_full ? round_up((count_ + limit_) / 2 - width, width) : count_;
      const auto ritz = rayleigh_ritz(kept);
      if (converged(ritz)) return ritz_pairs(ritz, count_);
      orthonormalize(next_.view(), known(), Random(step), true);
      if (is_full) restart(ritz_pairs(ritz, kept));
      check_at = used_ + used_ / 6;  // checks cost the cube of the basis size
    }
    throw Diverged("the leading ", count_, " eigenvectors did not converge in ", max_steps,
                   " steps");
  }

 private:
  Block<T> known() { return basis_.view().col_range({0, used_}); }

  // Appends `next_` to the basis, and replaces it by the component of A * next_ orthogonal to the
  // basis.
  void extend() {
    const Range added{used_, used_ + width};
    copy(next_.view(), basis_.view().col_range(added));
    used_ = added.end;
    apply_(next_.view(), image_.view());
    std::swap(next_, image_);
    const auto coefficients = project_out(next_.view(), known());
    copy_transposed(coefficients.view(), projected_.view().row_range(added));
  }

  EigenPairs<T> rayleigh_ritz(Index count) {
    return symmetric_eigen<T>(projected_.top(used_).col_range({0, used_}), count);
  }

  // A Ritz vector's residual is `next_` times the vector's last block of coefficients.
  bool converged(const EigenPairs<T>& ritz) {
    Buffer<T> gram(width, width);
    multiply(gram.view(), transposed(next_.view()), next_.view());
    const auto last = ritz.vectors.view().row_range({used_ - width, used_});
    const double rounding = 4 * std::numeric_limits<T>::epsilon() * ritz.values[0];
    for (Index k = 0; k < count_; ++k) {
      double square = 0;
      for (Index i = 0; i < width; ++i) {
        for (Index j = 0; j < width; ++j) square += double(last(i, k)) * gram(i, j) * last(j, k);
      }
      if (std::sqrt(square) > std::max(tolerance_ * ritz.values[k], rounding)) return false;
    }
    return true;
  }

  EigenPairs<T> ritz_pairs(const EigenPairs<T>& ritz, Index count) {
    EigenPairs<T> pairs{{ritz.values.begin(), ritz.values.begin() + count},
                        Buffer<T>(basis_.rows(), count)};
    multiply_in_parallel(pairs.vectors.view(), known(), ritz.vectors.view().col_range({0, count}));
    return pairs;
  }

  void restart(const EigenPairs<T>& best) {
    used_ = best.vectors.cols();
    copy(best.vectors.view(), known());
    fill(projected_.view(), 0);
    for (Index k = 0; k < used_; ++k) projected_(k, k) = static_cast<T>(best.values[k]);
  }

  const SymmetricOperator<T>& apply_;
  Index count_;
  double tolerance_;
  Index limit_;
  Index used_ = 0;
  Buffer<T> basis_;
  Buffer<T> next_;
  Buffer<T> image_;
  Buffer<T> projected_;  // basis' A basis, lower triangle
};

/// Whether iteration is faster than a full decomposition, for `count` eigenpairs of a matrix of
/// order `size`.
inline bool worth_iterating(Index size, Index count) {
  return 3 * detail::Lanczos<float>::basis_limit(count) <= 2 * size && 6 * count <= size;
}

/// The leading `count` eigenpairs of an operator whose largest eigenvalue is within a few powers
/// of ten of 1. Each residual ends below `tolerance` times its eigenvalue.
template <Real T>
EigenPairs<T> leading_eigenpairs(const SymmetricOperator<T>& apply, Index size, Index count,
                                 double tolerance = std::same_as<T, float> ? 1e-3 : 1e-8) {
  if (worth_iterating(size, count)) {
    return detail::Lanczos<T>(apply, size, count, tolerance).solve();
  }
  Buffer<T> matrix(size, size);
  Buffer<T> identity;
  for_each_chunk({0, size}, 256, [&](Range cols) {
    fill(identity.resize(size, cols.size()), 0);
    for (Index c = 0; c < cols.size(); ++c) identity(cols.begin + c, c) = 1;
    apply(identity.view(), matrix.view().col_range(cols));
  });
  return symmetric_eigen<T>(matrix.view(), count);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
