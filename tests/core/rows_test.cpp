#include "layerwise/core/input.hpp"
#include "layerwise/kernels/stats/statistics.hpp"
#include "support.hpp"

namespace rows_test {

using namespace layerwise;
using namespace support;

template <class X>
Matrix<float> seen(const X& x) {
  return materialize(as_rows<float>(x));
}

TEST_CASE("any two-dimensional expression is read as its values") {
  const Matrix<float> x{{1, 2, 3}, {4, 5, 6}};
  CHECK(seen(xt::xtensor<std::uint8_t, 2>{{1, 2, 3}, {4, 5, 6}}) == x);
  CHECK(seen(xt::xtensor<double, 2, xt::layout_type::column_major>(x)) == x);
  CHECK(seen(xt::xarray<int>(x)) == x);
  CHECK(seen(xt::transpose(x)) == Matrix<float>{{1, 4}, {2, 5}, {3, 6}});
  CHECK(seen(xt::view(x, xt::range(1, 2), xt::range(0, 3, 2))) == Matrix<float>{{4, 6}});
  CHECK(seen(xt::view(x, xt::range(1, xt::placeholders::_, -1), xt::range(1, 3))) ==
        Matrix<float>{{5, 6}, {2, 3}});
  CHECK(seen(x * 2) == Matrix<float>{{2, 4, 6}, {8, 10, 12}});
  CHECK(seen(x > 2) == Matrix<float>{{0, 0, 1}, {1, 1, 1}});
  CHECK(seen(Data(to_sparse(x))) == x);
  CHECK_THROWS_CONTAINING(InvalidInput, "1 dimensions", seen(xt::xarray<float>{1, 2}));
}

TEST_CASE("contiguous float rows and a user's sparse arrays are not copied") {
  const auto x = normal_matrix(5, 3);
  Buffer<float> scratch;
  CHECK(as_rows<float>(x).block(Range{2, 4}, scratch).data == &x(2, 0));

  const std::vector<int> offsets{0, 1, 1, 3};
  const std::vector<int> columns{2, 0, 1};
  const std::vector<float> values{5, 6, 7};
  const auto view = SparseMatrix::view(3, offsets, columns, values);
  CHECK(as_rows<float>(view).sparse().row(2).values == &values[1]);
  CHECK(to_dense(view) == Matrix<float>{{0, 0, 5}, {0, 0, 0}, {6, 7, 0}});
}

TEST_CASE("malformed sparse arrays are rejected") {
  CHECK_THROWS_CONTAINING(InvalidInput, "row 0 has column 3", SparseMatrix(3, {0, 1}, {3}, {1}));
  CHECK_THROWS_CONTAINING(InvalidInput, "sorted", SparseMatrix(3, {0, 2}, {1, 1}, {1, 2}));
  CHECK_THROWS_CONTAINING(InvalidInput, "offsets must be non-decreasing",
                          SparseMatrix(3, {0, 5, 1}, {1}, {1}));
  CHECK_THROWS_CONTAINING(InvalidInput, "offsets run from 0 to 2",
                          SparseMatrix(3, {0, 2}, {1}, {1}));
}

TEST_CASE("joined sets are read in any order, and remember their ranges") {
  const Matrix<float> a{{1, 0}, {2, 0}};
  const Matrix<float> b{{0, 3}};
  for (const bool sparse : {false, true}) {
    const auto joined = join<float>(
        {sparse ? as_rows<float>(to_sparse(a)) : as_rows<float>(a), as_rows<float>(to_sparse(b))});
    const std::vector<Index> order{2, 0, 1, 2};
    Buffer<float> scratch;
    CHECK(to_matrix(joined.block(Selection(order), scratch)) ==
          Matrix<float>{{0, 3}, {1, 0}, {2, 0}, {0, 3}});
    CHECK(joined.is_sparse() == sparse);
    CHECK(joined.sets()[1].begin == 2);
  }
}

TEST_CASE("the first number that is not finite is named, also when threads share the rows") {
  auto x = normal_matrix(3000, 101);
  x(2900, 3) = NAN;
  x(700, 100) = -INFINITY;
  CHECK_THROWS_CONTAINING(InvalidInput,
                          "infinity, or a number too large for float, at row 700, column 100",
                          check_rows(as_rows<float>(x), "x"));
  CHECK_THROWS_CONTAINING(InvalidInput, "row 700, column 100",
                          check_rows(as_rows<float>(to_sparse(x)), "x"));
  CHECK_THROWS_CONTAINING(InvalidInput, "too large for float",
                          check_rows(as_rows<float>(Matrix<double>{{1e300}}), "x"));
}

TEST_CASE("statistics survive a large offset, and a constant has no variance") {
  auto x = empty_matrix<float>(100'001, 3);
  for (Index r = 0; r <= 100'000; ++r) {
    x(r, 0) = 1e7F + float(r % 2 == 0 ? 1 : -1);
    x(r, 1) = 0.1F;
    x(r, 2) = r == 5 ? -4 : 0;
  }
  for (const auto& s :
       {column_statistics(as_rows<float>(x)), column_statistics(as_rows<float>(to_sparse(x)))}) {
    CHECK(s.variance[0] == doctest::Approx(1.00001).epsilon(1e-7));
    CHECK(s.variance[1] == 0);
    CHECK(s.mean[1] == double(0.1F));
    CHECK(s.low[2] == -4);
    CHECK(s.high[2] == 0);
  }
}

}  // namespace rows_test
