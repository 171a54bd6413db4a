#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "layerwise/io/datasets/dataset.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The probability of each class for each row, as `Labeller::probabilities` gives them.
struct ClassProbabilities {
  std::vector<int> classes{};  // the class id of each column
  Matrix<float> values{};
};

/// Writes `id,class,confidence,ask,label,checksum` and a line for each row, with tabs if `path`
/// ends in .tsv. `label` holds `data.labels` if there are no predictions yet, and else the classes
/// whose confidence is 1. `asked` are numbered from 1. `probabilities` add a column for each class.
/// A file at `path` that is not such an output as it was written is first copied by `back_up_file`.
/// Returns the copy's path, or an empty one. Throws InvalidInput if the row counts differ.
LAYERWISE_ONCE std::filesystem::path write_predictions(
    const std::filesystem::path& path, const Dataset& data, const Prediction& prediction,
    const std::vector<Index>& asked = {}, const ClassProbabilities& probabilities = {});

/// A function from a row to its cell `checksum` in that output. It refers to both arguments.
LAYERWISE_ONCE std::function<std::string(Index)> make_checksum_function(
    const Dataset& data, const Prediction& prediction);

/// Copies a regular file that is not empty to the first free name such as ask.backup-1.csv, and
/// returns that. For any other path it returns an empty one. Throws FileError if the copy fails.
LAYERWISE_ONCE std::filesystem::path back_up_file(const std::filesystem::path& path);

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/io/labels/predictions.ipp"
#endif
