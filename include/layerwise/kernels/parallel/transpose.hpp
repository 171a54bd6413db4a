#pragma once

#include <array>
#include <cstring>
#include <utility>

#include "layerwise/core/simd.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Transposes a `Side` x `Side` tile in registers. It uses GNU vector extensions, since xsimd's
// shuffles differ between versions.
template <Real T, int Side = Pack<T>::size>
class TileTransposer {
 public:
  [[gnu::flatten]] static void transpose(const T* from, Index from_stride, T* to, Index to_stride) {
    Lines lines;
#pragma GCC unroll 16
    for (int r = 0; r < Side; ++r) std::memcpy(&lines[r].lanes, from + r * from_stride, bytes);
    // Shuffles within 16 bytes are cheapest, so the 16-byte sub-tiles are transposed first.
    constexpr int small = 16 / sizeof(T);
    lines = shuffled<small, Side>(shuffled<1, small>(lines));
#pragma GCC unroll 16
    for (int r = 0; r < Side; ++r) std::memcpy(to + r * to_stride, &lines[r].lanes, bytes);
  }

 private:
  static constexpr std::size_t bytes = Side * sizeof(T);
  struct Line {
    using Lanes [[gnu::vector_size(bytes)]] = T;
    Lanes lanes;
  };
  using Lines = std::array<Line, Side>;
  using LaneIndices = std::make_integer_sequence<int, Side>;

  // A perfect shuffle of groups of `Grain` elements within spans of `Span`. Applied to both rows
  // and lanes log2(Span / Grain) times, it transposes the groups within each span.
  template <int Grain, int Span>
  struct Shuffle {
    static constexpr int half(int index) { return index / Grain % 2; }
    static constexpr int source(int index, int half) {
      return index / Span * Span + half * Span / 2 + index % Span / Grain / 2 * Grain +
             index % Grain;
    }

    static constexpr int pick(int row, int lane) {
      return half(lane) * Side + source(lane, half(row));
    }

    template <int Row, int... Lane>
    static Line line(const Lines& in, std::integer_sequence<int, Lane...> /*lanes*/) {
      const auto& first = in[source(Row, 0)].lanes;
      const auto& second = in[source(Row, 1)].lanes;
      return {__builtin_shufflevector(first, second, pick(Row, Lane)...)};
    }

    template <int... Row>
    static Lines all(const Lines& in, std::integer_sequence<int, Row...> positions) {
      return {line<Row>(in, positions)...};
    }
  };

  template <int Grain, int Span, int Done = Grain>
  static Lines shuffled(const Lines& in) {
    if constexpr (Done == Span) {
      return in;
    } else {
      return shuffled<Grain, Span, 2 * Done>(Shuffle<Grain, Span>::all(in, LaneIndices{}));
    }
  }
};

// At an edge, the last tile overlaps the previous one.
template <Real T>
void transpose_by_tiles(ConstBlock<T> from, Block<T> to) {
  constexpr auto side = static_cast<Index>(Pack<T>::size);
  for_each_chunk({0, from.rows}, 16, [=](Range strip) {
    for (Index col = 0; col < from.cols; col += side) {
      for (Index row = strip.begin; row < strip.end; row += side) {
        const Index r = std::min(row, from.rows - side);
        const Index c = std::min(col, from.cols - side);
        TileTransposer<T>::transpose(&from(r, c), from.stride, &to(c, r), to.stride);
      }
    }
  });
}

template <class From, Real To>
void copy_transposed(Block<From> from, Block<To> to) {
  if constexpr (std::same_as<std::remove_const_t<From>, To>) {
    if (std::min(from.rows, from.cols) >= Index(Pack<To>::size)) {
      return detail::transpose_by_tiles(from, to);
    }
  }
  for_each_chunk({0, from.rows}, 16, [&](Range rows) {
    for (Index c = 0; c < from.cols; ++c) {
      for (Index r = rows.begin; r < rows.end; ++r) to(c, r) = static_cast<To>(from(r, c));
    }
  });
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
