#include <mdspan>

#include "layerwise/model/base.hpp"
#include "layerwise/model/simple/linalg.hpp"
#include "layerwise/stack.hpp"
#include "support.hpp"

namespace input_test {

using namespace layerwise;
using namespace support;

Matrix<float> read_all(const auto& x) { return materialize(as_rows<float>(x)); }

TEST_CASE("a std::mdspan of any layout is input") {
  const Matrix<float> x{{1, 2, 3}, {4, 5, 6}};
  CHECK(read_all(std::mdspan(x.data(), 2, 3)) == x);
  const std::mdspan transposed_x(x.data(), std::layout_left::mapping(std::dextents<long, 2>(3, 2)));
  CHECK(read_all(transposed_x) == Matrix<float>{{1, 4}, {2, 5}, {3, 6}});
  CHECK(read_all(std::mdspan(x.data(), 2, 1, 3, 1)) == x);
}

TEST_CASE("a four-dimensional array is one image per row") {
  const auto x = normal_matrix(2, 3 * 8 * 9);
  auto images = xt::xarray<float>::from_shape({2, 3, 8, 9});
  auto channels_last = xt::xarray<float>::from_shape({2, 8, 9, 3});
  for (Index i = 0; i < std::ssize(x); ++i) {
    images.data()[i] = x.data()[i];
    channels_last(i / 216, i / 9 % 8, i % 9, i / 72 % 3) = x.data()[i];
  }
  CHECK(read_all(images) == x);
  CHECK(read_all(images * 1.0F) == x);
  CHECK(read_all(xt::transpose(channels_last, {0, 3, 1, 2})) == x);
  CHECK_THROWS_CONTAINING(InvalidInput, "expected (channels, height, width)",
                          read_all(channels_last));
}

struct WrongProduct : LayerBase<WrongProduct> {
  Matrix<float> weights = normal_matrix(4, 2);

  static std::string name() { return "WrongProduct"; }
  static Index outputs() { return 2; }
  void learn(const Rows<float>& /*x*/) {}
  Matrix<float> encode(MatrixView<float> x) const { return xt::linalg::dot(x, weights); }
  void describe(Fields& fields) { fields.parameter("weights", weights, {4, 2}); }
};

TEST_CASE("a product of wrong shapes names the layer and the shapes") {
  CHECK_THROWS_CONTAINING(Error, "WrongProduct: encode, with x of 5 x 3, weights of 4 x 2: Dot",
                          WrongProduct{}.fit_transform(normal_matrix(5, 3)));
}

TEST_CASE("labels in place of a target name SourceLabels") {
  Stack stack{WrongProduct{}};
  const auto x = normal_matrix(3, 4);
  CHECK_THROWS_CONTAINING(InvalidInput, "SourceLabels", stack.fit(x, Vector<int>{0, 1, 0}));
  CHECK_THROWS_CONTAINING(InvalidInput, "SourceLabels", stack.fit(x, normal_matrix(3, 1)));
}

}  // namespace input_test
