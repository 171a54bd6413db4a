#pragma once

#include <map>
#include <sstream>

#include "files.hpp"

namespace datasets_test {

/// A CSV file without quotes, as a spreadsheet holds it. The first line is the header.
struct Sheet {
  std::vector<Strings> lines;

  static Sheet parse(const std::string& contents) {
    Sheet sheet;
    std::istringstream stream(contents);
    for (std::string line; std::getline(stream, line);) {
      std::istringstream cells(line + ',');
      auto& row = sheet.lines.emplace_back();
      for (std::string cell; std::getline(cells, cell, ',');) row.push_back(cell);
    }
    return sheet;
  }

  std::string format(char delimiter = ',') const {
    std::string contents;
    for (const auto& line : lines) {
      for (const auto& cell : line) contents += cell + (&cell == &line.back() ? '\n' : delimiter);
    }
    return contents;
  }

  Index find_column(const std::string& name) const {
    return std::ranges::find(lines[0], name) - lines[0].begin();
  }

  Index row_count() const { return std::ssize(lines) - 1; }
  std::string& at(Index row, const std::string& name) {
    return lines[row + 1].at(find_column(name));
  }

  void remove_column(const std::string& name) {
    const Index column = find_column(name);
    for (auto& line : lines) line.erase(line.begin() + column);
  }

  void shuffle_rows(Random random) {
    const auto old = lines;
    const auto order = random.permutation(row_count());
    for (Index row = 0; row < row_count(); ++row) lines[row + 1] = old[order[row] + 1];
  }
};

/// Rounds of labelling as the `label` program runs them, with a stand-in for the classifier.
struct Rounds : Files {
  Dataset data{"", Rows<float>(normal_matrix(1, 1))};
  LabelUpdate update;

  /// Each unlabelled row is given one of the labelled classes.
  static Prediction guess_classes(const Dataset& rows) {
    std::vector<int> classes;
    std::ranges::copy_if(*rows.labels, std::back_inserter(classes), [](int id) { return id >= 0; });
    if (classes.empty()) return {};
    Prediction result{filled_vector(rows.rows.rows(), 0), filled_vector(rows.rows.rows(), 1.0F)};
    for (Index row = 0; row < rows.rows.rows(); ++row) {
      const int label = (*rows.labels)(row);
      result.classes(row) = label >= 0 ? label : classes[row % classes.size()];
      if (label < 0) result.confidences(row) = 0.999F - 0.017F * float(row % 9);
    }
    return result;
  }

  /// Reads `table` with a new Coding, as a run without a model does.
  void start(const std::string& table, const ReadOptions& options = {.finds_id = true}) {
    data = fit(table, options);
    update = coding.update_labels(data, {}, options);
  }

  /// Reads the present table through the saved Coding, and merges these files of labels.
  Strings run_round(const Strings& files, LabelSources sources = {},
                    const ReadOptions& options = {}) {
    auto next = reloaded();
    auto rows = next.read(*this / "t.csv", options);
    for (const auto& file : files)
      sources.files.push_back(put(file, text(sources.files.size(), ".csv")));
    update = next.update_labels(rows, sources, options);
    coding = next;
    data = rows;
    return classes_in(data);
  }

  Sheet write_output(const std::vector<Index>& asked = {}) {
    coding.record_suggestions(data, asked);
    write_predictions(*this / "out.csv", data, guess_classes(data), asked);
    return Sheet::parse(text_in(*this / "out.csv"));
  }
};

}  // namespace datasets_test
