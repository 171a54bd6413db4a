#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "layerwise/finetune/classifier.hpp"
#include "layerwise/finetune/linear_classifier.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/scaling/power_transform.hpp"
#include "support.hpp"

namespace messy_classes_test {

using namespace layerwise;
using namespace support;

constexpr Index rows = 300;

// Columns 0 and 1 each put the two classes 4 deviations apart; the others are noise.
struct Table {
  std::vector<int> y;
  Matrix<double> x;

  Table(Index seed, Index one_in, const std::function<double(Index, Index, double)>& corrupt)
      : y(rows), x(normal_matrix<double>(rows, 6, seed)) {
    for (Index r = 0; r < rows; ++r) {
      y[r] = int(r % one_in == 1);
      for (Index c = 0; c < 6; ++c) x(r, c) = corrupt(r, c, x(r, c) + (c < 2 ? 4 * y[r] : 0));
    }
  }

  // Of the class that fares worse.
  double recall(const Vector<Index>& predicted) const {
    std::array<double, 2> right{};
    std::array<double, 2> all{};
    for (Index r = 0; r < rows; ++r) {
      ++all[y[r]];
      right[y[r]] += double(predicted(r) == y[r]);
    }
    return std::min(right[0] / all[0], right[1] / all[1]);
  }
};

const std::map<std::string, std::function<double(Index, Index, double)>> corruptions{
    {"unlike units", [](Index, Index c, double v) { return c < 2 ? v : 5e4 + 1.5e4 * v; }},
    {"tiny values", [](Index, Index, double v) { return 1e-7 * v; }},
    {"an offset", [](Index, Index, double v) { return 1e10 + v; }},
    {"outlying rows", [](Index r, Index, double v) { return r % 150 == 0 ? 9999 : v; }},
    {"fill values", [](Index r, Index c, double v) { return c > 1 && r % 7 == c ? -9999 : v; }},
    {"heavy tails", [](Index, Index c, double v) { return std::exp(c < 2 ? v / 2 : 5 * v); }},
    {"one-hot columns",
     [](Index r, Index c, double v) { return c < 2 ? v / 1000 : double(r / 2 % 4 == c - 2); }}};

const DAE<> coder{{.hidden = 12, .training = {.epochs = 5}}};

TEST_CASE("classifiers find the classes in messy columns, even a rare class") {
  for (const auto& entry : corruptions) {
    for (const Index one_in : {2, 25}) {
      INFO(entry.first, ", one row in ", one_in);
      const Table train(1, one_in, entry.second);
      const Table test(2, 2, entry.second);
      const double enough = one_in == 2 ? 0.95 : 0.85;
      CHECK(test.recall(LinearClassifier<>{}.fit(train.x, train.y).predict(test.x)) > enough);
      Classifier tuned{Stack{coder}.fit(train.x)};
      CHECK(test.recall(tuned.fit(train.x, train.y).predict(test.x)) > enough);
      Classifier head{Stack{PowerTransform{{.exponent = 1}}}.fit(train.x)};
      if (entry.first == "an offset") continue;  // the fixed layer has rounded it
      CHECK(test.recall(head.fit(train.x, train.y).predict(test.x)) > enough);
    }
  }
}

TEST_CASE("sparse rows in unlike units, and a given penalty, fare as well") {
  const Table table(1, 2, corruptions.at("unlike units"));
  const auto x = to_sparse(table.x);
  CHECK(table.recall(LinearClassifier<>{{.penalty = 1e-3}}.fit(x, table.y).predict(x)) > 0.95);
}

TEST_CASE("small columns of noise are not rescaled, however few the labels") {
  for (const Index count : {8, 20, 60, 200}) {
    auto x = normal_matrix(count, 200, count);
    std::vector<Index> classes(count);
    for (Index r = 0; r < count; ++r) {
      classes[r] = r % 4;
      x(r, 0) = 30 * (x(r, 0) + float(classes[r]));
    }
    const detail::RobustColumnScaler<float> scaler(as_rows<float>(x), classes, true);
    CHECK_FALSE(scaler.is_dominated_by(detail::ColumnMap<float>::identity(200)));
  }
}

TEST_CASE("a classifier that rescales its columns starts as its stack, and saves its map") {
  const Table table(1, 2, corruptions.at("unlike units"));
  const auto stack = Stack{coder}.fit(table.x);
  Classifier untuned{stack, {.training = {.epochs = 0, .rate = 0.01}}};
  CHECK(largest_difference(untuned.fit(table.x, table.y).tuned_stack().transform(table.x),
                           stack.transform(table.x)) < 1e-4);

  const Table far(1, 2, corruptions.at("an offset"));
  Classifier model{Stack{coder}.fit(far.x)};
  model.fit(far.x, far.y);
  decltype(model) restored;
  detail::Snapshot([&](Fields& f) { model.describe_all(f); }).restore([&](Fields& f) {
    restored.describe_all(f);
  });
  CHECK(restored.predict_probabilities(far.x) == model.predict_probabilities(far.x));
}

}  // namespace messy_classes_test
