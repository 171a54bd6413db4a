#include <numbers>

#include "layerwise/layers/clusters/spectral_embedding.hpp"
#include "support.hpp"

namespace graph_test {

using namespace layerwise;
using namespace support;

Matrix<float> circle(Index rows, double turn = 0) {
  auto x = empty_matrix<float>(rows, 2);
  for (Index r = 0; r < rows; ++r) {
    const double angle = 2 * std::numbers::pi * (double(r) + turn) / double(rows);
    x(r, 0) = float(std::cos(angle));
    x(r, 1) = float(std::sin(angle));
  }
  return x;
}

TEST_CASE("the spectral embedding passes the generic checks") {
  CHECK_LAYER(SpectralEmbedding{{.components = 5}}, clustered_matrix(100, 8));
}

TEST_CASE("a ring has the eigenvalues of its closed form, and new rows land on it") {
  for (const Index rows : {60, 700}) {  // the full solver, and the iterative one
    const Index radius = rows / 20;
    SpectralEmbedding layer{
        {.components = 4, .neighbours = 2 * radius, .decay = 0, .diffusion = 0}};
    const auto z = layer.fit(circle(rows)).transform(circle(rows, 0.4));
    for (Index k = 0; k < 4; ++k) {
      const Index waves = k / 2 + 1;
      double expected = 0;
      for (Index step = 1; step <= radius; ++step) {
        expected += std::cos(2 * std::numbers::pi * double(waves * step) / double(rows));
      }
      CHECK(layer.eigenvalues()(k) == doctest::Approx(expected / double(radius)).epsilon(1e-4));
    }
    for (Index r = 0; r < rows; r += 13) {
      CHECK(std::hypot(z(r, 0), z(r, 1)) == doctest::Approx(std::sqrt(2)).epsilon(0.02));
    }
  }
}

TEST_CASE("each connected component of a graph gets one point") {
  for (const Index chunks : {3, 24}) {
    const auto x = clustered_matrix(960, 60, chunks);
    SpectralEmbedding layer{{.components = chunks - 1, .neighbours = 10}};
    const auto z = layer.fit_transform(x);
    CHECK(layer.eigenvalues()(chunks - 2) == doctest::Approx(1).epsilon(1e-4));
    const auto row = [&](Index r) { return to_matrix(block_of(z).row_range({r, r + 1})); };
    for (Index r = 0; r < chunks; ++r) {
      CHECK(largest_difference(row(r), row(r + chunks)) < 0.05);
      CHECK(largest_difference(row(r), row(r + 1)) > 0.5);
    }
  }
}

TEST_CASE("copies of rows do not change the graph") {
  const auto x = clustered_matrix(60, 5);
  const auto copies = join(std::vector(30, as_rows<float>(x)));
  const SpectralEmbedding fresh{{.components = 6}};
  CHECK(SpectralEmbedding(fresh).fit(copies).transform(x) ==
        SpectralEmbedding(fresh).fit_transform(x));
}

TEST_CASE("with min_node_rows, the graph keeps one mean for each five rows at most") {
  const auto x = clustered_matrix(200, 8);
  SpectralEmbedding layer{{.components = 3, .min_node_rows = 5}};
  CHECK_LAYER(layer, x);
  const auto z = layer.fit_transform(x);
  const auto modes = layer.parameters()["modes"];
  CHECK(modes.shape()[0] <= 40);
  // Rows r and r + 4 share a cluster.
  for (Index r = 0; r < 196; ++r) {
    CHECK(detail::squared_distance(&z(r, 0), &z(r + 4, 0), 3) <
          detail::squared_distance(&z(r, 0), &z(r + 1, 0), 3));
  }
}

TEST_CASE("a graph with fewer rows than components pads with zeros") {
  for (const Index rows : {1, 2, 5}) {
    const auto z = SpectralEmbedding{}.fit_transform(normal_matrix(rows, 3));
    CHECK(detail::all_finite(block_of(z)));
    CHECK(z(0, rows - 1) == 0);
  }
}

}  // namespace graph_test
