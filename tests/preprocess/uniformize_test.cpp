#include "layerwise/layers/scaling/uniformize.hpp"

#include "samples.hpp"

namespace uniformize_test {

using namespace samples;
using M = Matrix<float>;

// The definition, by counting.
template <class T>
Matrix<T> counted(const Matrix<T>& seen, const Matrix<T>& x, bool per_feature, bool zeros = true) {
  auto result = x;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t step = per_feature ? x.shape()[1] : 1;
    double at_most = 0;
    double all = 0;
    for (std::size_t k = i % step; k < seen.size(); k += step) {
      if (!zeros && seen.data()[k] == 0) continue;
      at_most += seen.data()[k] <= x.data()[i] ? 1 : 0;
      all += 1;
    }
    result.data()[i] = !zeros && x.data()[i] == 0 ? 0 : static_cast<T>(at_most / all);
  }
  return result;
}

M tied(Index rows, Index seed) {
  return mapped(normal_matrix(rows, 3, seed), [](float value) { return std::round(3 * value); });
}

TEST_CASE("Uniformize passes the generic checks") {
  for (const bool per_feature : {false, true}) {
    CHECK_LAYER(Uniformize{{.per_feature = per_feature, .quantiles = 20}}, normal_matrix(50, 7));
    check_sparse_layer(UniformizeNonZeros{{.per_feature = per_feature}});
    check_sparse_layer(UniformizeNonZeros{{.per_feature = per_feature, .max_values = 100}});
  }
}

TEST_CASE("few distinct values give the exact share, with one rank for a tie, at any scale") {
  for (const double scale : {1.0, 1e-10, 1e30}) {
    for (const bool each : {false, true}) {
      const auto x = scaled(tied(200, 0), scale);
      const auto later = scaled(tied(43, 1), 1.5 * scale);
      Uniformize layer{{.per_feature = each}};
      CHECK(largest_difference(layer.fit(x).transform(later), counted(x, later, each)) < 1e-7);
      CHECK(largest_difference(layer.fit(to_sparse(x)).transform(later), counted(x, later, each)) <
            1e-7);
      CHECK(largest_difference(layer.reconstruct(x), x) == 0);
      UniformizeNonZeros sparing{{.per_feature = each}};
      CHECK(largest_difference(sparing.fit(x).transform(later), counted(x, later, each, false)) <
            1e-7);
      CHECK(largest_difference(sparing.reconstruct(x), x) == 0);
    }
  }
}

TEST_CASE_TEMPLATE("many distinct values err by less than a quantile", T, float, double) {
  // Skewed, with a heavy tie in the middle.
  const auto skew = [](double v) { return std::abs(v) < 0.3 ? 0.25 : v * std::exp(v); };
  const auto x = mapped(normal_matrix<T>(1500, 2), skew);
  const auto later = mapped(normal_matrix<T>(300, 2, 1), skew);
  for (const bool each : {false, true}) {
    BasicUniformize<T> layer{{.per_feature = each, .quantiles = 50}};
    const auto shares = layer.fit(x).transform(later);
    CHECK(largest_difference(shares, counted(x, later, each)) < 1.0 / 50);
    CHECK(largest_difference(layer.reconstruct(x), x) < 1e-3);
  }
}

TEST_CASE("beyond max_values, the sample covers sorted rows") {
  auto x = empty_matrix<float>(20'000, 2);
  std::iota(x.begin(), x.end(), 1.0F);
  const auto truth = scaled(x, 1.0 / 40'000);
  CHECK(detail::thinned_rows(Rows<float>(block_of(x)), 1000).rows() == 500);
  CHECK(largest_difference(Uniformize{{.max_values = 1000}}.fit_transform(x), truth) < 0.005);
  CHECK(largest_difference(Uniformize{}.fit_transform(x), truth) < 1e-4);
}

TEST_CASE("Uniformize copes with constants, unseen columns and the ends of the range") {
  CHECK(largest_difference(Uniformize{}.fit_transform(M{{5, 0}, {5, 0}}), M{{1, 1}, {1, 1}}) == 0);
  UniformizeNonZeros layer{{.per_feature = true}};
  CHECK(largest_difference(layer.fit(M{{0, 0}}).transform(M{{0, 9}}), M{{0, 1}}) == 0);
  Uniformize wide;
  wide.fit(M{{-3e38F}, {3e38F}});
  CHECK(largest_difference(wide.transform(M{{-3.1e38F}, {2e38F}, {3.1e38F}}),
                           M{{0}, {0.5F}, {1}}) == 0);
}

}  // namespace uniformize_test
