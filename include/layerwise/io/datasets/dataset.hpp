#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/core/labels.hpp"
#include "layerwise/core/row_source.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A file or a directory as a model's input rows, with their ids and labels. A Coding returns it.
struct Dataset {
  std::filesystem::path path;
  Rows<float> rows;
  std::vector<std::string> ids{};           // the id column's text or the files' paths; or empty
  std::optional<xt::xarray<int>> labels{};  // a class id a row, with -1 for none
  std::vector<std::string> class_names{};   // by id
  std::vector<std::string> notes{};         // what was skipped, filled or new, a sentence each
  RowSource source{};                       // the rows as they stand in the file
  std::string label_error{};  // why `labels` is unset, if the input's own labels are ambiguous

  // `Coding::update_labels` sets these.
  std::vector<int> own_labels{};      // those of the input itself, or -1
  std::vector<std::uint64_t> keys{};  // a hash of each row's content

  /// Returns the id of `row`, or its index if there are no ids.
  std::string id(Index row) const { return ids.empty() ? text(row) : ids[row]; }

  /// Returns the name of the class `label`, or that number if there are no names.
  std::string class_name(int label) const {
    return label < std::ssize(class_names) ? class_names[label] : std::to_string(label);
  }
};

/// For `Report::add_table`: each class with its count of rows, and the ids of the first few.
LAYERWISE_ONCE std::vector<std::vector<std::string>> class_table(const Dataset& data);

/// Returns `words` as a CSV cell, escaped so that a spreadsheet never runs it as a formula.
LAYERWISE_ONCE std::string text_cell(std::string_view words);

/// Throws InvalidInput if two rows have the same id, so that a label could not tell them apart.
LAYERWISE_ONCE void check_ids(const Dataset& data);

/// If `data` is a directory and `classes` is not empty, marks the files of every other class as
/// unlabelled.
LAYERWISE_ONCE void forget_mere_places(Dataset& data, const std::vector<int>& classes = {});

namespace detail::io {

inline bool is_directory(const Dataset& data) {
  std::error_code absent;
  return std::filesystem::is_directory(data.path, absent);
}

LAYERWISE_ONCE void write_named_rows(const std::filesystem::path& path, const Rows<float>& x,
                                     const Dataset& data);
LAYERWISE_ONCE void check_is_not_input_file(const std::filesystem::path& output,
                                            const Dataset& data);
}  // namespace detail::io

/// Throws FileError if an output would replace a file in the directory that `data` was read from.
template <std::same_as<Dataset> Read>
void check_outputs(const std::vector<std::filesystem::path>& outputs, const Read& data) {
  for (const auto& output : outputs) detail::io::check_is_not_input_file(output, data);
}

/// As `write_matrix`. If `data` has ids, a .csv or .tsv file gets a header, and each row its id and
/// class before its features.
template <Input X>
void write_features(const std::filesystem::path& path, const X& features, const Dataset& data) {
  detail::io::write_named_rows(path, as_rows<float>(features), data);
}

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/io/datasets/dataset.ipp"
#endif
