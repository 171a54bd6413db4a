#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "layerwise/core/numbers.hpp"
#include "layerwise/core/xtensor.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <class T>
using Matrix = xt::xtensor<T, 2>;

template <class T>
using Vector = xt::xtensor<T, 1>;

/// A read-only xtensor view of contiguous rows, which xt::linalg accepts without a copy.
template <class T>
using MatrixView =
    xt::xtensor_adaptor<xt::xbuffer_adaptor<const T*, xt::no_ownership, std::allocator<T>>, 2,
                        xt::layout_type::row_major>;

namespace detail {

constexpr Index divide_up(Index count, Index divisor) { return (count + divisor - 1) / divisor; }

constexpr Index round_up(Index count, Index multiple) {
  return divide_up(count, multiple) * multiple;
}

}  // namespace detail

/// The half-open index range [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }
};

namespace detail {

/// Calls `visit(Range)` on consecutive chunks of `whole`, each of at most `length` indices.
template <std::invocable<Range> Visit>
void for_each_chunk(Range whole, Index length, Visit&& visit) {
  for (Index begin = whole.begin; begin < whole.end; begin += length) {
    visit(Range{begin, std::min(begin + length, whole.end)});
  }
}

}  // namespace detail

/// A non-owning, strided, row-major matrix view, which is free to slice. Kernels operate on these.
template <class T>
struct Block {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  T* row(Index r) const { return data + r * stride; }
  T& operator()(Index r, Index c) const { return row(r)[c]; }
  Block row_range(Range r) const { return {row(r.begin), r.size(), cols, stride}; }
  Block col_range(Range c) const { return {data + c.begin, rows, c.size(), stride}; }
  Block top(Index count) const { return {data, count, cols, stride}; }

  // NOLINTNEXTLINE(google-explicit-constructor): adds const, as a pointer does
  operator Block<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, rows, cols, stride};
  }
};

/// A read-only Block parameter that does not take part in deducing `T`.
template <class T>
using ConstBlock = Block<const std::type_identity_t<T>>;

/// Returns a view of a row-major container. A vector has one row.
template <class Container>
auto block_of(Container& container) -> Block<std::remove_pointer_t<decltype(container.data())>> {
  const auto cols = static_cast<Index>(container.shape().back());
  const auto rows = container.dimension() == 2 ? static_cast<Index>(container.shape()[0]) : 1;
  return {container.data(), rows, cols, cols};
}

namespace detail {

/// Allocates on 64-byte boundaries through the global operator new, which a program may replace.
template <class T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t alignment{64};

  T* allocate(std::size_t count) {
    if (count > PTRDIFF_MAX / sizeof(T)) throw std::bad_array_new_length();
    return static_cast<T*>(::operator new(count * sizeof(T), alignment));
  }
  void deallocate(T* memory, std::size_t /*count*/) { ::operator delete(memory, alignment); }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <class From, class To>
[[gnu::noinline]] void copy(Block<From> from, Block<To> to) {
  for (Index r = 0; r < from.rows; ++r) {
    const From* source = from.row(r);
    To* target = to.row(r);
    if constexpr (std::same_as<std::remove_const_t<From>, To>) {
      std::copy_n(source, from.cols, target);
    } else {
#pragma omp simd
      for (Index c = 0; c < from.cols; ++c) target[c] = static_cast<To>(+source[c]);
    }
  }
}

template <class T>
[[gnu::noinline]] void fill(Block<T> block, std::type_identity_t<T> value) {
  for (Index r = 0; r < block.rows; ++r) {
    T* row = block.row(r);
#pragma omp simd
    for (Index c = 0; c < block.cols; ++c) row[c] = value;
  }
}

template <class T, std::size_t Rank>
[[gnu::noinline]] void resize(xt::xtensor<T, Rank>& array, std::span<const Index> sizes) {
  std::array<std::size_t, Rank> shape{};
  for (std::size_t axis = 0; axis < Rank; ++axis) shape[axis] = std::size_t(sizes[axis]);
  array.resize(shape);
}

// Requests transparent huge pages: page faults on a large result can cost more than computing it.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t page = 4096;
  if (bytes >= (std::size_t{4} << 20U) && std::align(page, page, memory, bytes) != nullptr) {
    madvise(memory, bytes / page * page, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace detail

/// Returns an uninitialised matrix of shape (rows, cols).
template <class T>
[[gnu::noinline]] Matrix<T> empty_matrix(Index rows, Index cols) {
  auto matrix =
      Matrix<T>::from_shape({static_cast<std::size_t>(rows), static_cast<std::size_t>(cols)});
  detail::prefer_huge_pages(matrix.data(), matrix.size() * sizeof(T));
  return matrix;
}

/// Returns a vector of `size` copies of `value`.
template <class T>
[[gnu::noinline]] Vector<T> filled_vector(Index size, T value) {
  return Vector<T>(typename Vector<T>::shape_type{static_cast<std::size_t>(size)}, value);
}

/// Returns a contiguous copy of `block`.
template <class T>
Matrix<std::remove_const_t<T>> to_matrix(Block<T> block) {
  auto matrix = empty_matrix<std::remove_const_t<T>>(block.rows, block.cols);
  detail::copy(block, block_of(matrix));
  return matrix;
}

/// An owning matrix with padded rows: each row is aligned to a cache line, and the stride is an odd
/// number of lines, so that a column does not map to one cache set.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Index rows, Index cols) { resize(rows, cols); }
  Buffer(Index rows, Index cols, T value) : Buffer(rows, cols) { detail::fill(view(), value); }
  [[gnu::noinline]] Buffer(const Buffer& other) : Buffer(other.rows_, other.cols_) {
    detail::copy(other.view(), view());
  }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }

  /// Reuses the allocation if it is large enough, so that existing views stay valid.
  [[gnu::noinline]] Buffer& operator=(const Buffer& other) {
    if (this != &other) detail::copy(other.view(), resize(other.rows_, other.cols_));
    return *this;
  }

  [[gnu::noinline]] Buffer& operator=(Buffer&& other) noexcept {
    storage_ = std::exchange(other.storage_, {});
    rows_ = std::exchange(other.rows_, 0);
    cols_ = std::exchange(other.cols_, 0);
    stride_ = std::exchange(other.stride_, 0);
    return *this;
  }

  ~Buffer() = default;

  /// Reuses the allocation if it is large enough. The values are unspecified afterwards.
  [[gnu::noinline]] Block<T> resize(Index rows, Index cols) {
    constexpr auto line = static_cast<Index>(64 / sizeof(T));
    const Index stride = (detail::divide_up(cols, line) | 1) * line;
    const auto needed = static_cast<std::size_t>(rows * stride);
    if (needed > storage_.size()) {
      storage_.resize(needed);
      detail::prefer_huge_pages(storage_.data(), needed * sizeof(T));
    }
    rows_ = rows;
    cols_ = cols;
    stride_ = stride;
    return view();
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Block<T> view() { return {storage_.data(), rows_, cols_, stride_}; }
  Block<const T> view() const { return {storage_.data(), rows_, cols_, stride_}; }
  Block<T> top(Index count) { return view().top(count); }
  T& operator()(Index r, Index c) { return view()(r, c); }
  const T& operator()(Index r, Index c) const { return view()(r, c); }

 private:
  xt::uvector<T, detail::CacheLineAllocator<T>> storage_;
  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
};

LAYERWISE_INSTANCE(class Buffer<float>);
LAYERWISE_INSTANCE(class Buffer<double>);
LAYERWISE_INSTANCE(Matrix<float> empty_matrix(Index, Index));
LAYERWISE_INSTANCE(Matrix<double> empty_matrix(Index, Index));
LAYERWISE_INSTANCE(Vector<float> filled_vector(Index, float));
LAYERWISE_INSTANCE(Vector<double> filled_vector(Index, double));

}  // namespace layerwise::inline LAYERWISE_ABI
