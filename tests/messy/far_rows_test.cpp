#include <set>

#include "layerwise/layerwise.hpp"
#include "layerwise/report/tsne.hpp"
#include "messy/samples.hpp"

using namespace layerwise;
using messy::blobs;
using messy::row_squared_distance;
using support::largest_difference;

namespace {

// The mean squared distance from the first `rows` rows to their nearest centres.
double mean_error(const Matrix<float>& x, Index rows, const KMeans& layer) {
  const auto centres = layer.centres();
  double sum = 0;
  for (Index r = 0; r < rows; ++r) {
    double minimum = HUGE_VAL;
    for (Index k = 0; k < layer.outputs(); ++k)
      minimum = std::min(minimum, row_squared_distance(x, r, centres, k));
    sum += minimum;
  }
  return sum / double(rows);
}

// The share of the true nearest rows that the search finds, for the last 300 rows.
double recall_of_last(const Matrix<float>& x) {
  constexpr Index count = 10;
  const auto all = as_rows<float>(x);
  const Index first = all.rows() - 300;
  const NeighbourIndex index(all, {.candidates = 400});
  REQUIRE_FALSE(index.is_exact());
  const auto found = index.nearest(Rows<float>(block_of(x).row_range({first, all.rows()})), count);
  double hits = 0;
  for (Index q = 0; q < 300; ++q) {
    std::vector<double> distances;
    for (Index r = 0; r < all.rows(); ++r)
      distances.push_back(row_squared_distance(x, first + q, x, r));
    const double bound = detail::quantile(distances, (count + 0.5) / double(all.rows())) * 1.0001;
    std::set<Index> rows(&found.rows(q, 0), &found.rows(q, 0) + count);
    for (const Index r : rows) hits += distances[r] <= bound ? 1 : 0;
  }
  return hits / (300 * count);
}

}  // namespace

TEST_CASE("k-means finds plain blobs from nearly any seed") {
  const auto x = blobs(2000, 10, 10, 6);
  int found = 0;
  for (int seed = 0; seed < 20; ++seed) {
    found += int(mean_error(x, 2000, KMeans{{.clusters = 10, .seed = seed}}.fit(x)) < 10.5);
  }
  CHECK(found >= 19);
}

TEST_CASE("k-means uses every centre when most rows are equal") {
  auto x = support::normal_matrix(10'000, 5);
  for (Index r = 0; r < 10'000; ++r) {
    if (r % 50 != 0) messy::fill_row(x, r, 3);
  }
  const Matrix<float> used = xt::amax(
      KMeans{{.clusters = 32, .code = KMeansCode::nearest}}.fit_transform(x), {0}, xt::keep_dims);
  CHECK(std::count(used.begin(), used.end(), 1.0F) == 32);
}

TEST_CASE("a centre without rows is revived") {
  const auto x = blobs(300, 2, 3, 30);
  Buffer<float> centres(2, 3, 1e4);
  const std::vector runs{Range{0, 3}};
  const auto rows = as_rows<float>(x);
  detail::Lloyd<float>(rows, runs, centres.view()).iterate(20);
  for (Index r = 0; r < 3; ++r) {
    double minimum = HUGE_VAL;
    for (Index k = 0; k < 3; ++k) {
      minimum =
          std::min<double>(minimum, std::hypot(centres(0, k) - x(r, 0), centres(1, k) - x(r, 1)));
    }
    CHECK(minimum < 4);
  }
}

TEST_CASE("small far groups get centres of their own") {
  for (const float distance : {300.0F, 1e6F}) {
    auto x = blobs(20'000, 6, 5, 8);
    for (Index r = 0; r < 12; ++r) x(r, r % 3) += distance;
    CHECK(mean_error(x, 20'000, KMeans{{.clusters = 8}}.fit(x)) < 6.3);
  }
}

TEST_CASE("k-means resolves blobs in groups that lie far apart") {
  auto x = blobs(3000, 6, 6, 8);
  for (Index r = 0; r < 3000; r += 2) x(r, 0) += 1e5;
  KMeans layer{{.clusters = 6, .code = KMeansCode::nearest}};
  CHECK(mean_error(x, 3000, layer.fit(x)) < 6.3);
  const auto code = layer.transform(x);
  CHECK(xt::view(code, xt::range(0, 2994)) == xt::view(code, xt::range(6, 3000)));
}

TEST_CASE("scattered outlying rows take no centre from the others") {
  auto x = blobs(2000, 6, 5, 8);
  xt::view(x, xt::range(1980, 2000)) = 1e9F * support::normal_matrix(20, 6, 3);
  CHECK(mean_error(x, 1980, KMeans{{.clusters = 5}}.fit(x)) < 6.3);
}

TEST_CASE("a fill value changes no layer's features of the other rows") {
  const auto clean = blobs(500, 6, 4, 3);
  Matrix<float> with_outliers =
      xt::concatenate(xt::xtuple(clean, xt::ones<float>({2, 6}) * -1e20F));
  for (AnyLayer layer : {AnyLayer(PCA{}), AnyLayer(ZCA{}), AnyLayer(ICA{}),
                         AnyLayer(NeighbourWhiten{}), AnyLayer(KMeansEnsemble{})}) {
    CAPTURE(layer.name());
    const auto expected = layer.fit_transform(clean);
    CHECK(largest_difference(layer.fit(with_outliers).transform(clean), expected) < 1e-2);
  }
  CHECK(PCA{{.keep_outliers = true}}.fit(with_outliers).outputs() == 1);

  // The fill rows have a centre, which must not lift the mean distance of the triangle code.
  const Matrix<float> code = KMeans{{.clusters = 5}}.fit(with_outliers).transform(clean);
  CHECK(xt::amax(code)() < 3);
}

TEST_CASE("ICA recovers sources from channels in unlike units") {
  Matrix<float> sources = xt::tanh(2 * support::normal_matrix(4000, 4));
  const auto mixing = support::normal_matrix(4, 4, 9);
  auto x = empty_matrix<float>(4000, 4);
  multiply(block_of(x), block_of(sources), block_of(mixing));
  x *= xt::xtensor<float, 1>{1e6F, 1e-2F, 1, 1e-12F};
  x(7, 3) = 1e-6F;  // an outlier in its own units only
  ICA ica;
  auto found = ica.fit_transform(x);
  REQUIRE(ica.outputs() == 4);
  CHECK(std::abs(ica.reconstruct(x)(0, 3) / x(0, 3) - 1) < 1e-2);
  messy::fill_row(found, 7, 0);
  sources = Standardize{}.fit_transform(sources);
  auto cosines = empty_matrix<float>(4, 4);
  multiply(block_of(cosines), transposed(block_of(sources)), block_of(found),
           {.scale = 1 / 4000.0});
  CHECK(xt::amin(xt::amax(xt::abs(cosines), {1}))() > 0.99);
}

TEST_CASE("the neighbour search keeps its recall among copies, outlying rows and far groups") {
  const auto clean = blobs(12'000, 5, 20, 2);
  CHECK(recall_of_last(clean) > 0.97);

  auto copies = clean;
  for (Index r = 0; r < 12'000; ++r) {
    if (r % 10 < 7) messy::fill_row(copies, r, float(r % 2));
  }
  CHECK(recall_of_last(copies) > 0.97);

  auto with_outliers = clean;
  for (Index r = 0; r < 11'000; r += 100)
    with_outliers(r, r / 100 % 5) = r % 200 == 0 ? 1e30F : -9999;
  CHECK(recall_of_last(with_outliers) > 0.97);

  for (const Index first : {6000, 11'700}) {
    auto apart = clean;
    for (Index r = first; r < 12'000; ++r)
      apart(r, 0) += first == 6000 ? 1e5F : float(1000 * (r % 15));
    CHECK(recall_of_last(apart) > 0.97);
  }
}

TEST_CASE("copies come in the order of their rows from an approximate search too") {
  auto x = empty_matrix<float>(3000, 1);
  for (Index r = 0; r < 3000; ++r) x(r, 0) = float(r % 3);
  const auto found = NeighbourIndex(as_rows<float>(x), {.candidates = 100})
                         .nearest(as_rows<float>(Matrix<float>{{1.5F}}), 4);
  CHECK(found.rows == Matrix<Index>{{1, 2, 4, 5}});
}

TEST_CASE("no result shows the order of tied rows") {
  const Matrix<float> grid = xt::round(blobs(600, 3, 3, 1));
  const Matrix<float> reversed = xt::flip(grid, 0);
  for (AnyLayer layer :
       {AnyLayer(SpectralEmbedding{{.components = 3}}), AnyLayer(NeighbourWhiten{})}) {
    const auto expected = layer.fit_transform(grid);
    CHECK(largest_difference(layer.fit(reversed).transform(grid), expected) < 1e-4);
  }

  const Matrix<float> corners = xt::sign(support::normal_matrix(600, 2));
  const auto embedding = tsne(corners, {.iterations = 300});
  const auto nearest = nearest_neighbours(as_rows<float>(embedding), 1).rows;
  double same_quarter = 0;
  for (Index r = 0; r < 600; ++r) same_quarter += r / 150 == nearest(r, 0) / 150 ? 1 : 0;
  CHECK(same_quarter / 600 < 0.33);
}
