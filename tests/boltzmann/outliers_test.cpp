#include "layerwise/alc.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/energy/rbm.hpp"
#include "layerwise/layers/energy/spike_slab.hpp"
#include "support.hpp"

namespace outliers_test {

using namespace layerwise;
using namespace support;

constexpr Index rows = 400;
constexpr Index cols = 16;

Matrix<float> with_huge_cell(Matrix<float> x, float value = 1e6F) {
  x(0, 3) = value;
  return x;
}

Matrix<float> with_huge_row(Matrix<float> x) {
  xt::view(x, 17) = -1e6F;
  return x;
}

detail::InlierStatistics statistics_of(const Matrix<float>& x) {
  return detail::compute_inlier_statistics(as_rows<float>(x));
}

TEST_CASE("outliers are left out of the statistics, however many sizes they come in") {
  auto x = with_huge_cell(normal_matrix(rows, cols), 1e30F);
  x(5, 3) = -1e12F;
  x(9, 8) = 1e4F;
  for (const auto& s :
       {statistics_of(x), detail::compute_inlier_statistics(as_rows<float>(to_sparse(x)))}) {
    CHECK(s.rows == rows - 3);
    CHECK(s.total_variance() == doctest::Approx(cols).epsilon(0.05));
    CHECK(s.of_all_rows().highest() == double(1e30F));
  }

  // It has little of the variance, but it would set every column's range.
  auto pixels = clustered_matrix(20'000, cols);
  xt::view(pixels, 17) *= 30;
  CHECK(statistics_of(pixels).highest() <= 1);
}

TEST_CASE("long tails, a loud column and rare events are not outliers") {
  CHECK(!statistics_of(xt::exp(normal_matrix(rows, cols))).with_outliers);
  auto loud = normal_matrix(rows, cols);
  xt::col(loud, 2) *= 1e6F;
  CHECK(!statistics_of(loud).with_outliers);
  CHECK(!statistics_of(with_huge_cell(xt::zeros<float>({rows, cols}))).with_outliers);
  CHECK(!statistics_of(normal_matrix(1, cols)).with_outliers);
}

TEST_CASE_TEMPLATE("a huge cell or row leaves the other rows' features as good", L,
                   RBM<Gaussian, Binary>, RBM<NoisyRectified, Binary>, RBM<>, SpikeSlabRBM<>, DAE<>,
                   CAE<>) {
  const Matrix<float> x = 4 * clustered_matrix(rows, cols) - 2 + normal_matrix(rows, cols, 1) / 2;
  const xt::xtensor<int, 1> labels = xt::arange<int>(rows) % 4;
  const auto spread = [](const Matrix<float>& z) {
    return std::sqrt(column_statistics(as_rows<float>(z)).total_variance());
  };
  const auto score = [&](const Matrix<float>& z) { return alc(z, labels, {.repeats = 20}).score; };
  L layer{{.hidden = 12, .training = {.epochs = 20, .batch = 20}}};
  const auto clean = layer.fit(x).transform(x);
  for (const auto& corrupted : {with_huge_cell(x), with_huge_row(x)}) {
    const auto features = layer.fit(corrupted).transform(x);
    CHECK(spread(features) / spread(clean) == doctest::Approx(1).epsilon(0.2));
    CHECK(score(features) > score(clean) - 0.1);
  }
}

TEST_CASE("the clamp is saved, and holds for sparse rows") {
  const auto x = with_huge_cell(clustered_matrix(rows, cols));
  CHECK_LAYER(DAE<>{{.hidden = 6, .training = {.epochs = 2}}}, x);
  CHECK_LAYER(RBM<Gaussian, Binary>{{.hidden = 6, .training = {.epochs = 2}}}, x);
}

TEST_CASE("a huge cell in sparse rows leaves sampled training as good") {
  const Matrix<float> x = xt::maximum(clustered_matrix(rows, cols) - 0.7F, 0.0F);
  DAE<Rectifier, SquaredError> layer{{.hidden = 12, .sampled = true, .training = {.epochs = 20}}};
  const double clean = layer.fit(to_sparse(x)).loss(x);
  CHECK(layer.fit(to_sparse(with_huge_cell(x))).loss(x) == doctest::Approx(clean).epsilon(0.1));
}

}  // namespace outliers_test
