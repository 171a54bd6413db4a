#pragma once

#include <array>

#include "layerwise/kernels/linalg/panel.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Computes out = scale * a * b + keep * out for results with few rows or columns, where OpenBLAS's
// packing of both operands is not amortised. The left operand is read in place, and the next panel
// of the right one is prefetched.
template <Real T>
class PanelProduct {
  using V = Pack<T>;

 public:
  static void multiply(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, T scale, T keep) {
    alignas(64) std::array<T, max_depth * width> storage;
    const Index depth = even_chunk_size(a.cols(), max_depth);
    for_each_chunk({0, out.rows}, round_up(even_chunk_size(out.rows, max_rows), 6),
                   [&](Range rows) {
                     for_each_chunk({0, a.cols()}, depth, [&](Range inner) {
                       for_each_chunk({0, out.cols}, width, [&](Range cols) {
                         const Block<T> panel{storage.data(), inner.size(), width, width};
                         pack_panel<width>(b.part(inner, cols), panel);
                         const auto ahead =
                             cols.end < out.cols
                                 ? b.part(inner, {cols.end, std::min(cols.end + width, out.cols)})
                                 : b.part({inner.end % a.cols(),
                                           std::min(inner.end % a.cols() + depth, a.cols())},
                                          {0, std::min(width, out.cols)});
                         by_panel(out.row_range(rows).col_range(cols), a.part(rows, inner),
                                  panel.data, {scale, inner.begin == 0 ? keep : T{1}}, ahead.block);
                       });
                     });
                   });
  }

 private:
  static constexpr int packs = 2;  // six rows of them fill the registers
  static constexpr auto width = static_cast<Index>(packs * V::size);
  static constexpr Index max_depth = 256;  // a panel fills half of L1
  static constexpr Index max_rows = 264;   // these rows of `a` fill half of L2

  struct Weights {
    T scale, keep;
  };

  [[gnu::noinline]] static void by_panel(Block<T> out, GemmOperand<T> a, const T* panel,
                                         Weights weights, Block<const T> ahead) {
    const Index share = divide_up(6 * ahead.rows, out.rows);
    for (Index r = 0, done = 0; r < out.rows; done += share) {
      prefetch(ahead, {done, done + share});
      const Index left = out.rows - r;
      const bool six = left > 8 || left == 5 || left == 6;
      const Range rows{r, r + std::min<Index>(left, six ? 6 : 4)};
      const auto run = 2 * out.cols > width ? (six ? tile<6, packs> : tile<4, packs>)
                                            : (six ? tile<6, packs / 2> : tile<4, packs / 2>);
      run(out.row_range(rows), a.part(rows, {0, a.cols()}), panel, weights);
      r = rows.end;
    }
  }

  // If `out` has fewer than `Rows` rows, its last row is computed redundantly.
  template <int Rows, int Packs>
  [[gnu::flatten]] static void tile(const Block<T>& out, const GemmOperand<T>& a, const T* panel,
                                    Weights weights) {
    const Index across = a.transposed ? a.block.stride : 1;
    std::array<const T*, Rows> lines;
    std::array<std::array<V, Packs>, Rows> sums;
#pragma GCC unroll 6
    for (Index r = 0; r < Rows; ++r) {
      const Index row = std::min(r, out.rows - 1);
      lines[r] = a.transposed ? a.block.data + row : a.block.row(row);
      __builtin_prefetch(out.row(row), 1);
      __builtin_prefetch(out.row(row) + out.cols - 1, 1);
#pragma GCC unroll 4
      for (int p = 0; p < Packs; ++p) sums[r][p] = V(0);
    }
    const T* const end = panel + a.cols() * width;
#pragma GCC unroll 4
    for (Index k = 0; panel != end; panel += width, k += across) {
#pragma GCC unroll 6
      for (int r = 0; r < Rows; ++r) {
        const V left(lines[r][k]);
#pragma GCC unroll 4
        for (int p = 0; p < Packs; ++p) {
          sums[r][p] = xsimd::fma(left, V::load_aligned(panel + p * V::size), sums[r][p]);
        }
      }
    }
    const Block<T> to = out;
#pragma GCC unroll 4
    for (Index p = 0; p < Packs; ++p) {
      const Index col = p * Cells<T>::width;
#pragma GCC unroll 6
      for (Index r = 0; r < Rows; ++r) {
        const Cells<T> at{r, col, std::min(to.cols - col, Cells<T>::width)};
        if (r >= to.rows || at.count <= 0) break;
        const V sum = sums[r][p] * weights.scale;
        at.store(to, weights.keep == 0 ? sum : sum + at(to) * weights.keep);
      }
    }
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
