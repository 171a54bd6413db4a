// Wrote the directory `files`, when built against the headers of commit 3dc4176 and run in this
// directory on one thread. The files stand for what users have on their disks, so never write them
// again with later headers.
#include "catalogue.hpp"

namespace {

using namespace released;

struct Stopped {};

void keep(const auto& model, const std::string& name, Features& features, Kind kind = Kind::table) {
  const std::filesystem::path path = "files/" + name + ".safetensors";
  std::filesystem::create_directories(path.parent_path());
  save(model, path);
  features.of[name] = features_of(model, kind);
}

void write_stacks(Features& features) {
  for (auto [name, stack, kind] : saved_stacks()) {
    keep(stack.fit(source_of(kind), target_of(kind)), name, features, kind);
  }
  for (const auto& [name, recipe, kind] : saved_recipes()) {
    RecipeOptions options;
    if (kind == Kind::images) options.image = ImageShape{1, 6, 7};
    auto model = make_recipe(recipe, source_of(kind), options);
    keep(model.fit(source_of(kind), target_of(kind)), name, features, kind);
  }
  InDouble precise{BasicPCA<double>{},
                   Autoencoder<Sigmoid, SquaredError, double>{{.hidden = 5, .training = briefly}}};
  keep(precise.fit(source_of(Kind::table)), "composites/in_double", features);
}

void write_tuned(Features& features) {
  const auto x = source_of(Kind::table);
  const auto labels = source_labels();
  Encoders encoders{Standardize{}, small_dae(), small_dae()};
  encoders.fit(x);
  Classifier classifier{encoders, {.hidden = 4, .frozen = {1}, .training = briefly}};
  keep(classifier.fit(x, labels), "tuned/classifier", features);
  keep(DeepAutoencoder{encoders, {.training = briefly}}.fit(x), "tuned/deep_autoencoder", features);
  Machines machines{small_rbm(), small_rbm()};
  keep(DeepBoltzmannMachine{machines.fit(x), {.training = briefly}}.fit(x), "tuned/deep_boltzmann",
       features);
  keep(LinearClassifier<>{}.fit(source_of(Kind::table_with_outliers), labels), "tuned/linear",
       features, Kind::table_with_outliers);
  keep(LinearClassifier<>{}.fit(source_of(Kind::counts), labels), "tuned/linear_sparse", features,
       Kind::counts);
}

void write_stopped_runs(Features& features) {
  auto stack = checkpointed_stack();
  save(stack.fit(source_of(Kind::table)), "files/before_checkpoint.safetensors");
  try {
    stack.adapt(target_of(Kind::table), Checkpoint("files/checkpoint", std::chrono::seconds(0)),
                [](const Progress& progress) {
                  if (progress.epoch == 7) throw Stopped{};
                });
  } catch (const Stopped&) {
    features.of["checkpoint"] = features_of(stack.adapt(target_of(Kind::table)));
  }
  try {
    journalled_search({.journal = "files/journal.jsonl", .on_trial = [left = 4](auto&) mutable {
                         if (--left == 0) throw Stopped{};
                       }});
  } catch (const Stopped&) {
    std::cout << "both runs were stopped\n";
  }
}

}  // namespace

int main() try {
  Features features;
  write_stacks(features);
  write_tuned(features);
  write_stopped_runs(features);
  save(features, "files/features.safetensors");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
