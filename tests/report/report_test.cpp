#include "layerwise/report.hpp"

#include "layerwise/layers/any_stack.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/scaling/row_normalize.hpp"
#include "layerwise/stack.hpp"
#include "support.hpp"

namespace report_test {

using namespace layerwise;
namespace parts = detail::report;
using Outcome = ReportedTrial::Outcome;

Index count_of(const std::string& page, const std::string& words) {
  Index count = 0;
  for (auto at = page.find(words); at != std::string::npos; at = page.find(words, at + 1)) ++count;
  return count;
}

void check_self_contained(const std::string& page) {
  for (const char* absent : {"<script", "http", "href", "url(", "nan ", "nan'", "inf ", "inf'"}) {
    CHECK_MESSAGE(count_of(page, absent) == 0, std::string(absent));
  }
  CHECK(count_of(page, "src=") == count_of(page, "src='data:image/png;base64,"));
}

std::vector<int> classes(Index rows, int count) {
  std::vector<int> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = static_cast<int>(r % count);
  return labels;
}

TEST_CASE("base64 matches RFC 4648") {
  CHECK(parts::base64("f") == "Zg==");
  CHECK(parts::base64("fooba") == "Zm9vYmE=");
  CHECK(parts::base64("\xff\xfe\x80") == "//6A");
}

TEST_CASE("an axis has a few distinct ticks that say their values, on any range") {
  using parts::Spacing;
  const std::vector<std::pair<double, double>> ranges{
      {0, 1},         {5, 5},           {0, 0},          {-3, 1e9},      {1e-12, 3e-12},
      {1e6, 1e6 + 1}, {86.001, 86.002}, {1e-200, 1e200}, {1, 1 + 1e-15}, {NAN, HUGE_VAL}};
  for (const auto spacing : {Spacing::linear, Spacing::logarithmic, Spacing::doubling}) {
    for (const auto& range : ranges) {
      CAPTURE(range.second);
      parts::Axis axis(spacing);
      axis.include(range.first);
      axis.include(range.second);
      axis.finish();
      const auto ticks = axis.ticks();
      CHECK((ticks.size() >= 2 && ticks.size() <= 9));
      for (const auto& tick : ticks)
        CHECK(std::abs(axis.share(std::stod(tick.label)) - axis.share(tick.value)) < 1e-3);
    }
  }
}

TEST_CASE("the band's ranks are the quantiles of the best of three draws, by enumeration") {
  std::vector<Index> best;
  for (Index draw = 0; draw < 1000; ++draw)
    best.push_back(std::min({draw % 10, draw / 10 % 10, draw / 100}));
  std::sort(best.begin(), best.end());
  for (const Index rank : {50, 500, 950})
    CHECK(parts::rank_reached(10, 3, double(rank) / 1000) == best[rank - 1]);
}

TEST_CASE("the best so far counts only scored trials, in either direction") {
  const std::vector<ReportedTrial> trials{
      {.outcome = Outcome::failed}, {2}, {9, {}, Outcome::dropped}, {1}, {NAN}, {3}};
  const auto records = [&](bool higher) {
    std::vector<double> values;
    const auto chart = parts::best_so_far(trials, {.higher_is_better = higher});
    for (const auto& point : chart.series.back().points) values.push_back(point.y);
    return values;
  };
  CHECK(records(true) == std::vector<double>{2, 2, 2, 2, 3});
  CHECK(records(false) == std::vector<double>{2, 2, 1, 1, 1});
  const auto page = Report().add_search(trials).html();
  CHECK(count_of(page, "3 scored, 1 dropped, 2 failed") == 1);
  check_self_contained(page);
}

TEST_CASE("a search has a chart for each option, also with none or one scored") {
  CHECK(count_of(Report().add_search({}).html(), "<svg") == 0);
  const auto page = Report()
                        .add_search({{0.5, {{"rate", 0.1}, {"size", "auto"}}},
                                     {NAN, {{"size", 3.0}, {"noise", NAN}}}})
                        .html();
  CHECK(count_of(page, "<svg") == 4);
  check_self_contained(page);
  CHECK(parts::spacing_for({1e-4, 2e-3, 0.1}) == parts::Spacing::logarithmic);
  CHECK(parts::spacing_for({0.01, 0.3, 0.5}) == parts::Spacing::linear);
  CHECK(parts::spacing_for({64, 1024, 256}) == parts::Spacing::doubling);
}

TEST_CASE("a training log keeps the named terms, and a report plots them by epoch and by step") {
  TrainingLog log;
  for (int run = 0; run < 2; ++run) {
    const std::vector<StepRecord> steps{{0, 0.1, 3, {{"kl", 1}}}, {1, 0.1, 2, {{"kl", 0.5}}}};
    Progress now{
        .layer = "VAE", .terms = {{"kl", 0.75}}, .recent_steps = std::span(steps).first(1)};
    log.on_steps(now);
    now.epoch = 1;
    log.on_epoch(now);
    now.recent_steps = std::span(steps).last(1);
    log.on_steps(now);
  }
  REQUIRE(log.curves().size() == 2);
  CHECK(log.curves()[1].steps.size() == 2);
  CHECK(log.curves()[1].epochs.at(0).terms.at("kl") == 0.75);
  CHECK(parts::training_curve(log.curves()[0]).series.back().name == "kl");
  CHECK(parts::loss_terms(log.curves()[0]).series.at(0).points.at(1).y == 0.5);
  CHECK(count_of(Report().add_training(log).html(), "<svg") == 4);
}

TEST_CASE("every name stays text") {
  const std::string name = "<b>R&D's \"x\"";
  const auto x = support::clustered_matrix(20, 4);
  Report report(name);
  report.add_heading(name).add_text(name).add_table({{name}, {name}});
  report.add_search({{1, {{name, name}}}}, {name, name}).add_filters(name, x, {1, 2, 2}, {}, name);
  report.add_scores({{name, alc(x, classes(20, 2))}}, name);
  report.add_stack(PCA{}.fit(x), x, classes(20, 2), {.class_names = {name}});
  const auto page = report.html();
  CHECK(count_of(page, "R&") > 20);
  CHECK(count_of(page, "R&") == count_of(page, "&#60;b&#62;R&#38;D&#39;s &#34;x&#34;"));
}

TEST_CASE("a stack's report has every part, and the ALC of each layer") {
  const auto x = support::clustered_matrix(120, 16);
  const auto labels = classes(120, 4);
  Stack stack{PCA{{.components = 8}}, DAE<>{{.hidden = 12, .training = {.epochs = 3}}},
              TransductivePCA{{.components = 3}}};
  StackView view{.image = ImageShape{1, 4, 4}, .points = 50};
  stack.fit(x, view.training);
  Report report;
  CHECK_THROWS_CONTAINING(NotFitted, "layer 2", report.add_stack(stack, x));
  stack.adapt(x);
  CHECK_THROWS_CONTAINING(InvalidInput, "5 labels for 120 rows",
                          report.add_stack(stack, x, classes(5, 2)));
  CHECK_THROWS_CONTAINING(InvalidInput, "a row has 16",
                          report.add_stack(stack, x, {.image = ImageShape{}}));
  CHECK(report.html() == Report().html());

  const auto page = report.add_stack(stack, x, labels, view).html();
  check_self_contained(page);
  for (const char* title : {"Learning curves", "ALC after each layer", "Training of layer 1",
                            "Spectrum of layer 0", "Spectrum of layer 2", "t-SNE of the input",
                            "t-SNE of the features", "Leading dimensions"}) {
    CHECK_MESSAGE(count_of(page, text("<h3>", title)) == 1, std::string(title));
  }
  CHECK(count_of(page, "<img") == 3);
  CHECK(count_of(page, "<circle class='c3'") > 0);
  CHECK(count_of(page, parts::score_text(alc(stack.transform_to<1>(x), labels))) > 0);
  CHECK(Report().add_stack(AnyStack(stack), x, labels, view).html() == page);
  CHECK(count_of(Report().add_stack(stack, x, {.points = 1}).html(), "<h3>Learning curves") == 0);

  REQUIRE(view.training.curves().size() == 1);
  CHECK(view.training.curves()[0].epochs.size() == 3);
  CHECK(view.training.curves()[0].epochs.back().loss == stack.layer<1>().training_loss());

  const support::Scratch directory;
  report.write(directory / "report.html");
  CHECK(std::filesystem::file_size(directory / "report.html") == page.size());
}

TEST_CASE("filters above a PCA are its components, mixed by the weights") {
  const auto x = support::clustered_matrix(80, 9);
  Stack stack{PCA{{.components = 5}}, DAE<>{{.hidden = 5, .training = {.epochs = 1}}}};
  stack.fit(x);
  std::vector<parts::LayerView> views;
  parts::add_views(stack, views);
  const auto found = parts::filters_as_input(views, 1, stack.apply(as_rows<float>(x), 1));
  const auto weights = stack.layer<1>().parameters()["weights"];
  const auto components = stack.layer<0>().components();
  std::vector<double> expected(9);
  for (Index c = 0; c < 9; ++c) {
    for (Index k = 0; k < 5; ++k) expected[c] += weights(k, 2) * components(k, c);
  }
  const double scale = found(2, 0) / expected[0];
  CHECK(scale > 0);
  for (Index c = 0; c < 9; ++c)
    CHECK(found(2, c) == doctest::Approx(scale * expected[c]).epsilon(1e-3));
}

TEST_CASE("the filters of a layer that pools are its weights, and no other matrix") {
  Matrix<float> weights{{1, 2, 3}, {4, 5, 6}};
  Matrix<float> other{{7}, {8}};
  parts::LayerView view{"Pooling", "", 2, 1};
  parts::LayerReader reader(view);
  reader.parameter("weights", weights, {2, 3});
  reader.parameter("other", other, {2, 1});
  CHECK(view.filters == Matrix<float>{{1, 4}, {2, 5}, {3, 6}});
}

TEST_CASE("a report takes sparse rows, many classes, unlabelled rows and a layer with no inverse") {
  auto dense = support::normal_matrix(90, 64);
  for (float& value : dense) value = value > 1 ? value : 0;
  const auto x = to_sparse(dense);
  auto labels = classes(90, 12);
  labels[0] = -1;
  AnyStack stack{RowNormalize{}, PCA{{.components = 1}}};
  const StackView view{.image = ImageShape{1, 8, 8}, .alc = {.repeats = 2}};
  const auto page = Report().add_stack(stack.fit(x), x, labels, view).html();
  check_self_contained(page);
  CHECK(count_of(page, "other classes") == 3);
  CHECK(count_of(page, "<circle class='c11'") == 3);
  CHECK(count_of(page, "<img") == 0);
}

}  // namespace report_test
