#pragma once

#include <cmath>
#include <vector>

#include "layerwise/kernels/linalg/eigen.hpp"
#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Returns the orthogonal matrix nearest to the square matrix `m`: m (m'm)^-1/2.
inline Buffer<double> nearest_orthogonal(Block<const double> m) {
  const SerialBlas serial;
  const Index size = m.rows;
  Buffer<double> gram(size, size, 0);
  lower_gram(gram.view(), m);
  const auto eigen = symmetric_eigen<double>(gram.view(), size);
  Buffer<double> left(size, size);
  multiply(left.view(), m, eigen.vectors.view());
  // Normalise by the measured column norms, since a tiny eigenvalue can be rounded to a negative.
  const auto unit = left.view();
  Buffer<double> squares(1, size);
  sum_columns({0, size}, {0, size}, squares.view(), [=](auto at) { return at(unit) * at(unit); });
  for_cells(unit, [=, by = squares.view()](auto at) {
    at.store(unit, at(unit) / math::sqrt(at.column(by) + std::numeric_limits<double>::min()));
  });
  multiply(gram.view(), unit, transposed(eigen.vectors.view()));
  return gram;
}

/// Symmetric FastICA with the log cosh contrast (Hyvarinen 1999): finds the rotation W of whitened
/// rows z that makes the columns of z W maximally non-Gaussian.
template <Real T>
class FastIca {
 public:
  FastIca(Rows<T> white, Random random)
      : z_(std::move(white)),
        size_(z_.cols()),
        rotation_(size_, size_),
        parts_(team_size(z_, pass_cost + 2 * double(size_)), Buffer<double>(size_, size_)) {
    Buffer<double> start(size_, size_);
    fill_normal(start.view(), random, 1);
    copy(nearest_orthogonal(start.view()).view(), rotation_.view());
  }

  Block<const T> rotation() const { return rotation_.view(); }

  /// One fixed-point iteration: W = z' tanh(z W) - W sum(tanh'(z W)), then orthogonalised. Returns
  /// the largest 1 - abs(cosine) between a new column and the old one.
  double step() {
    for (auto& part : parts_) fill(part.view(), 0);
    run_team(int(parts_.size()), [&](const Worker& worker) { add_share(worker); });
    Buffer<double> total(size_, size_, 0);
    for (const auto& part : parts_) add(part.view(), total.view());
    const auto next = nearest_orthogonal(total.view());
    double change = 0;
    for (Index c = 0; c < size_; ++c) {
      double cosine = 0;
      for (Index r = 0; r < size_; ++r) cosine += next(r, c) * rotation_(r, c);
      change = std::max(change, std::abs(1 - std::abs(cosine)));
    }
    copy(next.view(), rotation_.view());
    return change;
  }

 private:
  template <class From>
  static void add(Block<From> from, Block<double> to) {
    for (Index r = 0; r < to.rows; ++r) {
#pragma omp simd
      for (Index c = 0; c < to.cols; ++c) to(r, c) += from(r, c);
    }
  }

  void add_share(const Worker& worker) {
    using V = Pack<T>;
    const auto sum = parts_[worker.rank()].view();
    Buffer<T> sources;
    Buffer<T> slopes(1, size_);
    Buffer<T> update(size_, size_);
    for_each_block(z_, worker, [&](Range, Block<const T> z) {
      const auto s = sources.resize(z.rows, size_);
      multiply(s, z, rotation());
      sum_columns({0, s.rows}, {0, size_}, slopes.view(), [=](Cells<T> at) {
        // tanh via the sigmoid: half the cost, with enough absolute accuracy for a sum.
        const V g = V(2) * math::sigmoid(V(2) * at(s)) - V(1);
        at.store(s, g);
        return V(1) - g * g;
      });
      for_cells(update.view(), [to = update.view(), w = rotation(), by = slopes.view()](
                                   Cells<T> at) { at.store(to, -at(w) * at.column(by)); });
      multiply(update.view(), transposed(z), s, {.keep = 1});
      add(update.view(), sum);
    });
  }

  Rows<T> z_;
  Index size_;
  Buffer<T> rotation_;
  std::vector<Buffer<double>> parts_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
