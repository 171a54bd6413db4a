#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "layerwise/io/datasets/dataset.hpp"
#include "layerwise/io/input_file.hpp"
#include "layerwise/io/labels/class_names.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"
#include "layerwise/kernels/stats/hash.hpp"

// A row's key is the sum of a hash of its features, a short hash of a table's other cells, and the
// count of earlier rows with the same two. So it survives sorting, and tells duplicates apart. Keys
// are saved in models and outputs: they must never change.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

using RowKey = std::uint64_t;

inline constexpr unsigned row_key_bits = 60;

/// The keys of rows with equal features differ by less than this.
inline constexpr RowKey max_key_offset = RowKey{1} << 24U;

/// One bit is left free, so that adding an offset cannot overflow.
inline RowKey shorten_hash(std::uint64_t hash) { return hash >> (65 - row_key_bits); }

/// A hash that saving in a spreadsheet does not change: of a number's value to the precision of
/// `float` (or to 0.001 if that is finer), and of text without its letter case. 0 if it is missing.
inline std::uint64_t hash_cell(std::string_view cell) {
  if (const auto number = parse_any_number(cell)) {
    const double rounded =
        std::abs(*number) < 1e5 ? float(*number) : std::round(*number * 1e3) / 1e3;
    return mix_bits(std::bit_cast<std::uint64_t>(rounded + 0.0) + 1);
  }
  if (is_blank_label(cell) || is_null_word(cell)) return 0;
  std::string folded = cell.size() == 1 ? std::string(cell) : lower_case(cell);
  std::erase(folded, '\r');
  return hash_bytes(folded);
}

/// The hash of a table's row depends on its columns' names, and not on their order.
inline void hash_table_rows(const RowSource& source, std::vector<RowKey>& hashes) {
  using Seeds = std::vector<std::pair<Index, std::uint64_t>>;  // by column
  const auto& names = source.column_names;
  Seeds features;
  Seeds others;
  std::vector<bool> is_feature(names.size());
  for (const Index c : source.feature_columns) {
    features.emplace_back(c,
                          hash_bytes(names.empty() ? text(features.size()) : name_key(names[c])));
    if (!names.empty()) is_feature[c] = true;
  }
  for (Index c = 0; c < std::ssize(names); ++c) {
    if (is_feature[c] || names[c].empty() || c == source.label_column || c == source.id_column)
      continue;
    others.emplace_back(c, hash_bytes(name_key(names[c])));
  }
  const auto hash_cells = [](const std::vector<std::string>& cells, const Seeds& seeds) {
    std::uint64_t sum = 0;
    for (const auto& [column, seed] : seeds) {
      const auto hash = hash_cell(cells[column]);
      sum += hash == 0 ? 0 : mix_bits(hash ^ seed);
    }
    return sum;
  };
  parallel_ranges(std::ssize(hashes), 16 * pass_cost * double(features.size()), [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      const auto cells = source.read_row(row).cells;
      hashes[row] = shorten_hash(hash_cells(cells, features)) +
                    hash_cells(cells, others) % (max_key_offset / 2);
    }
  });
}

inline void hash_files(const Dataset& data, std::vector<RowKey>& hashes) {
  constexpr double file_cost = 1e5;
  parallel_ranges(std::ssize(hashes), file_cost, [&](Range rows) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Path path = data.path / data.ids[row];
      hashes[row] = shorten_hash(
          add_path_context(path, [&] { return hash_bytes(map_file(InputFile(path)).bytes); }));
    }
  });
}

/// Dense and sparse forms of a row have the same hash.
inline void hash_numeric_rows(const Rows<float>& x, std::vector<RowKey>& hashes) {
  parallel_ranges(x.rows(), pass_cost * row_cost(x), [&](Range rows) {
    Buffer<float> scratch;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const auto stored = stored_values(x, row, scratch);
      std::uint64_t hash = 0;
      for (Index i = 0; i < stored.size; ++i) {
        const auto column = std::uint64_t(stored.columns != nullptr ? stored.columns[i] : i);
        const auto bits = column << 32U | std::bit_cast<std::uint32_t>(stored.values[i]);
        hash += stored.values[i] == 0 ? 0 : mix_bits(bits);
      }
      hashes[row] = shorten_hash(hash);
    }
  });
}

inline std::vector<RowKey> compute_row_keys(const Dataset& data) {
  std::vector<RowKey> keys(data.rows.rows());
  if (!data.source.feature_columns.empty()) {
    hash_table_rows(data.source, keys);
  } else if (!data.ids.empty() && is_directory(data)) {
    hash_files(data, keys);
  } else {
    hash_numeric_rows(data.source.pixels.value_or(data.rows), keys);
  }
  std::vector<std::pair<RowKey, Index>> sorted;
  sorted.reserve(keys.size());
  for (const auto hash : keys) sorted.emplace_back(hash, sorted.size());
  std::ranges::sort(sorted);
  RowKey next_key = 0;
  for (const auto& [hash, row] : sorted) next_key = (keys[row] = std::max(hash, next_key)) + 1;
  return keys;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
