#include "layerwise/io.hpp"
#include "layerwise/labelling.hpp"
#include "layerwise/report.hpp"
#include "support.hpp"

namespace labeller_test {

using namespace layerwise;
using namespace support;

using Quick = Labeller<AnyStack>;

Quick quick(Index max_rows = 1000) { return Quick{Standardize{}, {.max_rows = max_rows}}; }

// Row r is of class r % classes, and the first `each` rows of a class are labelled.
std::vector<int> first_labels(Index rows, Index classes, Index each) {
  std::vector<int> labels(rows, -1);
  for (Index r = 0; r < classes * each; ++r) labels[r] = int(r % classes);
  return labels;
}

double accuracy(const Prediction& prediction, Index classes) {
  Index right = 0;
  for (Index r = 0; r < std::ssize(prediction.classes); ++r) {
    right += Index(prediction.classes(r) == r % classes);
  }
  return double(right) / double(prediction.classes.size());
}

double mean_confidence(const Prediction& prediction) {
  return std::ranges::fold_left(prediction.confidences, 0.0, std::plus()) /
         double(prediction.confidences.size());
}

TEST_CASE("one label a class suffices on clear classes, for later rows and after loading too") {
  const auto x = clustered_matrix(200, 12);
  const auto later = clustered_matrix(80, 12, 4, 5);
  auto model = quick();
  CHECK(accuracy(model.fit(x, first_labels(200, 4, 1)).predict(x), 4) == 1);
  CHECK(accuracy(model.predict(later), 4) == 1);

  const auto probabilities = model.probabilities(later);
  CHECK(probabilities(7, 0) + probabilities(7, 1) + probabilities(7, 2) + probabilities(7, 3) ==
        doctest::Approx(1));
  const auto labels = first_labels(80, 3, 2);
  const auto selected = model.select_classes(probabilities, labels);
  CHECK(selected.classes == model.predict(later, labels).classes);
  CHECK(selected.confidences == model.predict(later, labels).confidences);
  CHECK_THROWS_AS(model.select_classes(later, labels), InvalidInput);
  const auto alone = model.probabilities(to_matrix(block_of(later).row_range({7, 8})));
  CHECK(alone(0, 3) == doctest::Approx(probabilities(7, 3)).epsilon(1e-4));

  const Scratch directory;
  save(model, directory / "model.safetensors");
  auto again = quick();
  load_into(again, directory / "model.safetensors");
  CHECK(again.probabilities(later) == probabilities);
  CHECK(again.fit_classes(later, first_labels(80, 4, 2)).predict(x).classes(6) == 2);
}

TEST_CASE("a new row gets the same probabilities alone as among many, where neighbours tie too") {
  auto x = normal_matrix(300, 3);
  for (float& value : x.storage()) value = std::round(value);
  const auto model = quick().fit(x, first_labels(300, 2, 10));
  const auto later = normal_matrix(40, 3, 9);
  const auto together = model.probabilities(later);
  for (Index r = 0; r < 40; ++r) {
    const auto alone = model.probabilities(to_matrix(block_of(later).row_range({r, r + 1})));
    CHECK(alone(0, 0) == doctest::Approx(together(r, 0)).epsilon(1e-4));
  }
}

TEST_CASE("labels follow long thin classes") {
  auto x = normal_matrix(400, 2);
  for (Index r = 0; r < 400; ++r) {
    const float angle = float(r) / 400 * 2 * std::numbers::pi_v<float>;
    const float radius = (r % 2 == 0 ? 1.0F : 2.0F) + x(r, 0) / 30;
    x(r, 0) = radius * std::cos(angle);
    x(r, 1) = radius * std::sin(angle);
  }
  std::vector<int> labels(400, -1);
  for (const int r : {0, 130, 270, 65, 201, 335}) labels[r] = r % 2;
  CHECK(accuracy(quick().fit(x, labels).predict(x), 2) > 0.97);
}

TEST_CASE("one column among many may decide the class") {
  auto x = normal_matrix(400, 30);
  for (Index r = 0; r < 400; ++r) x(r, 17) = float(r % 2);
  CHECK(accuracy(quick().fit(x, first_labels(400, 2, 8)).predict(x), 2) > 0.98);
}

TEST_CASE("confidence is near the best accuracy that overlapping classes allow") {
  auto x = normal_matrix(1800, 3);
  for (Index r = 0; r < 1800; ++r) x(r, 0) += r % 2 == 0 ? 0.7F : -0.7F;
  const double bayes = (1 + std::erf(0.7 / std::numbers::sqrt2)) / 2;
  // Half as many rows as labels are sampled, and there are more labels than a head keeps.
  auto model = quick(800).fit(x, first_labels(1800, 2, 800));
  auto later = normal_matrix(2000, 3, 9);
  for (Index r = 0; r < 2000; ++r) later(r, 0) += r % 2 == 0 ? 0.7F : -0.7F;
  const auto prediction = model.predict(later);
  CHECK(std::abs(accuracy(prediction, 2) - bayes) < 0.03);
  CHECK(std::abs(mean_confidence(prediction) - bayes) < 0.03);
}

TEST_CASE("a row unlike any seen gets a low confidence") {
  const auto x = clustered_matrix(200, 12);
  const auto model = quick().fit(x, first_labels(200, 4, 5));
  CHECK(mean_confidence(model.predict(clustered_matrix(50, 12, 4, 3))) > 0.9);
  CHECK(mean_confidence(model.predict(Matrix<float>(normal_matrix(50, 12) * 5))) < 0.3);
  CHECK(mean_confidence(model.predict(Matrix<float>(x + 1e6F))) < 0.3);
}

TEST_CASE("given labels are kept with their ids, and a wrong one is doubted") {
  const auto x = clustered_matrix(200, 12);
  auto labels = first_labels(200, 4, 8);
  for (int& label : labels) label = label < 0 ? -1 : 10 * label + 5;
  labels[8] = 25;
  const auto model = quick().fit(x, labels);
  CHECK(model.classes() == std::vector{5, 15, 25, 35});
  const auto prediction = model.predict(x, labels);
  CHECK(prediction.classes(8) == 25);
  CHECK(prediction.confidences(8) == 1);
  CHECK(prediction.classes(100) == 5);
  REQUIRE(model.doubts().size() == 1);
  CHECK(model.doubts()[0].row == 8);
  CHECK(model.doubts()[0].likelier == 5);

  const LabellingView view{.asked = {150}, .class_names = std::vector<std::string>(36, "<u>")};
  const auto page = Report().add_labelling(model, x, prediction, view).html();
  CHECK(page.contains("Labels that look wrong"));
  CHECK(page.contains("<bdi>150</bdi>"));
  CHECK(!page.contains("<u>"));
}

TEST_CASE("suggestions reach every group, and then those that have no label") {
  const auto x = clustered_matrix(240, 12, 6);
  auto model = quick().fit_features(x);
  const auto groups_of = [](std::vector<Index> rows) {
    for (Index& row : rows) row %= 6;
    std::ranges::sort(rows);
    return rows;
  };
  CHECK(groups_of(model.suggest(x, 6)) == std::vector<Index>{0, 1, 2, 3, 4, 5});
  std::vector<int> labels(240, -1);
  for (const int r : {0, 1, 2, 3, 6, 7, 8, 9}) labels[r] = r % 6;
  CHECK(groups_of(model.fit_classes(x, labels).suggest(x, labels, 2)) == std::vector<Index>{4, 5});
  CHECK(model.suggest(x, labels, 1000).size() == 232);
}

TEST_CASE("suggestions exclude duplicates of each other and of labelled and excluded rows") {
  // Rows 0 to 9 are distinct, and 9,000 more repeat rows 0 to 2.
  const auto distinct = normal_matrix(10, 3);
  const auto get_value_index = [](Index row) { return row < 10 ? row : row % 3; };
  auto x = empty_matrix<float>(9010, 3);
  for (Index r = 0; r < 9010; ++r) std::copy_n(&distinct(get_value_index(r), 0), 3, &x(r, 0));
  const auto model = quick().fit_features(distinct);
  std::vector<int> labels(9010, -1);
  labels[300] = 7;  // one class
  auto rows = model.suggest(x, labels, 20, {301, 5});
  std::ranges::transform(rows, rows.begin(), get_value_index);
  std::ranges::sort(rows);
  CHECK(rows == std::vector<Index>{2, 3, 4, 6, 7, 8, 9});
  CHECK(model.suggest(x, 20).size() == 10);
  CHECK_THROWS_CONTAINING(InvalidInput, "excluded row 9010", model.suggest(x, labels, 1, {9010}));
}

TEST_CASE("forget_classes keeps the features") {
  const auto x = clustered_matrix(40, 5);
  auto model = quick().fit(x, first_labels(40, 4, 2));
  const auto features = model.transform(x);
  CHECK(model.label_count() == 8);
  CHECK(model.forget_classes().label_count() == 0);
  CHECK(model.classes().empty());
  CHECK(model.transform(x) == features);
}

TEST_CASE("two rows, or rows that are all alike, get answers") {
  CHECK(accuracy(quick().fit(normal_matrix(2, 3), std::vector{0, 1}).predict(normal_matrix(2, 3)),
                 2) == 1);
  const Matrix<float> alike = xt::ones<float>({20, 3});
  const auto prediction = quick().fit(alike, first_labels(20, 2, 3)).predict(alike);
  CHECK(prediction.confidences(19) < 0.6);
}

TEST_CASE("bad labels are refused, and change nothing") {
  const auto x = clustered_matrix(40, 5);
  auto model = quick();
  CHECK_THROWS_CONTAINING(NotFitted, "call fit first", model.predict(x));
  CHECK_THROWS_CONTAINING(InvalidInput, "only one class", model.fit(x, first_labels(40, 1, 5)));
  CHECK_THROWS_CONTAINING(InvalidInput, "39 labels for 40 rows",
                          model.fit(x, first_labels(39, 2, 5)));
  CHECK(!model.fitted());
  CHECK_THROWS_CONTAINING(NotFitted, "no classes", model.fit_features(x).predict(x));
  model.fit_classes(x, first_labels(40, 4, 1));
  CHECK_THROWS_CONTAINING(InvalidInput, "no row has a label",
                          model.fit_classes(x, std::vector(40, -1)));
  CHECK_THROWS_CONTAINING(InvalidInput, "had 5 at fit", model.predict(normal_matrix(3, 4)));
  CHECK(model.classes().size() == 4);
}

}  // namespace labeller_test
