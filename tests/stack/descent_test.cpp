#include <sstream>

#include "layerwise/io/models/checkpoint.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/model/training/rate_search.hpp"
#include "layerwise/policies/observers.hpp"
#include "support.hpp"

namespace descent_test {

using namespace layerwise;
using namespace support;

using Layer = DAE<Rectifier, CrossEntropy>;
using Plain = DAE<Rectifier, SquaredError, SGD>;

template <class L>
detail::Snapshot state_of(L& layer) {
  return detail::Snapshot([&](Fields& fields) { layer.describe_all(fields); });
}

template <UpdateRule Rule>
std::vector<double> changes(const Rule& rule) {
  std::array<double, Rule::moments> moments{};
  return {rule.template stepper<double>(0.1, 1)(2.0, moments),
          rule.template stepper<double>(0.1, 2)(-1.0, moments)};
}

TEST_CASE("the update rules follow their formulas") {
  CHECK(changes(SGD{})[1] == doctest::Approx(-0.1));
  CHECK(changes(Momentum{.momentum = 0.75})[1] == doctest::Approx(0.05));
  CHECK(changes(Adam{})[0] == doctest::Approx(0.1));
  CHECK(changes(Adam{})[1] ==
        doctest::Approx(0.1 * (0.08 / 0.19) / std::sqrt(0.004996 / 0.001999)));
}

TEST_CASE("a schedule falls to a twentieth, unless a rate is given") {
  for (const auto schedule : {Schedule::automatic, Schedule::cosine, Schedule::inverse_time}) {
    const Training training{.schedule = schedule};
    CHECK(training.rate_factor(0) == doctest::Approx(1));
    CHECK(training.rate_factor(0.4) > training.rate_factor(0.6));
    CHECK(training.rate_factor(7) == doctest::Approx(0.05));
  }
  CHECK(Training{.rate = 0.1}.rate_factor(0.5) == 1);
}

TEST_CASE("a fused step of SGD subtracts the rate times the gradient") {
  const auto x = clustered_matrix(1, 9);
  Plain layer{{.hidden = 7,
               .noise = {.level = 0},
               .weight_decay = 0.3,
               .rescale = false,
               .training = {.epochs = 0, .rate = 0.01}}};
  layer.fit(clustered_matrix(30, 9));
  const Matrix<float> expected =
      layer.parameters()["weights"] - 0.01F * layer.gradient(x)["weights"];
  CHECK(largest_difference(layer.partial_fit(x).parameters()["weights"], expected) < 1e-6);
}

TEST_CASE("fit equals as many calls of partial_fit, and only the seed changes it") {
  const auto x = clustered_matrix(150, 10);
  Layer whole{{.hidden = 16, .training = {.epochs = 3, .batch = 16}}};
  auto stepwise = whole;
  whole.fit(x);
  for (int epoch = 0; epoch < 3; ++epoch) stepwise.partial_fit(x);
  CHECK(state_of(whole) == state_of(stepwise));
  CHECK(Layer({.hidden = 16, .training = {.epochs = 3, .batch = 16, .seed = 1}}).fit_transform(x) !=
        whole.transform(x));
}

TEST_CASE("any number of threads gives the same model, within rounding") {
  const auto x = clustered_matrix(130, 100);
  const int before = omp_get_max_threads();
  std::vector<Matrix<float>> features;
  for (const int threads : {1, 2, 3}) {
    omp_set_num_threads(threads);
    features.push_back(
        Plain({.hidden = 203, .tied = true, .training = {.epochs = 2, .batch = 64, .rate = 1e-3}})
            .fit_transform(x));
    CHECK(largest_difference(features.back(), features[0]) < 1e-4);
  }
  omp_set_num_threads(before);
}

TEST_CASE("the rate that is found is a power of a third, and trains") {
  const auto x = clustered_matrix(200, 40);
  Plain layer{{.hidden = 32, .training = {.epochs = 8, .batch = 20}}};
  const double divisions = std::log(layer.fit(x).rate()) / -std::log(3);
  CHECK(divisions == doctest::Approx(std::round(divisions)));
  CHECK(divisions >= 1);
  CHECK(layer.loss(x) < Plain({.hidden = 32, .training = {.epochs = 0}}).fit(x).loss(x) / 4);
}

TEST_CASE("the search for a rate gets past erratic high rates, and stops where low ones lose") {
  // Which of these probes wins. Asking for one more than is listed throws.
  const auto winner = [](const std::vector<double>& losses) {
    std::size_t next = 0;
    const auto rate = detail::search_rate(1, [&](double /*rate*/) {
      const double loss = losses.at(next++);
      return detail::Probe{.loss = loss, .diverged = std::isnan(loss)};
    });
    return std::lround(-std::log(rate.value()) / std::log(3));
  };
  CHECK(winner({NAN, 9, 8, 7, 8}) == 3);
  CHECK(winner({5, 6, 7}) == 0);
  CHECK(winner({171, 152, 170, 110, 107, 129}) == 4);
  CHECK(winner({21, 24, 23, 19, 22, 25}) == 3);
}

TEST_CASE("a loss that explodes or rises throws, and leaves no model") {
  const auto x = clustered_matrix(200, 40);
  Plain explodes{{.hidden = 32, .training = {.batch = 20, .rate = 1e3}}};
  CHECK_THROWS_CONTAINING(Diverged, "diverged at rate 1000: the loss is not finite",
                          explodes.fit(x));
  CHECK_FALSE(explodes.fitted());
  CHECK_THROWS_CONTAINING(Diverged, "the loss rose",
                          Layer({.hidden = 32, .training = {.epochs = 1, .rate = 30}}).fit(x));
}

TEST_CASE("divergence in partial_fit keeps the model as it was") {
  const auto x = clustered_matrix(100, 20);
  Plain layer{{.hidden = 16, .training = {.epochs = 2, .batch = 10, .rate = 0.01}}};
  const auto before = state_of(layer.fit(x));
  const float* weights = layer.parameters()["weights"].data();
  CHECK_THROWS_CONTAINING(Diverged, "diverged", layer.partial_fit(Matrix<float>(x * 1e4F)));
  CHECK(state_of(layer) == before);
  CHECK(layer.parameters()["weights"].data() == weights);  // so views stay valid
  CHECK_THROWS_CONTAINING(InvalidInput, "requires at least 2 rows",
                          Plain().partial_fit(normal_matrix(1, 4)));
}

TEST_CASE("rows with nothing to learn do not count as divergence") {
  CHECK(Layer({.hidden = 8}).fit(Matrix<float>(xt::ones<float>({9, 4}) * 7)).fitted());
  CHECK(Plain({.hidden = 8}).fit(normal_matrix(1, 4)).fitted());
}

TEST_CASE("early stopping ends with the best epoch's parameters") {
  const auto x = normal_matrix(40, 30);  // noise, which can only be overfitted
  std::vector<double> losses;
  std::vector<Matrix<float>> features;
  const auto watch = [&](const Progress& progress) {
    losses.push_back(*progress.held_out_loss);
    features.push_back(progress.layer_as<Layer>()->transform(x));
  };
  Layer layer{{.hidden = 64, .training = {.epochs = 500, .rate = 0.02}}};
  layer.fit(x, EarlyStopping{.patience = 4, .held_out = 0.3}, watch);
  const auto best = std::min_element(losses.begin(), losses.end()) - losses.begin();
  CHECK(std::ssize(losses) == best + 5);
  CHECK(layer.transform(x) == features[best]);
  CHECK_THROWS_CONTAINING(InvalidOption, "held_out is 1",
                          layer.fit(x, EarlyStopping{.held_out = 1}));
}

TEST_CASE("the progress bar shows the epochs, the rate and the time left") {
  std::ostringstream out;
  Layer({.hidden = 8, .training = {.epochs = 2, .rate = 0.01}})
      .fit(clustered_matrix(50, 6), ProgressBar(out));
  CHECK(out.str().contains("[##########] 2/2 loss"));
  CHECK(out.str().contains("rate 0.01"));
  CHECK(out.str().contains("0 s left"));
}

TEST_CASE("a fit that is killed resumes from its checkpoint to the same bits") {
  struct Killer {
    Index reports;
    void on_steps(const Progress& /*progress*/) {
      if (--reports == 0) throw Error("killed");
    }
  };
  // So many steps an epoch that the kill falls within one.
  const auto x = clustered_matrix(150'000, 2);
  const Layer fresh{{.hidden = 2, .training = {.epochs = 2, .batch = 1}}};
  const EarlyStopping stopping{.held_out = 0.01};
  auto whole = fresh;
  whole.fit(x, stopping);

  const Scratch directory;
  Checkpoint checkpoint(directory / "run", std::chrono::seconds(0));
  auto layer = fresh;
  CHECK_THROWS_CONTAINING(Error, "killed", layer.fit(x, stopping, checkpoint, Killer{3}));
  std::vector<Index> epochs;
  layer.fit(x, stopping, checkpoint,
            [&](const Progress& progress) { epochs.push_back(progress.epoch); });
  CHECK(epochs == std::vector<Index>{2});
  CHECK(state_of(layer) == state_of(whole));
}

TEST_CASE("a checkpoint is not taken up by other rows") {
  auto x = clustered_matrix(50, 4);
  const Scratch directory;
  Layer layer{{.hidden = 4, .training = {.epochs = 2}}};
  layer.fit(x, Checkpoint(directory / "run"));
  std::swap(x(0, 0), x(1, 0));  // the same statistics
  auto plain = layer;
  CHECK(state_of(layer.fit(x, Checkpoint(directory / "run"))) == state_of(plain.fit(x)));
}

}  // namespace descent_test
