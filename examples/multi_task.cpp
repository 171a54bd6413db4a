// Figure 1 of Bengio (2011), in small: who gains more from examples outside the task, a deep
// learner or a shallow one? The task is to tell some of the target's classes apart, from a few
// images of each. The other examples are perturbed copies of those, or images of the source's
// classes. Omniglot is the usual data for this.
//
//   examples/run multi_task SOURCE SOURCE_LABELS TARGET TARGET_LABELS [--seeds N] [--updates N]

#include <iomanip>
#include <iostream>
#include <layerwise/finetune.hpp>
#include <layerwise/io.hpp>
#include <layerwise/layers/any_stack.hpp>
#include <layerwise/network.hpp>
#include <map>

#include "command_line.hpp"
#include "program.hpp"

using namespace layerwise;

namespace {

constexpr Index side = 28;
constexpr ImageShape image{1, side, side};
constexpr Index shots = 5;   // training images of each of the task's classes
constexpr Index copies = 9;  // rows from outside the task for each of those

struct Settings {
  std::string source;
  std::string source_labels;
  std::string target;
  std::string target_labels;
  Index classes = 100;
  Index seeds = 5;
  Index updates = 1000;

  void declare(CLI::App& app) {
    app.add_option("source", source, "Images of 28 x 28 from outside the task")->required();
    app.add_option("source_labels", source_labels, "Their classes")->required();
    app.add_option("target", target, "Images of the classes that tasks are drawn from")->required();
    app.add_option("target_labels", target_labels, "Their classes")->required();
    app.add_option("--classes", classes, "Classes in a task")->check(CLI::Range(2, 1000));
    app.add_option("--seeds", seeds, "Tasks to average over")->check(CLI::Range(1, 1000));
    app.add_option("--updates", updates, "Steps of fine-tuning")->check(CLI::Range(2, 1'000'000));
  }
};

// The images of a file, and the rows of each class that has more than `shots`.
struct Collection {
  Matrix<float> pixels;
  std::vector<std::vector<Index>> classes;

  Collection(const std::string& images, const std::string& labels) : pixels(read_dense(images)) {
    image.check_columns(block_of(pixels).cols);
    const SourceLabels given(read_labels(labels));
    given.check_rows(block_of(pixels).rows);
    std::map<Index, std::vector<Index>> members;
    for (Index row = 0; row < block_of(pixels).rows; ++row)
      members[given.id_of(row)].push_back(row);
    for (const auto& [id, rows] : members) {
      if (id >= 0 && std::ssize(rows) > shots) classes.push_back(rows);
    }
  }
};

// The task's classes are numbered from 0, and the others follow.
struct Images {
  std::vector<float> pixels;
  std::vector<Index> labels;

  Index size() const { return std::ssize(labels); }
  const float* row(Index r) const { return &pixels[r * image.size()]; }
  Rows<float> rows() const { return Rows<float>({row(0), size(), image.size(), image.size()}); }

  float* add(const float* from, Index label) {
    labels.push_back(label);
    return &*pixels.insert(pixels.end(), from, from + image.size());
  }
};

// Applies a small random rotation, scaling, shear and translation.
void perturb(const float* from, float* to, Random random) {
  const auto within = [&](float bound, Index i) {
    return bound * (2 * random.uniform<float>(i) - 1);
  };
  const auto pixel = [&](float line, float col) {
    const auto inside = [](float coordinate) {
      return std::clamp<Index>(Index(coordinate), 0, side - 1);
    };
    return from[inside(line) * side + inside(col)];
  };
  constexpr float centre = (side - 1) / 2.0F;
  for (Index at = 0; at < image.size(); ++at) {
    const Index line = at / side;
    const float down = float(line) - centre;
    const float across = float(at % side) - centre;
    const float y =
        centre + down * (1 + within(0.2F, 0)) + across * within(0.25F, 1) + within(2, 2);
    const float x =
        centre + across * (1 + within(0.2F, 3)) + down * within(0.25F, 4) + within(2, 5);
    const float top = std::floor(y);
    const float left = std::floor(x);
    to[at] =
        std::lerp(std::lerp(pixel(top, left), pixel(top, left + 1), x - left),
                  std::lerp(pixel(top + 1, left), pixel(top + 1, left + 1), x - left), y - top);
  }
}

constexpr std::array set_names{"task alone", "perturbed copies", "extra classes"};

struct Task {
  std::array<Images, set_names.size()> sets;
  Images test;

  Task(const Collection& source, const Collection& target, Index classes, Random random) {
    auto& [alone, perturbed, extended] = sets;
    const auto chosen = random.fork(0).permutation(std::ssize(target.classes));
    for (Index label = 0; label < classes; ++label) {
      auto rows = target.classes[chosen[label]];
      random.fork(1).fork(label).shuffle(rows);
      for (Index i = 0; i < std::ssize(rows); ++i) {
        (i < shots ? alone : test).add(&target.pixels(rows[i], 0), label);
      }
    }
    perturbed = extended = alone;
    for (Index i = 0; i < copies * alone.size(); ++i) {
      const float* original = alone.row(i / copies);
      perturb(original, perturbed.add(original, alone.labels[i / copies]), random.fork(2).fork(i));
    }
    for (const Index other : random.fork(3).permutation(std::ssize(source.classes))) {
      if (extended.size() >= perturbed.size()) break;
      for (const Index row : source.classes[other]) {
        extended.add(&source.pixels(row, 0), classes + other);
      }
    }
  }
};

// Each set gets about as many updates, so that a larger one gains by its examples alone.
Training training_for(const Images& set, Index updates, Index seed) {
  constexpr Index batch = 64;
  return {.epochs = std::max<Index>(updates * batch / set.size(), 1),
          .batch = batch,
          .schedule = Schedule::cosine,
          .seed = seed,
          .precision = Precision::fastest};
}

constexpr std::array learner_names{"shallow, dense", "shallow, convolutional", "deep, denoising",
                                   "deep, contrastive"};

std::array<AnyStack, learner_names.size()> learners(Training training) {
  training.rate = 4e-3;
  const auto denoising = [&](const auto& encoder) {
    return Denoising{encoder, Dense{image.size()}, Distortions{Masking{0.3}}, {image, training}};
  };
  return {denoising(Network{Dense{576}, BatchNorm<Rectifier>{}}),
          denoising(Network{Convolution{36, 7, 2}, MaxPool{5, 3}, BatchNorm<Rectifier>{}}),
          denoising(image_encoder(16)),
          Contrastive{image_encoder(16),
                      Distortions{Affine{}, Elastic{}},
                      {.image = image, .head = 256, .training = training}}};
}

// On clean test images, choosing among the task's classes alone.
double error_of(const Classifier<AnyStack>& model, const Images& test, Index classes) {
  const auto p = model.predict_probabilities(test.rows());
  Index wrong = 0;
  for (Index row = 0; row < test.size(); ++row) {
    const float* odds = &p(row, 0);
    wrong += Index(std::max_element(odds, odds + classes) - odds != test.labels[row]);
  }
  return double(wrong) / double(test.size());
}

void compare(const Settings& settings) {
  const Collection source(settings.source, settings.source_labels);
  const Collection target(settings.target, settings.target_labels);
  if (std::ssize(target.classes) < settings.classes) {
    throw InvalidInput("the target has ", target.classes.size(), " classes of over ", shots,
                       " rows, but --classes is ", settings.classes);
  }
  std::array<std::array<double, set_names.size()>, learner_names.size()> errors{};
  for (Index seed = 0; seed < settings.seeds; ++seed) {
    const Task task(source, target, settings.classes, Random(seed));
    for (std::size_t s = 0; s < set_names.size(); ++s) {
      const Images& set = task.sets[s];
      auto stacks = learners(training_for(set, settings.updates / 3, seed));
      for (std::size_t l = 0; l < stacks.size(); ++l) {
        Classifier model{stacks[l].fit(set.rows()),
                         {.training = training_for(set, settings.updates, seed)}};
        const double error =
            error_of(model.fit(set.rows(), set.labels), task.test, settings.classes);
        errors[l][s] += error / double(settings.seeds);
        std::cerr << "seed " << seed << ", " << set_names[s] << ", " << learner_names[l] << ": "
                  << error << " at rate " << model.rate() << '\n';
      }
    }
  }
  const auto gain = [&](std::size_t l, std::size_t s) { return 1 - errors[l][s] / errors[l][0]; };
  std::cout << std::setprecision(3);
  for (std::size_t l = 0; l < errors.size(); ++l) {
    for (std::size_t s = 0; s < set_names.size(); ++s) {
      std::cout << learner_names[l] << ", " << set_names[s] << ": error " << errors[l][s]
                << " (gain " << gain(l, s) << ")\n";
    }
  }
  // Between the two learners that differ in their layers alone.
  const double advantage = (gain(2, 1) - gain(1, 1) + gain(2, 2) - gain(1, 2)) / 2;
  std::cout << "deep gain less shallow gain: " << advantage << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return run_program("Who gains from examples outside the task?", argc, argv, compare);
}
