#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <vector>

#include "layerwise/io/destination.hpp"
#include "layerwise/io/tables/number_format.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Whether `field` is a number with a unit or a currency, such as $1,200, (3.5), 45% or 12 kg.
[[gnu::cold]] inline bool is_number_with_unit(std::string_view field) {
  for (const std::string_view prefix : {"-", "(", "$", "€", "£", "¥", " "}) {
    if (field.starts_with(prefix)) field.remove_prefix(prefix.size());
  }
  const auto last_digit = field.find_last_of("0123456789");
  if (last_digit == npos || field.size() - last_digit > 6) return false;
  const auto unit = field.substr(last_digit + 1);
  // 12A and 1001-b are codes.
  const bool is_code = !unit.empty() && ((unit[0] >= 'A' && unit[0] <= 'Z') || unit[0] == '_' ||
                                         (unit[0] == '-' && unit.size() > 1));
  const auto digits = field.substr(0, last_digit + 1);
  return !is_code && (looks_like_number(digits) || is_grouped_number(digits));
}

/// Parses the rows of a table. Adjacent numeric columns take one vectorised pass, so an
/// all-numeric row takes no other.
class RowParser {
 public:
  /// `number_columns` are the table's columns in the order of the output. A missing number becomes
  /// `missing_value`, or is refused if there is none.
  [[gnu::cold]] RowParser(const TextTable& table, const std::vector<Index>& number_columns,
                          const ReadOptions& options, double too_large,
                          std::optional<double> missing_value)
      : table_(&table),
        options_(&options),
        format_(detect_number_format(table, number_columns, options)),
        too_large_(too_large),
        missing_value_(missing_value),
        number_count_(std::ssize(number_columns)),
        columns_(table.column_count() + 1) {
    for (Index i = 0; i < number_count_; ++i) columns_[number_columns[i]].output_index = i;
    // The fast path would take a code such as -999 for a value.
    if (std::ranges::any_of(options.missing_values, looks_like_number)) return;
    for (Index c = table.column_count() - 1; c >= 0; --c) {
      if (columns_[c].output_index < 0) continue;
      const bool continues = columns_[c + 1].output_index == columns_[c].output_index + 1;
      columns_[c].run_length = 1 + (continues ? columns_[c + 1].run_length : 0);
    }
  }

  /// Writes the numbers of `row` to `values`, and calls `visit(column, field)` for other columns.
  template <std::invocable<Index, std::string_view> Visit>
  [[gnu::hot]] void parse_row(Index row, double* values, const Visit& visit) const {
    const char* buffer_end = std::to_address(table_->get_buffer().end());
    const Index column_count = table_->column_count();
    FieldCursor cursor(table_->get_record(row), table_->get_dialect());
    for (Index c = 0; c < column_count;) {
      if (const auto [output_index, run_length] = columns_[c]; run_length > 0) {
        const Index count = cursor.take_numbers({values + output_index, std::size_t(run_length)},
                                                format_.decimal_mark, too_large_, buffer_end);
        c += count;
        if (count == run_length) continue;
      }
      const auto field = table_->take_field(cursor, row, c);
      if (columns_[c].output_index < 0) {
        visit(c, field);
      } else {
        values[columns_[c].output_index] = parse_number(field, row, c);
      }
      ++c;
    }
    table_->check_row_end(cursor, row);
  }

  /// Allocates the rows of `out`, which needs a sample of them to choose its precision.
  [[gnu::cold]] void allocate_rows(Destination& out) const {
    const auto rows = DoublePrecisionColumns::sample_of(out.may_round ? table_->row_count() : 0);
    auto sample = empty_matrix<double>(std::ssize(rows), number_count_);
    try {
      for (Index i = 0; i < std::ssize(rows); ++i) {
        parse_row(rows[i], block_of(sample).row(i), [](Index /*column*/, auto /*field*/) {});
      }
    } catch (const FileError&) {
      sample = empty_matrix<double>(0, number_count_);  // the full pass reports the first error
    }
    out.allocate(table_->row_count(), block_of(sample));
  }

 private:
  struct Column {
    Index output_index = -1;
    Index run_length = 0;  // the number of columns from here on with consecutive output indices
  };

  [[gnu::noinline]] double parse_number(std::string_view field, Index row, Index column) const {
    if (!field.empty() && !std::ranges::contains(options_->missing_values, field)) {
      auto value = number_in(field, format_.decimal_mark);
      if (!value) value = parse_boolean(field);
      if (!value && (format_.allows_grouping || field.find_first_of(".,") == npos)) {
        value = parse_grouped_number(field, format_.decimal_mark);
      }
      if (value && std::abs(*value) < too_large_) return *value;
      if (value) table_->throw_at(row, column, {excerpt(field), " is infinite or too large"});
      if (!is_placeholder(field)) {
        table_->throw_at(row, column, {excerpt(field), " is not a number", get_advice(field, row)});
      }
    }
    if (missing_value_) return *missing_value_;
    table_->throw_at(row, column,
                     {"a value is missing", field.empty() ? "" : " (" + excerpt(field) + ")"});
  }

  [[gnu::cold]] std::string get_advice(std::string_view field, Index row) const {
    if (looks_like_number(field) || is_grouped_number(field)) {
      return text(" with the decimal mark '", format_.decimal_mark,
                  "'; use one mark in the whole file, or set the option `decimal_mark`");
    }
    // Only a Coding fills missing values, and only it has categories.
    const bool is_coded = missing_value_ && std::isnan(*missing_value_);
    std::string advice = is_number_with_unit(field) ? "; save numbers without units or currencies"
                         : is_coded ? "; if it marks a missing value, name it in the option "
                                      "`missing_values`"
                                    : "";
    advice += is_coded ? "; if the column holds no measurements, name it in `category`, `label` or "
                         "`ignore`"
                       : "; a column of words needs the option `label` or `ignore`";
    if (row == 0 && !table_->names.empty() && !table_->is_json()) {
      advice += "; if this row holds units, set `units_row`";
    }
    return advice;
  }

  const TextTable* table_;
  const ReadOptions* options_;
  NumberFormat format_;
  double too_large_;
  std::optional<double> missing_value_;
  Index number_count_;
  std::vector<Column> columns_;  // with a sentinel at the end
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
