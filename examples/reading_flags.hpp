#pragma once

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>
#include <layerwise/datasets.hpp>
#include <layerwise/recipes.hpp>
#include <map>
#include <string>
#include <vector>

/// Declares a flag whose word picks one of `values` for `field`.
template <class Value>
CLI::Option* add_choice(CLI::App& app, const char* flag, const std::map<std::string, Value>& values,
                        auto& field, const char* help) {
  const auto choose = [&field, values](const std::string& word) { field = values.at(word); };
  return app.add_option_function<std::string>(flag, choose, help)->check(CLI::IsMember(values));
}

/// Declares a flag for each of the library's options for reading files.
inline void add_reading_flags(CLI::App& program, layerwise::ReadOptions& options) {
  using namespace layerwise;
  using Words = std::string;
  auto& app = *program.add_option_group("Reading files");
  const auto column = [](const Words& words) {
    Index position = 0;
    const char* end = words.data() + words.size();
    const bool is_position = std::from_chars(words.data(), end, position).ptr == end;
    return is_position && !words.empty() ? ColumnName(position) : ColumnName(words);
  };
  const auto columns = [&](const char* flag, std::vector<ColumnName>& field, const char* help) {
    const auto add = [&field, column](const std::vector<Words>& all) {
      for (const auto& words : all) field.push_back(column(words));
    };
    app.add_option_function<std::vector<Words>>(flag, add, help)->allow_extra_args(false);
  };
  const auto either = [&](const char* yes, const char* yes_help, const char* no,
                          const char* no_help, std::optional<bool>& field) {
    auto* first = app.add_flag_callback(yes, [&field] { field = true; }, yes_help);
    app.add_flag_callback(no, [&field] { field = false; }, no_help)->excludes(first);
  };

  app.add_option_function<Words>(
      "--image", [&](auto& w) { options.image = ImageShape::parse(w); },
      "The shape of a row, as CxHxW, if it is an image; pictures are resized to it");
  either("--channels-last", "Each pixel's channels lie together in the files", "--channels-first",
         "One channel follows another", options.channels_last);
  app.add_option_function<Words>(
      "--label-column", [&, column](auto& w) { options.label = column(w); },
      "The classes: a name, or a position from 0; -1 is the last");
  app.add_option_function<Words>(
      "--id-column", [&, column](auto& w) { options.id = column(w); },
      "The rows' names, which are no feature");
  app.add_option(
         "--missing-label", options.missing_labels,
         "Marks an unlabelled row, as NA or -1 may; may repeat. With '', only empty cells do")
      ->allow_extra_args(false);
  app.add_flag("--case-sensitive-labels", options.case_sensitive_labels,
               "Keeps class names apart that differ only in letter case");
  app.add_option("--class-directories", options.class_directories,
                 "The subdirectories that are classes, as '*', 'train/*' or '!unsorted'; may "
                 "repeat. With '!*', none is")
      ->allow_extra_args(false);
  columns("--ignore-column", options.ignore, "A column to leave out; may repeat");
  columns("--text-column", options.text, "A column of free text; may repeat");
  columns("--category-column", options.category, "A column of categories; may repeat");
  columns("--number-column", options.number, "A column of measurements; may repeat");
  either("--day-first", "01/02/2024 is in February", "--month-first", "It is in January",
         options.day_first);
  add_choice(
      app, "--file-kind",
      std::map<Words, FileKind>{{"images", FileKind::image}, {"documents", FileKind::document}},
      options.file_kind, "Which files to read in a directory that holds both kinds");
  app.add_option("--min-year", options.min_year, "The earliest year of two-digit years, as 1925");
  app.add_option("--missing-value", options.missing_values,
                 "Marks a missing value of a feature, as -999 may; may repeat")
      ->allow_extra_args(false);
  app.add_option("--encoding", options.encoding,
                 "Of text that is not Unicode, such as windows-1252");
  either("--header", "A table's first row holds names", "--no-header", "It holds data",
         options.header);
  either("--units-row", "The row below the header holds units", "--no-units-row", "It holds data",
         options.units_row);
  either("--quoting", "Quotes enclose a table's values", "--no-quoting",
         "Quotes are ordinary characters", options.quoting);
  app.add_flag("--by-position", options.by_position, "Matches columns by position, not by name");
  add_choice(
      app, "--delimiter",
      std::map<Words, char>{{",", ','}, {";", ';'}, {"|", '|'}, {"tab", '\t'}, {"space", ' '}},
      options.delimiter, "Between a table's values");
  add_choice(app, "--decimal-mark", std::map<Words, char>{{".", '.'}, {",", ','}},
             options.decimal_mark, "In a table's numbers");
  app.add_option("--skip-lines", options.skip_lines, "Lines to pass over above a table");
  app.add_flag("--skip-empty-rows", options.skip_empty_rows, "Rows of empty cells are not rows");
  app.add_option("--first-index", options.first_index, "In svmlight files: 1 (the default) or 0");
  app.add_option("--columns", options.columns, "The width, for files that do not state it");
  app.add_option("--array", options.array, "Which array of a .npz file");
  add_choice(app, "--format",
             std::map<Words, FileFormat>{{"npy", FileFormat::npy},
                                         {"npz", FileFormat::npz},
                                         {"idx", FileFormat::idx},
                                         {"delimited", FileFormat::delimited},
                                         {"svmlight", FileFormat::svmlight},
                                         {"matrix-market", FileFormat::matrix_market},
                                         {"triplets", FileFormat::triplets},
                                         {"json-lines", FileFormat::json_lines},
                                         {"lines", FileFormat::lines}},
             options.format, "If a file's contents do not show it");
}

/// Declares the flags that choose a recipe, and returns them.
inline std::vector<CLI::Option*> add_recipe_flags(CLI::App& app, std::string& recipe,
                                                  layerwise::RecipeOptions& options) {
  using layerwise::DataKind;
  const std::map<std::string, DataKind> kinds{{"table", DataKind::table},
                                              {"counts", DataKind::counts},
                                              {"image", DataKind::image},
                                              {"embedding", DataKind::embedding}};
  return {app.add_option("--recipe", recipe,
                         "auto, deep, classic, avicenna, harry, rita, sylvester, terry or none"),
          add_choice(app, "--kind", kinds, options.kind,
                     "What the rows are, where auto misjudges them"),
          app.add_option("--seed", options.seed, "Of training"),
          app.add_option("--budget", options.budget, "A factor on the networks' training")
              ->check(CLI::Range(0.0, 1000.0))};
}

/// `options`, with what a Coding knows of its rows. Of plain numbers, the recipe is the judge.
inline layerwise::RecipeOptions suited_to(const layerwise::Coding& coding,
                                          layerwise::RecipeOptions options) {
  using layerwise::Content, layerwise::DataKind;
  if (!options.kind && coding.content() == Content::table) options.kind = DataKind::table;
  if (!options.kind && coding.content() == Content::words) options.kind = DataKind::counts;
  if (!options.kind && coding.content() == Content::embeddings) options.kind = DataKind::embedding;
  if (options.kind.value_or(DataKind::image) == DataKind::image) options.image = coding.image();
  options.topic_count = coding.get_topic_count();
  if (options.kind == DataKind::image && !options.image) {
    throw layerwise::InvalidOption("--kind image needs --image CxHxW");
  }
  return options;
}

/// The library's messages name its options in backticks. This names their flags instead.
inline std::string with_flags(std::string message) {
  static const std::map<std::string, std::string> flags{
      {"label", "--label-column"},
      {"ignore", "--ignore-column"},
      {"id", "--id-column"},
      {"text", "--text-column"},
      {"category", "--category-column"},
      {"number", "--number-column"},
      {"day_first", "--day-first or --month-first"},
      {"missing_labels", "--missing-label"},
      {"case_sensitive_labels", "--case-sensitive-labels"},
      {"class_directories", "--class-directories"},
      {"file_kind", "--file-kind"},
      {"withdraw_all", "--withdraw-all"},
      {"withdraw_missing", "--withdraw-missing"},
      {"accept_predictions", "--accept-predictions"},
      {"trust_ids", "--trust-ids"},
      {"encoding", "--encoding"},
      {"header", "--header or --no-header"},
      {"channels_last", "--channels-last or --channels-first"},
      {"by_position", "--by-position"},
      {"delimiter", "--delimiter"},
      {"quoting", "--quoting or --no-quoting"},
      {"units_row", "--units-row or --no-units-row"},
      {"min_year", "--min-year"},
      {"missing_values", "--missing-value"},
      {"decimal_mark", "--decimal-mark"},
      {"skip_empty_rows", "--skip-empty-rows"},
      {"first_index", "--first-index"},
      {"array", "--array"},
      {"format", "--format"},
      {"image", "--image"},
      {"fast", "--fast-encoder"},
      {"kind", "--kind"}};
  for (const auto& [option, flag] : flags) {
    const std::string marked = '`' + option + '`';
    for (std::size_t at = 0; (at = message.find(marked, at)) != std::string::npos;) {
      message.replace(at, marked.size(), flag);
    }
  }
  return message;
}

/// Prints the notes that `data` has gathered since the last call.
inline void print_notes(layerwise::Dataset& data) {
  for (const auto& note : std::exchange(data.notes, {})) std::cerr << with_flags(note) << '\n';
}

/// Runs `body`, and has its messages name flags.
template <class Arguments, void (*body)(const Arguments&)>
void naming_flags(const Arguments& arguments) {
  try {
    body(arguments);
  } catch (const layerwise::Error& error) {
    throw layerwise::Error(with_flags(error.what()));
  }
}
