#include "layerwise/layers/scaling/binarize.hpp"
#include "layerwise/layers/scaling/scale_non_zeros.hpp"
#include "layerwise/layers/scaling/select_active.hpp"
#include "layerwise/layers/scaling/tf_idf.hpp"
#include "layerwise/model/marks.hpp"
#include "layerwise/stack.hpp"
#include "samples.hpp"

namespace sparse_test {

using namespace samples;
using M = Matrix<float>;

TEST_CASE("the layers for sparse rows pass the generic checks with every option") {
  for (const bool flag : {false, true}) {
    check_sparse_layer(TfIdf{{.sublinear = flag, .unit_length = true}});
    check_sparse_layer(TfIdf{{.sublinear = flag, .unit_length = false}});
    check_sparse_layer(Binarize{{.threshold = flag ? 2.0 : 0.0}});
    check_sparse_layer(ScaleNonZeros{{.per_feature = flag, .by = ScaleBy::largest}});
    check_sparse_layer(ScaleNonZeros{{.per_feature = flag, .by = ScaleBy::root_mean_square}});
    check_sparse_layer(SelectActive{{.min_rows = flag ? 18 : 1}});
  }
}

TEST_CASE("TfIdf gives scikit-learn's numbers") {
  const M x{{3, 0, 1, 0}, {2, 0, 0, 0}, {3, 0, 0, 0}, {4, 2, 0, 0}, {0, 0, 0, 0}, {3, 1, 7, 0}};
  const M last_two{{0, 0, 0, 0}, {3, 1, 7, 0}};
  const auto difference = [&](TfIdf layer, float a, float b, float c, double scale = 1) {
    const auto features = layer.fit(scaled(x, scale)).transform(scaled(last_two, scale));
    return largest_difference(features, M{{0, 0, 0, 0}, {a, b, c, 0}});
  };
  CHECK(difference(TfIdf{}, 0.2562222F, 0.1367004F, 0.9569029F) < 1e-6);
  CHECK(difference(TfIdf{}, 0.2562222F, 0.1367004F, 0.9569029F, 1e-30) < 1e-6);
  CHECK(difference(TfIdf{{.sublinear = true}}, 0.3883758F, 0.2962064F, 0.8725973F) < 1e-6);
  CHECK(difference(TfIdf{{.unit_length = false}}, 3.462452F, 1.8472979F, 12.931085F) < 1e-5);
}

TEST_CASE("sublinear TfIdf keeps the sign of fractions and negative values") {
  TfIdf layer{{.sublinear = true, .unit_length = false}};
  CHECK(largest_difference(layer.fit_transform(M{{0.01F, -2}}), M{{0.01F, -1.6931472F}}) < 1e-6);
}

TEST_CASE("Binarize marks what is strictly above the threshold, and stores no zero") {
  const M x{{0.1F, 0, -3, 2, 1e-30F}};
  CHECK(largest_difference(Binarize{}.fit_transform(x), M{{1, 0, 0, 1, 1}}) == 0);
  const auto bits = Binarize{{.threshold = 0.1}}.fit_transform(to_sparse(x));
  CHECK(bits.non_zeros() == 1);
  CHECK(largest_difference(to_dense(bits), M{{0, 0, 0, 1, 0}}) == 0);
  CHECK_THROWS_CONTAINING(InvalidOption, "threshold is -1", Binarize({.threshold = -1}));
}

TEST_CASE("ScaleNonZeros divides by the chosen size, and an unseen column by the overall one") {
  for (const double scale : {1.0, 1e-10, 1e30}) {
    const auto x = scaled(M{{1, 0, 0}, {-7, 0, 0}, {0, 5, 0}}, scale);
    const auto probe = scaled(M{{35, 35, 35}}, scale);
    const auto difference = [&](ScaleNonZeros layer, const M& expected) {
      CHECK(largest_difference(layer.fit(x).reconstruct(x), x) < 1e-5 * scale);
      return largest_difference(layer.transform(probe), expected);
    };
    CHECK(difference(ScaleNonZeros{}, {{5, 7, 5}}) < 1e-5);
    CHECK(difference(ScaleNonZeros{{.per_feature = false}}, {{5, 5, 5}}) < 1e-5);
    CHECK(difference(ScaleNonZeros{{.by = ScaleBy::root_mean_square}}, {{7, 7, 7}}) < 1e-5);
  }
  CHECK(ScaleNonZeros{}.fit_transform(M{{0, 0}})(0, 0) == 0);
}

TEST_CASE("SelectActive keeps the columns that enough rows use") {
  const M x{{1, 0, 2, 0}, {3, 4, -5, 0}};
  SelectActive layer{{.min_rows = 2}};
  CHECK(largest_difference(layer.fit_transform(x), M{{1, 2}, {3, -5}}) == 0);
  CHECK(layer.kept_columns() == std::vector<Index>{0, 2});
  CHECK(largest_difference(layer.reconstruct(x), M{{1, 0, 2, 0}, {3, 0, -5, 0}}) == 0);
  CHECK_THROWS_CONTAINING(InvalidInput, "min_rows = 3", SelectActive{{.min_rows = 3}}.fit(x));
}

TEST_CASE("on source and targets, a column must be active in each") {
  const M source{{1, 1, 1, 0}, {1, 0, 1, 0}};
  const M valid{{1, 1, 0, 1}};
  const M last{{0, 2, 1, 1}};
  Stack<Binarize, SourceAndTarget<SelectActive>> stack;
  stack.fit(to_sparse(source), to_sparse(valid));
  CHECK(stack.layer<1>().kept_columns() == std::vector<Index>{0, 1});
  stack.fit(source, to_sparse(valid), last);
  CHECK(stack.layer<1>().kept_columns() == std::vector<Index>{1});
}

TEST_CASE("sparse rows large enough for several threads give the dense result") {
  const auto x = counts(1500, 200);
  TfIdf layer{{.sublinear = true}};
  const auto dense = layer.fit_transform(x);
  CHECK(largest_difference(to_dense(layer.fit_transform(to_sparse(x))), dense) < 1e-6);
  SelectActive common{{.min_rows = 470}};
  const auto kept = common.fit_transform(x);
  REQUIRE(common.outputs() < 150);
  CHECK(largest_difference(to_dense(common.transform(to_sparse(x))), kept) == 0);
}

}  // namespace sparse_test
