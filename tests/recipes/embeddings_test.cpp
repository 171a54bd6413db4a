#include "layerwise/recipes.hpp"
#include "support.hpp"

namespace embeddings_test {

using namespace layerwise;
using namespace support;

TEST_CASE("embeddings are detected, but not measurements, signals or noise") {
  const auto embeddings = clustered_matrix(200, 256);
  CHECK(kind_of(as_rows<float>(embeddings)) == DataKind::embedding);
  auto measurements = embeddings;
  const auto noise = normal_matrix(200, 256);
  auto signals = noise;
  for (Index r = 0; r < 200; ++r) {
    for (Index c = 1; c < 256; ++c) {
      measurements(r, c) *= float(1 + c % 20);
      signals(r, c) += 0.9F * signals(r, c - 1) + noise(r, 0);
    }
  }
  for (const auto& x : {measurements, signals, noise}) {
    CHECK(kind_of(as_rows<float>(x)) == DataKind::table);
  }
}

TEST_CASE("auto separates the classes of embeddings, and none changes nothing") {
  const auto x = clustered_matrix(120, 32, 3);
  const auto z = transfer(x, x, {.kind = DataKind::embedding});
  const auto compute_similarity = [&](Index a, Index b) {
    return std::inner_product(&z(a, 0), &z(a, 0) + z.shape(1), &z(b, 0), 0.0);
  };
  for (Index r = 3; r < 120; ++r) {
    CHECK(compute_similarity(r, r % 3) > compute_similarity(r, (r + 1) % 3));
  }
  CHECK(make_recipe("none", x).fit(x, x).transform(x) == x);
}

}  // namespace embeddings_test
