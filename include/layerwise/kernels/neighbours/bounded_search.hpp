#pragma once

#include <array>
#include <bit>
#include <vector>

#include "layerwise/kernels/neighbours/distances.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Repeated nearest-centre assignment, accelerated by Elkan's (2003) lower bounds: by the triangle
// inequality, a centre cannot have come closer by more than it has moved.
template <Real T>
class BoundedSearch {
  using V = Pack<T>;

 public:
  // Whether the bounds are worthwhile: rows are long enough, and the bounds need at most four times
  // the rows' memory or 2^25 elements.
  static bool suits(Block<const T> x, Index centres) {
    const bool fits = centres <= 4 * x.cols || x.rows * centres <= Index{1} << 25;
    return x.cols >= 24 && centres >= 16 && fits;
  }

  // `lengths` are the rows' squared lengths.
  BoundedSearch(Block<const T> x, const T* lengths, Index centres)
      : x_(x),
        lengths_(lengths),
        bounds_(x.rows, round_up(centres, mask_size)),
        travelled_(1, bounds_.cols(), 0) {}

  // `columns` has one centre per column. After the first call, `assignments` must hold the previous
  // result.
  void find(Block<const T> columns, const T* squares, T* assignments) {
    const bool is_first = centres_.rows() == 0;
    std::swap(centres_, last_centres_);
    copy_transposed(columns, centres_.resize(columns.cols, columns.rows));
    for (Index k = 0; k < last_centres_.rows(); ++k) {
      travelled_(0, k) += distance_to(&last_centres_(k, 0), k);
    }
    const auto search = [&](Range local_range) {
      Batch batch;
      batch.pairs.resize(batch_rows * bounds_.cols() + 4);
      for_each_chunk(local_range, batch_rows, [&](Range rows) {
        // Beyond a sixth of the distances, computing all of them by GEMM is faster.
        if (is_first || 6 * list_pairs(rows, assignments, batch) > rows.size() * columns.cols) {
          recompute_bounds(rows, columns, squares, assignments);
          list_pairs(rows, assignments, batch);
        }
        compare_pairs(rows, batch, assignments);
      });
    };
    parallel_ranges(x_.rows, double(columns.cols) * double(x_.cols), search, Cells<T>::width);
  }

 private:
  static constexpr T ruled_out = std::numeric_limits<T>::infinity();
  /// Margin for accumulated rounding.
  static constexpr T with_rounding = 1 + 64 * std::numeric_limits<T>::epsilon();
  static constexpr Index batch_rows = 128;

  // A row of a batch, and a centre that may be nearer than its assigned one.
  struct Pair {
    std::int32_t row, centre;
  };

  // Candidate pairs are collected first and compared afterwards, to avoid branch mispredictions.
  struct Batch {
    std::array<T, batch_rows> minimum;
    std::vector<Pair> pairs;
    Index count = 0;
  };

  T distance_to(const T* row, Index k) const {
    return std::sqrt(squared_distance(row, &centres_(k, 0), x_.cols));
  }

  [[gnu::noinline]] void recompute_bounds(Range rows, Block<const T> columns, const T* squares,
                                          T* assignments) {
    const auto all = bounds_.view().row_range(rows);
    fill(all.col_range({columns.cols, all.cols}), ruled_out);
    const auto out = all.col_range({0, columns.cols});
    multiply(out, x_.row_range(rows), columns, {.scale = -2});
    for (Index r = 0; r < out.rows; ++r) {
      const T length = lengths_[rows.begin + r] * (1 - cancellation_threshold<T>);
      for_cells<T>({r, r + 1}, {0, out.cols}, [=](Cells<T> at) {
        at.store(out, math::sqrt(math::max(at(out) + at.load(squares) + length, V(0))));
      });
      assignments[rows.begin + r] = T(argmin(all.row(r), all.cols));
      for_cells<T>({r, r + 1}, {0, all.cols}, [=, moved = travelled_.view()](Cells<T> at) {
        at.store(all, at(all) + at.column(moved));
      });
    }
  }

  static Index argmin(const T* values, Index count) {
    const T minimum = find_min(values, {0, count});
    for (Index first = 0; first < count; first += mask_size) {
      const auto mask =
          mask_of<T>([=](Index i) { return V::load_aligned(values + first + i) == V(minimum); });
      if (mask != 0) return first + std::countr_zero(mask);
    }
    return 0;
  }

  [[gnu::flatten]] Index list_pairs(Range rows, const T* assignments, Batch& batch) {
    const T* travelled = &travelled_(0, 0);
    for (Index r = rows.begin; r < rows.end; ++r) {
      batch.minimum[r - rows.begin] = distance_to(x_.row(r), Index(assignments[r]));
    }
    Pair* next = batch.pairs.data();
    for (std::int32_t row = 0; row < rows.size(); ++row) {
      T* bounds = &bounds_(rows.begin + row, 0);
      const auto own = Index(assignments[rows.begin + row]);
      const T minimum = batch.minimum[row];
      for (std::int32_t first = 0; first < bounds_.cols(); first += mask_size) {
        auto open = mask_of<T>([=](Index i) {
          return V::load_aligned(bounds + first + i) -
                     V::load_aligned(travelled + first + i) * with_rounding <
                 V(minimum);
        });
        open &= ~(std::uint64_t(Index(first) == own - own % mask_size) << (own % mask_size));
        Pair* const end = next + std::popcount(open);
        do {
          for (int i = 0; i < 4; ++i, open &= open - 1)
            *next++ = {row, first + std::countr_zero(open)};
        } while (open != 0);
        next = end;
      }
      bounds[own] = minimum + travelled[own];
    }
    return batch.count = next - batch.pairs.data();
  }

  [[gnu::flatten]] void compare_pairs(Range rows, Batch& batch, T* assignments) {
    for (const auto [row, k] : std::span(batch.pairs).first(batch.count)) {
      const Index r = rows.begin + row;
      const T distance = distance_to(x_.row(r), k);
      bounds_(r, k) = distance + travelled_(0, k);
      if (distance < batch.minimum[row]) assignments[r] = T(k);
      batch.minimum[row] = std::min(batch.minimum[row], distance);
    }
  }

  Block<const T> x_;
  const T* lengths_;
  /// Offset by the centre's cumulative movement, so that moves need no update.
  Buffer<T> bounds_;
  Buffer<T> travelled_;
  Buffer<T> centres_, last_centres_;  // one centre per row
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
