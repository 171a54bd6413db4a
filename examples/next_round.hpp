#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <string>

/// `word` as one argument of a POSIX shell.
inline std::string quote_for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-./:=+,@").contains(char(c));
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

/// The first name such as rows-2.model that is free, for rows.model or rows-1.model.
inline std::string find_next_model_path(std::filesystem::path path) {
  std::string stem = path.stem();
  const auto dash = stem.find_last_not_of("0123456789");
  const bool is_numbered = dash != std::string::npos && stem[dash] == '-' &&
                           stem.size() - dash > 1 && stem.size() - dash < 5;
  int number = is_numbered ? std::stoi(stem.substr(dash + 1)) : 1;
  if (is_numbered) stem.erase(dash);
  const std::string extension = path.extension();
  do {
    path.replace_filename(stem + '-' + std::to_string(++number) + extension);
  } while (std::filesystem::exists(path));
  return path;
}

/// The command line of the round after that which `app` has parsed, but for its new labels. With a
/// `saved_model`, the options that the model has taken in are left out.
inline std::string make_next_command(const CLI::App& app, const std::string& saved_model) {
  std::string command = app.get_name() == "label" ? "examples/run label" : app.get_name();
  const bool is_saved = !saved_model.empty();
  const auto add_options = [&](const CLI::App& group) {
    for (const CLI::Option* option : group.get_options()) {
      const std::string name = option->get_positional() ? "" : option->get_name();
      const bool is_in_model =
          name == "--labels" || name == "--model" || name == "--save" ||
          name.starts_with("--withdraw") || name == "--trust-ids" ||
          name == "--accept-predictions" || name.ends_with("-encoder") ||
          option->get_excludes().contains(const_cast<CLI::Option*>(app.get_option("--model")));
      if (is_saved && is_in_model) continue;
      for (const auto& value : option->results()) {
        if (!name.empty()) command += ' ' + name;
        if (option->get_expected_max() > 0) command += ' ' + quote_for_shell(value);
      }
    }
  };
  add_options(app);
  for (const auto* group : app.get_subcommands([](auto* /*any*/) { return true; }))
    add_options(*group);
  if (!is_saved) return command;
  return command + " --model " + quote_for_shell(saved_model) + " --save " +
         quote_for_shell(find_next_model_path(saved_model));
}
