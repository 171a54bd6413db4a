#include "layerwise/alc.hpp"
#include "layerwise/kernels/linalg/product.hpp"

#include "support.hpp"

namespace alc_test {

using namespace layerwise;
using namespace support;

std::vector<int> cycling(Index rows, int classes) {
  std::vector<int> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = int(r % classes);
  return labels;
}

double auc_by_pairs(const std::vector<double>& scores, const std::vector<int>& positive) {
  double wins = 0;
  double pairs = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    for (std::size_t j = 0; j < scores.size(); ++j) {
      if (positive[i] != 1 || positive[j] != 0) continue;
      wins += double(scores[i] > scores[j]) + double(scores[i] == scores[j]) / 2;
      ++pairs;
    }
  }
  return wins / pairs;
}

// The definition, step by step.
double auc_of_draw(const Matrix<float>& x, const std::vector<int>& labels, int task,
                   std::span<const Index> drawn) {
  auto shown = empty_matrix<float>(std::ssize(drawn), block_of(x).cols);
  as_rows<float>(x).read(drawn, block_of(shown));
  std::vector<int> sides;
  for (const Index row : drawn) sides.push_back(int(labels[row] == task));
  const auto scores = Hebbian().fit(shown, sides).score(x);
  sides.clear();
  for (const int label : labels) sides.push_back(int(label == task));
  for (const Index row : drawn) sides[row] = -1;
  return auc_by_pairs({scores.begin(), scores.end()}, sides);
}

TEST_CASE("the AUC counts pairs, with ties, outliers and constant scores") {
  for (Index trial = 0; trial < 60; ++trial) {
    const Random random(trial);
    std::vector<double> scores(4 + random.below(200, 0));
    const double grain = std::pow(10.0, double(trial % 4) - 1);
    for (std::size_t i = 0; i < scores.size(); ++i)
      scores[i] = std::round(random.normal<double>(Index(i)) * grain);
    if (trial % 5 == 0) scores[1] = 1.7e308;
    if (trial % 10 == 0) scores[3] = -1.7e308;
    auto labels = cycling(std::ssize(scores), 2 + int(trial % 3));
    for (int& label : labels) label = int((label == 1) == (trial % 7 != 0));
    CHECK(auc(scores, labels) == doctest::Approx(auc_by_pairs(scores, labels)).epsilon(1e-12));
  }
  CHECK_THROWS_CONTAINING(InvalidInput, "one class", auc(std::vector{1.0, 2.0}, std::vector{1, 1}));
}

TEST_CASE("the Hebbian threshold lies midway, and a missing class has mean zero") {
  const Matrix<float> x{{2, 0}, {4, 0}, {0, 1}};
  auto both = Hebbian().fit(x, std::vector{1, 1, 0});
  CHECK(both.weights() == Vector<double>{3, -1});
  CHECK(both.score(Matrix<float>{{1.5, 0.5}})(0) == 0);
  CHECK(Hebbian().fit(x, std::vector{0, 0, 0}).weights()(0) == doctest::Approx(-2));
}

TEST_CASE(
    "the curve equals its definition, for dense, sparse and kernel input, with repeated rows") {
  constexpr Index rows = 150;
  Matrix<float> x = clustered_matrix(rows, 5, 3) + normal_matrix(rows, 5, 3) / 2;
  for (Index r = 0; r < 40; ++r) std::copy_n(&x(r, 0), 5, &x(r + 100, 0));
  const auto labels = cycling(rows, 3);
  auto draws = empty_matrix<Index>(4, 64);
  for (Index d = 0; d < 4; ++d) std::copy_n(Random(d).permutation(rows).begin(), 64, &draws(d, 0));
  auto kernel = empty_matrix<double>(rows, rows);
  for (Index i = 0; i < rows * rows; ++i) {
    kernel.flat(i) = std::inner_product(&x(i / rows, 0), &x(i / rows, 0) + 5, &x(i % rows, 0), 0.0,
                                        std::plus<>(), [](double a, double b) { return a * b; });
  }

  std::vector<double> curve(7);
  for (Index i = 0; i < 7 * 4 * 3; ++i) {
    curve[i % 7] +=
        auc_of_draw(x, labels, int(i / 28), {&draws(i / 7 % 4, 0), std::size_t{1} << (i % 7)}) / 12;
  }
  const double area =
      (std::accumulate(curve.begin(), curve.end(), 0.0) - (curve[0] + curve[6]) / 2) / 3 - 1;
  for (const auto& result :
       {alc(x, labels, {.draws = draws}), alc(to_sparse(x), labels, {.draws = draws}),
        alc(kernel, labels, {.kernel = true, .draws = draws})}) {
    for (std::size_t s = 0; s < 7; ++s)
      CHECK(result.curve[s].auc == doctest::Approx(curve[s]).epsilon(1e-9));
    CHECK(result.score == doctest::Approx(area).epsilon(1e-9));
  }
}

TEST_CASE("a label matrix scores as its ids do, and unlabelled rows are left out") {
  const Matrix<float> x = clustered_matrix(240, 4, 4) + normal_matrix(240, 4, 3) / 3;
  auto ids = cycling(240, 4);
  xt::xtensor<bool, 2> matrix = xt::zeros<bool>({240, 6});
  std::fill(ids.begin() + 200, ids.end(), -1);
  for (Index r = 0; r < 200; ++r) matrix(r, ids[r] + 1) = true;
  const double score = alc(xt::view(x, xt::range(0, 200)), cycling(200, 4)).score;
  CHECK(alc(x, ids).score == score);
  CHECK(alc(x, matrix).score == score);
  CHECK(alc(x * 1024, ids).score == score);
}

TEST_CASE("the score is the same at any scale that double can hold") {
  const Matrix<double> x = clustered_matrix(90, 5, 3) + normal_matrix(90, 5, 3) / 3;
  auto labels = cycling(90, 3);
  auto kernel = empty_matrix<double>(90, 90);
  multiply(block_of(kernel), block_of(x), transposed(block_of(x)));
  const auto expected = doctest::Approx(alc(x, labels, {.repeats = 20}).score).epsilon(1e-9);
  for (const double scale : {1e-310, 1e-170, 1e170, 1e307}) {
    CAPTURE(scale);
    const Matrix<double> scaled = x * scale;
    CHECK(alc(scaled, labels, {.repeats = 20}).score == expected);
    CHECK(alc(to_sparse(scaled), labels, {.repeats = 20}).score == expected);
    CHECK(alc(kernel * scale, labels, {.repeats = 20, .kernel = true}).score == expected);
    CHECK_THROWS_CONTAINING(InvalidInput, "means differ by", Hebbian().fit(scaled, labels));
  }

  const auto with_cell = [&](double value) {
    auto corrupted = x;
    corrupted(7, 0) = value;
    return alc(corrupted, labels, {.repeats = 20}).score;
  };
  CHECK(with_cell(1e250) == with_cell(1e100));
  CHECK_THROWS_CONTAINING(InvalidInput, "magnitude is 1e+300", with_cell(1e300));
  labels[7] = -1;
  CHECK(with_cell(1e300) == with_cell(0));
}

TEST_CASE("repeats stop at an error of 0.01, and the error bar matches the spread over seeds") {
  const Matrix<float> x = clustered_matrix(160, 4, 2) + normal_matrix(160, 4, 3) - 0.5F;
  const auto labels = cycling(160, 2);
  const auto adaptive = alc(x, labels);
  CHECK(adaptive.curve.front().repeats > adaptive.curve.back().repeats);
  for (const auto& point : adaptive.curve) CHECK((point.repeats >= 10 && point.error <= 0.01001));

  double sum = 0;
  double squares = 0;
  double error = 0;
  for (Index seed = 0; seed < 80; ++seed) {
    const auto result = alc(x, labels, {.repeats = 20, .seed = seed});
    sum += result.score / 80;
    squares += result.score * result.score / 80;
    error += result.error / 80;
  }
  CHECK(error / std::sqrt(squares - sum * sum) == doctest::Approx(1).epsilon(0.12));
}

TEST_CASE("per-class draws separate far classes at once, and a small set uses half its rows") {
  const auto x = clustered_matrix(60, 30, 3);
  const auto per_class = alc(x, cycling(60, 3), {.per_class = true});
  CHECK(per_class.score == doctest::Approx(1));
  CHECK(per_class.curve.back().size == 8);
  const auto total = alc(x, cycling(60, 3));
  CHECK(total.score < 0.95);
  CHECK(total.curve.back().size == 16);
  CHECK(alc(Matrix<float>(x * 0), cycling(60, 3)).score == doctest::Approx(0));
}

TEST_CASE("labels and options that cannot be scored are rejected") {
  const auto x = normal_matrix(6, 2);
  CHECK_THROWS_CONTAINING(InvalidInput, "5 labels for 6 rows", alc(x, cycling(5, 2)));
  CHECK_THROWS_CONTAINING(InvalidInput, "one class", alc(x, std::vector{1, 1, -1, 1, 1, -1}));
  CHECK_THROWS_CONTAINING(InvalidInput, "row 2 is 0.5",
                          alc(x, std::vector{0.0, 1.0, 0.5, 0.0, 1.0, 0.0}));
  CHECK_THROWS_CONTAINING(InvalidInput, "square", alc(x, cycling(6, 2), {.kernel = true}));
  CHECK_THROWS_CONTAINING(InvalidInput, "row 9",
                          alc(x, cycling(6, 2), {.draws = Matrix<Index>{{0, 9}}}));
  CHECK_THROWS_CONTAINING(InvalidInput, "too few", alc(normal_matrix(2, 2), cycling(2, 2)));
  CHECK_THROWS_CONTAINING(InvalidOption, "repeats is 0", alc(x, cycling(6, 2), {.repeats = 0}));
}

}  // namespace alc_test
