#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "layerwise/io/tables/records.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

using Names = std::vector<std::string>;

/// Finds the data rows of delimited text, and writes a note for each kind of line that it skips.
class RowFinder {
 public:
  TableLayout layout;
  std::vector<std::string_view> records;
  Names notes;

  [[gnu::cold]] RowFinder(const Text& text, const ReadOptions& options, const TableContext& context)
      : text_(&text), options_(&options), context_(&context) {
    auto body = text.all();
    for (Index i = 0; i < options.skip_lines && !body.empty(); ++i) take_line(body);
    RecordChunk all = split_body(body, detect_dialect(body));
    // Tab-separated files and single columns are often written without any escaping.
    const char delimiter = layout.dialect.delimiter;
    if (!options.quoting && !all.unpaired_quote.empty() &&
        (delimiter == '\t' || delimiter == no_delimiter)) {
      add_note("read quotes as ordinary characters, since one is unpaired", all.unpaired_quote);
      all = split_body(body, {delimiter, false});
    }
    if (!options.quoting && !all.suspect_multiline.empty() && !all.has_deliberate_quotes) {
      throw_file_error(
          {"line ", text.line_of(all.suspect_multiline), ": a quote here closes on line ",
           text.line_of(all.suspect_multiline.substr(all.suspect_multiline.size())),
           ", so these lines may be one row with a quoted field, or several rows in which ",
           "quotes are ordinary characters; set the option `quoting`"});
    }
    if (!options.quoting && !all.suspect_multiline.empty()) {
      add_note(
          "read quoted fields that span lines; if each line is a row, set the option `quoting`",
          all.suspect_multiline);
    }
    note_layout();
    records = std::move(all.records);
    if (all.has_irregular_record) remove_irregular_records();
    if (records.empty()) throw_file_error({"has no rows"});
    remove_totals_row();
  }

 private:
  /// Removes Excel's "sep=;" line from `body`.
  Dialect detect_dialect(std::string_view& body) const {
    auto delimiter = options_->format == FileFormat::lines ? no_delimiter : options_->delimiter;
    auto rest = body;
    const auto line = take_line(rest);
    if (delimiter != no_delimiter && line.starts_with("sep=") && trimmed(line).size() <= 5 &&
        line.find_first_of(",;|\t") == 4) {
      body = rest;
      if (!delimiter) delimiter = line[4];
    }
    if (!delimiter) delimiter = detect_delimiter(body, *options_, context_->is_csv_file());
    const bool has_quotes = delimiter != no_delimiter ||
                            (context_->is_csv_file() && options_->format != FileFormat::lines);
    return {*delimiter, options_->quoting.value_or(has_quotes)};
  }

  RecordChunk split_body(std::string_view body, Dialect dialect) {
    layout = CsvSniffer(*text_, body, dialect, *options_, *context_).detect_layout();
    return split_records(layout);
  }

  void add_note(const std::string& action, std::string_view record) {
    notes.push_back(
        text(action, " (line ", text_->line_of(record), ": ", excerpt(trimmed(record)), ")"));
  }

  void note_skipped(const std::vector<std::string_view>& skipped, const char* kind) {
    if (skipped.empty()) return;
    add_note(text("skipped ", skipped.size(), ' ', kind, skipped.size() > 1 ? "s" : ""),
             skipped[0]);
  }

  void note_layout() {
    std::vector<std::string_view> lines;
    for (auto rest = layout.preamble; !rest.empty();) {
      if (const auto line = take_line(rest); !is_empty_record(line, layout.dialect)) {
        lines.push_back(line);
      }
    }
    note_skipped(lines, "title or comment line");
    if (!layout.units_record.empty()) add_note("skipped a row of units", layout.units_record);
    if (layout.has_text_lines && options_->format != FileFormat::lines) {
      notes.emplace_back("read each line as one text");
    }
    if (layout.column_count == 1 && !layout.names.empty() && !options_->header &&
        !layout.is_first_column_typed && !is_usual_column_name(layout.names[0])) {
      add_note("read the first line as the header; if it is data, set the option `header`",
               layout.header_record);
    }
  }

  /// A row of data can equal a header that the option `header` forced, if it is short.
  bool may_repeat_header() const {
    if (layout.names.empty() || options_->header != true) return !layout.names.empty();
    return layout.column_count >= 4 ||
           (layout.column_count > 1 && std::ranges::any_of(layout.names, is_name));
  }

  [[gnu::cold]] void remove_irregular_records() {
    const bool is_single_column = layout.column_count == 1;
    const bool skips_empty_rows = options_->skip_empty_rows || layout.has_text_lines;
    const bool removes_headers = may_repeat_header();
    std::vector<std::string_view> rows;
    std::vector<std::string_view> comments;
    std::vector<std::string_view> headers;
    // Spreadsheets leave empty rows at the end, where no row's index depends on them.
    std::size_t filled_count = 0;
    for (const auto record : records) {
      if (is_empty_record(record, layout.dialect) &&
          !(layout.has_text_lines && record.contains('"'))) {
        const bool is_leading = is_single_column && rows.empty() && layout.names.empty() &&
                                !context_->holds_labels && !record.contains('"');
        if (!skips_empty_rows && !is_leading) rows.push_back(record);
        if (is_single_column && record.contains('"')) filled_count = rows.size();
      } else if (layout.is_comment(record)) {
        comments.push_back(record);
      } else if (removes_headers && is_repeated_header(record, layout.header_record)) {
        headers.push_back(record);
      } else if (is_reordered_header(record, layout)) {
        text_->throw_error_at(record, 1,
                              {"the header is repeated in another order; give the parts of the ",
                               "file the same order of columns"});
      } else if (rows.size() > filled_count && !(is_single_column && context_->holds_labels)) {
        text_->throw_error_at(rows[filled_count], 1,
                              {"every value of this row is missing; if it is no row of the table, ",
                               "set the option `skip_empty_rows`"});
      } else {
        rows.push_back(record);
        filled_count = rows.size();
        // The parser will refuse this row. Stopping keeps the matrix proportional to the file.
        if (std::ssize(record) + 1 < layout.column_count) break;
      }
    }
    rows.resize(filled_count);
    records = std::move(rows);
    note_skipped(comments, "comment line");
    note_skipped(headers, "repeated header");
  }

  /// A last row that is named "Total" is removed if a number in it is the sum of its column.
  [[gnu::cold]] void remove_totals_row() {
    const auto totals = split_fields(records.back(), layout.dialect);
    const auto name = std::ranges::find_if_not(totals, &std::string_view::empty);
    if (name == totals.end() || records.size() < 3 || totals.size() < 2) return;
    const auto word = lower_case(*name);
    if (!std::ranges::contains(
            std::array<std::string_view, 5>{"total", "totals", "total:", "grand total", "sum"},
            word)) {
      return;
    }
    const auto parse = [](auto field) {
      return number_in(field).value_or(number_in(field, ',').value_or(0));
    };
    std::vector<double> sums(totals.size());
    for (const auto record : std::span(records).first(records.size() - 1)) {
      const auto fields = split_fields(record, layout.dialect);
      for (std::size_t c = 0; c < std::min(fields.size(), sums.size()); ++c) {
        sums[c] += parse(fields[c]);
      }
    }
    Index number_count = 0;
    Index sum_count = 0;
    for (std::size_t c = 0; c < totals.size(); ++c) {
      const double total = parse(totals[c]);
      number_count += Index(total != 0);
      sum_count += Index(std::abs(total - sums[c]) < 1e-4 * std::abs(total));
    }
    const bool is_totals_row = 2 * sum_count > number_count;
    add_note(is_totals_row ? "skipped a row of column totals"
                           : "kept the last row, whose numbers are not the column totals",
             records.back());
    if (is_totals_row) records.pop_back();
  }

  const Text* text_;
  const ReadOptions* options_;
  const TableContext* context_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
