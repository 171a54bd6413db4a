#include "layerwise/layers/linear/ica.hpp"
#include "layerwise/layers/linear/zca.hpp"
#include "samples.hpp"

namespace whitening_test {

using namespace samples;
using M = Matrix<float>;

M product(const M& a, const M& b) {
  auto result = empty_matrix<float>(block_of(a).rows, block_of(b).cols);
  multiply(block_of(result), block_of(a), block_of(b));
  return result;
}

// Two light-tailed sources and two heavy-tailed ones.
M sources(Index rows) {
  auto s = normal_matrix(rows, 4);
  for (Index r = 0; r < rows; ++r) {
    s(r, 0) = std::sin(0.37F * float(r));
    s(r, 1) = std::erf(s(r, 1));
    s(r, 2) *= std::abs(s(r, 2));
    s(r, 3) *= s(r, 3) * s(r, 3) / 3;
  }
  return s;
}

// The lowest, over the true sources, of the best correlation with a found one.
double worst_match(const M& truth, const M& found) {
  const Index count = block_of(truth).cols;
  auto both = empty_matrix<float>(block_of(truth).rows, 2 * count);
  detail::copy(block_of(truth), block_of(both).col_range({0, count}));
  detail::copy(block_of(found).col_range({0, count}), block_of(both).col_range({count, 2 * count}));
  const auto c = covariance(both);
  double worst = 1;
  for (Index i = 0; i < count; ++i) {
    double best = 0;
    for (Index j = count; j < 2 * count; ++j)
      best = std::max(best, std::abs(c(i, j)) / std::sqrt(c(i, i) * c(j, j)));
    worst = std::min(worst, best);
  }
  return worst;
}

TEST_CASE("ZCA and ICA pass the generic checks") {
  CHECK_LAYER(ZCA{}, clustered_matrix(80, 11));
  CHECK_LAYER(ZCA{{.damping = 0.1}}, clustered_matrix(8, 20));
  CHECK_LAYER(ICA{{.components = 3}}, clustered_matrix(80, 11));
}

TEST_CASE("ZCA is the symmetric inverse root of the covariance") {
  // Variance 12 along (1, 1) and 4/3 along (1, -1).
  const M x{{3, 3}, {-3, -3}, {1, -1}, {-1, 1}};
  const auto expected = [](float a, float b) { return M{{a, a}, {-a, -a}, {b, -b}, {-b, b}}; };
  const float white = std::sqrt(0.75F);
  for (const double scale : {1.0, 1e-10, 1e25}) {
    CHECK(largest_difference(ZCA{}.fit_transform(scaled(x, scale)), expected(white, white)) < 1e-5);
    const auto damped = ZCA{{.damping = 0.6}}.fit_transform(scaled(x, scale));  // adds 4
    CHECK(largest_difference(damped, expected(0.75F, white / 2)) < 1e-5);
  }
}

TEST_CASE("ZCA whitens and inverts") {
  const auto x = clustered_matrix(300, 17);
  ZCA layer;
  CHECK(largest_difference(covariance(layer.fit_transform(x)), identity(17)) < 1e-3);
  CHECK(largest_difference(layer.reconstruct(x), x) < 1e-5);
}

TEST_CASE("ZCA does not amplify a direction with no variance") {
  const auto x = product(normal_matrix(200, 2), M{{1, 0, 1, 0}, {0, 0.3F, 0.3F, 0}});
  const M off_the_plane{{0, 0, 0, 0}, {1, 1, -1, 5}};
  const auto features = ZCA{}.fit(x).transform(off_the_plane);
  for (Index c = 0; c < 4; ++c) CHECK(std::abs(features(1, c) - features(0, c)) < 1e-4);
  CHECK(largest_difference(ZCA{}.fit_transform(M{{2, 2}, {2, 2}}), M{{0, 0}, {0, 0}}) == 0);
}

TEST_CASE("ICA unmixes known sources from any start, at any scale") {
  const auto truth = sources(3000);
  const auto mixed = product(truth, normal_matrix(4, 6, 5));
  Index seed = 0;
  for (const double scale : {1.0, 1e-10, 1e20}) {
    const auto x = scaled(mixed, scale);
    ICA layer{{.seed = seed++}};
    const auto found = layer.fit_transform(x);
    REQUIRE(layer.outputs() == 4);
    CHECK(layer.converged());
    CHECK(worst_match(truth, found) > 0.995);
    CHECK(largest_difference(covariance(found), identity(4)) < 1e-3);
    CHECK(largest_difference(layer.reconstruct(x), x) < 1e-3 * scale);
    // The order and the signs do not depend on the start.
    CHECK(largest_difference(found, ICA{{.seed = 9}}.fit_transform(to_sparse(mixed))) < 0.2);
  }
}

TEST_CASE("ICA gives zeros beyond the rank, and stays white where it cannot converge") {
  const auto truth = sources(1000);
  const auto found = ICA{{.components = 6}}.fit_transform(product(truth, normal_matrix(4, 6, 5)));
  CHECK(worst_match(truth, found) > 0.99);
  CHECK(covariance(found)(5, 5) == 0);
  CHECK(ICA{}.fit_transform(M{{2, 2}, {2, 2}})(0, 0) == 0);
  ICA hurried{{.max_iterations = 2}};
  CHECK(largest_difference(covariance(hurried.fit_transform(normal_matrix(200, 9))), identity(9)) <
        1e-4);
  CHECK_FALSE(hurried.converged());
}

TEST_CASE("ZCA and ICA reject what they cannot learn from") {
  CHECK_THROWS_CONTAINING(InvalidInput, "1 row", ZCA{}.fit(normal_matrix(1, 3)));
  CHECK_THROWS_CONTAINING(InvalidInput, "at most 16384", ZCA{}.fit(normal_matrix(2, 20'000)));
  CHECK_THROWS_CONTAINING(InvalidInput, "at most 3",
                          ICA{{.components = 4}}.fit(normal_matrix(9, 3)));
}

}  // namespace whitening_test
