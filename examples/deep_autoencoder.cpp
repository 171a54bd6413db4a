// Compresses each Fashion-MNIST image to 30 numbers: a deep autoencoder against PCA.
//
//   examples/run deep_autoencoder

#include <iostream>
#include <layerwise/finetune.hpp>
#include <layerwise/layerwise.hpp>

#include "fashion.hpp"
#include "program.hpp"

using namespace layerwise;

namespace {

void compare() {
  const auto train = fashion::read("train").pixels;
  const auto test = fashion::read("t10k").pixels;
  const auto error_of = [&](const char* name, const auto& model) {
    const auto guess = model.reconstruct(test);
    const double error = xt::sum<double>(xt::square(guess - test))() / double(test.shape()[0]);
    std::cout << name << ", squared error an image: " << error << std::endl;
    return error;
  };
  const double linear = error_of("PCA", PCA{{.components = 30}}.fit(train));

  const Training brief{.epochs = 2, .precision = Precision::fastest};
  Stack stack{DAE<>{{.hidden = 512, .noise = {0.1}, .training = brief}},
              Autoencoder<Rectifier>{{.hidden = 256, .training = brief}},
              Autoencoder<Linear>{{.hidden = 30, .training = brief}}};
  error_of("greedy stack", stack.fit(train, ProgressBar{}));

  DeepAutoencoder deep{stack, {.training = {.epochs = 15, .precision = Precision::fastest}}};
  const double tuned = error_of("deep autoencoder", deep.fit(train, ProgressBar{}));
  std::cout << "share of PCA's error saved: " << 1 - tuned / linear << '\n';
}

}  // namespace

int main() { return run_program(compare); }
