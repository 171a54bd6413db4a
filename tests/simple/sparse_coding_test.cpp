#include "layerwise/layers/sparse_coding.hpp"
#include "simple_support.hpp"

namespace sparse_coding_test {

using namespace simple_support;
using Coder = BasicSparseCoding<double>;

TEST_CASE("sparse coding passes the generic checks") {
  CHECK_LAYER(SparseCoding{{.hidden = 7, .iterations = 20, .training = {.epochs = 2}}},
              clustered_matrix(60, 9));
  CHECK_THROWS_CONTAINING(InvalidOption, "sparsity is -1", SparseCoding{{.sparsity = -1}});
}

TEST_CASE("codes meet the lasso's conditions, and the gradient is that of the least loss") {
  const auto x = normal_matrix<double>(6, 4);
  for (const Index hidden : {3, 9}) {  // with and without the Gram matrix
    Coder coder{{.hidden = hidden,
                 .sparsity = 0.4,
                 .iterations = 2000,
                 .rescale = false,
                 .training = {.epochs = 2, .rate = 0.01}}};
    const auto codes = coder.fit_transform(x);
    const Matrix<double> w = coder.parameters()["weights"];
    const Matrix<double> pull = xt::linalg::dot(Matrix<double>(x - coder.reconstruct(x)), w);
    for (std::size_t i = 0; i < codes.size(); ++i) {
      if (codes.flat(i) == 0) CHECK(std::abs(pull.flat(i)) <= 0.4 + 1e-6);
      if (codes.flat(i) != 0)
        CHECK(std::abs(pull.flat(i) - std::copysign(0.4, codes.flat(i))) < 1e-6);
    }
    CHECK(std::ranges::contains(codes, 0.0));
    CHECK(gradient_error(coder, x) < 1e-5);
  }
}

TEST_CASE("sparse coding finds the atoms that made the rows, at any scale") {
  auto atoms = normal_matrix<double>(10, 8, 3);
  detail::scale_columns_to_unit_length(block_of(atoms));
  auto causes = normal_matrix<double>(1000, 8, 4);
  for (Index i = 0; i < Index(causes.size()); ++i)
    causes.flat(i) *= double(Random().below(5, i) == 0);
  const Matrix<double> x = xt::linalg::dot(causes, xt::transpose(atoms));
  for (const double scale : {1e-6, 1e6}) {
    Coder coder{{.hidden = 12, .iterations = 20, .training = {.epochs = 25}}};
    const Matrix<double> w = coder.fit(x * scale).parameters()["weights"];
    const Matrix<double> cosines = xt::abs(xt::linalg::dot(xt::transpose(atoms), w));
    for (Index a = 0; a < 8; ++a) {
      const double best = *std::max_element(&cosines(a, 0), &cosines(a, 0) + 12);
      CHECK((best > 0.97 && best < 1 + 1e-9));
    }
  }
}

}  // namespace sparse_coding_test
