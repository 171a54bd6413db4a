#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "program.hpp"

/// As `run_program`, with the command line read into `Arguments`, which has `declare(app)`.
template <class Arguments>
int run_program(const char* summary, int argc, char** argv,
                void (*body)(const Arguments&)) noexcept {
  int status = 0;
  const int failed = run_program([&] {
    CLI::App app(summary, std::filesystem::path(argv[0]).filename());
    Arguments arguments;
    arguments.declare(app);
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      status = app.exit(error);
      return;
    }
    body(arguments);
  });
  return std::max(status, failed);
}
