#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <vector>

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// For each query, a sorted list of the k nearest rows so far, by squared distance and then row
// index.
template <Real T>
class TopKBuffers {
 public:
  struct Entry {
    std::uint32_t row;
    T distance;

    // The bit pattern of a non-negative float is monotonic in its value.
    std::uint64_t key() const {
      return std::uint64_t{std::bit_cast<std::uint32_t>(float(distance))} << 32U | row;
    }

    bool operator<(const Entry& other) const {
      if constexpr (std::same_as<T, float>) return key() < other.key();
      return distance < other.distance || (distance == other.distance && row < other.row);
    }
  };

  TopKBuffers(Index queries, Index length)
      : length_(length),
        entries_(queries * length, {UINT32_MAX, std::numeric_limits<T>::infinity()}) {}

  std::span<const Entry> of(Index query) const {
    return std::span(entries_).subspan(query * length_, length_);
  }

  // Inserts `entry` if it is among the k nearest, and returns whether it was.
  bool offer(Index query, Entry entry) {
    Entry* const first = &entries_[query * length_];
    Entry* slot = first + length_ - 1;
    if (!(entry < *slot)) return false;
    // Insertion sort, in strides of 16 first for long lists.
    Entry* const last = slot;
    while (slot - first >= 16 && entry < slot[-16]) slot -= 16;
    if (slot != last) std::copy_backward(slot, last, last + 1);
    for (; slot > first && entry < slot[-1]; --slot) *slot = slot[-1];
    *slot = entry;
    return true;
  }

 private:
  Index length_;
  std::vector<Entry> entries_;
};

// A tile of a few hundred rows, compared with queries by one matrix product. The product only
// prunes, with a margin for rounding. The remaining distances are computed from differences, so the
// result is independent of the BLAS and the batch, and a duplicate is at exactly 0.
template <Real T>
class RowTile {
  using V = Pack<T>;
  static constexpr Index run = 64;  // rows that are filtered at once

 public:
  static constexpr Index max_rows = 384;

  struct Scratch {
    Buffer<T> centred, products;
  };

  RowTile(Block<const T> all, std::span<const Index> numbers)
      : numbers_(numbers.begin(), numbers.end()),
        rows_(size(), all.cols),
        columns_(all.cols, size()),
        norms_(1, size()),
        mean_(1, all.cols),
        shrink_(1 - 2 * T(all.cols + 8) * std::numeric_limits<T>::epsilon()) {
    for (Index r = 0; r < size(); ++r) std::copy_n(all.row(numbers[r]), all.cols, &rows_(r, 0));
    sum_columns<T>({0, size()}, {0, all.cols}, mean_.view(),
                   [rows = rows_.view(), n = T(size())](auto at) { return at(rows) / n; });
    Buffer<T> centred(size(), all.cols);
    for (Index r = 0; r < size(); ++r) norms_(0, r) = centre(&rows_(r, 0), &centred(r, 0));
    copy_transposed(centred.view(), columns_.view());
  }

  Index size() const { return std::ssize(numbers_); }

  // Offers this tile's rows to the top-k lists of the queries `chosen`.
  void search(Block<const T> queries, std::span<const Index> chosen, TopKBuffers<T>& lists,
              Scratch& scratch) const {
    // Each product may repack the tile, which for wide rows costs more than leaving L1.
    constexpr Index largest_batch = 192;
    const Index batch = std::clamp<Index>(rows_.cols() / 48 * 48, 48, largest_batch);
    std::array<T, largest_batch> norms{};
    // Rows are accessed randomly, so prefetch the tile if many queries will use it.
    for (Index r = 0; r < size() && chosen.size() >= 8; ++r) {
      for (Index c = 0; c < rows_.cols(); c += 64 / sizeof(T))
        __builtin_prefetch(&rows_(r, c), 0, 2);
    }
    for_each_chunk({0, std::ssize(chosen)}, batch, [&](Range chunk) {
      const auto query_indices = chosen.subspan(chunk.begin, chunk.size());
      const auto centred = scratch.centred.resize(chunk.size(), queries.cols);
      const auto products = scratch.products.resize(chunk.size(), size());
      for (Index i = 0; i < chunk.size(); ++i)
        norms[i] = centre(queries.row(query_indices[i]), centred.row(i));
      multiply(products, centred, columns_.view(), {.scale = -2});
      for (Index i = 0; i < chunk.size(); ++i) {
        offer(queries.row(query_indices[i]), norms[i], products.row(i), lists, query_indices[i]);
      }
    });
  }

 private:
  // Writes the centred `row` to `out`, and returns a slight underestimate of its squared norm.
  T centre(const T* row, T* out) const {
    V squares(0);
    for_cells<T>({0, 1}, {0, rows_.cols()}, [&squares, row, out, from = &mean_(0, 0)](auto at) {
      const V difference = at.load(row) - at.load(from);
      at.store(out, difference);
      squares += difference * difference;
    });
    return shrink_ * sum_lanes<T>(squares);
  }

  // Filters, computes distances and inserts in separate loops, so that mispredicted branches do not
  // wait for arithmetic.
  void offer(const T* query, T norm, const T* products, TopKBuffers<T>& lists, Index list) const {
    std::array<typename TopKBuffers<T>::Entry, run> passed;
    for (Range chunk; chunk.end < size();) {
      const T furthest = lists.of(list).back().distance;
      // Until the list is full, no row is ruled out.
      chunk = {chunk.end, std::min(size(), chunk.end + (std::isinf(furthest) ? 16 : run))};
      std::uint64_t far = 0;
      for_cells<T>(
          {0, 1}, chunk, [&far, furthest, norm, products, chunk, norms = &norms_(0, 0)](auto at) {
            far |=
                std::uint64_t{lane_mask<T>(at.load(products) + at.load(norms) + norm > V(furthest))}
                << (at.col - chunk.begin);
          });
      Index count = 0;
      for (auto near = ~far & ~std::uint64_t{0} >> (run - chunk.size()); near != 0;
           near &= near - 1) {
        const Index r = chunk.begin + std::countr_zero(near);
        passed[count++] = {numbers_[r], squared_distance(query, &rows_(r, 0), rows_.cols())};
      }
      for (Index i = 0; i < count; ++i) lists.offer(list, passed[i]);
    }
  }

  std::vector<std::uint32_t> numbers_;
  Buffer<T> rows_;
  Buffer<T> columns_;  // centred
  Buffer<T> norms_;
  Buffer<T> mean_;
  T shrink_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
