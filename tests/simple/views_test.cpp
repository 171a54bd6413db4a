#include "simple_support.hpp"

namespace simple_views_test {

using namespace simple_support;

struct Centre : LayerBase<Centre> {
  static inline const float* seen = nullptr;
  Vector<float> mean;

  static std::string name() { return "Centre"; }
  Index outputs() const { return inputs(); }
  void describe(Fields& fields) { fields.parameter("mean", mean, {inputs()}); }
  Matrix<float> encode(MatrixView<float> x) const { return x - mean; }
  Matrix<float> decode(const Matrix<float>& features) const { return features + mean; }

  void learn(MatrixView<float> x) {
    seen = x.data();
    mean = xt::mean<float>(x, {0});
  }
};

TEST_CASE("a closed-form layer learns from a view of the rows, wherever they are") {
  const Matrix<float> x{{1, 0}, {3, 8}};
  const Matrix<float> centred{{-1, -4}, {1, 4}};
  CHECK(largest_difference(Centre{}.fit_transform(x), centred) == 0);
  CHECK(Centre::seen == x.data());
  CHECK(largest_difference(Centre{}.fit_transform(to_sparse(x)), centred) == 0);
  CHECK(largest_difference(Centre{}.fit(x).inverse_transform(centred), x) == 0);
  const Matrix<float> wide{{1, 0, 7}, {3, 8, 7}};
  CHECK(largest_difference(Centre{}.fit_transform(xt::view(wide, xt::all(), xt::range(0, 2))),
                           centred) == 0);
  CHECK_LAYER(Centre{}, clustered_matrix(40, 5));
}

// What xt::linalg::dot hands to BLAS.
template <class E>
const float* given_to_blas(const E& operand) {
  auto&& evaluated = xt::view_eval<E::static_layout>(operand);
  static_assert(std::is_lvalue_reference_v<decltype(evaluated)>);
  return evaluated.data() + evaluated.data_offset();
}

TEST_CASE("views and their transposes reach BLAS without a copy, at any shape") {
  for (const auto& [rows, cols] : {std::pair{4, 3}, {1, 3}, {4, 1}, {1, 1}}) {
    const auto a = normal_matrix(rows, cols, 1);
    const auto b = normal_matrix(rows, 5, 2);
    auto view = view_of(a);
    CHECK(given_to_blas(view) == a.data());
    CHECK(given_to_blas(xt::transpose(view)) == a.data());
    CHECK(given_to_blas(xt::transpose(b)) == b.data());
    auto expected = empty_matrix<float>(cols, 5);
    multiply(block_of(expected), transposed(block_of(a)), block_of(b));
    CHECK(largest_difference(xt::linalg::dot(xt::transpose(view), b), expected) < 1e-5);
    auto back = empty_matrix<float>(5, rows);
    multiply(block_of(back), transposed(block_of(expected)), transposed(block_of(a)));
    CHECK(largest_difference(xt::linalg::dot(xt::transpose(expected), xt::transpose(view)), back) <
          1e-4);
  }
}

TEST_CASE("elementwise broadcasts as xtensor does, and the sums are xtensor's") {
  const auto a = normal_matrix(5, 19, 1);
  const auto column = normal_matrix(5, 1, 2);
  const Vector<float> row = xt::arange<float>(19);
  const auto mix = [](auto x, auto y, auto z) { return x * y + math::tanh(z); };
  CHECK(largest_difference(elementwise(mix, row, column, a), row * column + xt::tanh(a)) < 1e-5);
  const Matrix<float> turned = xt::transpose(a);
  CHECK(largest_difference(elementwise(std::negate{}, xt::transpose(a)), -turned) == 0);
  CHECK(largest_difference(elementwise(std::negate{}, xt::view(a, xt::range(2, 4))),
                           -xt::view(a, xt::range(2, 4))) == 0);
  CHECK(sum_of(a * a) == doctest::Approx(xt::sum(a * a)()));
  CHECK(largest_difference(row_sums(a), xt::sum(a, {1}, xt::keep_dims)) < 1e-5);
  CHECK_THROWS_CONTAINING(InvalidInput, "19 x 5 does not fit one of 5 x 19",
                          elementwise(std::plus{}, a, turned));
}

}  // namespace simple_views_test
