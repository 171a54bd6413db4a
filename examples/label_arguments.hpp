#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <string>
#include <vector>

#include "encoder_flags.hpp"
#include "reading_flags.hpp"

/// The command line of `label`.
struct LabelArguments {
  std::string data, source, recipe = "auto", out, save, model, report;
  layerwise::Index suggest = 0;
  bool writes_probabilities = false;
  EncoderArguments encoder;
  layerwise::LabelSources labels;
  layerwise::RecipeOptions training{.precision = layerwise::Precision::fastest};
  layerwise::ReadOptions reading{.finds_id = true};
  const CLI::App* command_line = nullptr;

  void declare(CLI::App& app) {
    command_line = &app;
    app.add_option("data", data, "The file or directory whose rows get a class")->required();
    app.add_option(
           "--labels", labels.files,
           "An output that you filled in, a table of id and class, or a label for each row; "
           "may repeat")
        ->allow_extra_args(false);
    app.add_option("--suggest", suggest, "Marks so many rows to label next")
        ->check(CLI::Range(0, 10'000));
    app.add_option("--out", out,
                   "Writes id,class,confidence,ask,label,checksum; by default to standard output");
    app.add_flag("--probabilities", writes_probabilities, "Adds a column for each class");
    app.add_option("--save", save, "Writes the model, with its labels");
    app.add_option("--report", report, "Writes an HTML page in which to label the suggested rows");
    auto* saved = app.add_option("--model", model, "Keeps a saved model's features and labels");
    saved->excludes(app.add_option("--source", source, "More unlabelled rows to learn from"));
    for (auto* flag : add_recipe_flags(app, recipe, training)) saved->excludes(flag);

    auto& group = *app.add_option_group("Changing labels");
    group
        .add_option("--withdraw", labels.withdrawn_ids, "Removes the label of this id; may repeat")
        ->allow_extra_args(false);
    group.add_flag("--withdraw-all", labels.withdraw_all, "Removes all the model's labels");
    group.add_flag("--withdraw-missing", labels.withdraw_missing,
                   "Removes the labels of rows that the data lacks");
    group.add_flag("--accept-predictions", labels.accept_predictions,
                   "Takes a file's column class for labels, even if it holds guesses");
    group.add_flag("--trust-ids", labels.trust_ids,
                   "Joins labels on ids or row numbers, although the data has changed");
    encoder.declare(app);
    add_reading_flags(app, reading);
  }

  std::vector<std::filesystem::path> list_outputs() const { return {out, save, report}; }

  std::vector<std::filesystem::path> list_inputs() const {
    auto inputs = labels.files;
    inputs.insert(inputs.end(), {data, source, model});
    return inputs;
  }

  // Whether the command is about labels, and not only about predictions.
  bool changes_labels() const {
    return !labels.files.empty() || reading.label || !reading.class_directories.empty() ||
           !labels.withdrawn_ids.empty() || labels.withdraw_all || labels.withdraw_missing;
  }
};
