// From a few labels to a class for every row of your own file or directory, and which rows to label
// next. `examples/run label --help` lists the options.

#include <chrono>
#include <format>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <layerwise/datasets.hpp>
#include <layerwise/io.hpp>
#include <layerwise/labelling.hpp>
#include <layerwise/labelling/feature_cache.hpp>
#include <layerwise/policies/observers.hpp>
#include <layerwise/report.hpp>
#include <ranges>

#include "command_line.hpp"
#include "label_arguments.hpp"
#include "next_round.hpp"
#include "reading_flags.hpp"

using namespace layerwise;

namespace {

// A column named as classes are, that the command has not named, would be learned as a feature.
void check_label_column_named(const Dataset& data, const ReadOptions& options) {
  const RowSource& source = data.source;
  if (source.label_column || source.column_names.empty()) return;
  for (const Index column : source.feature_columns) {
    const std::string& name = source.column_names[column];
    const auto is_listed = [&](const auto& list) {
      return std::ranges::contains(list, ColumnName(name)) ||
             std::ranges::contains(list, ColumnName(column));
    };
    const auto key = CLI::ignore_case(name);
    if ((key != "class" && key != "label") || is_listed(options.category) ||
        is_listed(options.number))
      continue;
    const auto is_empty = [&](Index row) { return source.read_row(row).cells[column].empty(); };
    if (std::ranges::any_of(std::views::iota(Index{0}, data.rows.rows()), is_empty)) {
      throw InvalidInput(data.path.native(), ": the column '", name,
                         "' is partly filled, so it may ",
                         "hold labels or a feature; name it in `label`, `category` or `ignore`");
    }
    std::cerr << "'" << name << "' is a feature; if it holds labels, name it in --label-column\n";
  }
}

// The data, and then the source if there is one.
std::vector<Dataset> read_rows(const LabelArguments& arguments, Coding& coding) {
  std::vector<Dataset> sets;
  if (!arguments.model.empty()) {
    sets = {coding.read(arguments.data, arguments.reading)};
  } else {
    std::vector<std::filesystem::path> paths{arguments.data};
    if (!arguments.source.empty()) paths.emplace_back(arguments.source);
    sets = coding.fit(paths, arguments.reading);
    std::cerr << coding.summary() << '\n';
    check_label_column_named(sets[0], arguments.reading);
  }
  check_ids(sets[0]);
  for (auto& set : sets) {
    check_outputs(arguments.list_outputs(), set);
    print_notes(set);
  }
  return sets;
}

LabelUpdate update_labels(const LabelArguments& arguments, const Labeller<>& model, Coding& coding,
                          Dataset& data) {
  LabelSources sources = arguments.labels;
  sources.purpose = arguments.suggest > 0    ? LabelPurpose::suggestion
                    : arguments.save.empty() ? LabelPurpose::prediction
                                             : LabelPurpose::training;
  sources.model_classes = model.classes();
  if (!model.classes().empty()) {
    sources.predict = [&model, rows = data.rows] { return model.predict(rows); };
  }
  auto update = coding.update_labels(data, sources, arguments.reading);
  print_notes(data);
  return update;
}

// For a model that was saved without its labels.
void check_earlier_labels_given(const LabelArguments& arguments, const Labeller<>& model,
                                const Dataset& data, const LabelUpdate& update) {
  const Index omitted_count = std::max(model.label_count() - update.label_count,
                                       model.count_omitted_labels(data.rows, *data.labels));
  if (omitted_count <= std::ssize(arguments.labels.withdrawn_ids)) return;
  throw InvalidInput(
      arguments.model, ": does not hold the ", model.label_count(),
      " labels that it learned from, and this round lacks at least ", omitted_count,
      " of them. Give the earlier file in --labels too, or set `withdraw_all` to go on without it");
}

// Returns whether to learn the classes anew. Throws if that would lose labels, or leave no answer.
bool decide_to_learn(const LabelArguments& arguments, const Labeller<>& model, const Dataset& data,
                     const LabelUpdate& update) {
  const bool has_classes = !model.classes().empty();
  const bool holds_its_labels = update.previous_count >= model.label_count();
  if (has_classes && !arguments.changes_labels()) {
    const bool can_learn =
        holds_its_labels && update.missing_ids.empty() && update.class_count >= 2;
    return can_learn && update.has_changed;
  }
  if (!update.missing_ids.empty()) {
    throw InvalidInput(
        arguments.data, ": lacks ", update.missing_ids.size(), " of the rows that the ",
        "model has labels for, such as '", update.missing_ids[0], "', or they have ",
        "changed. Add them to the data; or set `trust_ids` if each id still names the ",
        "same row; or `withdraw_missing` to go on without those labels");
  }
  if (!holds_its_labels && !arguments.labels.withdraw_all)
    check_earlier_labels_given(arguments, model, data, update);
  if (update.class_count >= 2) Labeller<>::check_labels(*data.labels, data.rows.rows());
  const bool only_saves =
      !arguments.save.empty() && (update.has_changed || arguments.labels.files.empty());
  if (update.class_count < 2 && arguments.suggest == 0 && !only_saves) {
    throw InvalidInput(
        arguments.data,
        update.class_count == 0 ? ": no row has a label" : ": the labels name only one class",
        ". Give labels with --labels or --label-column, or ask for rows with --suggest 30");
  }
  return true;
}

void learn_features(const LabelArguments& arguments, const Coding& coding,
                    const std::vector<Dataset>& sets, Labeller<>& model) {
  constexpr Index max_feature_count = 4096;  // the classifier inverts their covariance matrix
  const auto& source = sets.back().rows;
  if (arguments.recipe == "none" && source.cols() > max_feature_count) {
    throw InvalidOption("--recipe none gives ", source.cols(), " features; allowed: at most ",
                        max_feature_count);
  }
  model = Labeller{make_recipe(arguments.recipe, source, suited_to(coding, arguments.training))};
  sets.size() > 1 ? model.fit_features(source, sets[0].rows, ProgressBar{})
                  : model.fit_features(sets[0].rows, ProgressBar{});
}

void print_validation(const Dataset& data, const Validation& validation) {
  if (validation.held_out_count == 0) {
    std::cerr << "The accuracy cannot be estimated until a class has 2 labels.\n";
    return;
  }
  std::cerr << std::format("Cross-validated accuracy: {:.3f} (95% interval {:.3f} to {:.3f})\n",
                           validation.accuracy, validation.accuracy_low, validation.accuracy_high);
  const char* separator = "Recall: ";
  for (const ClassRecall& entry : validation.recalls) {
    std::cerr << std::exchange(separator, ", ") << data.class_name(entry.class_id)
              << std::format(" {:.2f} ({} of {})", entry.get_recall(), entry.correct_count,
                             entry.held_out_count);
  }
  std::cerr << '\n';
}

void learn_classes(const Dataset& data, const LabelUpdate& update, Labeller<>& model) {
  std::cerr << update.summary << '\n';
  if (update.class_count < 2) {
    model.forget_classes();
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  model.fit_classes(data.rows, *data.labels, [&](Index finished_count, Index step_count) {
    if (std::chrono::steady_clock::now() - start < std::chrono::seconds(2)) return;
    std::cerr << "Learning the classes: step " << finished_count << " of " << step_count << '\n';
  });
  std::cerr << "Learned " << update.class_count << " classes from " << update.label_count
            << " labels.\n";
  print_validation(data, model.validation());
  for (const Doubt& doubt : model.doubts() | std::views::take(10)) {
    std::cerr << data.id(doubt.row) << " is labelled " << data.class_name(doubt.given)
              << ", but looks like " << data.class_name(doubt.likelier) << '\n';
  }
}

void print_backup(const std::string& path, const char* reason,
                  const std::filesystem::path& backup) {
  if (!backup.empty())
    std::cerr << path << ' ' << reason << ", so it is kept as " << backup.native() << '\n';
}

// Whether the file at `path` is a model whose labels `coding` has too.
bool is_replaceable_model(const std::string& path, const Coding& coding) {
  try {
    return !std::filesystem::is_regular_file(path) || coding.has_labels_of(Coding::load(path));
  } catch (const FileError&) {
    return false;
  }
}

bool is_replaceable_page(const std::string& path) {
  std::string first_word;
  return !std::filesystem::is_regular_file(path) ||
         (std::ifstream(path) >> first_word && first_word == "<!DOCTYPE");
}

void print_headline(std::ostream& out, const Prediction& prediction, Index asked_count) {
  const auto& confidences = prediction.confidences.storage();
  const auto given = std::ranges::count(confidences, 1.0F);
  const auto guessed = std::ssize(confidences) - given;
  if (guessed == 0) {
    out << (given > 0 ? "labelled: " : "suggested: ") << (given > 0 ? given : asked_count) << '\n';
    return;
  }
  const double sum = std::ranges::fold_left(confidences, -double(given), std::plus());
  out << "mean confidence: " << std::fixed << std::setprecision(3) << sum / double(guessed) << '\n';
}

void write_answers(const LabelArguments& arguments, const Labeller<>& model, const Coding& coding,
                   const Dataset& data, const LabelUpdate& update,
                   const std::vector<Index>& asked) {
  const auto& labels = *data.labels;
  const bool has_classes = !model.classes().empty();
  ClassProbabilities probabilities;
  Prediction prediction;
  if (has_classes && arguments.writes_probabilities) {
    probabilities = {model.classes(), model.probabilities(data.rows)};
    prediction = model.select_classes(probabilities.values, labels);
  } else if (has_classes) {
    prediction = model.predict(data.rows, labels);
  }
  const bool is_taken = is_standard_output(arguments.save) || is_standard_output(arguments.report);
  if (!arguments.out.empty() || !is_taken) {
    const auto path = arguments.out.empty() ? "/dev/stdout" : arguments.out;
    print_backup(path, "is not as this program wrote it",
                 write_predictions(path, data, prediction, asked, probabilities));
  }
  if (!arguments.report.empty()) {
    const LabellingView view{asked,
                             data.class_names,
                             data.ids,
                             coding.feature_names(),
                             coding.image(),
                             data.source,
                             make_checksum_function(data, prediction),
                             {labels.begin(), labels.end()},
                             make_next_command(*arguments.command_line, arguments.save),
                             update.is_case_sensitive};
    if (!is_replaceable_page(arguments.report)) {
      print_backup(arguments.report, "is no HTML page", back_up_file(arguments.report));
    }
    Report(arguments.data)
        .add_labelling(model, data.rows, prediction, view)
        .write(arguments.report);
  }
  const bool has_own_file = !arguments.out.empty() && !is_standard_output(arguments.out);
  print_headline(has_own_file && !is_taken ? std::cout : std::cerr, prediction, std::ssize(asked));
}

void run_label(const LabelArguments& arguments) {
  check_outputs(arguments.list_outputs(), arguments.list_inputs());
  const bool is_new = arguments.model.empty();
  Labeller<> model;
  Coding coding = is_new ? arguments.encoder.make_coding(arguments.recipe)
                         : Coding::load(arguments.model, model);
  if (!is_new) arguments.encoder.attach_encoder(coding);
  auto sets = read_rows(arguments, coding);
  Dataset& data = sets[0];
  const auto update = update_labels(arguments, model, coding, data);
  const bool learns_classes = decide_to_learn(arguments, model, data, update);

  if (is_new) learn_features(arguments, coding, sets, model);
  const bool is_round = learns_classes || arguments.suggest > 0;
  if (is_round && (!is_new || !arguments.save.empty())) {
    FeatureCache(arguments.encoder.make_cache()).synchronize(model, data.rows);
  }
  if (learns_classes) {
    learn_classes(data, update, model);
  } else if (update.label_count > 0) {
    std::cerr << update.summary << "\nThe model is used as it is; the " << update.label_count
              << " rows that have a label keep it.\n";
    if (!update.missing_ids.empty()) {
      std::cerr << "Of its labelled rows, " << update.missing_ids.size()
                << " are missing or changed, such as '" << update.missing_ids[0] << "'.\n";
    }
  }
  const auto asked = model.suggest(data.rows, *data.labels, arguments.suggest, update.skipped_rows);
  coding.record_suggestions(data, asked);
  if (!arguments.save.empty()) {
    if (!is_replaceable_model(arguments.save, coding)) {
      print_backup(arguments.save, "holds what the new model lacks", back_up_file(arguments.save));
    }
    save(model, arguments.save, coding);
  }
  write_answers(arguments, model, coding, data, update, asked);
}

}  // namespace

int main(int argc, char** argv) {
  return run_program("Gives every row a class and a confidence, from a few labels.", argc, argv,
                     naming_flags<LabelArguments, run_label>);
}
