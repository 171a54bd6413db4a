// The files were saved by commit 3dc4176; write_files.cpp says how.
#include "released/catalogue.hpp"
#include "support.hpp"

namespace released {

const auto files = std::filesystem::path(__FILE__).parent_path() / "files";

std::filesystem::path file_of(const std::string& name) { return files / (name + ".safetensors"); }

void check_features(const std::string& name, const Matrix<float>& got) {
  static const auto saved = load<Features>(file_of("features"));
  const auto& expected = saved.of.at(name);
  const double largest = support::largest_difference(expected, xt::zeros_like(expected));
  CHECK_MESSAGE(support::largest_difference(got, expected) < 1e-3 * largest, name);
}

// Also once more, after today's headers have saved it.
template <class Model>
Model checked_load(const std::string& name, Kind kind = Kind::table, Model model = {}) {
  load_into(model, file_of(name));
  check_features(name, features_of(model, kind));
  const support::Scratch directory;
  save(model, directory / "again");
  load_into(model, directory / "again");
  check_features(name, features_of(model, kind));
  return model;
}

// `train(observer)` must go on from the saved epoch.
void check_trains_further(const std::function<void(std::function<void(const Progress&)>)>& train) {
  Index epoch = 0;
  train([&](const Progress& progress) { epoch = progress.epoch; });
  CHECK(epoch == *briefly.epochs + 1);
}

TEST_CASE("the release's layers and stacks give the same features, and train further") {
  for (const auto& saved : saved_stacks()) {
    INFO(saved.name);
    auto stack = checked_load(saved.name, saved.kind, saved.stack);
    if (!stack.can_continue()) continue;
    check_trains_further(
        [&](auto observer) { stack.partial_fit(source_of(saved.kind), observer); });
    CHECK(stack.adapt(target_of(saved.kind)).fitted());
  }
  auto precise = checked_load<InDouble>("composites/in_double");
  check_trains_further(
      [&](auto observer) { precise.partial_fit(source_of(Kind::table), observer); });
}

TEST_CASE("the release's recipes give the same features, and adapt again") {
  for (const auto& saved : saved_recipes()) {
    INFO(saved.name);
    auto recipe = checked_load<Recipe>(saved.name, saved.kind);
    CHECK(recipe.recipe() == saved.recipe);
    CHECK_FALSE(recipe.uses_labels());
    CHECK(features_of(recipe.adapt(source_of(saved.kind)), saved.kind).shape()[0] == 5);
  }
}

// write_unfitted_recipes.cpp saved these with commit e9071e4. Loading checks every layer's keys.
TEST_CASE("each layer structure of format version 2 loads, and saves again") {
  const support::Scratch directory;
  Index file_count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(files / "unfitted_recipes")) {
    const std::string variant = entry.path().stem();
    INFO(variant);
    const auto recipe = load<Recipe>(entry.path());
    CHECK(variant.starts_with(recipe.recipe()));
    CHECK(recipe.uses_labels() == ((variant.starts_with("auto") || variant.starts_with("deep")) &&
                                   !variant.contains("counts") && !variant.contains("sparse")));
    save(recipe, directory / "again");
    CHECK(load<Recipe>(directory / "again").summary() == recipe.summary());
    ++file_count;
  }
  CHECK(file_count == 13);
}

TEST_CASE("the release's tuned models give the same outputs, and train further") {
  const auto x = source_of(Kind::table);
  auto classifier = checked_load<Classifier<Encoders>>("tuned/classifier");
  check_trains_further(
      [&](auto observer) { classifier.partial_fit(x, source_labels(), observer); });
  auto deep = checked_load<DeepAutoencoder<Encoders>>("tuned/deep_autoencoder");
  check_trains_further([&](auto observer) { deep.partial_fit(x, observer); });
  auto machine = checked_load<DeepBoltzmannMachine<Machines>>("tuned/deep_boltzmann");
  check_trains_further([&](auto observer) { machine.partial_fit(x, observer); });
  checked_load<LinearClassifier<>>("tuned/linear", Kind::table_with_outliers);
  checked_load<LinearClassifier<>>("tuned/linear_sparse", Kind::counts);
}

TEST_CASE("the release's checkpoint resumes") {
  const support::Scratch directory;
  std::filesystem::copy(files / "checkpoint", directory / "checkpoint");
  auto stack = checkpointed_stack();
  load_into(stack, file_of("before_checkpoint"));
  Index epochs = 0;
  stack.adapt(target_of(Kind::table), Checkpoint(directory / "checkpoint"),
              [&](const Progress&) { ++epochs; });
  CHECK(epochs == 2);
  check_features("checkpoint", features_of(stack));
}

TEST_CASE("the release's journal resumes") {
  const support::Scratch directory;
  std::filesystem::copy(files / "journal.jsonl", directory / "journal");
  Index ran = 0;
  const auto resumed = journalled_search(
      {.journal = directory / "journal", .on_trial = [&](const Trial&) { ++ran; }});
  CHECK(ran == 2);
  CHECK(resumed.trials.size() == 6);
}

}  // namespace released
