// Pre-trains two denoising autoencoders on Fashion-MNIST, and fine-tunes them as a classifier.
//
//   examples/run fine_tune                 with all 60,000 labels
//   examples/run fine_tune --labels 100    with a few: pre-trained against random weights

#include <iostream>
#include <layerwise/finetune.hpp>
#include <layerwise/layerwise.hpp>

#include "command_line.hpp"
#include "fashion.hpp"

using namespace layerwise;

namespace {

struct Arguments {
  std::vector<Index> counts;

  void declare(CLI::App& app) {
    app.add_option("--labels", counts, "Compare with random weights, on so many labels")
        ->check(CLI::Range(10, 60'000));
  }
};

// With no epochs, the weights stay random.
auto pretrained(const Matrix<float>& pixels, Index epochs, Index seed) {
  const Training training{.epochs = epochs, .seed = seed, .precision = Precision::fastest};
  Stack stack{PowerTransform{{.exponent = 0.5}}, DAE<>{{.hidden = 1024, .training = training}},
              DAE<>{{.hidden = 256, .training = training}}};
  return stack.fit(pixels, ProgressBar{});
}

ClassifierOptions<Adam> tuning(Index epochs, Index seed) {
  return {.dropout = 0.15,
          .training = {.epochs = epochs,
                       .rate = 0.0015,
                       .schedule = Schedule::linear,
                       .seed = seed,
                       .precision = Precision::fastest}};
}

// Keeps `count` labels, as many of each class, and marks the other rows as unlabelled.
std::vector<int> a_few(const xt::xtensor<int, 1>& labels, Index count, Index seed) {
  std::vector<int> few(labels.size(), -1);
  std::array<Index, 10> taken{};
  for (const Index row : Random(seed).permutation(std::ssize(labels))) {
    if (taken[labels(row)]++ < count / 10) few[row] = labels(row);
  }
  return few;
}

void fine_tune(const Arguments& given) {
  const auto train = fashion::read("train");
  const auto test = fashion::read("t10k");
  const auto stack = pretrained(train.pixels, 3, 0);
  const auto score = [&](const auto& model) {
    return accuracy(model.predict(test.pixels), test.labels);
  };

  if (given.counts.empty()) {
    Classifier model{stack, tuning(30, 0)};
    model.fit(train.pixels, train.labels, ProgressBar{});
    std::cout << "test accuracy: " << score(model) << '\n';
  }
  for (const Index count : given.counts) {
    constexpr Index seeds = 5;
    double gain = 0;
    for (Index seed = 0; seed < seeds; ++seed) {
      const auto labels = a_few(train.labels, count, seed);
      const auto from = [&](const auto& start) {
        return score(Classifier{start, tuning(40, seed)}.fit(train.pixels, labels));
      };
      const double with = from(stack);
      const double without = from(pretrained(train.pixels, 0, seed));
      std::cout << count << " labels, seed " << seed << ": pre-trained " << with << ", random "
                << without << std::endl;
      gain += (with - without) / seeds;
    }
    std::cout << "accuracy gained by pre-training: " << gain << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_program("Pre-training and fine-tuning on Fashion-MNIST", argc, argv, fine_tune);
}
