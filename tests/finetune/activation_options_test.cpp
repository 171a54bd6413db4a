#include "layerwise/finetune/deep_autoencoder.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/io/models/save.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "support.hpp"

namespace activation_options_test {

using namespace layerwise;
using namespace support;

using Leaky = CAE<LeakyRectifier, SquaredError, double>;

Leaky leaky(double leak, Index epochs) {
  return Leaky{
      {.hidden = 5, .training = {.epochs = epochs, .rate = 0.01}, .activation = {.leak = leak}}};
}

TEST_CASE("an activation's options are checked, used, printed and saved") {
  const auto x = normal_matrix<double>(20, 6);
  CHECK_THROWS_CONTAINING(InvalidOption, "activation.leak is 2", leaky(2, 0));
  auto expected = leaky(1, 0).fit_transform(x);
  for (double& value : expected) value *= value < 0 ? 0.3 : 1;
  CHECK(largest_difference(leaky(0.3, 0).fit_transform(x), expected) < 1e-12);

  auto layer = leaky(0.3, 5);
  CHECK(gradient_error(layer.fit(x), x) < 1e-6);
  CHECK(text(layer).contains("activation.leak = 0.3"));
  const Scratch directory;
  save(layer, directory / "leaky");
  CHECK(largest_difference(load<Leaky>(directory / "leaky").transform(x), layer.transform(x)) == 0);
}

TEST_CASE("fine-tuning keeps an activation's options") {
  const auto x = normal_matrix<double>(20, 6);
  Stack stack{leaky(0.3, 5)};
  DeepAutoencoder deep(stack.fit(x), {.training = {.epochs = 0, .rate = 0.01}});
  CHECK(largest_difference(deep.fit_transform(x), stack.transform(x)) < 1e-12);
  CHECK(gradient_error(deep, x) < 1e-6);
}

struct Squares {
  static std::string name() { return "Squares"; }

  template <Activation A, Value V>
  PenaltyTerms<V> terms(const Unit<V>& unit, const A& /*activation*/) const {
    return {unit.h * unit.h, V(2) * unit.h * A::slope(unit.a, unit.h)};
  }
};

TEST_CASE("a penalty may call a static activation") {
  const auto x = normal_matrix<double>(20, 6);
  Autoencoder<Tanh, SquaredError, Squares, double> layer{{.hidden = 4, .training = {.epochs = 2}}};
  CHECK(gradient_error(layer.fit(x), x) < 1e-6);
}

}  // namespace activation_options_test
