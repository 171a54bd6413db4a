#include "layerwise/layers/autoencoder.hpp"
#include "support.hpp"

namespace gradient_test {

using namespace layerwise;
using namespace support;

double derivative(const std::function<double(double)>& f, double x) {
  return (f(x + 1e-6) - f(x - 1e-6)) / 2e-6;
}

constexpr std::array points{-40.0, -2.5, -0.3, 0.4, 3.0, 40.0};

TEST_CASE_TEMPLATE("an activation's derivatives match finite differences", A, Sigmoid, Tanh,
                   Rectifier, Softplus, Linear) {
  const auto slope = [](double a) { return A::slope(a, A::value(a)); };
  for (const double a : points) {
    CHECK(slope(a) == doctest::Approx(derivative([](double x) { return A::value(x); }, a)));
    CHECK(A::curvature(a, A::value(a)) == doctest::Approx(derivative(slope, a)));
    CHECK(detail::sum_lanes<float>(A::value(Pack<float>(float(a)))) / Pack<float>::size ==
          doctest::Approx(A::value(a)));
  }
  CHECK(std::isnan(A::value(double(NAN))));
  CHECK(detail::all_finite<float>(detail::row_of<float>(2, [](Index c) {
                                    return detail::sum_lanes<float>(
                                        A::value(Pack<float>(c == 0 ? -1e30F : 1e30F)));
                                  }).view()));
}

TEST_CASE_TEMPLATE("a loss's slope matches finite differences", L, SquaredError,
                   SigmoidSquaredError, SoftplusSquaredError, CrossEntropy) {
  for (const double r : points) {
    CHECK(L::terms(r, 0.3).slope ==
          doctest::Approx(derivative([](double x) { return L::terms(x, 0.3).value; }, r)));
  }
  CHECK(L::output(L::initial_bias(0.3)) == doctest::Approx(0.3));
}

TEST_CASE("cross-entropy has its textbook value") {
  const double p = 1 / (1 + std::exp(-0.7));
  CHECK(CrossEntropy::terms(0.7, 0.2).value ==
        doctest::Approx(-0.2 * std::log(p) - 0.8 * std::log(1 - p)));
}

TEST_CASE("each noise changes the share that its level says") {
  double masked = 0;
  double squares = 0;
  std::map<double, double> salted;
  constexpr Index count = 40'000;
  for (Index i = 0; i < count; ++i) {
    const Draw<double> draw(Random(3), i);
    masked += double(Masking{.level = 0.3}.corrupt(1.0, draw, 0.0, 0.0) == 0) / count;
    squares += std::pow(GaussianNoise{.level = 0.5}.corrupt(1.0, draw, 0.0, 0.0) - 1, 2) / count;
    salted[SaltAndPepper{.level = 0.4}.corrupt(1.0, draw, -2.0, 5.0)] += 1.0 / count;
  }
  CHECK(std::abs(masked - 0.3) < 0.01);
  CHECK(std::abs(squares - 0.25) < 0.01);
  CHECK(std::abs(salted[-2] - 0.2) + std::abs(salted[5] - 0.2) < 0.01);
}

// Between them, every activation, loss, noise and penalty.
using A1 = DAE<Rectifier, CrossEntropy, L1, SGD, double>;
using A2 = CAE<Sigmoid, SquaredError, Masking, SGD, double>;
using A3 = CAE<Tanh, SigmoidSquaredError, GaussianNoise, Momentum, double>;
using A4 = DAE<Softplus, SoftplusSquaredError, SaltAndPepper, TargetActivity, SGD, double>;
using A5 = Autoencoder<Linear, SquaredError, SGD, double>;

TEST_CASE_TEMPLATE("an autoencoder's gradient matches finite differences", L, A1, A2, A3, A4, A5) {
  const Matrix<double> x = normal_matrix<double>(7, 11) * 3 + 1;
  for (const bool tied : {false, true}) {
    L layer{{.hidden = 10,
             .tied = tied,
             .weight_decay = tied ? 0.1 : 0.02,
             .training = {.epochs = 3, .rate = 0.003}}};
    CHECK(gradient_error(layer.fit(x), x) < 1e-6);
  }
}

TEST_CASE("a fused contractive step subtracts the rate times the gradient") {
  const auto x = normal_matrix<double>(8, 110);
  A2 layer{{.hidden = 9, .noise = {.level = 0}, .training = {.epochs = 0, .rate = 0.01}}};
  layer.fit(x);
  const Matrix<double> expected =
      layer.parameters()["weights"] - 0.01 * layer.gradient(x)["weights"];
  CHECK(largest_difference(layer.partial_fit(x).parameters()["weights"], expected) < 1e-12);
}

TEST_CASE("the Jacobian matches finite differences, and its singular values its norm") {
  const Matrix<double> x = normal_matrix<double>(40, 4) * 50;
  A3 layer{{.hidden = 6, .training = {.epochs = 2}}};
  auto point = to_matrix(block_of(x).top(1));
  const auto jacobian = layer.fit(x).jacobian(point);
  double squares = 0;
  for (Index i = 0; i < 24; ++i) {
    const auto feature = [&](double value) {
      auto moved = point;
      moved(0, i % 4) = value;
      return layer.transform(moved)(0, i / 4);
    };
    CHECK(std::abs(jacobian.flat(i) - derivative(feature, point(0, i % 4))) < 1e-8);
    squares += std::pow(jacobian.flat(i), 2);
  }
  const auto values = layer.jacobian_singular_values(point);
  CHECK(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / squares ==
        doctest::Approx(1));
  CHECK(std::is_sorted(values.rbegin(), values.rend()));
}

}  // namespace gradient_test
