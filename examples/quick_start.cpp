// Learns from six classes of clothes, without their labels, and is scored on four other classes.
// Usage: examples/run quick_start [SEED]

#include <iomanip>
#include <iostream>
#include <layerwise/alc.hpp>
#include <layerwise/layerwise.hpp>

#include "fashion.hpp"
#include "program.hpp"

using namespace layerwise;

void main_job(int seed) {
  const auto source = fashion::source();
  const auto target = fashion::target();

  Stack<PCA, DAE<Rectifier, CrossEntropy>, TransductivePCA> stack{
      PCA{{.components = 128}},
      DAE<Rectifier, CrossEntropy>{{.hidden = 1024, .training = {.epochs = 10, .seed = seed}}},
      TransductivePCA{{.components = 8}}};
  stack.fit(source.pixels, ProgressBar{});
  stack.adapt(target.pixels);

  // Labels come in only here, to score.
  const auto score = [&](const Matrix<float>& features) {
    return alc(features, target.labels, {.repeats = 200});
  };
  const auto result = score(stack.transform(target.pixels));
  std::cout << result << "\n\n" << std::fixed << std::setprecision(4);
  std::cout << "ALC of the pixels:          " << score(target.pixels).score << '\n';
  std::cout << "ALC after PCA:              " << score(stack.transform_to<0>(target.pixels)).score;
  std::cout << "\nALC after the DAE:          "
            << score(stack.transform_to<1>(target.pixels)).score;
  std::cout << "\nALC after transductive PCA: " << result.score << "\n\n";
  std::cout << "alc: " << result.score << '\n';
}

int main(int argc, char** argv) {
  return run_program([&] { main_job(argc > 1 ? std::stoi(argv[1]) : 0); });
}
