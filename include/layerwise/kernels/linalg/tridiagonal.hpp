#pragma once

#include <array>
#include <limits>
#include <vector>

#include "layerwise/kernels/linalg/product.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Householder tridiagonalisation of a symmetric matrix, A = Q T Q', from the last row up. LAPACK's
// routine is serial and makes two passes per reflection. This one is parallel, fuses the passes,
// and keeps each row in one thread's cache.
template <Real T>
class Tridiagonal {
  using V = Pack<T>;

 public:
  // `lower` must be zero above its diagonal, and scaled so that its entries are about 1 at most.
  explicit Tridiagonal(Buffer<T> lower)
      : diagonal(lower.rows()), off_diagonal(lower.rows()), a_(std::move(lower)), taus_(a_.rows()) {
    const Index n = a_.rows();
    const int threads = team_size(double(n) * double(n) * double(n), n / 160);
    Buffer<T> images(2 * threads, n, 0);
    run_team(threads, [&](const Worker& worker) { reduce(worker, images.view()); });
  }

  // Transforms the columns of `z` from eigenvectors of T to eigenvectors of A.
  void back_transform(Block<T> z) const {
    const auto transform_columns = [&](Range local_range) {
      Buffer<T> overlaps;
      Buffer<T> amounts;
      for_each_chunk({1, z.rows}, 48, [&](Range chunk) {
        const auto reflectors = a_.view().row_range(chunk).col_range({0, chunk.end - 1});
        const auto part = z.top(reflectors.cols).col_range(local_range);
        const auto y = amounts.resize(reflectors.rows, part.cols);
        multiply(y, reflectors, part);
        multiply(overlaps.resize(y.rows, y.rows), reflectors, transposed(reflectors));
        // Corrects each reflection's coefficients for the preceding reflections.
        for_cells(y, [&](Cells<T> at) {
          V left = at(y);
          for (Index j = 0; j < at.row; ++j) left -= at.load(y.row(j)) * overlaps(at.row, j);
          at.store(y, left * taus_[chunk.begin + at.row]);
        });
        multiply(part, transposed(reflectors), y, {.scale = -1, .keep = 1});
      });
    };
    parallel_ranges(z.cols, double(z.rows) * double(z.rows), transform_columns, 16);
  }

  std::vector<T> diagonal;
  std::vector<T> off_diagonal;  // entry i joins rows i and i + 1

 private:
  // The previous reflection subtracts v w' + w v' from the matrix. The next has direction u, and
  // `image` is A u.
  struct Vectors {
    T *v, *w, *u, *image;
  };

  // Every thread computes the vectors redundantly, so each row needs only one barrier.
  void reduce(const Worker& worker, Block<T> images) {
    const Index n = a_.rows();
    Buffer<T> own(3, round_up(n, V::size), 0);
    Vectors s{&own(0, 0), &own(1, 0), &own(2, 0), nullptr};
    for (Index i = n - 1; i >= 0; --i) {
      for_packs(i + 1, [=, row = &a_(i, 0), vi = s.v[i], wi = s.w[i]](Cells<T> at) {
        at.store(s.u, at.load(row) - at.load(s.w) * vi - at.load(s.v) * wi);
      });
      if (worker.rank() == 0) diagonal[i] = s.u[i];
      if (i == 0) return;
      std::fill(s.u + i, s.u + round_up(i + 1, V::size), T{0});
      const auto [tau, length] = make_reflector(s.u, i);

      const auto parts = images.row_range({i % 2 * worker.size(), (i % 2 + 1) * worker.size()});
      s.image = parts.row(worker.rank());
      std::fill_n(s.image, round_up(i, V::size), T{0});
      for (Index first = Index{8} * worker.rank(); first < i; first += Index{8} * worker.size()) {
        for_each_chunk({first, std::min(first + 8, i)}, 2, [&](Range rows) {
          rows.size() == 2 ? sweep<2>(rows.begin, s) : sweep<1>(rows.begin, s);
        });
      }
      worker.wait();

      finish_reflection(parts.col_range({0, i}), tau, s);
      if (worker.rank() > 0) continue;
      off_diagonal[i - 1] = length;
      taus_[i] = tau;
      std::fill(std::copy_n(s.v, i, &a_(i, 0)), &a_(i, 0) + n, T{0});
    }
  }

  // Whole packs, since the rows are padded.
  static void for_packs(Index count, auto visit) {
    for_cells<T>({0, 1}, {0, round_up(count, V::size)}, visit);
  }

  static T dot(const T* a, const T* b, Index count) {
    V sum(0);
    for_packs(count, [&](Cells<T> at) { sum += at.load(a) * at.load(b); });
    return sum_lanes<T>(sum);
  }

  // Replaces x with the Householder vector u for which x - tau u u' x is zero except for its last
  // element. Returns tau and that element.
  static std::pair<T, T> make_reflector(T* x, Index count) {
    constexpr T epsilon = std::numeric_limits<T>::epsilon();
    const T last = x[count - 1];
    const T norm = std::sqrt(dot(x, x, count));
    if (norm < epsilon * epsilon) return {0, last};
    const T length = -std::copysign(norm, last);
    for_packs(count, [=, by = 1 / (last - length)](auto at) { at.store(x, at.load(x) * by); });
    x[count - 1] = 1;
    return {(length - last) / length, length};
  }

  static void finish_reflection(Block<const T> parts, T tau, Vectors& s) {
    std::swap(s.u, s.v);
    for_packs(parts.cols, [=](Cells<T> at) {
      V sum(0);
      for (Index p = 0; p < parts.rows; ++p) sum += at.load(parts.row(p));
      at.store(s.w, sum * tau);
    });
    for_packs(parts.cols, [=, by = tau / 2 * dot(s.w, s.v, parts.cols)](Cells<T> at) {
      at.store(s.w, at.load(s.w) - at.load(s.v) * by);
    });
  }

  // Applies the last reflection to `Count` rows, and adds their part of the next one's image.
  template <int Count>
  [[gnu::flatten]] void sweep(Index first, const Vectors s) {
    struct Row {
      T* cells;
      V v, w, u, sum;
    };
    std::array<Row, Count> rows;
    for (Index r = first; r < first + Count; ++r) {
      rows[r - first] = {&a_(r, 0), V(s.v[r]), V(s.w[r]), V(s.u[r]), V(0)};
    }
    const auto visit = [&](Cells<T> at, auto counted) {
      const V v = at.load(s.v);
      const V w = at.load(s.w);
      const V u = at.load(s.u);
      V image = at.load(s.image);
#pragma GCC unroll 2
      for (Index r = 0; r < Count; ++r) {
        Row& row = rows[r];
        const V value = at.load(row.cells) - row.v * w - row.w * v;
        at.store(row.cells, value);
        row.sum += counted(value, r) * u;
        image += counted(value, r) * row.u;
      }
      at.store(s.image, image);
    };
    const Index edge = first / Cells<T>::width * Cells<T>::width;
    for_packs(edge, [&](Cells<T> at) { visit(at, [](V value, Index) { return value; }); });
    // Each of the two sums takes half of the diagonal, and masks what is beyond it, which may be
    // NaN.
    visit({0, edge}, [&](V value, Index r) {
      const V share = T(first + r - edge) + T(0.5) - lane_numbers<T>();
      return math::select(share > V(0), value * math::min(share, V(1)), V(0));
    });
    for (Index r = 0; r < Count; ++r) s.image[first + r] += sum_lanes<T>(rows[r].sum);
  }

  Buffer<T> a_;  // at the end, row i holds the direction of reflection i
  std::vector<T> taus_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
