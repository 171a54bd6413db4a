#include "autodiff_support.hpp"
#include "layerwise/io.hpp"

namespace autodiff_layer_test {

using namespace autodiff_support;

Matrix<double> get_weights(const Coder& layer) { return layer.weights; }

TEST_CASE("a layer that is only a loss passes the checks, on one thread and on two") {
  const auto x = clustered_matrix<double>(48, 7);
  const auto batch = to_matrix(block_of(x).top(16));
  for (const Variant variant : {Variant::tied, Variant::network}) {
    Coder layer{{.variant = variant}};
    CHECK_LAYER(layer, x);
    layer.fit(x);
    CHECK(gradient_error(layer, batch) < 1e-6);
    const detail::ForcedTeams teams(2);
    CHECK(gradient_error(layer, batch) < 1e-6);
  }
}

TEST_CASE("a layer that is only a loss finds its rate, learns and is saved") {
  const auto x = clustered_matrix<double>(96, 7);
  Coder layer{{.variant = Variant::network, .training = {.epochs = 20, .batch = 16}}};
  const double untrained =
      Coder{{.variant = Variant::network, .training = {.epochs = 0, .rate = 1e-9}}}.fit(x).loss(x);
  CHECK(layer.fit(x).loss(x) < untrained / 2);
  const Scratch scratch;
  save(layer, scratch / "coder.safetensors");
  CHECK(largest_difference(load<Coder>(scratch / "coder.safetensors").reconstruct(x),
                           layer.reconstruct(x)) == 0);
}

TEST_CASE("a wrong shape and an unused parameter are errors that name the layer") {
  const auto x = clustered_matrix<double>(16, 7);
  CHECK_THROWS_CONTAINING(Error, "Coder: matmul: the shapes (16, 5) and (7, 5)",
                          Coder{{.variant = Variant::wrong_shape}}.fit(x));
  CoderOptions options{.variant = Variant::unused_bias};
  CHECK_THROWS_CONTAINING(Error, "Coder: the parameter 'bias' gets no gradient",
                          Coder{options}.fit(x));
  options.training.frozen = {"bias"};
  CHECK(Coder{options}.fit(x).fitted());
}

struct StepLog {
  std::vector<StepRecord> records;
  LossTermMap epoch_terms;

  void on_steps(const Progress& now) {
    records.insert(records.end(), now.recent_steps.begin(), now.recent_steps.end());
  }
  void on_epoch(const Progress& now) { epoch_terms = now.terms; }
};

TEST_CASE("observers get every step's rate and terms, under a warm-up and a custom schedule") {
  CoderOptions options;
  options.training.warmup_steps = 4;
  options.training.custom_schedule = [](Index step, Index count) {
    return 1 - double(step) / double(count);
  };
  StepLog log;
  const auto x = clustered_matrix<double>(48, 7);
  Coder layer{options};
  layer.fit(x, log);
  REQUIRE(log.records.size() == 6);
  for (Index step = 0; step < 6; ++step) {
    const StepRecord& record = log.records[step];
    CHECK(record.index == step);
    CHECK(record.terms.at("step") == double(step));
    CHECK(record.terms.at("error") > 0);
    CHECK(record.terms.at("error") < record.loss);
    CHECK(record.rate ==
          doctest::Approx(0.01 * std::min(1.0, double(step + 1) / 4) * (1 - double(step) / 6)));
  }
  CHECK(log.epoch_terms.at("step") == doctest::Approx(4));

  const Scratch scratch;
  save(layer, scratch / "coder.safetensors");
  CHECK_THROWS_CONTAINING(InvalidOption, "custom_schedule is empty",
                          load<Coder>(scratch / "coder.safetensors").partial_fit(x));
}

TEST_CASE("frozen modules keep their values, and an unknown name is rejected") {
  const auto x = clustered_matrix<double>(48, 7);
  CoderOptions options{.variant = Variant::network};
  options.training.frozen = {"network.0", "weights"};
  Coder layer{options};
  Coder before = layer.fit(x);
  layer.partial_fit(x);
  const auto get_change = [&](const char* name) {
    return largest_difference(layer.parameters()[name], before.parameters()[name]);
  };
  CHECK(get_change("weights") == 0);
  CHECK(get_change("network.0.weights") == 0);
  CHECK(get_change("network.2.weights") > 0);
  options.training.frozen = {"net"};
  CHECK_THROWS_CONTAINING(InvalidOption, "training.frozen has 'net'", Coder{options}.fit(x));
}

TEST_CASE("the first step of AdamW, weight decay and clipping has its closed form") {
  const auto x = clustered_matrix<double>(16, 7);
  const auto train = [&](Index epochs, AdamW optimizer, double weight_decay,
                         std::optional<double> max_norm) {
    const Training training{.epochs = epochs,
                            .rate = 1e-3,
                            .weight_decay = weight_decay,
                            .max_gradient_norm = max_norm};
    return Coder{{.training = training, .optimizer = optimizer}}.fit(x);
  };
  const AdamW adam{.weight_decay = 0};
  const auto initial = get_weights(train(0, adam, 0, {}));
  const auto plain = get_weights(train(1, adam, 0, {}));
  const Matrix<double> decayed = plain - 1e-3 * 0.5 * initial;
  CHECK(largest_difference(get_weights(train(1, {.weight_decay = 0.5}, 0, {})), decayed) < 1e-12);
  CHECK(largest_difference(get_weights(train(1, adam, 0.5, {})), decayed) < 1e-12);
  CHECK(largest_difference(get_weights(train(1, adam, 0, 1e9)), plain) < 1e-12);

  // With a large epsilon, Adam's first step is rate * gradient / epsilon.
  const Coder clipped = train(1, {.epsilon = 10, .weight_decay = 0}, 0, 1e-3);
  const Matrix<double> change = clipped.weights - initial;
  const double norm = std::sqrt(sum_of(change * change) + sum_of(clipped.bias * clipped.bias));
  CHECK(norm / 1e-7 == doctest::Approx(1).epsilon(1e-3));
}

}  // namespace autodiff_layer_test
