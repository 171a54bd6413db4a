#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/core/labels.hpp"
#include "layerwise/core/row_source.hpp"
#include "layerwise/report/html.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Display options of `Report::add_labelling`. Missing names default to indices.
///
/// `asked` holds the indices of the rows to label. The page offers the classes of `labels` and the
/// predicted ones. Without `get_checksum`, its download has no `checksum` column.
struct LabellingView {
  std::vector<Index> asked{};
  std::vector<std::string> class_names{};  // by class id
  std::vector<std::string> ids{};
  std::vector<std::string> column_names{};
  std::optional<ImageShape> image{};  // if set, rows are shown as images
  RowSource source{};                 // if set, rows are shown as they appear in their file
  std::function<std::string(Index)> get_checksum{};  // a row's cell `checksum` in the output
  std::vector<int> labels{};                         // a class id per row, or -1
  std::string next_command{};  // of the next round; the page appends `--labels` and its download
  bool case_sensitive_labels = false;  // if true, a typed `Cat` does not pick the class `cat`
};

namespace detail::report {

/// Returns `names[index]`, or the index in decimal if there is no such name.
inline std::string get_name(const std::vector<std::string>& names, Index index) {
  return index >= 0 && index < std::ssize(names) ? names[index] : text(index);
}

/// At most 0.99, since a confidence of 1 marks a given label.
inline std::string format_confidence(double confidence) {
  return decimals(std::min(confidence, 0.99), 2);
}

/// Throws InvalidInput unless all three arguments describe the same `row_count` rows.
inline void check_round(Index row_count, const Prediction& prediction,
                        const std::vector<Doubt>& doubts, const LabellingView& view) {
  const auto check_size = [&](const char* name, std::size_t size) {
    if (size == 0 || Index(size) == row_count) return;
    throw InvalidInput("add_labelling: ", name, " has ", size, " entries; expected 0 or ",
                       row_count, ", the row count of x");
  };
  const auto check_row = [&](const char* name, Index row) {
    if (row >= 0 && row < row_count) return;
    throw InvalidInput("add_labelling: ", name, " has the row index ", row,
                       ", which is outside [0, ", row_count, ")");
  };
  check_size("prediction.classes", prediction.classes.size());
  check_size("view.ids", view.ids.size());
  check_size("view.labels", view.labels.size());
  if (prediction.confidences.size() != prediction.classes.size()) {
    throw InvalidInput("add_labelling: prediction has ", prediction.classes.size(), " classes but ",
                       prediction.confidences.size(), " confidences");
  }
  for (const Index row : view.asked) check_row("view.asked", row);
  for (const Doubt& doubt : doubts) check_row("model.doubts()", doubt.row);
}

}  // namespace detail::report
}  // namespace layerwise::inline LAYERWISE_ABI
