#include "layerwise/layers/linear/pca.hpp"

#include "support.hpp"

namespace pca_test {

using namespace layerwise;
using namespace support;

double wave(Index k, Index i, Index size) {
  return std::sqrt(2.0 / double(size)) *
         std::cos(std::numbers::pi * double(k + 1) * (double(i) + 0.5) / double(size));
}

// Cosine waves are orthonormal and have mean zero, so component k is exactly wave k, with variance
// 4^-k.
Matrix<float> known(Index rows, Index cols, Index rank, double scale = 1, double offset = 0) {
  auto left = empty_matrix<double>(rows, rank);
  auto right = empty_matrix<double>(rank, cols);
  for (Index k = 0; k < rank; ++k) {
    for (Index r = 0; r < rows; ++r)
      left(r, k) = wave(k, r, rows) * std::sqrt(rows - 1) / double(1 << k);
    for (Index c = 0; c < cols; ++c) right(k, c) = wave(k, c, cols);
  }
  auto x = empty_matrix<double>(rows, cols);
  multiply(block_of(x), block_of(left), block_of(right));
  for (double& value : x) value = value * scale + offset;
  return materialize(as_rows<float>(x));
}

double column_variance(const Matrix<float>& z, Index c) {
  return column_statistics(as_rows<float>(z)).variance[c];
}

TEST_CASE("every solver finds known components, on tall, wide and sparse rows") {
  for (const auto shape : {std::array<Index, 2>{300, 20}, {30, 90}, {800, 700}, {660, 1400}}) {
    const auto x = known(shape[0], shape[1], 5, 1, 0.01);
    const auto check = [&](PcaSolver solver, const auto& rows) {
      PCA pca{{.components = 4, .solver = solver}};
      auto z = pca.fit_transform(rows);
      const auto axes = pca.components();
      for (Index k = 0; k < 4; ++k) {
        double along = 0;
        for (Index c = 0; c < shape[1]; ++c) along += axes(k, c) * wave(k, c, shape[1]);
        CHECK(std::abs(along) == doctest::Approx(1).epsilon(1e-4));
        CHECK(pca.explained_variance()(k) * std::pow(4, k) == doctest::Approx(1).epsilon(1e-4));
        CHECK(column_variance(z, k) * std::pow(4, k) == doctest::Approx(1).epsilon(1e-4));
      }
      return z;
    };
    const auto z = check(PcaSolver::covariance, x);
    CHECK(largest_difference(z, check(PcaSolver::iterative, x)) < 1e-3);  // so signs agree too
    CHECK(largest_difference(z, check(PcaSolver::iterative, to_sparse(x))) < 1e-3);
  }
}

TEST_CASE("a share of variance picks the fewest components that reach it") {
  const auto x = known(100, 12, 6);  // shares: 0.750, 0.938, 0.985, 0.996, ...
  CHECK(PCA({.variance = 0.7}).fit(x).outputs() == 1);
  CHECK(PCA({.variance = 0.95}).fit(x).outputs() == 3);
  CHECK(PCA({.variance = 1}).fit(x).outputs() == 6);
  CHECK(PCA().fit(x).outputs() == 4);
  CHECK(PCA().fit(x).explained_variance_ratio()(0) == doctest::Approx(0.75018).epsilon(1e-5));
  CHECK(PCA().fit(normal_matrix(600, 300)).outputs() == 256);
}

TEST_CASE("whitening gives unit variance at any scale and offset, and zero where there is none") {
  for (const auto setting : {std::array{1.0, 0.0}, {1e-25, 0.0}, {1e25, 0.0}, {1.0, 1e4}}) {
    for (const auto solver : {PcaSolver::covariance, PcaSolver::iterative}) {
      for (const Index cols : {10, 90}) {
        const auto x = known(40, cols, 3, setting[0], setting[1]);
        PCA pca{{.components = 6, .whiten = true, .solver = solver}};
        const auto z = pca.fit_transform(x);
        for (Index k = 0; k < 6; ++k)
          CHECK(column_variance(z, k) == doctest::Approx(k < 3 ? 1 : 0).epsilon(1e-3));
        CHECK(largest_difference(pca.inverse_transform(z), x) <=
              1e-5 * setting[0] + 3e-7 * setting[1]);
      }
    }
  }
}

TEST_CASE("whitening keeps a faint column beside a loud one") {
  auto x = normal_matrix(500, 3);
  for (Index r = 0; r < 500; ++r) x(r, 0) *= 1e5F;
  CHECK(column_variance(PCA({.components = 3, .whiten = true}).fit_transform(x), 2) ==
        doctest::Approx(1).epsilon(1e-3));
}

TEST_CASE("constant rows give zeros") {
  const Matrix<float> x = xt::ones<float>({5, 40}) * 0.1F;
  for (const auto solver : {PcaSolver::covariance, PcaSolver::iterative}) {
    CHECK(PCA({.whiten = true, .solver = solver}).fit_transform(x) ==
          Matrix<float>(xt::zeros<float>({5, 1})));
  }
}

TEST_CASE("PCA rejects what it cannot do") {
  CHECK_THROWS_CONTAINING(InvalidInput,
                          "9 components were asked for, but 20 rows of 8 columns have at most 8",
                          PCA({.components = 9}).fit(normal_matrix(20, 8)));
  CHECK_THROWS_CONTAINING(InvalidInput, "1 row", PCA().fit(normal_matrix(1, 8)));
  CHECK_THROWS_CONTAINING(InvalidOption, "PCA: components is 0; allowed: at least 1",
                          PCA({.components = 0}));
  CHECK_THROWS_CONTAINING(InvalidOption, "variance is 1.5; allowed: above 0 and at most 1",
                          PCA({.variance = 1.5}));
  CHECK_THROWS_CONTAINING(InvalidOption, "not both", PCA({.components = 2, .variance = 0.5}));
}

TEST_CASE("edited parameters hold for sparse rows too, and a moved-from layer fits again") {
  const auto x = clustered_matrix(30, 6);
  PCA pca;
  pca.fit(x).parameters()["mean"].fill(0);
  CHECK(largest_difference(pca.transform(x), pca.transform(to_sparse(x))) < 1e-5);
  const PCA taken = std::move(pca);
  CHECK(pca.fit(x).outputs() == taken.outputs());  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("numbers that would overflow are rejected") {
  const auto x = clustered_matrix(30, 6);
  CHECK_THROWS_CONTAINING(InvalidInput, "too wide", PCA().fit(Matrix<float>(x * 1e38F)));
  CHECK_THROWS_CONTAINING(
      InvalidInput, "the output has",
      PCA({.whiten = true}).fit(Matrix<float>(x * 1e-25F)).transform(x * 1e25F));
}

TEST_CASE("PCA passes the layer checks") {
  CHECK_LAYER(PCA{{.components = 5, .whiten = true}}, clustered_matrix(90, 21));
  CHECK_LAYER(BasicPCA<double>{}, clustered_matrix<double>(15, 33));
}

}  // namespace pca_test
