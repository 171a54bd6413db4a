#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "layerwise/kernels/linalg/product.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// One thread's matrix products with an operand that is stored dense but is mostly zero, such as the
// output of ReLUs, binary units or masking noise. Each non-zero adds one row of an L1-resident
// panel of the other operand to accumulators in registers.
template <Real T>
class ZeroSkipping {
  using V = Pack<T>;

 public:
  enum class Side { left, right };

  // Returns the operand of a * b whose zeros to skip, or nullopt if BLAS would be faster.
  static std::optional<Side> worthwhile(GemmOperand<T> a, GemmOperand<T> b) {
    const double left = cost(a, b);
    const double right = cost(b.transpose(), a.transpose()) + copy_cost / double(a.cols());
    if (std::min(left, right) >= 1) return {};
    return right < left ? Side::right : Side::left;
  }

  // As `multiply`, to which it falls back unless skipping is faster.
  [[gnu::noinline]] void product(Block<T> out, GemmOperand<T> a, GemmOperand<T> b,
                                 Blend blend = {}) {
    const auto side = worthwhile(a, b);
    if (!side) return multiply(out, a, b, blend);
    by_tile(*side, out, a, b, blend.scale, blend_into(out, blend.keep));
  }

  // Calls `visit(rows, cols, tile)` on each tile of scale * a * b. `out` is only prefetched.
  [[gnu::noinline]] void by_tile(Side side, Block<const T> out, GemmOperand<T> a, GemmOperand<T> b,
                                 double scale, TileVisit<T> visit) {
    // To skip the zeros of b, compute b' * a' and transpose the result.
    const bool is_transposed = side == Side::right;
    const GemmOperand<T> sparse = is_transposed ? b.transpose() : a;
    const GemmOperand<T> dense = is_transposed ? a.transpose() : b;
    const Range inner{0, a.cols()};
    for_each_chunk({0, sparse.rows()}, even_chunk_size(sparse.rows(), tile_rows), [&](Range rows) {
      find_non_zeros(sparse.part(rows, inner));
      for_each_chunk({0, dense.cols()}, width, [&](Range cols) {
        const auto destination = GemmOperand<T>(out, is_transposed).part(rows, cols).block;
        const auto sums = times(dense, cols, rows.size(), T(scale), destination);
        // Narrow tiles, to keep the hardware prefetcher out of other threads' columns.
        for_each_chunk(rows, is_transposed ? width : rows.size(), [&](Range part) {
          const auto tile = sums.row_range({part.begin - rows.begin, part.end - rows.begin});
          if (is_transposed) copy_transposed(tile, transposed_tile_.resize(tile.cols, tile.rows));
          visit(is_transposed ? cols : part, is_transposed ? part : cols,
                is_transposed ? transposed_tile_.view() : tile);
        });
      });
    });
  }

 private:
  using Mask = std::uint64_t;  // of the non-zeros in a run of a row
  static constexpr Index run = mask_size;
  static constexpr std::size_t packs = 8;  // enough accumulators to saturate two FMA units
  static constexpr auto width = static_cast<Index>(packs * V::size);
  static constexpr Index tile_rows = 512;
  static constexpr double copy_cost = 7;  // multiply-adds per element

  // Estimates the time of sparse * dense relative to BLAS.
  static double cost(GemmOperand<T> sparse, GemmOperand<T> dense) {
    if (sparse.rows() < 8 || sparse.cols() < 16 || dense.cols() < width) return 1;
    const double padding = double(round_up(dense.cols(), width)) / double(dense.cols());
    const double time = padding * (0.12 + 1.2 * density(sparse.block)) +
                        copy_cost / double(dense.cols()) + copy_cost / double(dense.rows());
    // Without -march=native, BLAS has wider vectors than this program.
    const double handicap = std::max(1.0, double(blas_vector_bytes()) / sizeof(V));
    // OpenBLAS's small-matrix kernels have no packing cost.
    return handicap * (has_small_kernels() ? 1.3 * time + copy_cost / double(sparse.rows()) : time);
  }

  // Estimates the non-zero fraction from up to 8 rows.
  static double density(Block<const T> block) {
    const Index row_step = divide_up(block.rows, 8);
    const Block<const T> sample{block.data, divide_up(block.rows, row_step), block.cols,
                                row_step * block.stride};
    const auto is_set = [=](Cells<T> at) { return math::select(at(sample) == V(0), V(0), V(1)); };
    return sum_cells<T>({0, sample.rows}, {0, sample.cols}, is_set) /
           double(sample.rows * sample.cols);
  }

  // Resizes `storage`, and returns it as a contiguous block.
  static Block<T> resize_contiguous(Buffer<T>& storage, Index rows, Index cols) {
    return {storage.resize(1, rows * cols).data, rows, cols, cols};
  }

  // Packs `sparse` by runs of columns, and computes the non-zero mask of each row of each run.
  void find_non_zeros(GemmOperand<T> sparse) {
    const Index rows = sparse.rows();
    const auto runs = resize_contiguous(runs_, divide_up(sparse.cols(), run) * rows, run);
    masks_.resize(runs.rows);
    for_each_chunk({0, sparse.cols()}, run, [&](Range inner) {
      const Range run_rows{inner.begin / run * rows, (inner.begin / run + 1) * rows};
      pack_panel<run>(sparse.part({0, rows}, inner), runs.row_range(run_rows));
      for (Index r = run_rows.begin; r < run_rows.end; ++r) {
        masks_[r] = mask_of<T>([&](Index i) { return V::load_aligned(runs.row(r) + i) != V(0); });
      }
    });
  }

  // Multiplies the packed `rows` by at most `width` columns of `dense`, while prefetching the next
  // panel and `destination`.
  Block<T> times(GemmOperand<T> dense, Range cols, Index rows, T scale,
                 Block<const T> destination) {
    const auto sums = resize_contiguous(sums_, rows, width);
    const auto panel = resize_contiguous(panel_, run, width);
    const Index depth = dense.rows();
    for_each_chunk({0, depth}, run, [&](Range inner) {
      pack_panel<width>(dense.part(inner, cols), panel);
      const bool last = inner.end == depth;
      const Range next{inner.end, std::min(inner.end + run, depth)};
      const Index first = inner.begin / run * rows;
      add_panel(sums, &masks_[first], &runs_(0, first * run), panel.data, inner.begin > 0,
                last ? scale : 1, last ? destination : dense.part(next, cols).block);
    });
    return sums.col_range({0, cols.size()});
  }

  // sums = scale * (runs x panel, plus the sums so far if `adds`).
  [[gnu::flatten, gnu::noinline]] static void add_panel(Block<T> sums, const Mask* masks,
                                                        const T* runs, const T* panel, bool adds,
                                                        T scale, Block<const T> ahead) {
    const Index share = divide_up(ahead.rows, sums.rows);
    for (Index r = 0; r < sums.rows; ++r, runs += run) {
      prefetch(ahead, {r * share, (r + 1) * share});
      std::array<V, packs> sum;
#pragma GCC unroll 8
      for (std::size_t p = 0; p < packs; ++p) {
        sum[p] = adds ? V::load_aligned(sums.row(r) + p * V::size) : V(0);
      }
      for (Mask left = masks[r]; left != 0; left &= left - 1) {
        const Index i = std::countr_zero(left);
#pragma GCC unroll 8
        for (std::size_t p = 0; p < packs; ++p) {
          sum[p] = xsimd::fma(V::load_aligned(panel + i * width + p * V::size), V(runs[i]), sum[p]);
        }
      }
#pragma GCC unroll 8
      for (std::size_t p = 0; p < packs; ++p) {
        (sum[p] * scale).store_aligned(sums.row(r) + p * V::size);
      }
    }
  }

  std::vector<Mask> masks_;
  Buffer<T> runs_, panel_, sums_, transposed_tile_;
};

LAYERWISE_INSTANCE(class ZeroSkipping<float>);

}  // namespace layerwise::inline LAYERWISE_ABI::detail
