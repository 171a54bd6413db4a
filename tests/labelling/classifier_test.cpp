#include <fstream>
#include <iterator>

#include "layerwise/io.hpp"
#include "layerwise/kernels/neighbours/microaggregation.hpp"
#include "layerwise/labelling.hpp"
#include "layerwise/labelling/class_proportions.hpp"
#include "layerwise/labelling/prior_weights.hpp"
#include "support.hpp"

namespace labelling_classifier_test {

using namespace layerwise;
using namespace support;

Labeller<AnyStack> make_labeller() { return Labeller<AnyStack>{Standardize{}}; }

// Labels the first `counts[c]` rows of each class c.
std::vector<int> label_first_rows(const std::vector<int>& truth, std::vector<Index> counts) {
  std::vector<int> labels;
  for (const int c : truth) labels.push_back(counts[c]-- > 0 ? c : -1);
  return labels;
}

double compute_accuracy(const Prediction& prediction, const std::vector<int>& truth) {
  double correct_count = 0;
  for (std::size_t r = 0; r < truth.size(); ++r)
    correct_count += double(prediction.classes(r) == truth[r]);
  return correct_count / double(truth.size());
}

TEST_CASE("unequal classes are predicted near the Bayes rate, from blind or stratified labels") {
  // A tenth of the rows are shifted by 2. The Bayes rate is 0.930, and 0.841 under equal priors.
  // Always predicting the common class gives 0.9.
  auto x = normal_matrix(1200, 3);
  std::vector<int> truth(1200);
  for (Index r = 0; r < 1200; r += 10) {
    truth[r] = 1;
    x(r, 0) += 2;
  }
  auto model = make_labeller().fit_features(x);
  CHECK(compute_accuracy(model.fit_classes(x, label_first_rows(truth, {180, 20})).predict(x),
                         truth) > 0.905);
  CHECK(model.validation().accuracy_low < 0.93);
  CHECK(model.validation().accuracy_high > 0.9);
  CHECK(compute_accuracy(model.fit_classes(x, label_first_rows(truth, {40, 40})).predict(x),
                         truth) > 0.85);
}

TEST_CASE("EM recovers the proportions of separated classes from stratified labels") {
  Buffer<float> probabilities(1000, 2, 0);
  for (Index r = 0; r < 1000; ++r) probabilities(r, Index(r < 200)) = 1;
  using detail::labelling::estimate_proportions;
  const std::vector<Index> stratified{100, 100};
  CHECK(std::abs(estimate_proportions(stratified, probabilities.view()).proportions[1] - 0.2) <
        0.06);
  const std::vector<Index> blind{27, 3};
  CHECK(std::abs(estimate_proportions(blind, probabilities.view()).proportions[1] - 0.1) < 0.02);
}

TEST_CASE("an interval of one column among 300 decides the class, in dense and sparse rows") {
  auto x = normal_matrix(300, 300);
  std::vector<int> truth(300);
  for (Index r = 0; r < 300; ++r) truth[r] = int(std::abs(x(r, 123) - 0.5F) < 0.7F);
  const auto labels = label_first_rows(truth, {70, 60});
  const Scratch directory;
  for (const auto& rows : {as_rows<float>(x), as_rows<float>(to_sparse(x))}) {
    const auto model = make_labeller().fit(rows, labels);
    CHECK(compute_accuracy(model.predict(rows), truth) > 0.95);
    save(model, directory / "model.safetensors");
    auto loaded = make_labeller();
    load_into(loaded, directory / "model.safetensors");
    CHECK(loaded.predict(rows).classes == model.predict(rows).classes);
  }
}

TEST_CASE("the effective rank of isotropic rows is their column count") {
  for (const Index column_count : {3, 40}) {
    const auto x = normal_matrix(300, column_count);
    CHECK(detail::labelling::measure_effective_rank(block_of(x)) ==
          doctest::Approx(double(column_count)).epsilon(0.1));
  }
}

TEST_CASE("unlabelled rows move a prototype from an atypical example toward its cluster") {
  // The clusters lie at +4 and -4 on the first axis, and the examples 45 degrees from it.
  auto population = normal_matrix(200, 2);
  for (Index r = 0; r < 200; ++r) population(r, 0) += r % 2 == 0 ? 4 : -4;
  const Matrix<float> x{{2, 2}, {-2, -2}};
  const Matrix<float> identity{{1, 0}, {0, 1}};
  const auto head = detail::labelling::Head::fit_prototypes(
      block_of(x), {.encoded = {}, .classes = {0, 1}, .class_count = 2}, block_of(identity),
      block_of(population));
  Buffer<float> scores(2, 2);
  head.score(block_of(identity), scores.view());
  CHECK(scores(0, 0) > 0.98);
  CHECK(scores(0, 1) < -0.98);
}

TEST_CASE("with a topic count, 32 columns of noise do not hide classes in 4 others") {
  auto x = normal_matrix(300, 36);
  std::vector<int> truth(300);
  for (Index r = 0; r < 300; ++r) {
    truth[r] = int(r % 4);
    x(r, r % 4) += 5;
  }
  Labeller model{make_recipe("auto", x, {.budget = 0.05, .topic_count = 32})};
  const auto prediction = model.fit(x, label_first_rows(truth, {1, 1, 1, 1})).predict(x);
  CHECK(compute_accuracy(prediction, truth) > 0.97);

  const Scratch directory;
  save(model, directory / "model.safetensors");
  Labeller<> loaded;
  load_into(loaded, directory / "model.safetensors");
  CHECK(loaded.features().get_topic_count() == 32);
  CHECK(loaded.predict(x).confidences == prediction.confidences);
}

TEST_CASE("validation counts each class's held-out labels, with Wilson's interval") {
  const auto x = clustered_matrix(200, 12);
  std::vector<int> truth(200);
  for (Index r = 0; r < 200; ++r) truth[r] = int(r % 4);
  auto model = make_labeller().fit(x, label_first_rows(truth, {1, 1, 1, 1}));
  CHECK(model.validation().held_out_count == 0);
  auto labels = label_first_rows(truth, {10, 1, 10, 10});
  labels[196] = 3;  // a row of class 0
  const auto validation = model.fit_classes(x, labels).validation();
  REQUIRE(validation.recalls.size() == 3);
  CHECK(validation.held_out_count == 31);
  CHECK(validation.recalls[0].get_recall() == 1);
  CHECK(validation.recalls[2].class_id == 3);
  CHECK(validation.recalls[2].correct_count == 10);

  // Newcombe (1998), table II: 81 of 263 gives 0.2553 to 0.3662.
  const std::vector<ClassRecall> recalls{{0, 200, 70}, {1, 63, 11}};
  const auto summary =
      detail::labelling::summarize_recalls(recalls, std::vector{200 / 263.0, 63 / 263.0});
  CHECK(summary.accuracy_low == doctest::Approx(0.2553).epsilon(1e-4));
  CHECK(summary.accuracy_high == doctest::Approx(0.3662).epsilon(1e-4));
}

TEST_CASE("microaggregation partitions the rows into groups of five or more") {
  for (const Index seed : {1, 2, 3}) {
    const auto x = normal_matrix(40 * seed, seed, seed);
    const auto found = nearest_neighbours(as_rows<float>(x), 4);
    const auto weights = detail::compute_link_weights(block_of(found.distances));
    const detail::RowGroups groups(detail::undirected(block_of(found.rows), block_of(weights)),
                                   std::vector<Index>(40 * seed, 1), 5);
    std::vector<Index> sizes(groups.group_count());
    std::vector<double> sums(groups.group_count());
    for (Index r = 0; r < 40 * seed; ++r) {
      ++sizes[groups.get_group(r)];
      sums[groups.get_group(r)] += x(r, 0);
    }
    CHECK(std::ranges::min(sizes) >= 5);
    CHECK(groups.compute_means(block_of(x))(1, 0) == doctest::Approx(sums[1] / double(sizes[1])));
  }
}

TEST_CASE("a saved model holds no row's features") {
  const auto x = clustered_matrix(120, 6);
  std::vector<int> labels(120, -1);
  for (Index r = 0; r < 40; ++r) labels[r] = int(r % 4);
  const auto model = make_labeller().fit(x, labels);
  const Scratch directory;
  save(model, directory / "model.safetensors");
  std::ifstream file(directory / "model.safetensors", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  std::vector<float> numbers(bytes.size() / sizeof(float));
  std::memcpy(numbers.data(), bytes.data(), numbers.size() * sizeof(float));
  const auto is_saved = [&](std::span<const float> row) {
    const auto is_close = [](float a, float b) { return std::abs(a - b) < 1e-4F; };
    return !std::ranges::search(numbers, row, is_close).empty();
  };
  const auto features = model.transform(x);
  for (Index r = 0; r < 120; r += 3) CHECK(!is_saved({&features(r, 0), 6}));
}

}  // namespace labelling_classifier_test
