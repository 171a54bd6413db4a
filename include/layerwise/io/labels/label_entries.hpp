#pragma once

#include <optional>
#include <string>
#include <vector>

#include "layerwise/io/labels/label_sources.hpp"
#include "layerwise/io/labels/row_checksum.hpp"

// What the readers of labels files take and give.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// What a file says of one row of the data.
struct LabelEntry {
  enum class Origin {
    typed,            // by a person, since the program wrote the file, if it did
    carried,          // by the program, from an earlier round
    copied_from_data  // by the program, from the data's own labels
  };

  Index row = 0;
  Origin origin = Origin::typed;
  std::optional<NameHash> written{};  // the label that the program wrote in that line
  int class_id = -1;                  // -1 withdraws the written label
};

struct LabelEntries {
  Path path{};
  std::uint64_t hash = 0;  // of the file's bytes
  std::vector<LabelEntry> entries{};
  LabelCells cells{};  // the spelling of each entry's class, until `class_id` is set
  std::vector<Index> asked_rows{};

  /// An empty `name` withdraws.
  void add(const LabelEntry& entry, std::string name) {
    entries.push_back(entry);
    cells.of_row.push_back(name.empty() ? -1 : std::int32_t(cells.spellings.size()));
    if (!name.empty()) cells.spellings.push_back(std::move(name));
  }
};

/// What is known when a file of labels is read.
struct LabelFileContext {
  const RowIndex& index;
  const LabelSources& sources;
  const ReadOptions& options;
  const std::vector<std::string>& class_names;  // by id
  mutable Notes notes{};                        // on the file that is being read
  std::vector<std::string> known_classes{};     // that have labels, or that the model has
  std::string label_column{};                   // the name of the data's own, if it had one
  std::vector<bool> was_shown{};  // by row: whether it was labelled or suggested before
  bool have_rows_moved = false;   // since the last round

  bool is_class(std::string_view name, int id) const {
    return make_loose_key(remove_formula_escape(name)) ==
           make_loose_key(id < std::ssize(class_names) ? class_names[id] : text(id));
  }

  /// Throws if a row number in a file may be that of another row by now.
  void check_row_numbers() const {
    if (!have_rows_moved || sources.trust_ids) return;
    throw_file_error(
        {"it gives labels by row number, but the rows of ", index.data().path.native(),
         " have moved since the model was saved. Give the data in its old order, or an output ",
         "with its column 'checksum'; or set `trust_ids` if the numbers are of the new order"});
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
