#include <cblas.h>  // must not clash with the library's headers

#include "layerwise/kernels/linalg/zero_skipping.hpp"
#include "support.hpp"

namespace kernels_test {

using namespace layerwise;
using namespace support;

// At some cells of `out`, against the product blended into ones.
double largest_error(Block<const float> out, GemmOperand<float> a, GemmOperand<float> b,
                     Blend blend, Random random) {
  double worst = 0;
  for (Index probe = 0; probe < 100; ++probe) {
    const Index r = probe == 0 ? out.rows - 1 : random.fork(1).below(out.rows, probe);
    const Index c = probe == 0 ? out.cols - 1 : random.fork(2).below(out.cols, probe);
    double sum = 0;
    for (Index i = 0; i < a.cols(); ++i) {
      sum +=
          *a.part({r, r + 1}, {i, i + 1}).block.data * *b.part({i, i + 1}, {c, c + 1}).block.data;
    }
    worst = std::max(worst, std::abs(out(r, c) - (blend.keep + blend.scale * sum)));
  }
  return worst;
}

TEST_CASE("products of any shape, form and tiling equal the sums that define them") {
  constexpr std::array<Index, 9> sizes{1, 3, 7, 20, 49, 65, 130, 301, 900};
  for (Index trial = 0; trial < 120; ++trial) {
    const Random random(trial);
    const Index m = sizes[random.below(8, 0)];
    const Index n = sizes[random.below(9, 1)];
    const Index k = sizes[random.below(9, 2)];
    const bool turn_a = trial % 2 == 1;
    const bool turn_b = trial % 4 >= 2;
    const auto a = turn_a ? normal_matrix(k, m, 1) : normal_matrix(m, k, 1);
    const auto b = turn_b ? normal_matrix(n, k, 2) : normal_matrix(k, n, 2);
    const GemmOperand<float> left{block_of(a), turn_a};
    const GemmOperand<float> right{block_of(b), turn_b};
    const float keep = trial % 3 == 0 ? 0.5 : 0;
    // The ways for both families of kernels, whichever this processor has.
    std::vector outs(4, Buffer<float>(m, n, keep == 0 ? NAN : 2));
    detail::multiply_in_parallel(outs[0].view(), left, right, {.scale = -2, .keep = keep});
    const detail::SerialBlas serial;
    detail::multiply_by_packing<float>(outs[1].view(), left, right, -2, keep);
    detail::multiply_by_small_kernels<float>(outs[2].view(), left, right, -2, keep);
    detail::PanelProduct<float>::multiply(outs[3].view(), left, right, -2, keep);
    for (const auto& out : outs) {
      const double error = largest_error(out.view(), left, right, {-2, 2 * keep}, random);
      CHECK_MESSAGE((detail::all_finite(out.view()) && error < 1e-3), m, " x ", n, " x ", k);
    }
  }
}

TEST_CASE_TEMPLATE("a transposed copy has each number at its index, and no other", T, float,
                   double) {
  for (const Index rows : {1, 3, 16, 21, 50}) {
    for (const Index cols : {2, 16, 35}) {
      const auto from = normal_matrix<T>(rows, cols);
      Buffer<T> to(cols + 1, rows + 1, 7);
      detail::copy_transposed(block_of(from), to.top(cols).col_range({0, rows}));
      Index wrong = 0;
      for (Index r = 0; r <= rows; ++r) {
        for (Index c = 0; c <= cols; ++c) {
          wrong += Index(to(c, r) != (r < rows && c < cols ? from(r, c) : 7));
        }
      }
      CHECK_MESSAGE(wrong == 0, rows, " x ", cols);
    }
  }
}

TEST_CASE_TEMPLATE("skipping zeros gives the product that BLAS gives", T, float, double) {
  using Skipping = detail::ZeroSkipping<T>;
  constexpr std::array<Index, 6> sizes{1, 9, 64, 65, 150, 530};
  Skipping skipping;
  for (Index trial = 0; trial < 48; ++trial) {
    const Random random(trial);
    const Index m = sizes[random.below(6, 0)];
    const Index n = sizes[random.below(6, 1)];
    const Index k = sizes[random.below(5, 2)];
    const bool turn_a = trial % 2 == 1;
    const bool turn_b = trial % 4 >= 2;
    const bool left = trial % 8 >= 4;
    auto a = turn_a ? normal_matrix<T>(k, m, 1) : normal_matrix<T>(m, k, 1);
    auto b = turn_b ? normal_matrix<T>(n, k, 2) : normal_matrix<T>(k, n, 2);
    for (T& value : (left ? a : b).storage()) value = value < T(trial % 5 - 2) ? 0 : value;
    const Blend blend{.scale = -2, .keep = trial % 3 == 0 ? 0.5 : 0};
    Buffer<T> expected(m, n, blend.keep == 0 ? NAN : 2);
    Buffer<T> out = expected;
    multiply(expected.view(), {block_of(a), turn_a}, {block_of(b), turn_b}, blend);
    skipping.by_tile(left ? Skipping::Side::left : Skipping::Side::right, out.view(),
                     {block_of(a), turn_a}, {block_of(b), turn_b}, blend.scale,
                     detail::blend_into(out.view(), blend.keep));
    CHECK_MESSAGE(largest_difference(to_matrix(out.view()), to_matrix(expected.view())) <
                      2000 * std::numeric_limits<T>::epsilon(),
                  m, " x ", n, " x ", k);
  }
}

TEST_CASE("a team leaves the thread settings as it found them, and passes an exception on") {
  const int blas = openblas_get_num_threads();
  const int team = omp_get_max_threads();
  const auto fail_on_one = [](const Worker& worker) {
    if (worker.rank() == worker.size() - 1) throw Error("one thread failed");
    worker.wait();
  };
  CHECK_THROWS_CONTAINING(Error, "one thread failed", detail::run_team(3, fail_on_one));
  CHECK(openblas_get_num_threads() == blas);
  CHECK(omp_get_max_threads() == team);
}

TEST_CASE("flushing denormals ends with its scope") {
  volatile float tiny = 1e-38F;
  {
    [[maybe_unused]] const detail::FlushDenormals flush;
  }
  CHECK(tiny / 100 > 0);
}

}  // namespace kernels_test
