#pragma once

// Squared distances from rows to centres, which are the columns of a block.

#include <limits>
#include <span>

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/linalg/sparse_product.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

inline constexpr Index rows_per_batch = 128;

// A squared distance computed from a dot product has an error proportional to the row's squared
// norm. Below this fraction of that norm, it is recomputed from the differences.
template <Real T>
inline constexpr T cancellation_threshold = 1000 * std::numeric_limits<T>::epsilon();

/// Returns the minimum of `distances` over `run`.
template <Real T>
T find_min(const T* distances, Range run) {
  T minimum = distances[run.begin];
  // A horizontal SIMD reduction would cost more than a short run.
  if (run.size() >= 4 * Cells<T>::width) {
#pragma omp simd reduction(min : minimum)
    for (Index k = run.begin; k < run.end; ++k)
      minimum = distances[k] < minimum ? distances[k] : minimum;
    return minimum;
  }
  for (Index k = run.begin + 1; k < run.end; ++k) minimum = std::min(minimum, distances[k]);
  return minimum;
}

template <Real T>
T exact_squared_distance(const T* row, ConstBlock<T> centres, Index k) {
  T sum = 0;
  for (Index c = 0; c < centres.rows; ++c)
    sum += (row[c] - centres(c, k)) * (row[c] - centres(c, k));
  return sum;
}

template <Real T>
Buffer<T> squared_lengths(const Rows<T>& x) {
  Buffer<T> lengths(1, x.rows());
  parallel_ranges(x.rows(), 4 * row_cost(x), [&](Range local_range) {
    Buffer<T> scratch;
    for (Index r = local_range.begin; r < local_range.end; ++r) {
      const auto row = stored_values(x, r, scratch);
      lengths(0, r) = squared_length(row.values, row.size, 1);
    }
  });
  return lengths;
}

// Writes the dot products with one row per centre, so that SIMD runs across data rows however few
// the centres.
template <Real T>
void products_by_centre(const Rows<T>& x, Range rows, ConstBlock<T> centres, Block<T> out,
                        Buffer<T>& scratch) {
  Buffer<T> unused;  // dense rows are in memory
  if (x.is_sparse()) {
    multiply(scratch.resize(rows.size(), centres.cols), x.sparse(), rows, centres);
  } else if (centres.cols <= 16 && x.cols() > 4 * centres.cols) {
    multiply(scratch.resize(rows.size(), centres.cols), x.block(rows, unused), centres);
  } else {
    return multiply(out, transposed(centres), transposed(x.block(rows, unused)));
  }
  copy_transposed(scratch.view(), out);
}

// Each row's squared distance from the nearest centre so far.
template <Real T>
class NearestDistances {
  using V = Pack<T>;

 public:
  explicit NearestDistances(Rows<T> x)
      : x_(std::move(x)),
        lengths_(squared_lengths(x_)),
        distances_(1, x_.rows(), std::numeric_limits<T>::max()) {}

  std::span<T> values() { return {&distances_(0, 0), std::size_t(x_.rows())}; }

  // Calls `visit(rows, block)` concurrently. Row k of `block` has the distances that `rows` would
  // have if centre k were added.
  void try_centres(ConstBlock<T> centres, FunctionRef<void(Range, Block<const T>)> visit) const {
    Buffer<T> squares(1, centres.cols);
    sum_columns<T>({0, centres.rows}, {0, centres.cols}, squares.view(),
                   [=](Cells<T> at) { return at(centres) * at(centres); });
    const auto share = [&](Range local_range) {
      Buffer<T> products;
      Buffer<T> scratch;
      for_each_chunk(local_range, rows_per_batch, [&](Range rows) {
        const auto out = products.resize(centres.cols, rows.size());
        products_by_centre(x_, rows, centres, out, scratch);
        for_cells(out, [&](Cells<T> at) {
          const V lengths = at.load(&lengths_(0, rows.begin));
          at.store(out, lengths + squares(0, at.row) - T{2} * at(out));
          if (xsimd::any(at(out) < lengths * cancellation_threshold<T>))
            recompute_exactly(at, rows, centres, out);
          at.store(out, math::min(at(out), at.load(&distances_(0, rows.begin))));
        });
        visit(rows, out);
      });
    };
    parallel_ranges(x_.rows(), double(centres.cols + 8) * row_cost(x_), share, rows_per_batch);
  }

  void add_centres(ConstBlock<T> centres) {
    try_centres(centres, [&](Range rows, Block<const T> tried) {
      for_cells<T>({0, tried.rows}, {0, tried.cols},
                   [=, distances = &distances_(0, rows.begin)](Cells<T> at) {
                     at.store(distances, math::min(at.load(distances), at(tried)));
                   });
    });
  }

 private:
  // Recomputes distances that suffer from cancellation. For sparse rows that happens only for a
  // duplicate of the centre.
  [[gnu::noinline]] void recompute_exactly(Cells<T> at, Range rows, ConstBlock<T> centres,
                                           Block<T> out) const {
    Buffer<T> scratch;
    for (Index i = at.col; i < at.col + at.count; ++i) {
      const Index r = rows.begin + i;
      T& distance = out(at.row, i);
      if (distance >= lengths_(0, r) * cancellation_threshold<T>) continue;
      distance = x_.is_sparse() ? 0
                                : exact_squared_distance(x_.block(Range{r, r + 1}, scratch).data,
                                                         centres, at.row);
    }
  }

  Rows<T> x_;
  Buffer<T> lengths_;
  Buffer<T> distances_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
