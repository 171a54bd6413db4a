#pragma once

#include <cmath>
#include <memory>
#include <mutex>
#include <vector>

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/linalg/sparse_product.hpp"
#include "layerwise/kernels/stats/statistics.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Computes out = (in - offset) * scale, where `offset` has shape (1, cols).
template <Real T>
void shift_and_scale(ConstBlock<T> in, ConstBlock<T> offset, std::type_identity_t<T> scale,
                     Block<T> out) {
  for_cells(out, [=](Cells<T> at) { at.store(out, (at(in) - at.column(offset)) * scale); });
}

// Whether accumulating sparse outer products is faster than a dense product.
template <Real T>
bool has_few_pairs(const BasicSparseMatrix<T>& x) {
  double pairs = 0;
  for (Index r = 0; r < x.rows(); ++r) pairs += std::pow(double(x.row(r).size), 2);
  return 2 * pass_cost * pairs < double(x.rows()) * double(x.cols()) * double(x.cols());
}

/// The implicit matrix Z = (x - mean) * scale. The scale is a power of two that brings the trace of
/// Z'Z near 1, so that squares neither overflow nor underflow. Z'Z is summed over all shards.
template <Real T>
class CentredRows {
 public:
  CentredRows(Rows<T> x, const ColumnStatistics& statistics)
      : x_(std::move(x)), mean_(row_of<T>(statistics.mean)) {
    const double norm = std::sqrt(statistics.total_variance()) * std::sqrt(double(x_.all_rows()));
    constexpr int max_exponent = std::numeric_limits<T>::max_exponent - 2;
    if (norm > 0)
      scale_ = std::ldexp(T{1}, std::clamp(-std::ilogb(norm), -max_exponent, max_exponent));
    for (Index c = 0; c < cols(); ++c) {
      near_origin_ = near_origin_ && std::pow(statistics.mean[c], 2) <= 16 * statistics.variance[c];
    }
  }

  Index rows() const { return x_.rows(); }
  Index cols() const { return x_.cols(); }
  Block<const T> mean() const { return mean_.view(); }
  T scale() const { return scale_; }

  /// Returns the factor that converts an eigenvalue of Z'Z to a variance of x.
  double to_variance() const { return 1 / (double(scale_) * scale_ * double(x_.all_rows() - 1)); }

  /// out = Z in.
  void times(Block<const T> in, Block<T> out) const {
    if (x_.is_sparse()) {
      Buffer<T> shift(1, in.cols);
      multiply(shift.view(), mean_.view(), in);
      return sparse_times(x_.sparse(), in, out, [&](Index) { return T{1}; }, shift.view());
    }
    run_team(team_size(x_), [&](const Worker& worker) {
      for_each_centred(worker.share(rows()), cached_rows(),
                       [&](Range range, Block<T> z) { multiply(out.row_range(range), z, in); });
    });
  }

  /// out = Z' in.
  void transposed_times(Block<const T> in, Block<T> out) const {
    if (!x_.is_sparse()) {
      return sum_over_blocks(out, [&](Range range, Block<T> z, Block<T> sum, Buffer<T>&) {
        multiply(sum, transposed(z), in.row_range(range), {.keep = 1});
      });
    }
    std::call_once(transposed_->is_made, [&] { transposed_->rows = transpose(x_.sparse()); });
    Buffer<T> sums(1, in.cols);
    sum_columns({0, in.rows}, {0, in.cols}, sums.view(), [=](Cells<T> at) { return at(in); });
    sparse_times(transposed_->rows, in, out, [&](Index c) { return mean_(0, c); }, sums.view());
  }

  /// out = Z'Z in. Dense rows are read once.
  void scatter_times(Block<const T> in, Block<T> out) {
    if (x_.is_sparse()) {
      times(in, between_.resize(rows(), in.cols));
      transposed_times(between_.view(), out);
    } else {
      sum_over_blocks(out, [&](Range, Block<T> z, Block<T> sum, Buffer<T>& scratch) {
        multiply(scratch.resize(z.rows, in.cols), z, in);
        multiply(sum, transposed(z), scratch.view(), {.keep = 1});
      });
    }
    x_.shard().sum(out);
  }

  /// out = Z Z' in.
  void gram_times(Block<const T> in, Block<T> out) {
    transposed_times(in, between_.resize(cols(), in.cols));
    times(between_.view(), out);
  }

  /// The lower triangle of Z'Z. Runs of rows are summed in T, and the runs in double.
  Buffer<double> scatter() const {
    if (x_.is_sparse() && near_origin_ && x_.shard().communicator == nullptr &&
        detail::has_few_pairs(x_.sparse())) {
      return scatter_of_pairs();
    }
    constexpr Index run = 8192;
    constexpr double max_bytes = 1U << 30U;
    const Index size = cols();
    const double square = double(size) * double(size);
    const auto affordable = static_cast<Index>(std::max(2.0, max_bytes / (square * sizeof(T))));
    const int threads = team_size(double(rows()) * (square / 2 + pass_cost * double(x_.widest())),
                                  std::min(affordable, divide_up(rows(), 64)));
    Buffer<double> total(size, size, 0);
    std::vector<Buffer<T>> parts(threads);
    run_team(threads, [&](const Worker& worker) {
      const auto local_sum = parts[worker.rank()].resize(size, size);
      for_each_chunk({0, rows()}, run * worker.size(), [&](Range round) {
        fill(local_sum, 0);
        const Range share = worker.share(round.size());
        for_each_centred({round.begin + share.begin, round.begin + share.end}, x_.block_rows(),
                         [&](Range, Block<T> z) { lower_gram(local_sum, z, 1); });
        worker.wait();
        for (Index r = worker.rank(); r < size; r += worker.size()) {
          for (int p = 0; p < worker.size(); ++p)
            add_row(parts[p].view().row(r), r + 1, &total(r, 0));
        }
        worker.wait();
      });
    });
    x_.shard().sum(total.view());
    return total;
  }

 private:
  struct Transposed {
    std::once_flag is_made;
    BasicSparseMatrix<T> rows;
  };

  static void add_row(const T* row, Index count, double* sum) {
#pragma omp simd
    for (Index c = 0; c < count; ++c) sum[c] += row[c];
  }

  // Accumulates each sparse row's outer product, and centres afterwards.
  Buffer<double> scatter_of_pairs() const {
    Buffer<double> total(cols(), cols(), 0);
    std::vector<double> sums(cols());
    const double scale = scale_;
    for (Index r = 0; r < rows(); ++r) {
      const auto row = x_.sparse().row(r);
      for (Index i = 0; i < row.size; ++i) {
        const double value = row.values[i] * scale;
        double* products = &total(row.columns[i], 0);
        sums[row.columns[i]] += value;
        for (Index j = 0; j <= i; ++j) products[row.columns[j]] += value * (row.values[j] * scale);
      }
    }
    for (Index r = 0; r < cols(); ++r) {
      const double mean = sums[r] / double(rows());
      for (Index c = 0; c <= r; ++c) total(r, c) -= mean * sums[c];
    }
    return total;
  }

  // A thin product reads its block more than once, so the block should fit in cache.
  Index cached_rows() const { return std::clamp<Index>(100'000 / cols() / 12 * 12, 24, 240); }

  template <class Visit>
  void for_each_centred(Range range, Index length, Visit&& visit) const {
    Buffer<T> scratch;
    Buffer<T> centred;
    for_each_chunk(range, length, [&](Range chunk) {
      shift_and_scale(x_.block(chunk, scratch), mean_.view(), scale_,
                      centred.resize(chunk.size(), cols()));
      visit(chunk, centred.view());
    });
  }

  template <class Add>
  void sum_over_blocks(Block<T> out, Add&& add) const {
    sum_over_team(team_size(x_), out, [&](const Worker& worker, Block<T> sum) {
      Buffer<T> scratch;
      for_each_centred(worker.share(rows()), cached_rows(),
                       [&](Range range, Block<T> z) { add(range, z, sum, scratch); });
    });
  }

  // Computes out[r] = (a[r] * in - weight(r) * shift) * scale.
  template <class Weight>
  void sparse_times(const BasicSparseMatrix<T>& a, Block<const T> in, Block<T> out, Weight weight,
                    Block<const T> shift) const {
    const double cost =
        pass_cost * double(in.cols) * (1 + double(a.non_zeros()) / double(a.rows()));
    run_team(team_size(cost * double(a.rows()), a.rows()), [&](const Worker& worker) {
      // Round-robin, since rows with many entries tend to be adjacent.
      for_each_chunk({0, a.rows()}, 64, [&](Range chunk) {
        if (chunk.begin / 64 % worker.size() != worker.rank()) return;
        multiply(out.row_range(chunk), a, chunk, in);
        for_cells<T>(chunk, {0, out.cols}, [=, scale = scale_](Cells<T> at) {
          at.store(out, (at(out) - at.column(shift) * weight(at.row)) * scale);
        });
      });
    });
  }

  Rows<T> x_;
  Buffer<T> mean_;
  T scale_ = 1;
  bool near_origin_ = true;  // so centring after the product causes little cancellation
  std::unique_ptr<Transposed> transposed_ = std::make_unique<Transposed>();
  Buffer<T> between_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
