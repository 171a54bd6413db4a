#pragma once

#include <immintrin.h>

#include <cstdint>

#include "layerwise/kernels/linalg/product.hpp"

// These functions are compiled for AVX-512 BF16 regardless of the program's flags, and are called
// only if the processor supports it.
#define LAYERWISE_BFLOAT16_CODE gnu::target("avx512f,avx512bw,avx512bf16")

namespace layerwise::inline LAYERWISE_ABI::detail {

// A GEMM operand packed as bfloat16. Each 32-bit element holds two values that are adjacent along
// the inner dimension, as the dot-product instruction requires. Padding is zero.
struct PackedBfloat16 {
  static constexpr Index lanes = 16;
  static constexpr Index panel = 64;  // columns that are stored together

  std::uint32_t* data;
  Index rows, cols, row_stride, panel_stride;

  std::uint32_t* at(Index row, Index col) const {
    return data + col / panel * panel_stride + row * row_stride + col % panel;
  }
};

inline __mmask16 first_lanes(Index count) {
  return static_cast<__mmask16>(
      (1U << unsigned(std::clamp<Index>(count, 0, PackedBfloat16::lanes))) - 1U);
}

// With `Inside`, the caller knows that no lane is past an edge.
template <bool Inside>
[[LAYERWISE_BFLOAT16_CODE, gnu::always_inline]] inline __m512 load_lanes(Block<const float> from,
                                                                         Index row, Index col) {
  if constexpr (Inside) return _mm512_loadu_ps(&from(row, col));
  if (row >= from.rows || col >= from.cols) return _mm512_setzero_ps();
  return _mm512_maskz_loadu_ps(first_lanes(from.cols - col), &from(row, col));
}

// The permutation that interleaves the lanes of two vectors, for 16-bit or 32-bit words.
template <class Word, Word First, Word Offset>
inline constexpr auto zip_order = [] {
  std::array<Word, 64 / sizeof(Word)> order{};
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = Word(First + i / 2 + i % 2 * Offset);
  return order;
}();

// Loads 16 pairs of vertically adjacent values if `Down`, or else horizontally adjacent ones. `row`
// and `col` count pairs.
template <bool Down, bool Inside>
[[LAYERWISE_BFLOAT16_CODE, gnu::always_inline]] inline __m512i load_pairs(Block<const float> from,
                                                                          Index row, Index col,
                                                                          float scale) {
  const Index r = Down ? 2 * row : row;
  const Index c = Down ? col : 2 * col;
  const __m512 low = load_lanes<Inside>(from, r, c);
  const __m512 high =
      load_lanes<Inside>(from, Down ? r + 1 : r, Down ? c : c + PackedBfloat16::lanes);
  const auto both = __m512i(_mm512_cvtne2ps_pbh(high * scale, low * scale));
  if constexpr (!Down) return both;
  return _mm512_permutexvar_epi16(_mm512_loadu_si512(zip_order<std::uint16_t, 0, 16>.data()), both);
}

// Transposes a 16 x 16 tile of pairs, by four perfect shuffles.
template <bool Down, bool Inside>
[[LAYERWISE_BFLOAT16_CODE, gnu::always_inline]] inline void transpose_tile(Block<const float> from,
                                                                           Index row, Index col,
                                                                           float scale,
                                                                           PackedBfloat16 to) {
  const __m512i low = _mm512_loadu_si512(zip_order<std::uint32_t, 0, 16>.data());
  const __m512i high = _mm512_loadu_si512(zip_order<std::uint32_t, 8, 16>.data());
  __m512i rounds[5][16];  // NOLINT(modernize-avoid-c-arrays): std::array drops their alignment
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i) rounds[0][i] = load_pairs<Down, Inside>(from, row + i, col, scale);
#pragma GCC unroll 64
  for (int k = 0; k < 64; ++k) {
    const __m512i* last = rounds[k / 16] + k % 16 / 2;
    rounds[k / 16 + 1][k % 16] =
        _mm512_permutex2var_epi32(last[0], k % 2 == 0 ? low : high, last[8]);
  }
  std::uint32_t* corner = to.at(col, row);  // NOLINT(readability-suspicious-call-argument)
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i) {
    if (!Inside && col + i >= to.rows) break;
    _mm512_mask_storeu_epi32(corner + i * to.row_stride, first_lanes(Inside ? 16 : to.cols - row),
                             rounds[4][i]);
  }
}

template <bool Down>
[[LAYERWISE_BFLOAT16_CODE]] void pack_transposed(Block<const float> from, float scale,
                                                 PackedBfloat16 to) {
  const Index rows = Down ? from.rows / 2 : from.rows;
  const Index cols = Down ? from.cols : from.cols / 2;
  for (Index row = 0; row < to.cols; row += PackedBfloat16::lanes) {
    for (Index col = 0; col < to.rows; col += PackedBfloat16::lanes) {
      if (row + PackedBfloat16::lanes <= rows && col + PackedBfloat16::lanes <= cols) {
        transpose_tile<Down, true>(from, row, col, scale, to);
      } else {
        transpose_tile<Down, false>(from, row, col, scale, to);
      }
    }
  }
}

template <bool Down>
[[LAYERWISE_BFLOAT16_CODE]] void pack_untransposed(Block<const float> from, float scale,
                                                   PackedBfloat16 to) {
  const Index rows = Down ? from.rows / 2 : from.rows;
  const Index cols = Down ? from.cols : from.cols / 2;
  for (Index row = 0; row < to.rows; ++row) {
    Index col = 0;
    for (; row < rows && col + PackedBfloat16::lanes <= cols; col += PackedBfloat16::lanes) {
      _mm512_storeu_si512(to.at(row, col), load_pairs<Down, true>(from, row, col, scale));
    }
    for (; col < to.cols; col += PackedBfloat16::lanes) {
      _mm512_mask_storeu_epi32(to.at(row, col), first_lanes(to.cols - col),
                               load_pairs<Down, false>(from, row, col, scale));
    }
  }
}

// Packs `scale` * `a` as a left operand: row-major and contiguous.
inline PackedBfloat16 pack_left_operand(GemmOperand<float> a, float scale,
                                        Buffer<std::uint32_t>& storage) {
  const Index depth = divide_up(a.cols(), 2);
  const PackedBfloat16 to{storage.resize(1, a.rows() * depth).data, a.rows(), depth, depth,
                          PackedBfloat16::panel};
  a.transposed ? pack_transposed<true>(a.block, scale, to)
               : pack_untransposed<false>(a.block, scale, to);
  return to;
}

// Allocates a packed right operand, in column panels: oneDNN's layout BA16a64b2a.
inline PackedBfloat16 allocate_right_operand(GemmOperand<float> b, Buffer<std::uint32_t>& storage) {
  const Index depth = round_up(divide_up(b.rows(), 2), PackedBfloat16::lanes);
  const Index cols = round_up(b.cols(), PackedBfloat16::panel);
  return {storage.resize(1, depth * cols).data, depth, cols, PackedBfloat16::panel,
          depth * PackedBfloat16::panel};
}

// Packs a rectangle of `b` into `packed`. Its bounds must be multiples of the panel width, or edges
// of `b`.
inline void pack_right_operand(GemmOperand<float> b, Range rows, Range cols,
                               PackedBfloat16 packed) {
  const PackedBfloat16 to{packed.at(rows.begin / 2, cols.begin),
                          round_up(divide_up(rows.size(), 2), PackedBfloat16::lanes),
                          round_up(cols.size(), PackedBfloat16::panel), packed.row_stride,
                          packed.panel_stride};
  const auto from = b.part(rows, cols).block;
  b.transposed ? pack_transposed<false>(from, 1, to) : pack_untransposed<true>(from, 1, to);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail

#undef LAYERWISE_BFLOAT16_CODE
