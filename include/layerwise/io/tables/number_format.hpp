#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "layerwise/io/tables/text_table.hpp"

// "1.234" and "1,234" can each be a fraction or a whole number. A number that has only one reading,
// such as 0.5 or 1.234,5, decides for the whole file.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

struct NumberFormat {
  char decimal_mark = '.';
  bool allows_grouping = false;  // thousands separators; only if the decimal mark is certain
};

class NumberFormatDetector {
 public:
  /// Examines the `columns` of `table`, which hold numbers.
  [[gnu::cold]] NumberFormatDetector(const TextTable& table, std::span<const Index> columns)
      : table_(&table), evidence_(columns.size()) {
    const char delimiter = table.get_dialect().delimiter;
    const Index sample_size = std::clamp<Index>(10'000 / table.column_count(), 10, 1000);
    for (Index row = 0; row < table.row_count() && !columns.empty(); ++row) {
      // Between commas, a decimal comma needs quotes, and is too rare to search a whole file for.
      if (row >= sample_size && (certain_mark_ || delimiter == ',')) break;
      const auto record = table.get_record(row);
      if (row >= sample_size && !record.contains('.') && !record.contains(',')) continue;
      const auto fields = table.get_fields(row);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        add_field(evidence_[i], fields[columns[i]], row, columns[i]);
      }
    }
  }

  /// Throws FileError if both readings of a number are plausible.
  [[gnu::cold]] NumberFormat decide_format() const {
    const char delimiter = table_->get_dialect().delimiter;
    // Semicolons are the delimiter of locales that have a decimal comma.
    const char mark = certain_mark_.value_or(delimiter == ';' && has_ambiguous_field_ ? ',' : '.');
    for (const ColumnEvidence& column : evidence_) {
      if (column.ambiguous_count == 0 || column.has_certain_field) continue;
      const bool has_usual_mark = column.example.contains(mark);
      // A column of 980 and 2.626 more likely holds whole numbers than fractions.
      const Index min_count = certain_mark_ || delimiter == ',' ? 5 : 1;
      const bool seems_grouped = column.has_hundreds && column.ambiguous_count >= min_count;
      if (has_usual_mark ? !seems_grouped : certain_mark_.has_value()) continue;
      table_->throw_at(
          column.example_row, column.index,
          {"the ", column.example.contains(',') ? "comma" : "point", " in ",
           excerpt(column.example),
           " may mark decimals or thousands; set the option `decimal_mark`, to '.' or to ','"});
    }
    return {mark, certain_mark_.has_value()};
  }

 private:
  struct ColumnEvidence {
    Index index = 0;
    Index ambiguous_count = 0;
    std::string_view example;  // the first ambiguous field
    Index example_row = 0;
    bool has_certain_field = false;
    bool has_hundreds = false;  // a whole number of three digits
  };

  void add_field(ColumnEvidence& column, std::string_view field, Index row, Index index) {
    if (column.has_certain_field) return;
    if (field.find_first_of(".,") == npos) {
      // 999 is a usual code for a missing value.
      column.has_hundreds =
          column.has_hundreds || (field.size() == 3 && is_digits(field) && field != "999");
      return;
    }
    const auto can_parse = [&](char mark) {
      return number_in(field, mark) || parse_grouped_number(field, mark);
    };
    const bool has_point_reading = can_parse('.');
    if (has_point_reading != can_parse(',')) {
      if (!certain_mark_) certain_mark_ = has_point_reading ? '.' : ',';
      column.has_certain_field = true;
    } else if (has_point_reading && column.ambiguous_count++ == 0) {
      has_ambiguous_field_ = true;
      column.index = index;
      column.example = field;
      column.example_row = row;
    }
  }

  const TextTable* table_;
  std::vector<ColumnEvidence> evidence_;
  std::optional<char> certain_mark_;
  bool has_ambiguous_field_ = false;
};

inline NumberFormat detect_number_format(const TextTable& table, std::span<const Index> columns,
                                         const ReadOptions& options) {
  if (table.is_json()) return {};
  if (options.decimal_mark) return {*options.decimal_mark, true};
  return NumberFormatDetector(table, columns).decide_format();
}

/// Returns the decimal mark of labels that are numbers.
template <std::ranges::range Labels>
char detect_label_decimal_mark(const Labels& labels, const ReadOptions& options) {
  const auto has_decimal_comma = [](std::string_view label) {
    return label.contains(',') && number_in(label, ',');
  };
  return options.decimal_mark.value_or(std::ranges::any_of(labels, has_decimal_comma) ? ',' : '.');
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
