// Trains a convolutional network on images of some classes, and tells new classes apart from one
// example of each. Omniglot is the usual data for this.
//
//   examples/run one_shot SOURCE TARGET TARGET_LABELS [--source-labels F] [--epochs N]

#include <iostream>
#include <layerwise/io.hpp>
#include <layerwise/layers/scaling/row_normalize.hpp>
#include <layerwise/network.hpp>
#include <layerwise/policies/observers.hpp>
#include <map>

#include "command_line.hpp"
#include "program.hpp"

using namespace layerwise;

namespace {

struct Settings {
  std::string source;
  std::string target;
  std::string target_labels;
  std::string source_labels;
  std::string image = "1x28x28";
  std::string out;
  Index epochs = 20;
  Index ways = 20;

  void declare(CLI::App& app) {
    app.add_option("source", source, "Images to learn from")->required();
    app.add_option("target", target, "Images of other classes")->required();
    app.add_option("target_labels", target_labels, "Their classes")->required();
    app.add_option("--source-labels", source_labels, "Pair rows of one source class");
    app.add_option("--image", image, "The shape of an image, as CxHxW");
    app.add_option("--out", out, "Where to write the target's features");
    app.add_option("--epochs", epochs, "Passes over the source");
    app.add_option("--ways", ways, "Classes to tell apart")->check(CLI::Range(2, 1000));
  }
};

using Classes = std::vector<std::vector<Index>>;

// The rows of each class that has two or more.
Classes read_classes(const Settings& settings, Index rows) {
  const auto labels = read_labels(settings.target_labels);
  if (std::ssize(labels) != rows) {
    throw InvalidInput("there are ", labels.size(), " labels for ", rows, " target rows");
  }
  std::map<Index, std::vector<Index>> members;
  for (Index row = 0; row < rows; ++row) members[labels.flat(row)].push_back(row);
  Classes classes;
  for (const auto& entry : members) {
    if (entry.first >= 0 && entry.second.size() > 1) classes.push_back(entry.second);
  }
  if (std::ssize(classes) >= settings.ways) return classes;
  throw InvalidInput("the target has ", classes.size(),
                     " classes of 2 rows or more, but --ways is ", settings.ways);
}

// In each trial, `ways` classes show one example each, and another row of the first must pick it.
double one_shot_accuracy(const Matrix<float>& features, const Classes& classes, Index ways) {
  constexpr Index trials = 20'000;
  const auto unit = RowNormalize{}.fit_transform(features);
  const auto rows = block_of(unit);
  Index right = 0;
  for (Index trial = 0; trial < trials; ++trial) {
    const Random random(trial);
    const auto chosen = random.permutation(std::ssize(classes));
    const auto member = [&](Index way, Index after) {
      const auto& members = classes[chosen[way]];
      const Index count = std::ssize(members);
      return rows.row(members[(random.fork(0).below(count, way) + after) % count]);
    };
    const float* query = member(0, 1 + random.fork(1).below(std::ssize(classes[chosen[0]]) - 1, 0));
    const auto cosine = [&](Index way) {
      return std::transform_reduce(query, query + rows.cols, member(way, 0), 0.0F);
    };
    const float own = cosine(0);
    Index way = 1;
    while (way < ways && cosine(way) < own) ++way;
    right += Index(way == ways);
  }
  return double(right) / trials;
}

void learn_and_score(const Settings& settings) {
  check_outputs({settings.out},
                {settings.source, settings.target, settings.target_labels, settings.source_labels});
  const auto source = read_dense(settings.source);
  const auto target = read_dense(settings.target);
  const auto classes = read_classes(settings, block_of(target).rows);
  const auto score = [&](const Matrix<float>& features) {
    return one_shot_accuracy(features, classes, settings.ways);
  };
  const double raw = score(target);
  std::cout << "pixels: " << raw << std::endl;

  Contrastive layer{image_encoder(),
                    Distortions{Affine{}, Elastic{}},
                    {.image = ImageShape::parse(settings.image),
                     .neighbours = settings.source_labels.empty() ? 10 : 0,
                     .training = {.epochs = settings.epochs,
                                  .batch = 256,
                                  .rate = 4e-3,
                                  .schedule = Schedule::cosine,
                                  .precision = Precision::fastest}}};
  settings.source_labels.empty()
      ? layer.fit(source, ProgressBar{})
      : layer.fit(source, SourceLabels(read_labels(settings.source_labels)), ProgressBar{});
  const auto features = layer.transform(target);
  if (!settings.out.empty()) write_matrix(settings.out, features);
  std::cout << "one-shot accuracy: " << score(features) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return run_program("New classes from one example each", argc, argv, learn_and_score);
}
