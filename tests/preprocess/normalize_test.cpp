#include <atomic>

#include "layerwise/layers/scaling/contrast_normalize.hpp"
#include "layerwise/layers/scaling/power_transform.hpp"
#include "layerwise/layers/scaling/row_normalize.hpp"
#include "layerwise/layers/scaling/standardize.hpp"
#include "samples.hpp"

namespace normalize_test {

using namespace samples;
using M = Matrix<float>;

TEST_CASE("the normalising layers pass the generic checks") {
  const auto x = normal_matrix(50, 19);
  CHECK_LAYER(Standardize{}, x);
  CHECK_LAYER(ContrastNormalize{{.damping = 0.1}}, x);
  for (const auto norm : {RowNorm::l2, RowNorm::l1, RowNorm::max}) {
    check_sparse_layer(RowNormalize{{.norm = norm}}, counts(60, 5));
  }
  check_sparse_layer(PowerTransform{});
  check_sparse_layer(PowerTransform{{.exponent = 0.3}});
}

TEST_CASE("Standardize gives scikit-learn's numbers at any scale, and 0 for a constant") {
  const M x{{1, -2, 0.1F, 3e30F}, {2, 0, 0.1F, 3e30F}, {6, 11, 0.1F, 3e30F}};
  const M expected{{-0.9258201F, -0.8748178F, 0, 0},
                   {-0.46291F, -0.5248907F, 0, 0},
                   {1.3887301F, 1.3997084F, 0, 0}};
  for (const double scale : {1.0, 1e-10, 1e-30, 1e7}) {
    CHECK(largest_difference(Standardize{}.fit_transform(scaled(x, scale)), expected) < 1e-6);
  }
  Standardize layer;
  CHECK(largest_difference(layer.fit(x).reconstruct(x), x) < 1e-5);
  CHECK(layer.transform(M{{0, 0, 5, 5}})(0, 2) == 0);
  CHECK(largest_difference(layer.fit_transform(M{{3, 4}}), M{{0, 0}}) == 0);
}

TEST_CASE("ContrastNormalize ignores each row's offset and scale, and flat rows give zeros") {
  const M x{{1, 2, 6}, {1e6F + 1, 1e6F + 2, 1e6F + 6}, {0.1F, 0.1F, 0.1F}, {0, 0, 0}};
  const M expected{{-0.9258201F, -0.46291F, 1.3887301F},
                   {-0.9258201F, -0.46291F, 1.3887301F},
                   {0, 0, 0},
                   {0, 0, 0}};
  for (const double scale : {1.0, 0x1p-100, 0x1p100}) {
    CHECK(largest_difference(ContrastNormalize{}.fit_transform(scaled(x, scale)), expected) < 1e-6);
  }
  const M rounded{{0.7F, std::nextafter(0.7F, 1.0F), 0.7F}};
  CHECK(largest_difference(ContrastNormalize{}.fit_transform(rounded), M{{0, 0, 0}}) == 0);
}

TEST_CASE("ContrastNormalize's damping is a share of the mean row variance") {
  const M x{{-1, 1}, {-3, 3}};  // variances 1 and 9, so 0.6 of their mean is 3
  const float high = 3 / std::sqrt(12.0F);
  for (const double scale : {1.0, 1e-10}) {
    const auto features = ContrastNormalize{{.damping = 0.6}}.fit_transform(scaled(x, scale));
    CHECK(largest_difference(features, M{{-0.5F, 0.5F}, {-high, high}}) < 1e-6);
  }
}

TEST_CASE("rows on demand are normalised a block at a time") {
  const auto x = normal_matrix(3000, 8);
  std::atomic<bool> small_blocks = true;
  const Rows<float> on_demand(3000, 8, [&](Selection rows, Block<float> out) {
    if (rows.size() > 256) small_blocks = false;
    Rows<float>(block_of(x)).read(rows, out);
  });
  ContrastNormalize contrast{{.damping = 0.1}};
  const auto features = Standardize{}.fit_transform(contrast.fit(on_demand).apply(on_demand));
  CHECK(small_blocks.load());
  CHECK(largest_difference(features, Standardize{}.fit_transform(contrast.fit_transform(x))) <
        1e-6);
}

TEST_CASE("RowNormalize gives each norm at any scale") {
  for (const double scale : {1.0, 1e-30, 1e30}) {
    const auto with = [&](RowNorm norm) {
      return RowNormalize{{.norm = norm}}.fit_transform(scaled(M{{3, 0, -4}, {0, 0, 0}}, scale));
    };
    CHECK(largest_difference(with(RowNorm::l2), M{{0.6F, 0, -0.8F}, {0, 0, 0}}) < 1e-6);
    CHECK(largest_difference(with(RowNorm::l1), M{{3 / 7.F, 0, -4 / 7.F}, {0, 0, 0}}) < 1e-6);
    CHECK(largest_difference(with(RowNorm::max), M{{0.75F, 0, -1}, {0, 0, 0}}) < 1e-6);
  }
}

TEST_CASE("PowerTransform keeps signs and zeros, inverts, and rejects to overflow") {
  auto x = normal_matrix(9, 21);
  x(0, 0) = 0;
  for (const double exponent : {0.25, 0.5, 1.0, 2.0}) {
    PowerTransform layer{{.exponent = exponent}};
    const auto truth =
        mapped(x, [=](double v) { return std::copysign(std::pow(std::abs(v), exponent), v); });
    CHECK(largest_difference(layer.fit_transform(x), truth) < 1e-5);
    CHECK(largest_difference(layer.reconstruct(x), x) < 1e-5);
  }
  CHECK_THROWS_CONTAINING(InvalidInput, "overflows",
                          PowerTransform{{.exponent = 2}}.fit_transform(M{{1e30F}}));
  CHECK_THROWS_CONTAINING(InvalidOption, "exponent is 0", PowerTransform({.exponent = 0}));
}

}  // namespace normalize_test
