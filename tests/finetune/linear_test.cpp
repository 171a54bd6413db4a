#include <cmath>
#include <vector>

#include "layerwise/check/snapshot.hpp"
#include "layerwise/finetune/levels.hpp"
#include "layerwise/finetune/linear_classifier.hpp"
#include "layerwise/finetune/transfer.hpp"
#include "layerwise/layers/scaling/binarize.hpp"
#include "layerwise/layers/scaling/standardize.hpp"
#include "layerwise/stack.hpp"
#include "support.hpp"

namespace linear_test {

using namespace layerwise;
using namespace support;

// The sign of the first column, after noise of the given deviation.
std::vector<int> noisy_signs(const Matrix<float>& x, double noise) {
  std::vector<int> y(x.shape()[0]);
  for (Index r = 0; r < std::ssize(y); ++r)
    y[r] = int(x(r, 0) > noise * Random(9).normal<double>(r));
  return y;
}

// The largest entry of the documented objective's gradient, which is zero at its minimum.
template <class L>
double steepest_slope(const LinearClassifier<L>& model, const Matrix<float>& x,
                      const std::vector<int>& y) {
  const auto scores = model.transform(x);
  const auto weights = model.parameters()["weights"];
  const double scale = 1 / std::sqrt(column_statistics(as_rows<float>(x)).total_variance());
  double steepest = 0;
  for (Index c = 0; c < block_of(x).cols; ++c) {
    double slope = model.penalty() * weights(c, 1);
    for (std::size_t r = 0; r < y.size(); ++r) {
      slope +=
          L::terms(double(scores(r, 1)), double(y[r])).slope * x(r, c) * scale / double(y.size());
    }
    steepest = std::max(steepest, std::abs(slope));
  }
  return steepest;
}

TEST_CASE_TEMPLATE("a linear classifier reaches the minimum, dense or sparse", L, Logistic,
                   SquaredHinge) {
  const auto x = normal_matrix(100, 6);
  const auto y = noisy_signs(x, 0.7);
  LinearClassifier<L> model{{.penalty = 0.02}};
  CHECK(steepest_slope(model.fit(x, y), x, y) < 1e-4);
  CHECK(steepest_slope(model.fit(to_sparse(x), y), x, y) < 1e-4);
}

TEST_CASE("it reaches the minimum with a weak penalty and columns that are nearly the same") {
  auto x = normal_matrix(200, 30);
  const auto y = noisy_signs(x, 0.7);
  for (Index r = 0; r < 200; ++r) {
    for (Index c = 0; c < 29; ++c) x(r, c) = x(r, 29) + x(r, c) / 50;
  }
  LinearClassifier<Logistic> model{{.penalty = 1e-6}};
  CHECK(steepest_slope(model.fit(x, y), x, y) < 1e-5);
  CHECK(accuracy(model.predict(x), y) > 0.75);
}

TEST_CASE_TEMPLATE("rare classes, constant rows and no penalty give finite scores", L, Logistic,
                   SquaredHinge) {
  const detail::ForcedTeams team(2);
  const auto x = clustered_matrix(61, 20, 30);
  std::vector<int> y(61, 30);
  for (int r = 0; r < 60; ++r) y[r] = r % 30;
  CHECK(accuracy(LinearClassifier<L>{}.fit(x, y).predict(x), y) > 0.95);
  CHECK(accuracy(LinearClassifier<L>{{.penalty = 0}}.fit(to_sparse(x), y).predict(x), y) > 0.95);
  const Matrix<float> two{{1, 5}, {2, 5}};
  CHECK(LinearClassifier<L>{}.fit(two, std::vector{3, 8}).predict(two) == Vector<Index>{3, 8});
  const Matrix<float> same = xt::ones<float>({5, 2});
  CHECK(LinearClassifier<L>{}.fit(same, std::vector{0, 1, 1, 0, 1}).predict(same)(0) == 1);
}

TEST_CASE("cross-validation penalises noise more than signal, at any scale") {
  const auto x = normal_matrix(200, 20);
  LinearClassifier<> model;
  CHECK(model.fit(x, noisy_signs(x, 100)).penalty() >= 0.1);
  CHECK(model.fit(x, noisy_signs(x, 0)).penalty() < 0.01);
  const Matrix<float> apart = xt::sign(normal_matrix(40, 1));
  CHECK(LinearClassifier<Logistic>{{.folds = 2}}.fit(apart, noisy_signs(apart, 0)).penalty() >
        9e-7);
  const Matrix<float> far = 1e4F * x + 1e5F;
  CHECK(model.predict(x) == LinearClassifier<>{}.fit(far, noisy_signs(x, 0)).predict(far));
}

TEST_CASE("a huge cell does not blind a linear classifier, even in the column that decides") {
  const auto x = normal_matrix(200, 6);
  const auto y = noisy_signs(x, 0);
  auto corrupted = x;
  corrupted(0, 0) *= 1e6F;
  CHECK(accuracy(LinearClassifier<>{}.fit(corrupted, y).predict(x), y) > 0.95);
  CHECK(accuracy(LinearClassifier<>{}.fit(to_sparse(corrupted), y).predict(x), y) > 0.95);
}

TEST_CASE("a linear classifier takes several classes, and lists all that it learned") {
  const auto x = clustered_matrix(90, 8, 3);
  std::vector<int> y(90);
  for (int r = 0; r < 90; ++r) y[r] = 5 + r % 3;
  LinearClassifier<Logistic> model;
  LinearClassifier<Logistic> again;
  CHECK(accuracy(model.fit(x, y).predict(x), y) == 1);
  detail::Snapshot([&](Fields& f) { model.describe_all(f); }).restore([&](Fields& f) {
    again.describe_all(f);
  });
  const auto p = again.predict_probabilities(x);
  CHECK(p(1, 1) > 0.9);
  CHECK(p(1, 0) + p(1, 1) + p(1, 2) == doctest::Approx(1));
}

TEST_CASE("levels stand side by side") {
  const auto x = normal_matrix(300, 2);
  Stack<Binarize, Standardize> stack;
  stack.fit(x);
  for (const auto& input : {Data(x), Data(to_sparse(x))}) {
    const auto all = levels(stack, input, 0).dense();
    CHECK(all(299, 1) == x(299, 1));
    CHECK(all(299, 3) == stack.transform_to<0>(x)(299, 1));
    CHECK(all(299, 5) == stack.transform(x)(299, 1));
    CHECK(levels(stack, input, 2).dense() == stack.transform(x));
  }
  const auto bits = Stack<Binarize>{}.fit(x);
  CHECK(to_dense(levels(bits, to_sparse(x), 0).sparse()) == levels(bits, x, 0).dense());
  CHECK_THROWS_CONTAINING(InvalidOption, "allowed: 0 to 2", levels(stack, x, 3));
}

TEST_CASE("transfer scores match a worked case") {
  const auto scores = transfer_scores({{0.1, 0.3}, {0.4, 0.2}}, {0.2, 0.1});
  CHECK(scores.error == doctest::Approx(0.35));
  CHECK(scores.loss == doctest::Approx(0.2));
  CHECK(scores.ratio == doctest::Approx(2.5));
  CHECK(scores.in_domain_ratio == doctest::Approx(1.25));
  CHECK_THROWS_CONTAINING(InvalidInput, "domain 1 is 0",
                          transfer_scores({{0, 0}, {0, 0}}, {0.2, 0.0}));
}

TEST_CASE("domain errors train on one domain and test on each") {
  const Matrix<float> x{{-1}, {1}, {-2}, {2}, {-1}, {1}, {-2}, {2}, {3}, {4}};
  const std::vector y{0, 1, 0, 1, 1, 0, 1, 0, 0, 1};
  const LinearClassifier<> model{{.penalty = 0.01}};
  const auto errors = domain_errors(model, x, y, {{{0, 1}, {2, 3}}, {{4, 5}, {6, 7, 8, 9}}});
  CHECK(errors == Matrix<double>{{0, 0.75}, {1, 0.25}});
  std::vector<Index> repeats{0, 0, 0, 0, 0, 1, 1, 1, 1, 1};  // as many as the rows, but not those
  CHECK(domain_errors(model, x, y, {{{0, 1}, repeats}})(0, 0) == 0);
  CHECK_THROWS_CONTAINING(InvalidInput, "has row 10", domain_errors(model, x, y, {{{0, 1}, {10}}}));
}

}  // namespace linear_test
