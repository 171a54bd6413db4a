#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/core/rows.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// One row as it appears in its input file. Only the member for that kind of input is set.
struct SourceRow {
  std::vector<std::string> cells{};  // of a table: one per column, unquoted
  std::string text{};                // of a document, as UTF-8
  std::string image{};               // of an image: a PNG or JPEG file at display size
};

/// Access to the raw rows of a table or a directory, before they are encoded as numbers.
struct RowSource {
  std::function<SourceRow(Index)> read_row{};  // thread-safe; null for arrays of numbers
  std::vector<std::string> column_names{};     // of all the cells; empty without a header
  std::vector<Index> feature_columns{};        // the cells that are coded, in the coding's order
  std::optional<Index> label_column{};
  std::optional<Index> id_column{};
  std::optional<Rows<float>> pixels{};  // of an array of images whose rows are their embeddings
};

}  // namespace layerwise::inline LAYERWISE_ABI
