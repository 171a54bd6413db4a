#include <mutex>
#include <set>

#include "../../examples/reconstruction_ica_on_step.hpp"
#include "layerwise/io.hpp"
#include "layerwise/policies/observers.hpp"
#include "layerwise/selection.hpp"
#include "simple_support.hpp"

namespace simple_layer_test {

using namespace simple_support;

const SimpleOptions small{.hidden = 6, .training = {.epochs = 4, .batch = 32}};

TEST_CASE("a simple layer passes the generic checks, and its gradient is that of its loss") {
  CHECK_LAYER(Denoiser<float>{small}, clustered_matrix(70, 9));
  const auto x = clustered_matrix<double>(30, 9);
  Denoiser<double> layer{small};
  CHECK(gradient_error(layer.fit(x), x) < 1e-6);
  CHECK(gradient_error(layer, to_matrix(block_of(x).top(1))) < 1e-6);
}

TEST_CASE("the tutorial's layer passes both checks, and learns what the same maths on Step does") {
  Matrix<float> x = clustered_matrix(100, 12);
  const tutorial::RicaOptions options{.hidden = 8, .training = {.epochs = 5, .rate = 0.01}};
  CHECK_LAYER(tutorial::Rica{options}, x);
  CHECK_LAYER(tutorial::StepRica{options}, x);
  tutorial::Rica simple{options};
  tutorial::StepRica expert{options};
  CHECK(gradient_error(simple.fit(x), x) < 0.01);

  const auto scale = simple.parameters()["input_scale"];
  const auto offset = simple.parameters()["input_offset"];
  const Matrix<float> scaled = (x - offset) * scale;
  CHECK(largest_difference(simple.transform(x), expert.fit_transform(scaled)) < 1e-3);
}

TEST_CASE("a rate is found at any scale of the input, and the layer learns the same") {
  const auto x = clustered_matrix<double>(200, 9);
  Denoiser<double> plain{{.hidden = 6, .training = {.epochs = 60}}};
  auto untrained = Denoiser<double>{{.hidden = 6, .training = {.epochs = 0}}};
  const auto features = plain.fit_transform(x);
  CHECK(plain.rate() > 0);
  CHECK(plain.loss(x) < untrained.fit(x).loss(x) / 4);
  for (const double factor : {1e-9, 1e9}) {
    const Matrix<double> moved = (x + 5.0) * factor;
    auto layer = plain;
    CHECK(largest_difference(layer.fit_transform(moved), features) < 1e-6);
    const Matrix<double> back = layer.reconstruct(moved) / factor - 5.0;
    CHECK(largest_difference(back, plain.reconstruct(x)) < 1e-6);
  }
}

TEST_CASE("divergence leaves a simple layer as it was") {
  const auto x = clustered_matrix(70, 9);
  Denoiser<float> layer{{.hidden = 6, .training = {.epochs = 5, .rate = 1e4}}};
  CHECK_THROWS_CONTAINING(Diverged, "Denoiser diverged at rate 10000", layer.fit(x));
  CHECK_FALSE(layer.fitted());
}

TEST_CASE("observers watch a simple layer, and early stopping returns to its best epoch") {
  const auto x = normal_matrix(40, 30);
  Denoiser<float> layer{{.hidden = 25, .training = {.epochs = 500, .rate = 0.03}}};
  Matrix<float> best;
  layer.fit(x, EarlyStopping{.patience = 2, .held_out = 0.5}, [&](const Progress& now) {
    if (now.epochs_since_best == 0) best = now.layer_as<Denoiser<float>>()->w;
  });
  CHECK(layer.epochs_trained() < 500);
  CHECK(largest_difference(layer.w, best) == 0);
}

// Counts, in what it carries, the steps that each index of the batch has seen.
struct Counting : DenoiserBase<Counting, double> {
  using DenoiserBase::DenoiserBase;
  static inline std::mutex mutex;
  static inline std::set<const void*> slices;  // each has its own carried state
  static inline std::multiset<double> counts;

  static Index carried_width() { return 1; }
  static InputScale input_scale() { return InputScale::unit_interval; }
  void initialize(Random /*random*/) { b.fill(9); }

  void constrain() {
    for (double& value : b) value = std::min(value, 0.01);
  }

  double loss_and_gradients(MatrixView<double> x, Batch<double>& batch) const {
    if (batch.wants_gradients()) {
      const std::scoped_lock lock(mutex);
      slices.insert(&batch.carried());
      for (double& count : batch.carried()) counts.insert(++count);
      if (*std::max_element(b.begin(), b.end()) > 0.01) throw Error("b is not constrained");
      if (*std::min_element(x.begin(), x.end()) < 0) throw Error("x is not scaled");
    }
    return DenoiserBase::loss_and_gradients(x, batch);
  }
};

TEST_CASE("threads share a batch, with the noise, the constraint and the result of one thread") {
  const auto x = normal_matrix<double>(256, 80);
  const auto features_on = [&](int threads) {
    const detail::ThreadLimit restore(1);
    omp_set_num_threads(threads);
    Counting::slices.clear();
    Counting::counts.clear();
    return Counting{{.hidden = 90, .training = {.epochs = 3, .rate = 1e-3}}}.fit_transform(x);
  };
  const auto alone = features_on(1);
  const auto together = features_on(3);
  CHECK(Counting::slices.size() == 3);
  for (const double step : {1, 2, 6}) CHECK(Counting::counts.count(step) == 128);
  CHECK(largest_difference(alone, together) < 1e-10);
  CHECK(largest_difference(features_on(3), together) == 0);
}

TEST_CASE("a simple layer is saved, and resumes from a checkpoint on the same bits") {
  const Scratch directory;
  const auto x = clustered_matrix(100, 9);
  Denoiser<float> whole{small};
  save(whole.fit(x), directory / "layer.safetensors");
  auto loaded = load<Denoiser<float>>(directory / "layer.safetensors");
  CHECK(largest_difference(loaded.transform(x), whole.transform(x)) == 0);

  Index epochs_run = 0;
  const auto fit = [&](Index killed_at) {
    return Denoiser<float>{small}.fit_transform(
        x, Checkpoint(directory / "steps", std::chrono::seconds(0)), [&](const Progress& now) {
          ++epochs_run;
          if (now.epoch == killed_at) throw Error("killed");
        });
  };
  CHECK_THROWS_CONTAINING(Error, "killed", fit(3));
  CHECK(largest_difference(fit(-1), whole.transform(x)) == 0);
  CHECK(epochs_run == 5);
}

TEST_CASE("a search draws simple layers, and seeds them") {
  const auto x = clustered_matrix(120, 12, 6);
  const xt::xtensor<int, 1> labels = xt::arange(120) % 6;
  const Space space = [](Sampler& draw) {
    return Denoiser<float>{{.hidden = draw.integer(4, 9), .training = {.epochs = 3}}};
  };
  auto found = random_search(simulated_transfer(x, labels, {.splits = 1}), {space}, {.trials = 3});
  CHECK(found.trials.size() == 3);
  CHECK(found.best.fit(x).outputs() >= 4);
  CHECK(text(found.best).contains("Denoiser"));
  CHECK(text(found.best).find("seed = 0,") == std::string::npos);
}

enum class Slip { mean_loss, wrong_shape, unlisted, listed_twice, resized, narrow_features };

template <bool Whole>
struct Careless : SimpleLayer<Careless<Whole>> {
  using SimpleLayer<Careless>::SimpleLayer;
  static constexpr bool needs_whole_batch = Whole;
  Slip slip = Slip::mean_loss;
  Matrix<float> w, other;

  static std::string name() { return "Careless"; }
  Index outputs() const { return this->inputs() + (slip == Slip::narrow_features ? 1 : 0); }
  static Matrix<float> encode(MatrixView<float> x) { return x; }

  void list_parameters(ParameterList<float>& list) {
    list.add("w", w, {2, 3});
    if (slip == Slip::listed_twice) list.add("again", w, {2, 3});
  }

  void initialize(Random /*random*/) {
    if (slip == Slip::resized) w = normal_matrix(3, 3);
  }

  double loss_and_gradients(MatrixView<float> /*x*/, Batch<float>& batch) const {
    const Matrix<float> gradient = slip == Slip::wrong_shape ? normal_matrix(3, 2) : w;
    batch.add_gradient(slip == Slip::unlisted ? other : w, gradient * float(batch.rows()));
    return sum_of(w * w) / 2 * (slip == Slip::mean_loss ? 1 : double(batch.rows()));
  }
};

TEST_CASE("an author's slips are named") {
  const auto x = clustered_matrix(20, 3);
  const auto fit = [&](Slip slip) {
    Careless<false> layer;
    layer.slip = slip;
    layer.fit(x);
  };
  CHECK_THROWS_CONTAINING(Error, "Return the sum over the rows", fit(Slip::mean_loss));
  CHECK_THROWS_CONTAINING(Error, "of w is 3 x 2, but the parameter is 2 x 3",
                          fit(Slip::wrong_shape));
  CHECK_THROWS_CONTAINING(Error, "list_parameters does not list", fit(Slip::unlisted));
  CHECK_THROWS_CONTAINING(Error, "w and again share", fit(Slip::listed_twice));
  CHECK_THROWS_CONTAINING(Error, "initialize left w at 3 x 3", fit(Slip::resized));
  CHECK_THROWS_CONTAINING(Error, "encode gave 20 x 3 numbers", fit(Slip::narrow_features));
  CHECK(Careless<true>{}.fit(x).epochs_trained() > 0);
  static_assert(FitsShards<Careless<false>> && !FitsShards<Careless<true>>);
}

}  // namespace simple_layer_test
