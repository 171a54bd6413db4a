#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "selection/findings.hpp"
#include "selection/mock_layers.hpp"
#include "support.hpp"

namespace search_test {

using namespace layerwise;
using mock::Shift;
using support::findings;

const auto source = support::clustered_matrix(180, 12, 6);
const auto target = support::clustered_matrix(60, 12, 3, 1);
const Matrix<float> zeros = xt::zeros<float>({10, 1});
const AlcOptions few_draws{.repeats = 10};

std::vector<int> classes_of(Index rows, int classes) {
  std::vector<int> labels(rows);
  for (Index r = 0; r < rows; ++r) labels[r] = int(r % classes);
  return labels;
}

const auto labels = classes_of(60, 3);

// The best stack shifts by 2.5 in all.
Criterion near_goal() {
  return scored_by(zeros, zeros, [](const AnyStack& stack) {
    return -std::abs(stack.transform(zeros)(0, 0) - 2.5);
  });
}

Space shifts(mock::Counts* counts = nullptr) {
  return [=](Sampler& draw) { return Shift{{draw.uniform(0, 1), counts}}; };
}

DAE<> some_dae(Sampler& draw) {
  return DAE<>{{.hidden = draw.log_integer(2, 16),
                .training = {.batch = 32, .rate = draw.log_uniform(1e-3, 3e-2)}}};
}

PCA some_pca(Sampler& draw) {
  return PCA{{.components = draw.integer(2, 8), .whiten = draw.choice({false, true})}};
}

TEST_CASE("random search returns the best of its trials, and kinds are searched too") {
  const auto result = random_search(near_goal(), {shifts(), {shifts(), mock::Doubler{}}, shifts()},
                                    {.trials = 200, .sampling = Sampling::quasi_random});
  Index doubled = 0;
  for (const auto& trial : result.trials) {
    const auto by = [&](const char* path) { return std::get<double>(trial.options.at(path)); };
    const bool doubles = trial.stack == "Stack<Shift, Doubler, Shift>";
    doubled += static_cast<Index>(doubles);
    const double sum = by("0.by") + by(doubles ? "0.by" : "1.by") + by("2.by");
    CHECK(trial.score.value_or(1) == doctest::Approx(-std::abs(sum - 2.5)));
    CHECK(trial.score <= result.winner.score);
  }
  CHECK(std::abs(doubled - 100) <= 2);
  CHECK(AnyStack(result.best).fit_transform(zeros)(0, 0) == doctest::Approx(2.5).epsilon(0.01));
}

TEST_CASE("greedy search fits and applies a number of layers that is linear in the depth") {
  for (const Index depth : {1, 2, 4, 8}) {
    mock::Counts counts;
    Criterion criterion{"sum"};
    criterion.add_fold({as_rows<float>(zeros), as_rows<float>(zeros),
                        [](Stage& stage) { return materialize(stage.features())(0, 0); }});
    const auto result = greedy_search(criterion, std::vector<Space>(depth, shifts(&counts)),
                                      {.trials = 10, .keep = 3});
    CHECK(result.best.size() == depth);
    CHECK(counts.fits == 10 * depth + 3 * (depth - 1));
    CHECK(counts.rows_encoded == 10 * (10 * depth + 2 * 3 * (depth - 1)));
  }
}

TEST_CASE("greedy search builds on the best few, and the winner may be of any depth") {
  const Space far = Shift{{100}};
  const auto result =
      greedy_search(near_goal(), {shifts(), shifts(), far}, {.trials = 12, .keep = 2});
  CHECK(result.best.size() == 2);
  for (const auto& trial : result.trials) {
    if (trial.depth == 0) continue;
    const Trial& parent = result.trials.at(trial.parent.value_or(-1));
    CHECK(parent.depth == trial.depth - 1);
    CHECK(parent.options.at("0.by") == trial.options.at("0.by"));
    CHECK(std::count_if(result.trials.begin(), result.trials.end(), [&](const Trial& other) {
            return other.depth == parent.depth && other.score > parent.score;
          }) < 2);
  }
}

TEST_CASE("the winner, fitted in the plain way, has the score that the search gave it") {
  const Space top = TransductivePCA{{.components = 2}};
  const DAE<>::Options small{.hidden = 6, .training = {.epochs = 2, .rate = 0.01}};
  const auto criterion = validation_alc(source, target, labels, few_draws);
  for (const Space& second :
       {Space(some_dae), Space(Transductive<DAE<>>{small}), Space(SourceAndTarget<DAE<>>{small}),
        Space(SourceThenTarget<DAE<>>{small}), Space(TargetThenSource<DAE<>>{small})}) {
    // The score is made to rise with the depth, so that the deepest stack wins.
    auto deepest = criterion;
    deepest.folds[0].score = [&](Stage& stage) {
      return criterion.folds[0].score(stage) + 2 * double(stage.stack().size());
    };
    auto result = greedy_search(deepest, {some_pca, second, some_dae},
                                {.trials = 3, .top = top, .snapshots = {1, 3, 4}});
    REQUIRE(result.best.size() == 4);
    const auto features = result.best.fit(source, target).transform(target);
    CHECK(alc(features, labels, few_draws).score + 8 == result.winner.score);
  }
}

TEST_CASE("each snapshot equals a run that ends there") {
  const auto criterion = held_out_loss(source, target);
  const auto result = random_search(criterion, {some_dae}, {.trials = 1, .snapshots = {1, 2, 5}});
  auto options = result.best.layer(0).as<DAE<>>()->options();
  CHECK(options.training.seed == result.winner.seed);
  std::vector<double> expected;
  for (const Index epochs : {1, 2, 5}) {
    options.training.epochs = epochs;
    expected.push_back(-DAE<>{options}.fit(source).loss(target));
  }
  CHECK(result.winner.scores == expected);
}

TEST_CASE("a trial below the pilots' median is dropped, whatever runs beside it") {
  const auto criterion = held_out_loss(source, target);
  SearchOptions options{.trials = 16, .snapshots = {1, 3}, .pilots = 5};
  const auto result = random_search(criterion, {some_dae}, options);
  Index dropped = 0;
  for (const auto& trial : result.trials) {
    const auto better =
        std::count_if(result.trials.begin(), result.trials.begin() + 5,
                      [&](auto& pilot) { return pilot.scores[0] > trial.scores[0]; });
    const bool hopeless = trial.number >= 5 && better >= 3;
    CHECK((trial.status == Trial::Status::dropped) == hopeless);
    CHECK(trial.scores.size() == (hopeless ? 1 : 2));
    dropped += static_cast<Index>(hopeless);
  }
  CHECK(dropped > 0);
  const detail::ThreadLimit alone(1);
  CHECK(findings(random_search(criterion, {some_dae}, options)) == findings(result));
}

TEST_CASE("trials run side by side, each on one thread") {
  const int before = omp_get_max_threads();
  omp_set_num_threads(3);
  const auto threads = scored_by(zeros, zeros, [](const AnyStack&) {
    return 10 * int(process::in_team) + detail::team_size(1e12, 100);
  });
  CHECK(random_search(threads, {shifts()}).winner.score == 11);
  CHECK(random_search(threads, {shifts()}, {.trials = 1}).winner.score == 1);
  CHECK(random_search(threads, {shifts()}, {.at_once = 2}).winner.score == 11);
  CHECK(random_search(threads, {shifts()}, {.at_once = 1}).winner.score == 3);
  CHECK(omp_get_max_threads() == 3);
  omp_set_num_threads(before);
}

TEST_CASE("a trial that diverges or throws is recorded, and the search goes on") {
  const Space space{some_pca, PCA{{.components = 99}},
                    DAE<>{{.hidden = 8, .training = {.epochs = 2, .rate = 1e6}}},
                    [](Sampler&) { return PCA{{.components = -1}}; }};
  const auto criterion = validation_alc(source, target, labels, few_draws);
  const auto result =
      random_search(criterion, {space}, {.trials = 4, .sampling = Sampling::quasi_random});
  std::string errors;
  for (const auto& trial : result.trials) errors += trial.error;
  for (const char* cause : {"99 components", "diverged", "components is -1"}) {
    CHECK(errors.contains(cause));
  }
  CHECK(result.winner.stack == "Stack<PCA>");
  const auto no_number = scored_by(zeros, zeros, [](const AnyStack&) { return NAN; });
  CHECK_THROWS_CONTAINING(Error, "all 20 trials failed; the first: the score is",
                          random_search(no_number, {shifts()}));
}

TEST_CASE("bad options are rejected before any trial") {
  const auto search = [](const SearchOptions& bad) { random_search(near_goal(), {shifts()}, bad); };
  CHECK_THROWS_CONTAINING(InvalidOption, "trials is 0", search({.trials = 0}));
  CHECK_THROWS_CONTAINING(InvalidOption, "a snapshot is 2; allowed: above 5",
                          search({.snapshots = {5, 2}}));
  CHECK_THROWS_CONTAINING(InvalidOption, "at least one space", random_search(near_goal(), {}));
  CHECK_THROWS_CONTAINING(InvalidInput, "has 1 columns", held_out_loss(source, zeros));
  CHECK_THROWS_CONTAINING(InvalidInput, "one class",
                          validation_alc(source, target, classes_of(60, 1)));
  CHECK_THROWS_CONTAINING(InvalidInput, "no row is left",
                          simulated_transfer(target, classes_of(60, 2)));
  CHECK_THROWS_CONTAINING(InvalidInput, "needs 4 classes",
                          simulated_transfer(target, labels, {.target_classes = 4}));
}

TEST_CASE("the label-free proxy is the ALC of one set against the other") {
  const Matrix<float> other = target + 0.05F;
  const auto result = random_search(separation_alc(source, target, Matrix<float>(other), few_draws),
                                    {Space()}, {.trials = 1});
  std::vector<int> sides(120, 1);
  std::fill_n(sides.begin(), 60, 0);
  const auto both = join<float>({as_rows<float>(target), as_rows<float>(other)});
  CHECK(result.winner.score == alc(both, sides, few_draws).score);
}

TEST_CASE("simulated transfer hides the target's classes, and scores by mean less spread") {
  auto marked = source;  // column 0 gives the class away
  for (Index r = 0; r < 180; ++r) marked(r, 0) = float(r % 6);
  const auto criterion =
      simulated_transfer(marked, classes_of(180, 6),
                         {.splits = 2, .spread = 0.5, .source_rows = 50, .alc = few_draws});
  std::set<int> played;
  std::vector<double> scores;
  for (const auto& fold : criterion.folds) {
    const auto seen = materialize(fold.source);
    const auto hidden = materialize(fold.target);
    std::vector<int> classes(90);
    for (Index r = 0; r < 90; ++r) classes[r] = int(hidden.at(r, 0));
    CHECK(seen.shape(0) == 50);
    for (Index r = 0; r < 50; ++r)
      CHECK(std::count(classes.begin(), classes.end(), seen(r, 0)) == 0);
    played.insert(classes.begin(), classes.end());
    scores.push_back(
        alc(PCA{{.components = 2}}.fit(seen).transform(hidden), classes, few_draws).score);
  }
  CHECK(played.size() == 6);
  const auto result = random_search(criterion, {PCA{{.components = 2}}}, {.trials = 1});
  const double deviation = std::abs(scores[0] - scores[1]) / std::sqrt(2);
  CHECK(result.winner.scores[0] == doctest::Approx((scores[0] + scores[1] - deviation) / 2));

  const auto sparse = simulated_transfer(to_sparse(target), labels, {.splits = 10});
  CHECK(sparse.folds.size() == 3);
  CHECK(sparse.folds[0].source.is_sparse());
}

}  // namespace search_test
