#pragma once

#include <optional>
#include <string>
#include <vector>

#include "layerwise/core/row_source.hpp"
#include "layerwise/core/rows.hpp"
#include "layerwise/io/words/bags.hpp"
#include "layerwise/io/words/levels.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Sentences that tell the user what was done to their data.
using Notes = std::vector<std::string>;

inline std::string counted(Index count, std::string_view one, std::string_view many = "") {
  return text(count, ' ', count == 1 || many.empty() ? one : many,
              count != 1 && many.empty() ? "s" : "");
}

/// A parsed file or directory, with its columns grouped by type and not yet encoded.
struct RawRows {
  Path path;
  Index rows = 0;
  std::optional<Rows<float>> numbers;      // NaN is a missing value
  std::vector<Index> missing_counts;       // by column; empty if there are none
  std::vector<Levels> categories;          // by column
  std::vector<std::vector<double>> dates;  // by column, in seconds since 1970; NaN if missing
  std::vector<Bags> words;                 // by chunk of rows; all text columns together
  std::vector<Path> image_files;           // of a directory whose images are not decoded
  std::vector<std::string> ids;
  std::optional<LabelCells> label_cells;  // of a table
  std::optional<LabelCells> classes;      // of an array, with its unlabelled rows marked
  std::string label_error;                // if those are ambiguous
  Notes notes;
  RowSource source;
};

inline void check_fits_memory(Index rows, Index cols, const char* advice) {
  if (fits_memory<float>(rows, cols)) return;
  throw_file_error({"its ", rows, " rows of ", cols, " numbers would not fit in memory; ", advice});
}

/// Whether a column gets a missing-value indicator: if at least 5% of its values are missing.
inline bool needs_missing_indicator(Index missing_count, Index rows) {
  return missing_count > 1 && missing_count < rows && 20 * missing_count >= rows;
}

/// The median of the values that are not NaN, or 0 if all are.
inline double median_of_known(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
