#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "layerwise/io/labels/label_entries.hpp"
#include "layerwise/io/labels/row_checksum.hpp"
#include "layerwise/io/tables/table_file.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The columns of `label`'s output that a table still has.
struct OutputColumns {
  std::optional<Index> id, prediction, confidence, ask, label, checksum;

  OutputColumns(const TextTable& table, const RowSource& data)
      : id(table.find_named_column("id")),
        prediction(table.find_named_column("class")),
        confidence(table.find_named_column("confidence")),
        ask(table.find_named_column("ask")),
        label(table.find_named_column("label")),
        checksum(table.find_named_column("checksum")) {
    // Other files have checksums too, such as those of images.
    bool is_own = false;
    for (Index row = 0; checksum && !is_own && row < table.row_count(); ++row) {
      is_own = RowChecksum::decode(table.read_cells(row)[*checksum]).has_value();
    }
    if (is_own) return;
    checksum.reset();
    // A copy of the data may have features of these names.
    for (const Index feature : data.feature_columns | std::views::take(data.column_names.size())) {
      const auto key = name_key(data.column_names[feature]);
      if (key == "class" && !ask) prediction.reset();
      if (key == "label" && !ask) label.reset();
      if (key == "confidence" && !ask) confidence.reset();
    }
  }

  bool is_output() const { return checksum || (prediction && (confidence || ask || label)); }

  std::vector<Index> list_all() const {
    std::vector<Index> all;
    for (const auto column : {id, prediction, confidence, ask, label, checksum}) {
      if (column) all.push_back(*column);
    }
    return all;
  }
};

/// One line of an output. A cell is empty if its column is gone, or if it marks a missing value.
struct OutputLine {
  std::string id, prediction, label;
  std::optional<double> confidence;
  bool is_asked = false;
  std::optional<RowChecksum> checksum;
};

/// Reads the lines of an output that a person has edited. It throws for text that stands where no
/// label is read, so that nothing typed is ignored.
class OutputReader {
 public:
  OutputReader(const TextTable& table, const OutputColumns& columns,
               const LabelFileContext& context)
      : table_(&table), columns_(columns), context_(&context) {
    find_extra_columns();
    // Cells that the program left empty show how empty cells were saved.
    const auto typed_column = columns.label ? columns.label : columns.prediction;
    CellCounts labels;
    CellCounts unasked_labels;
    CellCounts others;
    for (Index row = 0; row < table.row_count(); ++row) {
      const auto cells = table.read_cells(row);
      for (const auto column : {columns.confidence, columns.ask}) {
        if (column) others.add(cells[*column]);
      }
      if (!typed_column) continue;
      labels.add(cells[*typed_column]);
      if (columns.ask && !parse_any_number(cells[*columns.ask]))
        unasked_labels.add(cells[*typed_column]);
    }
    const bool is_mostly_null = unasked_labels.null > unasked_labels.empty &&
                                2 * unasked_labels.null > unasked_labels.total;
    is_from_r_ = others.null > 0 ? labels.empty == 0 || is_mostly_null
                                 : is_mostly_null && unasked_labels.null >= 10;
    has_empty_cells_ = labels.empty > 0 || others.empty > 0;
    is_filled_with_minus_one_ = labels.empty == 0 && unasked_labels.minus_one >= 10 &&
                                2 * unasked_labels.minus_one > unasked_labels.total;
  }

  OutputLine read_line(Index row) const {
    const auto cells = table_->read_cells(row);
    const auto get_cell = [&](std::optional<Index> column) { return column ? cells[*column] : ""; };
    for (const Index column : extra_columns_) {
      if (is_blank_label(cells[column]) || is_null_word(cells[column])) continue;
      table_->throw_at(row, {excerpt(cells[column]), " stands in the added column ",
                             excerpt(table_->names[column]), "; move answers to the column ",
                             "'label', and start the name of a column of remarks with 'note'"});
    }
    OutputLine line;
    line.id = get_cell(columns_.id);
    line.confidence = parse_number(row, get_cell(columns_.confidence), "confidence");
    line.is_asked = parse_number(row, get_cell(columns_.ask), "ask").has_value();
    const auto checksum = get_cell(columns_.checksum);
    line.checksum = RowChecksum::decode(checksum);
    if (!line.checksum && !is_blank_label(checksum) && !is_null_word(checksum)) {
      table_->throw_at(row, {"the checksum ", excerpt(checksum), " is not one that the program ",
                             "wrote; type labels in the column 'label'"});
    }
    const RowChecksum written = line.checksum.value_or(RowChecksum{});
    line.prediction = parse_name(row, get_cell(columns_.prediction), written.class_hash, line);
    line.label = parse_name(row, get_cell(columns_.label), written.label_hash, line);
    if (!answer_column_) return line;
    const auto answer = parse_name(row, cells[*answer_column_], written.label_hash, line);
    if (line.label.empty()) line.label = answer;
    if (!answer.empty() && make_loose_key(answer) != make_loose_key(line.label)) {
      table_->throw_at(row, {"the label is ", excerpt(line.label), ", but the column ",
                             excerpt(table_->names[*answer_column_]), " has ", excerpt(answer)});
    }
    return line;
  }

 private:
  struct CellCounts {
    Index total = 0, empty = 0, null = 0, minus_one = 0;

    void add(std::string_view cell) {
      ++total;
      empty += Index(cell.empty());
      null += Index(is_null_word(cell));
      minus_one += Index(cell.starts_with('-') && is_minus_one(cell));
    }
  };

  /// Row names that pandas or R put first, copies of the data's columns and notes are no answers.
  void find_extra_columns() {
    const auto own = columns_.list_all();
    std::set<std::string> data_keys;
    for (const auto& data_name : context_->index.data().source.column_names) {
      data_keys.insert(name_key(data_name));
    }
    const auto& option = context_->options.label;
    const auto* name = option ? std::get_if<std::string>(&*option) : nullptr;
    answer_column_ = table_->find_named_column(name != nullptr ? *name : context_->label_column);
    if (answer_column_ && std::ranges::contains(own, *answer_column_)) answer_column_.reset();
    for (Index c = 0; c < table_->column_count(); ++c) {
      const auto key = name_key(table_->names[c]);
      const bool is_row_name = c < std::ranges::min(own) && has_integers_only(c);
      if (std::ranges::contains(own, c) || c == answer_column_ || key.starts_with("probability") ||
          key.starts_with("note") || data_keys.contains(key) || is_row_name)
        continue;
      extra_columns_.push_back(c);
    }
  }

  bool has_integers_only(Index column) const {
    std::set<Index> seen;
    for (Index row = 0; row < std::min<Index>(table_->row_count(), 1000); ++row) {
      const auto number = RowIndex::parse_integer(table_->read_cells(row)[column]);
      if (!number || !seen.insert(*number).second) return false;
    }
    return true;
  }

  std::optional<double> parse_number(Index row, std::string_view cell, const char* column) const {
    if (is_blank_label(cell) || is_null_word(cell)) return std::nullopt;
    const bool is_percentage = cell.ends_with('%');
    if (const auto number =
            parse_any_number(trimmed(cell.substr(0, cell.size() - std::size_t(is_percentage))))) {
      return is_percentage ? *number / 100 : *number;
    }
    table_->throw_at(row, {excerpt(cell), " stands in the column '", column,
                           "'; type labels in the column 'label'"});
  }

  /// R writes NA for an empty cell, and NA may be a class too.
  std::string parse_name(Index row, const std::string& cell, NameHash written,
                         const OutputLine& line) const {
    if (is_blank_label(cell)) return "";
    const auto& markers = context_->options.missing_labels;
    std::string name(remove_formula_escape(cell));
    const bool may_be_marker =
        is_null_word(cell) || (is_filled_with_minus_one_ && is_minus_one(cell));
    if ((!markers && !may_be_marker) || NameHash::compute(name) == written) return name;
    if (!markers && !is_null_word(cell)) table_->throw_at(row, {describe_ambiguous_label(cell)});
    const bool is_marker = markers && MissingLabels::is_listed(cell, *markers);
    if (is_marker || (markers && !is_null_word(cell))) return is_marker ? "" : name;
    const bool may_be_class = markers || std::ranges::contains(context_->known_classes, name);
    if (is_from_r_ && !(may_be_class && line.is_asked)) return "";
    if (!is_from_r_ && (has_empty_cells_ || may_be_class)) return name;
    table_->throw_at(row, {describe_ambiguous_label(cell)});
  }

  const TextTable* table_;
  OutputColumns columns_;
  const LabelFileContext* context_;
  std::vector<Index> extra_columns_;
  std::optional<Index> answer_column_;  // an added column that is named as the labels
  bool has_empty_cells_ = false;
  bool is_filled_with_minus_one_ = false;
  bool is_from_r_ = false;  // empty cells were saved as NA
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
