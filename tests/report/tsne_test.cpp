#include "layerwise/report/tsne.hpp"

#include "support.hpp"

namespace tsne_test {

using namespace layerwise;

// The Kullback-Leibler divergence from its definition, over all pairs. Points are rows.
double divergence(const BasicSparseMatrix<float>& joint, const Matrix<double>& y) {
  const auto closeness = [&](Index i, Index j) {
    return 1 / (1 + std::pow(y(i, 0) - y(j, 0), 2) + std::pow(y(i, 1) - y(j, 1), 2));
  };
  double total = 0;
  double sum = 0;
  for (Index i = 0; i < joint.rows(); ++i) {
    for (Index j = 0; j < i; ++j) total += 2 * closeness(i, j);
    const auto row = joint.row(i);
    for (Index e = 0; e < row.size; ++e) {
      if (row.values[e] > 0)
        sum += row.values[e] * std::log(row.values[e] / closeness(i, row.columns[e]));
    }
  }
  return sum + std::log(total);
}

Matrix<double> slopes(const BasicSparseMatrix<float>& joint, const Matrix<double>& y,
                      double angle) {
  Buffer<float> points(2, joint.rows());
  detail::copy_transposed(block_of(y), points.view());
  detail::Repulsion repulsion(joint.rows(), angle);
  repulsion.regroup(points.view());
  repulsion.compute(points.view());
  auto result = y;
  for (Index i = 0; i < joint.rows(); ++i) {
    const auto slope = detail::tsne_slope(joint.row(i), points.view(), i, repulsion.forces(),
                                          repulsion.total(), 1);
    std::copy(slope.begin(), slope.end(), &result(i, 0));
  }
  return result;
}

BasicSparseMatrix<float> joint_of(const Matrix<float>& x) {
  return detail::affinities(as_rows<float>(x), {});
}

TEST_CASE("each row reaches the perplexity, at any scale") {
  for (const float scale : {1e-20F, 1.0F, 1e20F}) {
    auto p = nearest_neighbours(Rows<float>(support::clustered_matrix(200, 10)), 90).distances;
    for (float& distance : p) distance *= scale;
    detail::calibrate_perplexity(block_of(p), 30);
    double worst = 0;
    for (Index r = 0; r < 200; ++r) {
      double entropy = 0;
      for (Index c = 0; c < 90; ++c) entropy -= p(r, c) > 0 ? p(r, c) * std::log(p(r, c)) : 0;
      worst = std::max(worst, std::abs(std::exp(entropy) - 30));
    }
    CHECK(worst < 0.01);
  }
}

TEST_CASE("the exact slope is that of the divergence, by finite differences") {
  const auto joint = joint_of(support::clustered_matrix(53, 6));
  auto y = support::normal_matrix<double>(53, 2);
  const auto found = slopes(joint, y, 0);
  auto expected = y;
  for (std::size_t i = 0; i < y.size(); ++i) {
    y.flat(i) += 1e-5;
    const double above = divergence(joint, y);
    y.flat(i) -= 2e-5;
    expected.flat(i) = (above - divergence(joint, y)) / 2e-5;
    y.flat(i) += 1e-5;
  }
  CHECK(support::largest_difference(found, expected) < 1e-7);
}

TEST_CASE("the approximate slope is within 2% of the exact one") {
  const auto joint = joint_of(support::clustered_matrix(1000, 6));
  for (const double spread : {1e-4, 1.0, 30.0}) {
    auto y = support::normal_matrix<double>(1000, 2);
    for (double& value : y) value *= spread;
    const auto exact = slopes(joint, y, 0);
    const double error = support::largest_difference(slopes(joint, y, TsneOptions{}.angle), exact);
    CHECK(error < 0.02 * *std::max_element(exact.begin(), exact.end()));
  }
}

TEST_CASE("t-SNE parts groups, with the same bits on any number of threads") {
  const auto x = support::clustered_matrix(600, 60);
  const auto y = tsne(x, {.iterations = 200});
  const auto near = nearest_neighbours(as_rows<float>(y), 1).rows;
  Index strays = 0;
  for (Index r = 0; r < 600; ++r) strays += near(r, 0) % 4 != r % 4 ? 1 : 0;
  CHECK(strays == 0);
  CHECK(support::largest_difference(y, tsne(x, {.iterations = 200})) == 0);

  const auto joint = joint_of(x);
  const auto descend = [&](int threads) {
    const int before = omp_get_max_threads();
    omp_set_num_threads(threads);
    auto points = detail::tsne_start(x, Random());
    detail::tsne_descent(joint, points.view(), 20, 1, 0.8F, 0.5);
    omp_set_num_threads(before);
    return to_matrix(points.view());
  };
  CHECK(support::largest_difference(descend(1), descend(2)) == 0);
}

TEST_CASE("t-SNE matches the affinities of 3 rows, and takes 2 or 1") {
  const Matrix<float> x{{0, 0}, {1, 0}, {0, 2}};
  CHECK(divergence(joint_of(x), tsne(x)) < 0.01);
  const auto two = tsne(Matrix<float>{{1}, {2}});
  CHECK(detail::all_finite(block_of(two)));
  CHECK(two(0, 0) != two(1, 0));
  CHECK(tsne(Matrix<float>{{1, 2, 3}}) == Matrix<float>{{0, 0}});
}

TEST_CASE("t-SNE keeps duplicates together") {
  for (const Index kinds : {1, 2, 40}) {
    auto x = support::normal_matrix(240, 5);
    for (Index r = kinds; r < 240; ++r) std::copy_n(&x(r % kinds, 0), 5, &x(r, 0));
    const auto y = tsne(x, {.iterations = 400});
    REQUIRE(detail::all_finite(block_of(y)));
    const auto near = nearest_neighbours(as_rows<float>(y), 1).rows;
    Index strays = 0;
    for (Index r = 0; r < 240; ++r) strays += near(r, 0) % kinds != r % kinds ? 1 : 0;
    CHECK(strays == 0);
  }
}

TEST_CASE("t-SNE rejects bad input and options") {
  CHECK_THROWS_CONTAINING(InvalidInput, "NaN at row 1", tsne(Matrix<float>{{1}, {NAN}}));
  CHECK_THROWS_CONTAINING(InvalidOption, "perplexity is 0",
                          tsne(Matrix<float>{{1}}, {.perplexity = 0}));
}

}  // namespace tsne_test
