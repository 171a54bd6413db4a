#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/io/labels/edited_output.hpp"
#include "layerwise/io/labels/unchecked_output.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Reads a table of labels: `label`'s own output, or a column of classes beside a key or alone.
class LabelFile {
 public:
  LabelFile(const Contents& contents, const Path& path, const LabelFileContext& context)
      : context_(&context), table_(open_table(contents, path)) {}

  /// Returns nothing if the table has neither a key nor one column of classes, as a 0/1 matrix has
  /// not.
  std::optional<LabelEntries> read() const {
    const OutputColumns columns(*table_, context_->index.data().source);
    if (columns.checksum) return EditedOutput(*table_, columns, *context_).read();
    const auto named_column = find_named_column();
    const bool names_other =
        named_column && !std::ranges::contains(columns.list_all(), *named_column);
    if (columns.is_output() && !names_other)
      return UncheckedOutput(*table_, columns, *context_).read();

    auto column = named_column ? named_column : columns.label ? columns.label : columns.prediction;
    const LabelJoin join(*table_, *context_, {column.value_or(-1)});
    if (!column) column = find_remaining_column(join.key_columns);
    if (join.key_columns.empty()) join.check_positional();
    if (!column) return std::nullopt;
    return read_column(*column, join);
  }

 private:
  /// The file need not be laid out as the data is, so the data's options apply only if it needs
  /// them.
  std::unique_ptr<TableFile> open_table(const Contents& contents, const Path& path) const {
    const ReadOptions& given = context_->options;
    ReadOptions options{.encoding = given.encoding};
    const auto open = [&] { return std::make_unique<TableFile>(contents, path, options, true); };
    std::unique_ptr<TableFile> table;
    try {
      table = open();
    } catch (const FileError&) {
      options = {.header = given.header.value_or(true),
                 .delimiter = given.delimiter,
                 .skip_empty_rows = true,
                 .encoding = given.encoding,
                 .quoting = given.quoting};
      table = open();
    }
    const bool has_header = !table->names.empty();
    const auto top = has_header ? table->names : table->read_cells(0);
    const bool is_header =
        std::ranges::any_of(top, [&](auto& cell) { return is_column_name(cell); });
    const bool is_row = !is_header && is_row_of_labels(top, table->row_count() + Index(has_header));
    if (has_header ? !is_row : !is_header) return table;
    options.header = is_header;
    return open();
  }

  bool is_column_name(const std::string& cell) const {
    const auto key = name_key(cell);
    const auto is_same = [&](auto& name) { return !name.empty() && name_key(name) == key; };
    return key == "id" || key == "class" || key == "label" || is_same(context_->label_column) ||
           std::ranges::any_of(context_->index.data().source.column_names, is_same);
  }

  bool is_row_of_labels(const std::vector<std::string>& cells, Index row_count) const {
    const RowIndex& index = context_->index;
    if (cells.size() == 1)
      return row_count == index.row_count() && context_->options.header != true;
    return !index.data().ids.empty() &&
           std::ranges::any_of(cells, [&](auto& cell) { return index.find_by_id(cell) != no_row; });
  }

  std::optional<Index> find_named_column() const {
    const auto& option = context_->options.label;
    const auto* name = option ? std::get_if<std::string>(&*option) : nullptr;
    const auto named = name != nullptr ? table_->find_named_column(*name) : std::nullopt;
    const RowSource& source = context_->index.data().source;
    if (name != nullptr && !named && !source.label_column && !source.column_names.empty()) {
      throw_file_error({"has no column named ", excerpt(*name), ", and nor has the data"});
    }
    return named ? named : table_->find_named_column(context_->label_column);
  }

  std::optional<Index> find_remaining_column(const std::vector<Index>& key_columns) const {
    const Index width = table_->column_count();
    std::vector<Index> others;
    for (Index c = 0; c < width; ++c) {
      if (!std::ranges::contains(key_columns, c)) others.push_back(c);
    }
    if (others.size() == 1) return others[0];
    if (key_columns.empty()) return std::nullopt;
    const auto& option = context_->options.label;
    const auto* position = option ? std::get_if<Index>(&*option) : nullptr;
    if (position != nullptr && *position >= -width && *position < width) {
      return (*position + width) % width;
    }
    throw_file_error({"has ", others.size(),
                      " columns beside its key; name that of the classes 'class', or ",
                      "in the option `label`"});
  }

  LabelEntries read_column(Index column, const LabelJoin& join) const {
    const bool has_key = !join.key_columns.empty();
    const Index count = table_->row_count();
    LabelCells cells;
    for (Index row = 0; row < count; ++row) {
      cells.spellings.push_back(std::move(table_->read_cells(row)[column]));
      cells.of_row.push_back(std::int32_t(row));
    }
    const bool is_partial = count < context_->index.row_count();
    const auto ambiguity = mark_unlabelled_rows(
        cells, {context_->options.missing_labels, context_->known_classes, is_partial},
        context_->notes);
    if (!ambiguity.empty()) throw_file_error({ambiguity});
    LabelEntries result;
    std::unordered_map<Index, Index> first_lines;
    for (Index line = 0; line < count; ++line) {
      if (cells.of_row[line] < 0) continue;
      const Index row = has_key ? join.get_row(line) : line;
      const auto& name = cells.spellings[line];
      const auto& first_name = cells.spellings[first_lines.emplace(row, line).first->second];
      if (make_exact_key(first_name) != make_exact_key(name)) {
        table_->throw_at(
            line, {"the row ", excerpt(context_->index.data().id(row), 200),
                   " comes a second time, as ", excerpt(name), " after ", excerpt(first_name)});
      }
      result.add({row}, name);
    }
    if (10 * std::ssize(first_lines) >= 9 * context_->index.row_count())
      check_not_predictions(result);
    return result;
  }

  /// An output that was cut down to `id` and `class` looks like a label for every row.
  void check_not_predictions(const LabelEntries& labels) const {
    const LabelSources& sources = context_->sources;
    if (sources.accept_predictions || !sources.predict) return;
    const auto prediction = sources.predict();
    Index row_count = 0;
    Index repeat_count = 0;
    for (std::size_t i = 0; i < labels.entries.size(); ++i) {
      const Index row = labels.entries[i].row;
      if (context_->was_shown[row]) continue;
      ++row_count;
      repeat_count += Index(context_->is_class(labels.cells.spellings[i], prediction.classes(row)));
    }
    if (row_count == 0 || 20 * repeat_count < 19 * row_count) return;
    const auto finding = text("repeats the model's own prediction on ", repeat_count, " of the ",
                              row_count, " rows that were never asked for, so it may hold guesses");
    if (repeat_count < row_count) {
      context_->notes.push_back("warning: " + finding + "; all are taken for labels");
      return;
    }
    throw_file_error(
        {finding,
         ". Give the output with all its columns, or set `accept_predictions` if these are "
         "labels"});
  }

  const LabelFileContext* context_;
  std::unique_ptr<TableFile> table_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
