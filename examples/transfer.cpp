// The main job on your own files: learns from the source, adapts to the target, and writes or
// scores the target's features. `examples/run transfer --help` lists the options.

#include <iomanip>
#include <iostream>
#include <layerwise/alc.hpp>
#include <layerwise/datasets.hpp>
#include <layerwise/io.hpp>
#include <layerwise/policies/observers.hpp>
#include <layerwise/recipes.hpp>
#include <layerwise/report.hpp>

#include "command_line.hpp"
#include "encoder_flags.hpp"
#include "reading_flags.hpp"

using namespace layerwise;
namespace fs = std::filesystem;

namespace {

struct Arguments {
  std::vector<std::string> sources;
  std::string target, labels, source_labels, recipe = "auto", out, save, model, report, checkpoints;
  RecipeOptions training{.precision = Precision::fastest};
  bool adapt = false;
  EncoderArguments encoder;
  ReadOptions reading;

  void declare(CLI::App& app) {
    auto* source = app.add_option(
        "--source", sources, "A file or folder to learn from; may repeat. By default, the target");
    app.add_option("--target", target, "The file or folder to adapt to, and to give features for")
        ->required();
    app.add_option("--labels", labels, "The target's labels, used only to score");
    app.add_option("--source-labels", source_labels,
                   "The classes of some or all of the source's rows")
        ->needs(source);
    const auto recipe_flags = add_recipe_flags(app, recipe, training);
    app.add_option("--out", out, "Writes the target's features, as .npy, .csv, .tsv or .svm");
    app.add_option("--save", save, "Writes the model");
    auto* saved = app.add_option("--model", model, "Gives features in a saved model's own space")
                      ->excludes(source);
    for (auto* flag : recipe_flags) saved->excludes(flag);
    app.add_flag("--adapt", adapt, "Adapts that model to the target first, to a new space")
        ->needs(saved);
    app.add_option("--report", report, "Writes an HTML report");
    app.add_option("--checkpoints", checkpoints, "A folder from which a killed run resumes");
    encoder.declare(app);
    add_reading_flags(app, reading);
  }

  // The sources, then the target.
  std::vector<fs::path> files() const {
    std::vector<fs::path> all(sources.begin(), sources.end());
    all.emplace_back(target);
    return all;
  }

  // Fail now, before the training.
  void check_files() const {
    if (!out.empty()) check_matrix_extension(out);
    if (!checkpoints.empty()) Checkpoint(checkpoints).make_directory();
    auto inputs = files();
    inputs.insert(inputs.end(), {labels, source_labels, model});
    check_outputs({out, save, report}, inputs);
  }
};

// A Checkpoint observer if a directory is given, and otherwise a no-op.
struct MaybeCheckpoint {
  std::optional<Checkpoint> checkpoint;

  void on_start(const Progress& p) {
    if (checkpoint) checkpoint->on_start(p);
  }
  void on_steps(const Progress& p) {
    if (checkpoint) checkpoint->on_steps(p);
  }
  void on_finish(const Progress& p) {
    if (checkpoint) checkpoint->on_finish(p);
  }
};

// The sources, then the target. With a saved model, that is loaded too.
std::vector<Dataset> read_input(const Arguments& arguments, Coding& coding, Recipe& model) {
  if (arguments.model.empty()) {
    coding = arguments.encoder.make_coding(arguments.recipe);
    auto sets = coding.fit(arguments.files(), arguments.reading);
    std::cerr << coding.summary() << '\n';
    return sets;
  }
  coding = Coding::load(arguments.model, model);
  if (!model.fitted() && !arguments.adapt) {
    throw NotFitted(arguments.model, ": was saved before it was adapted to a target; add --adapt");
  }
  arguments.encoder.attach_encoder(coding);
  auto reading = arguments.reading;
  // For a model that was saved without its coding.
  if (coding.content() != Content::embeddings) reading.columns = model.inputs();
  return {coding.read(arguments.target, reading)};
}

// The sources as one set of rows. Without any, the target is its own.
Dataset joined_source(const std::vector<Dataset>& sets) {
  if (sets.size() <= 2) return sets[0];
  std::vector<Rows<float>> parts;
  for (std::size_t s = 0; s + 1 < sets.size(); ++s) parts.push_back(sets[s].rows);
  return {sets[0].path, join(parts)};
}

void run_transfer(const Arguments& arguments) {
  arguments.check_files();
  Coding coding;
  Recipe model;
  auto sets = read_input(arguments, coding, model);
  for (auto& set : sets) {
    check_outputs({arguments.out, arguments.save, arguments.report}, set);
    print_notes(set);
  }
  Dataset& data = sets.back();
  const auto target = data.rows;
  const auto training = suited_to(coding, arguments.training);

  std::optional<xt::xarray<int>> labels;
  if (!arguments.labels.empty()) {
    coding.read_labels(data, arguments.labels, arguments.reading);
    print_notes(data);
    labels = data.labels;
    // Scoring a constant column throws for invalid labels before the training.
    alc(Matrix<float>(xt::zeros<float>({target.rows(), Index{1}})), *labels, {.repeats = 10});
  }

  TrainingLog log;
  MaybeCheckpoint checkpoint;
  if (!arguments.checkpoints.empty()) checkpoint.checkpoint.emplace(arguments.checkpoints);
  if (arguments.model.empty()) {
    Dataset sources = joined_source(sets);
    const auto source = sources.rows;
    model = make_recipe(arguments.recipe, source, training);
    if (arguments.source_labels.empty()) {
      model.fit(source, target, ProgressBar{}, log, checkpoint);
    } else {
      coding.read_labels(sources, arguments.source_labels, arguments.reading);
      print_notes(sources);
      const SourceLabels classes(*sources.labels);
      if (!model.uses_labels()) {
        std::cerr << "Only auto and deep, on a table or on images, use the source's labels.\n";
      }
      model.fit(source, target, classes, ProgressBar{}, log, checkpoint);
    }
  } else if (arguments.adapt) {
    model.adapt(target, ProgressBar{}, log, checkpoint);
  }
  constexpr std::array kinds{"a table", "counts", "images", "embeddings"};
  std::cerr << "Recipe " << model.recipe() << ", for " << kinds.at(int(model.kind())) << '\n';
  if (!arguments.save.empty()) save(model, arguments.save, coding);

  auto features = model.transform_lazily(target);
  if (model.recipe() == "auto" || model.recipe() == "deep") {
    features = coding.with_columns(features, target);
  }
  if (labels) features = Rows<float>(materialize(features));  // they are read twice
  if (!arguments.out.empty()) write_features(arguments.out, features, data);
  if (!arguments.report.empty()) {
    Report report(fs::path(arguments.target).filename().string());
    report.add_heading("The target").add_table(class_table(data));
    const StackView view{.image = training.image, .training = log, .class_names = data.class_names};
    labels ? report.add_stack(model, target, *labels, view) : report.add_stack(model, target, view);
    report.write(arguments.report);
  }
  // Text after a model or a matrix on standard output would corrupt it.
  const bool taken = is_standard_output(arguments.save) || is_standard_output(arguments.out);
  auto& out = taken ? std::cerr : std::cout;
  if (!labels) {
    out << "features: " << features.cols() << '\n';
    return;
  }
  const auto result = alc(features, *labels, {.repeats = 200});
  out << result << "\n\nalc: " << std::fixed << std::setprecision(4) << result.score << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return run_program("Learns a representation from a source, and adapts it to a target.", argc,
                     argv, naming_flags<Arguments, run_transfer>);
}
