#include <numbers>

#include "layerwise/kernels/linalg/lanczos.hpp"
#include "support.hpp"

namespace eigen_test {

using namespace layerwise;
using namespace support;

// The largest error in A V = V diag(values), over the first value, or in V'V = I.
template <Real T>
double largest_error(const Matrix<T>& a, const detail::EigenPairs<T>& pairs) {
  const auto v = pairs.vectors.view();
  auto image = empty_matrix<T>(v.rows, v.cols);
  auto gram = empty_matrix<T>(v.cols, v.cols);
  multiply(block_of(image), block_of(a), v);
  multiply(block_of(gram), transposed(v), v);
  double worst = largest_difference(gram, Matrix<double>(xt::eye(v.cols)));
  for (Index r = 0; r < v.rows; ++r) {
    for (Index k = 0; k < v.cols; ++k) {
      worst = std::max(worst, std::abs(image(r, k) - pairs.values[k] * v(r, k)) / pairs.values[0]);
    }
  }
  return worst;
}

TEST_CASE_TEMPLATE("the eigensolver meets a closed form, alone and in a team", T, float, double) {
  const detail::ForcedTeams team(3);
  const double rounding = 100 * std::numeric_limits<T>::epsilon();
  for (const Index n : {1, 2, 7, 16, 33, 100, 330}) {
    auto a = empty_matrix<T>(n, n);
    for (Index i = 0; i < n * n; ++i) a.flat(i) = T(1 + std::min(i / n, i % n));
    const auto pairs = detail::symmetric_eigen<T>(block_of(a), std::min<Index>(n, 40));
    CHECK_MESSAGE(largest_error(a, pairs) < rounding, n);
    for (std::size_t k = 0; k < pairs.values.size(); ++k) {
      const double sine = std::sin(double(2 * k + 1) * std::numbers::pi / double(4 * n + 2));
      CHECK(std::abs(pairs.values[k] - 0.25 / (sine * sine)) < rounding * pairs.values[0]);
    }
  }
}

TEST_CASE("the eigensolver takes any rank and any scale") {
  for (const Index rank : {1, 5, 80}) {
    for (const double scale : {1e-30, 1.0, 1e30}) {
      auto x = normal_matrix(rank, 50);
      for (Index r = 0; r < rank; ++r) x(r, 49) = x(r, 20) = 0;
      auto a = empty_matrix<float>(50, 50);
      multiply(block_of(a), transposed(block_of(x)), block_of(x), {.scale = scale});
      CHECK(largest_error(a, detail::symmetric_eigen<float>(block_of(a), 50)) < 1e-5);
    }
  }
}

TEST_CASE("the float eigensolver works at a size where LAPACK's own workspace query falls short") {
  std::vector<float> diagonal(3000);
  std::ranges::iota(diagonal, 0);
  const auto pairs = detail::eigenpairs_of(diagonal, std::vector<float>(3000), 2);
  CHECK(pairs.values == std::vector<double>{2999, 2998});
}

TEST_CASE("Lanczos finds known eigenvalues, through restarts, repeats and a low rank") {
  constexpr Index size = 1500;
  const std::vector<std::function<double(Index)>> spectra{
      [](Index i) { return 1 - double(i) / size; },  // so flat that it needs restarts
      [](Index i) { return i < 6 ? 1 : 1 / double(i); },
      [](Index i) { return i < 3 ? std::pow(1e-3, double(i)) : 0; }, [](Index) { return 0; }};
  for (const auto& value : spectra) {
    const auto apply = [&](Block<const double> in, Block<double> out) {
      for (Index r = 0; r < size; ++r) {
        for (Index c = 0; c < in.cols; ++c) out(r, c) = value(r) * in(r, c);
      }
    };
    auto pairs = detail::leading_eigenpairs<double>(apply, size, 10, 1e-5);
    Buffer<double> gram(10, 10);
    multiply(gram.view(), transposed(pairs.vectors.view()), pairs.vectors.view());
    for (Index k = 0; k < 10; ++k) CHECK(std::abs(pairs.values[k] - value(k)) < 1e-7);
    CHECK(largest_difference(to_matrix(gram.view()), Matrix<double>(xt::eye(10))) < 1e-9);
  }
}

}  // namespace eigen_test
