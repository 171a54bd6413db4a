#include "layerwise/layerwise.hpp"
#include "support.hpp"

using namespace layerwise;
using support::largest_difference;

TEST_CASE("whole numbers far from zero keep every difference") {
  for (const std::int64_t start : {std::int64_t{1'700'000'000}, -(std::int64_t{1} << 61)}) {
    auto stamps = empty_matrix<std::int64_t>(600, 1);
    auto expected = empty_matrix<float>(600, 1);
    for (Index r = 0; r < 600; ++r) {
      stamps(r, 0) = start + r;
      expected(r, 0) = float((double(r) - 299.5) / std::sqrt((600.0 * 600 - 1) / 12));
    }
    CHECK(largest_difference(Standardize{}.fit_transform(stamps), expected) < 1e-5);
  }
}

TEST_CASE("an offset of 1e9 in doubles changes no layer that centres its input") {
  const Matrix<double> near = support::clustered_matrix<double>(300, 6);
  const Matrix<double> far = near + 1e9;
  for (AnyLayer layer : {AnyLayer(Standardize{}), AnyLayer(PCA{{.components = 3}}), AnyLayer(ZCA{}),
                         AnyLayer(KMeans{{.clusters = 4}}), AnyLayer(Spherize{})}) {
    CAPTURE(layer.name());
    const auto expected = layer.fit_transform(near);
    CHECK(largest_difference(layer.fit_transform(far), expected) < 1e-3);
    CHECK(largest_difference(layer.transform(near + 1e9), expected) < 1e-3);
    CHECK(largest_difference(layer.transform(Data(xt::cast<float>(far), far)).dense(), expected) <
          1e-3);
    CHECK(largest_difference(layer.transform(as_rows<double>(far)).dense(), expected) < 1e-3);

    AnyLayer loaded = layer;
    const detail::Snapshot saved([&](Fields& fields) { layer.describe_all(fields); });
    saved.restore([&](Fields& fields) { loaded.fit(near).describe_all(fields); });
    CHECK(largest_difference(loaded.transform(far), expected) < 1e-3);
  }
}

TEST_CASE("trained layers learn the same beside an offset of 1e9") {
  const Matrix<double> near = support::normal_matrix<double>(200, 6);
  const Matrix<double> far = near + 1e9;
  const Training brief{.epochs = 2, .rate = 1e-3};
  for (AnyLayer layer : {AnyLayer(CAE<>{{.hidden = 8, .training = brief}}),
                         AnyLayer(SpikeSlabRBM<>{{.hidden = 8, .training = brief}})}) {
    CAPTURE(layer.name());
    const auto expected = layer.fit_transform(near);
    CHECK(largest_difference(layer.fit_transform(far), expected) < 1e-3);
  }
}

TEST_CASE("joined sets keep their digits, and what is given back has the offset again") {
  const Matrix<double> near = support::clustered_matrix<double>(200, 3);
  const Matrix<double> far = near + 1e5;
  Stack both{SourceAndTarget<Standardize>{}};
  const auto expected = both.fit(near, near).transform(near);
  CHECK(largest_difference(both.fit(far, far).transform(far), expected) < 1e-4);
  CHECK(largest_difference(both.reconstruct(far), far) < 0.01);
  CHECK(largest_difference(KMeans{{.clusters = 1}}.fit(far).centres(),
                           KMeans{{.clusters = 1}}.fit(near).centres() + 1e5) < 0.01);
}

TEST_CASE("the rows of a temporary keep it alive") {
  const auto floats = as_rows<float>(support::normal_matrix(50, 40));
  const auto doubles = as_rows<float>(support::normal_matrix<double>(50, 40));
  const auto data = as_rows<float>(Data(support::normal_matrix(50, 40)));
  const auto other = support::normal_matrix(50, 40, 1);  // would take their memory
  CHECK(materialize(floats) != other);
  for (const auto& rows : {floats, doubles, data}) {
    CHECK(largest_difference(materialize(rows), support::normal_matrix(50, 40)) < 1e-4);
  }
}
