#pragma once

#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/io/tables/delimiter.hpp"
#include "layerwise/io/tables/layout.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Finds the layout of delimited text from its first records. The preamble consists of comments,
/// of sentences that lack the table's field count, and of sparser rows above a header.
class CsvSniffer {
 public:
  [[gnu::cold]] CsvSniffer(const Text& text, std::string_view body, Dialect dialect,
                           const ReadOptions& options, const TableContext& context)
      : text_(&text), options_(&options), context_(context) {
    layout_.dialect = dialect;
    layout_.body = body;
    for (const Record& record : sample_first_records(body, dialect, 200)) {
      records_.push_back(record.text);
      rows_.push_back(split_fields(skip_byte_order_mark(record.text), dialect));
    }
    if (rows_.empty()) throw_file_error({"has no rows"});
    measure_rows();
  }

  [[gnu::cold]] TableLayout detect_layout() && {
    layout_.has_text_lines = options_->format == FileFormat::lines || are_lines_texts();
    const std::size_t first = layout_.has_text_lines ? 0 : find_first_row();
    const std::string_view all = layout_.body;
    const bool has_row_names = has_unnamed_index(first);
    const bool has_header = has_row_names || decide_header(first);
    if (first > 0 || has_header) layout_.body = {records_[first].data(), all.data() + all.size()};
    layout_.preamble = {all.data(), layout_.body.data()};
    if (has_header) {
      layout_.header_record = take_record(layout_.body, layout_.dialect).text;
      layout_.names = rows_[first];
      if (has_row_names) layout_.names.insert(layout_.names.begin(), records_[first].substr(0, 0));
      if (first + 1 == rows_.size()) throw_file_error({"has a header but no rows"});
      if (decide_units_row(first + 1)) {
        layout_.body = {records_[first + 1].data(), all.data() + all.size()};
        layout_.units_record = take_record(layout_.body, layout_.dialect).text;
      }
    } else if (first > 0) {
      check_decimal_commas(first);
    }
    const FieldList& top = has_header ? layout_.names : rows_[first];
    layout_.column_count =
        std::clamp<Index>(std::max(width_, get_filled_width(top)), 1, std::ssize(top));
    if (has_header) layout_.names.resize(layout_.column_count);
    return std::move(layout_);
  }

 private:
  std::span<const FieldList> get_rows_below(std::size_t row) const {
    return std::span(rows_).subspan(row + 1);
  }

  /// In a .csv or .tsv file, a short line above prose is a header. Elsewhere it is one more text.
  bool are_lines_texts() const {
    const auto is_text = [](auto record) { return is_prose(record) || count_words(record) > 1; };
    return layout_.dialect.delimiter == no_delimiter && !context_.is_csv_file() &&
           !context_.holds_labels && !layout_.is_first_column_typed &&
           2 * std::ranges::count_if(records_, is_text) >= std::ssize(records_);
  }

  static Index count_filled(const FieldList& row) {
    return std::ssize(row) - std::ranges::count_if(row, &std::string_view::empty);
  }

  /// Finds the commonest field count, and removes the comments below the first row from the sample.
  void measure_rows() {
    std::map<Index, Index> histogram;
    for (std::size_t r = 0; r < rows_.size(); ++r) {
      if (records_[r].starts_with("# ") && r + 1 < rows_.size()) continue;
      const Index count = std::ssize(rows_[r]);
      if (++histogram[count] >= histogram[field_count_]) field_count_ = count;
    }
    std::vector<FieldList> full_rows;
    for (std::size_t r = 0; r < rows_.size(); ++r) {
      if (std::ssize(rows_[r]) != field_count_) continue;
      width_ = std::max(width_, get_filled_width(rows_[r]));
      max_filled_ = std::max(max_filled_, count_filled(rows_[r]));
      if (!records_[r].starts_with('#')) full_rows.push_back({rows_[r][0]});
    }
    layout_.column_count = std::max<Index>(width_, 1);
    std::ranges::reverse(full_rows);
    layout_.is_first_column_typed =
        options_->format != FileFormat::lines && is_typed_column(full_rows, 0);
    std::size_t kept_count = 0;
    bool is_in_table = false;
    for (std::size_t r = 0; r < rows_.size(); ++r) {
      const bool is_comment = layout_.is_comment(records_[r]);
      if (is_comment && is_in_table) continue;
      is_in_table = !is_comment;
      records_[kept_count] = records_[r];
      rows_[kept_count++].swap(rows_[r]);
    }
    records_.resize(kept_count);
    rows_.resize(kept_count);
  }

  bool has_table_width(std::size_t row) const {
    return std::ssize(rows_[row]) >= width_ && get_filled_width(rows_[row]) <= field_count_;
  }

  bool is_quoted(std::string_view field) const {
    return field.data() > text_->all().data() && *(field.data() - 1) == '"';
  }

  /// Whether the options name a column that `row` has.
  bool has_requested_name(std::size_t row) const {
    std::set<std::string> keys;
    for (const auto field : rows_[row]) keys.insert(context_.normalize(unescaped(field)));
    const auto has_name = [&](const std::string& name) {
      return keys.contains(context_.normalize(name));
    };
    const auto has_column = [&](const std::optional<ColumnName>& column) {
      const auto* name = column ? std::get_if<std::string>(&*column) : nullptr;
      return name != nullptr && has_name(*name);
    };
    const ReadOptions& options = *options_;
    for (const auto* list : {&options.ignore, &options.text, &options.category, &options.number}) {
      if (std::ranges::any_of(*list, has_column)) return true;
    }
    return has_column(options.label) || has_column(options.id) ||
           (!options.column_names.empty() && std::ranges::all_of(options.column_names, has_name));
  }

  HeaderGuess guess_row(std::size_t row) const {
    const FieldList& top = rows_[row];
    if (has_requested_name(row)) return HeaderGuess::header;
    if (layout_.has_text_lines) {
      return is_usual_column_name(top[0]) ? HeaderGuess::header : HeaderGuess::data;
    }
    // R quotes names and no numbers. Other programs quote numbers that have a decimal comma.
    const auto is_quoted_name = [&](auto field) {
      return is_quoted(field) && !field.contains(',');
    };
    const auto is_bare_number = [&](auto field) {
      return looks_like_number(field) && !is_quoted(field);
    };
    if (row + 1 < rows_.size() && std::ranges::all_of(top, is_quoted_name) &&
        std::ranges::any_of(rows_[row + 1], is_bare_number)) {
      return HeaderGuess::header;
    }
    return guess_header(top, get_rows_below(row));
  }

  bool decide_header(std::size_t row) const {
    if (options_->header) return *options_->header;
    const HeaderGuess guess = guess_row(row);
    if (guess != HeaderGuess::ambiguous) return guess == HeaderGuess::header;
    // The reader of a single column of labels checks their count.
    if (context_.holds_labels && width_ == 1 && !layout_.is_first_column_typed) return true;
    throw_file_error({"line ", text_->line_of(records_[row]), ": ",
                      excerpt(trimmed(records_[row]), 60),
                      " may be a header or data; set the option `header`"});
  }

  bool decide_units_row(std::size_t row) const {
    if (options_->units_row) return *options_->units_row;
    const auto below = get_rows_below(row);
    if (width_ > 1 && below.size() > 1 && is_dash_row(rows_[row]) &&
        std::ranges::none_of(below, is_dash_row)) {
      throw_file_error({"line ", text_->line_of(records_[row]), ": ",
                        excerpt(trimmed(records_[row])),
                        " may be a row of units, or a row whose values are all missing; ",
                        "set the option `units_row`"});
    }
    return is_units_row(rows_[row], below);
  }

  /// Whether `row` lacks the table's field count, and reads as a sentence.
  bool is_title(std::size_t row) const {
    const FieldList& fields = rows_[row];
    const FieldTypeCounts counts = count_field_types(fields);
    const char delimiter = layout_.dialect.delimiter;
    if (delimiter != ' ' && width_ > 1) {
      return !has_table_width(row) && counts.words > 0 &&
             (fields.size() == 1 ||
              (is_punctuation(records_[row], delimiter) && counts.words >= counts.numbers &&
               std::ranges::max(fields | std::views::transform(count_words)) > 1));
    }
    // Between blanks, or in one column, a sentence can have the table's field count.
    const FieldTypeCounts next = count_field_types(rows_[row + 1]);
    const bool is_above_header =
        next.words > next.numbers && count_field_types(rows_.back()).words == 0 &&
        layout_.is_first_column_typed && (delimiter == ' ' || records_[row].contains(' '));
    return counts.words > counts.numbers && (!has_table_width(row) || is_above_header);
  }

  bool is_leading_comment(std::size_t row) const {
    if (!records_[row].starts_with('#') || (has_table_width(row) && has_requested_name(row))) {
      return false;
    }
    if (!has_table_width(row)) return true;
    if (width_ == 1 || layout_.dialect.delimiter == ' ') return layout_.is_comment(records_[row]);
    return records_[row].starts_with("# ") &&
           (count_field_types(rows_.back()).words == 0 ||
            (row + 2 < rows_.size() && guess_row(row + 1) == HeaderGuess::header));
  }

  std::size_t find_first_row() const {
    // A spreadsheet pads a title with empty fields, so only a fuller header below identifies it.
    const auto is_sparse = [&](std::size_t row) {
      const Index filled = count_filled(rows_[row]);
      if (!has_table_width(row)) return filled < width_ || is_title(row);
      const bool has_empty_corner = rows_[row][0].empty() && filled + 1 == max_filled_;
      return filled < max_filled_ && filled <= std::max<Index>(max_filled_ / 2, 2) &&
             !has_empty_corner && !has_requested_name(row) &&
             !(filled > 1 && std::ranges::any_of(rows_[row], is_usual_column_name)) &&
             lower_case(rows_[row][0]) != "id";
    };
    std::size_t row = 0;
    while (row + 1 < rows_.size() && (is_leading_comment(row) || is_sparse(row))) ++row;
    if (row > 0 && row + 1 < rows_.size() && options_->header != false && !is_title(row)) {
      const HeaderGuess guess = guess_row(row);
      if (guess == HeaderGuess::header) return row;
      if (guess == HeaderGuess::ambiguous && has_table_width(row - 1)) return row;
    }
    row = 0;
    while (row + 1 < rows_.size() &&
           (is_leading_comment(row) || (is_title(row) && !has_unnamed_index(row)))) {
      ++row;
    }
    return row;
  }

  /// Whether `row` is a header without a field for the row names, as R writes it.
  bool has_unnamed_index(std::size_t row) const {
    const FieldList& top = rows_[row];
    if (options_->header == false || row + 1 == rows_.size() || std::ssize(top) + 1 != width_ ||
        !has_table_width(row + 1)) {
      return false;
    }
    std::set<std::string_view> seen;
    bool is_sequence = true;
    const Index start = rows_[row + 1][0] == "0" ? 0 : 1;
    for (const auto& fields : get_rows_below(row)) {
      if (!(is_word(fields[0]) || is_digits(fields[0])) || !seen.insert(fields[0]).second) {
        return false;
      }
      is_sequence = is_sequence && fields[0] == text(start + std::ssize(seen) - 1);
    }
    if (is_quoted(top[0]) && is_quoted(*seen.begin())) return true;
    if (top.size() == 1 && !has_requested_name(row)) return false;
    if (options_->header == true) return true;
    if (std::ranges::any_of(top, is_typed_value)) return false;
    if (!is_title(row) || is_sequence || std::ranges::all_of(seen, is_word)) return true;
    throw_file_error({"line ", text_->line_of(records_[row]),
                      " may be a title, or a header without a name ",
                      "for the row names; set the option `header`"});
  }

  // "size\n1,5\n2,25" is one column with decimal commas, or a title and two columns.
  void check_decimal_commas(std::size_t first) const {
    const auto is_one_number = [](auto record) {
      return number_in(trimmed(record), ',').has_value();
    };
    if (options_->delimiter || options_->header || layout_.dialect.delimiter != ',' ||
        records_[first - 1].starts_with('#') ||
        !std::ranges::all_of(std::span(records_).subspan(first), is_one_number)) {
      return;
    }
    throw_file_error({"line ", text_->line_of(records_[first]), ": the comma in ",
                      excerpt(trimmed(records_[first])),
                      " may mark decimals or separate two columns; set ",
                      "the option `delimiter` or `decimal_mark`"});
  }

  const Text* text_;
  const ReadOptions* options_;
  TableContext context_;
  TableLayout layout_;
  std::vector<std::string_view> records_;
  std::vector<FieldList> rows_;  // the fields of each record
  Index field_count_ = 0;        // the commonest
  Index width_ = 0;              // without trailing columns that are empty in all rows
  Index max_filled_ = 0;         // the most non-empty fields in a row
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
