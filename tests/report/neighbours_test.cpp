#include "layerwise/kernels/neighbours.hpp"

#include "support.hpp"

namespace neighbours_test {

using namespace layerwise;

// Every kept row by its distance from one query, in double.
template <class T>
std::vector<std::pair<double, Index>> ranked(const Matrix<T>& kept, const T* query, Index skip) {
  const auto rows = block_of(kept);
  std::vector<std::pair<double, Index>> all;
  for (Index r = 0; r < rows.rows; ++r) {
    double sum = 0;
    for (Index c = 0; c < rows.cols; ++c) sum += std::pow(double(rows(r, c)) - query[c], 2);
    if (r != skip) all.emplace_back(std::sqrt(sum), r);
  }
  std::sort(all.begin(), all.end());
  return all;
}

// The fraction of result slots that hold the right distance, and a row that is at that distance.
template <class T>
double share_right(const Neighbours<T>& found, const Matrix<T>& kept, const Matrix<T>& queries) {
  double right = 0;
  double all = 0;
  for (Index q = 0; q < block_of(queries).rows; q += 7) {
    const auto truth = ranked(kept, &queries(q, 0), &kept == &queries ? q : -1);
    for (Index i = 0; i < block_of(found.rows).cols; ++i, ++all) {
      const auto named = std::find_if(truth.begin(), truth.end(),
                                      [&](auto entry) { return entry.second == found.rows(q, i); });
      const auto is_right = [&](double distance) {
        return std::abs(distance - truth[i].first) <= 1e-5 * truth[i].first;
      };
      right +=
          named != truth.end() && is_right(named->first) && is_right(found.distances(q, i)) ? 1 : 0;
    }
  }
  return right / all;
}

TEST_CASE_TEMPLATE("neighbours are those of a full sort, at any shape", T, float, double) {
  for (const Index cols : {1, 17, 70}) {
    for (const Index rows : {2, 33, 801}) {
      const auto x = support::normal_matrix<T>(rows, cols);
      const auto queries = support::normal_matrix<T>(50, cols, 1);
      const Index count = std::min<Index>(rows - 1, 40);
      CHECK(share_right(nearest_neighbours(as_rows<T>(x), count), x, x) == 1);
      CHECK(share_right(NeighbourIndex(as_rows<T>(x)).nearest(as_rows<T>(queries), count), x,
                        queries) == 1);
    }
  }
}

TEST_CASE("neighbours stay exact at extreme scales, and in tight groups far apart") {
  for (const float scale : {1e-30F, 1.0F, 1e30F}) {
    auto x = support::normal_matrix(500, 8);
    for (Index r = 0; r < 500; ++r) x(r, 0) += r % 2 == 0 ? 1e5F : 0;
    for (float& value : x) value *= scale;
    CHECK(share_right(nearest_neighbours(as_rows<float>(x), 5), x, x) == 1);
  }
}

TEST_CASE("duplicates are at distance 0, the earliest first, and no row is its own neighbour") {
  auto x = support::normal_matrix(1200, 6);
  for (Index r = 2; r < 1200; ++r) std::copy_n(&x(r % 2, 0), 6, &x(r, 0));
  for (const Index candidates : {10, 10'000}) {
    const auto found = nearest_neighbours(as_rows<float>(x), 3, {.candidates = candidates});
    CHECK(*std::max_element(found.distances.begin(), found.distances.end()) == 0);
    Index strays = 0;
    for (Index r = 0; r < 1200; ++r) {
      for (Index i = 0; i < 3; ++i)
        strays += found.rows(r, i) == r || found.rows(r, i) % 2 != r % 2 ? 1 : 0;
    }
    CHECK(strays == 0);
  }
  const auto exact = nearest_neighbours(as_rows<float>(x), 3).rows;
  CHECK(std::vector{exact(2, 0), exact(2, 1), exact(2, 2)} == std::vector<Index>{0, 4, 6});
}

TEST_CASE("the search in cells finds nearly all, whatever the batch and the threads") {
  const auto x = support::normal_matrix(3000, 5);
  const NeighbourIndex index(as_rows<float>(x), {.candidates = 400});
  REQUIRE(!index.is_exact());
  const auto found = index.nearest_others(as_rows<float>(x), 10);
  CHECK(share_right(found, x, x) > 0.97);

  const auto alone = index.nearest(Rows<float>(block_of(x).row_range({1234, 1235})), 11);
  CHECK(std::equal(&alone.rows(0, 1), &alone.rows(0, 1) + 10, &found.rows(1234, 0)));

  const int threads = omp_get_max_threads();
  omp_set_num_threads(threads == 3 ? 1 : 3);
  const auto again = nearest_neighbours(as_rows<float>(x), 10, {.candidates = 400});
  omp_set_num_threads(threads);
  CHECK(std::equal(again.rows.begin(), again.rows.end(), found.rows.begin()));
}

TEST_CASE("the search in cells fills every slot, even with more neighbours than candidates") {
  const auto x = support::normal_matrix(300, 3);
  CHECK(share_right(nearest_neighbours(as_rows<float>(x), 299, {.candidates = 1}), x, x) == 1);
}

TEST_CASE("impossible requests for neighbours are rejected") {
  const auto x = support::normal_matrix(4, 3);
  const auto rows = as_rows<float>(x);
  CHECK_THROWS_CONTAINING(InvalidInput, "count is 4; allowed: 1 to 3", nearest_neighbours(rows, 4));
  CHECK_THROWS_CONTAINING(
      InvalidInput, "have 2 columns",
      NeighbourIndex(rows).nearest(Rows<float>(support::normal_matrix(1, 2)), 1));
}

}  // namespace neighbours_test
