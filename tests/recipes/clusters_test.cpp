#include "layerwise/layers/clusters/k_means.hpp"
#include "layerwise/layers/clusters/k_means_ensemble.hpp"
#include "layerwise/layers/linear/neighbour_whiten.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/scaling/spherize.hpp"
#include "layerwise/layers/scaling/tf_idf.hpp"
#include "support.hpp"

namespace clusters_test {

using namespace layerwise;
using namespace support;

double dot(const Matrix<float>& x, Index a, Index b) {
  return std::inner_product(&x(a, 0), &x(a, 0) + x.shape(1), &x(b, 0), 0.0);
}

TEST_CASE("the cluster layers pass the generic checks") {
  const auto x = clustered_matrix(120, 10);
  CHECK_LAYER(KMeans{{.clusters = 7}}, x);
  CHECK_LAYER(KMeansEnsemble{{.runs = 5}}, x);
  CHECK_LAYER(NeighbourWhiten{}, x);
  CHECK_LAYER(Spherize{}, x);
}

TEST_CASE("k-means ends with each centre at the mean of its rows, at any offset") {
  auto x = normal_matrix<double>(300, 3);
  for (double& value : x) value += 1e6;
  BasicKMeans<double> layer{{.clusters = 5, .code = KMeansCode::nearest, .iterations = 200}};
  const auto members = layer.fit_transform(x);
  const auto centres = layer.centres();
  for (Index k = 0; k < 5; ++k) {
    double count = 0;
    double sum = 0;
    for (Index r = 0; r < 300; ++r) {
      count += members(r, k);
      sum += members(r, k) * x(r, 1);
    }
    CHECK(std::abs(centres(k, 1) - sum / count) < 1e-6);
  }
}

TEST_CASE("bounds never hide a nearer centre, whether the centres creep or jump") {
  const detail::ForcedTeams team(2);
  constexpr Index count = 70;
  auto x = clustered_matrix(300, 27, 9);
  for (Index i = 0; i < Index{60} * 27; ++i)
    x.flat(i) += 300;  // where a product blurs the distances
  const auto lengths = detail::squared_lengths(as_rows<float>(x));
  auto centres = to_matrix(block_of(x).top(count));
  detail::BoundedSearch<float> search(block_of(x), &lengths(0, 0), count);
  std::vector<float> owners(300);
  Index seed = 0;
  for (const float stride : {0.01F, 0.01F, 0.3F, 0.03F, 0.0F, 0.05F}) {
    centres += stride * normal_matrix(count, 27, ++seed);
    const Matrix<float> columns = xt::transpose(centres);
    search.find(block_of(columns), &detail::squared_lengths(as_rows<float>(centres))(0, 0),
                owners.data());
    Index nearer = 0;
    for (Index r = 0; r < 300; ++r) {
      const auto difference = [&](Index k) {
        return detail::exact_squared_distance(&x(r, 0), block_of(columns), k);
      };
      for (Index k = 0; k < count; ++k)
        nearer += Index(difference(k) < 0.9999F * difference(Index(owners[r])));
    }
    CHECK(nearer == 0);
  }
}

// Row r has values in four columns of its class, and in one that all classes share.
template <class T = float>
Matrix<T> sparse_classes(Index rows, double shared = 0) {
  auto x = normal_matrix<T>(rows, 61);
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < 60; ++c) x(r, c) = c / 4 == r % 5 ? 3 + x(r, c) / 2 : 0;
    x(r, 60) = static_cast<T>(shared);
  }
  return x;
}

TEST_CASE("sparse rows give the clusters and the whitening of dense ones, at any offset") {
  for (const double offset : {0.0, 1e6}) {
    const auto x = sparse_classes(203, offset);
    const auto check_alike = [&](auto layer) {
      const Matrix<float> dense = layer.fit_transform(x);
      CHECK(largest_difference(layer.transform(to_sparse(x)), dense) < 2e-3);
      CHECK(largest_difference(layer.fit_transform(to_sparse(x)), dense) < 2e-3);
      CHECK(largest_difference(layer.transform(x), dense) < 2e-3);
    };
    check_alike(KMeans{{.clusters = 5, .max_rows = 150}});
    check_alike(KMeansEnsemble{{.runs = 3, .fewest = 5, .most = 5}});
    check_alike(NeighbourWhiten{});
  }
}

TEST_CASE("the variances of sparse rows are those of dense ones, at any offset") {
  for (const double offset : {0.0, 1e6}) {
    const auto x = sparse_classes<double>(203, offset);
    BasicPCA<double> layer{{.components = 20}};
    const auto dense = layer.fit(x).explained_variance();
    CHECK(largest_difference(layer.fit(to_sparse(x)).explained_variance(), dense) < 1e-12);
  }
}

TEST_CASE("k-means++ draws the same rows with one thread and with several") {
  const auto x = normal_matrix(300, 1001);
  KMeans layer{{.clusters = 9, .iterations = 0}};
  const auto centres = layer.fit(x).centres();
  const detail::ThreadLimit one(1);
  CHECK(largest_difference(layer.fit(x).centres(), centres) < 1e-5);
}

TEST_CASE("the triangle code is the mean distance less a centre's own") {
  const Matrix<float> x{{-1}, {0}, {1}};  // of variance 1
  KMeans layer{{.clusters = 3}};
  const auto code = layer.fit(x).transform(Matrix<float>{{2}});
  const auto centres = layer.centres();
  for (Index k = 0; k < 3; ++k) {
    CHECK(code(0, k) == doctest::Approx(centres(k, 0) > 0.5 ? 1 : 0).epsilon(1e-4));
  }
}

TEST_CASE("an ensemble's inner product counts the runs that join two rows") {
  const auto x = clustered_matrix(90, 30, 3);
  for (const double softness : {0.0, 0.25}) {
    const auto z =
        KMeansEnsemble{{.runs = 8, .fewest = 3, .most = 4, .softness = softness}}.fit_transform(x);
    REQUIRE(z.shape(1) == 28);
    CHECK(std::accumulate(&z(5, 0), &z(5, 0) + 28, 0.0) == doctest::Approx(8));
    CHECK(dot(z, 0, 3) > 5);
    CHECK(dot(z, 0, 1) < 2.5);
  }
  CHECK_THROWS_CONTAINING(InvalidOption, "most is 2", KMeansEnsemble{{.most = 2}});
}

TEST_CASE("neighbour whitening stretches the gap between two long classes") {
  auto x = empty_matrix<float>(200, 2);
  for (Index r = 0; r < 200; ++r) {
    x(r, 0) = float(r) / 40;
    x(r, 1) = float(r % 2);
  }
  const auto z =
      NeighbourWhiten{{.damping = 0.02}}.fit(x).transform(Matrix<float>{{0, 0}, {1, 0}, {0, 1}});
  // Neighbours differ only along the first column, so the damped variances are as 1.01 to 0.01.
  CHECK((z(2, 1) - z(0, 1)) / (z(1, 0) - z(0, 0)) == doctest::Approx(std::sqrt(101)).epsilon(1e-3));
}

TEST_CASE("spherized rows have mean 0 and mean squared length 1") {
  const auto z = Spherize{}.fit_transform(clustered_matrix(50, 6));
  CHECK(std::abs(std::accumulate(z.begin(), z.end(), 0.0)) < 1e-4);
  CHECK(std::inner_product(z.begin(), z.end(), z.begin(), 0.0) == doctest::Approx(50));
}

TEST_CASE("PCA stops at its limit, and half whitening leaves the root of each variance") {
  PCA layer{{.whiten = true, .limit = 3, .whiten_power = 0.5}};
  const auto z = layer.fit_transform(clustered_matrix(80, 12));
  REQUIRE(layer.outputs() == 3);
  CHECK(column_statistics(as_rows<float>(z)).variance[1] ==
        doctest::Approx(std::sqrt(layer.explained_variance()(1))).epsilon(1e-4));
}

TEST_CASE("without an offset, TF-IDF removes a word that every row has") {
  const auto z = TfIdf{{.offset = 0}}.fit_transform(Matrix<float>{{5, 1}, {2, 0}});
  CHECK(largest_difference(z, Matrix<float>{{0, 1}, {0, 0}}) < 1e-6);
}

TEST_CASE("a centre of too few rows moves to the mean of its nearest rows") {
  const Matrix<float> x{{0}, {1}, {2}, {3}, {4}, {14}};
  const Rows<float> rows(block_of(x));
  const std::vector<Range> runs{{0, 2}};
  detail::Centres<float> centres(rows, runs, 10, Random());
  const auto find_extremes = [&] { return std::ranges::minmax(centres.positions().storage()); };
  REQUIRE(find_extremes().max == doctest::Approx(14));
  centres.enlarge_small_clusters(rows, runs, 3);
  CHECK(find_extremes().min == doctest::Approx(2));
  CHECK(find_extremes().max == doctest::Approx((14 + 4 + 3) / 3.0));
}

}  // namespace clusters_test
