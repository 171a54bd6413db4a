#pragma once

#include <limits>
#include <string>
#include <vector>

#include "layerwise/io/datasets/raw_rows.hpp"
#include "layerwise/io/tables/column_mapping.hpp"
#include "layerwise/io/tables/date_format.hpp"
#include "layerwise/io/tables/row_parser.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Reads a table with columns of any kind in one pass, with one chunk of rows per thread.
class MixedTableReader {
 public:
  /// `schema` learns the formats of its date columns.
  [[gnu::cold]] MixedTableReader(const TextTable& table, Schema& schema,
                                 const ColumnMapping& mapping, const ReadOptions& options)
      : table_(&table), options_(&options), slots_(table.column_count()) {
    for (std::size_t i = 0; i < schema.columns.size(); ++i) {
      auto& column = schema.columns[i];
      if (!column.is_used()) continue;
      const Index c = mapping.indices[i].value_or(0);
      slots_[c].kind = column.kind;
      if (column.kind == ColumnKind::number) number_columns_.push_back(c);
      if (column.kind == ColumnKind::category) slots_[c].index = category_count_++;
      has_text_ = has_text_ || column.kind == ColumnKind::text;
      if (column.kind != ColumnKind::date) continue;
      DateFormat& saved = column.date_format;
      slots_[c].index = std::ssize(date_formats_);
      date_formats_.push_back(infer_date_format(table, c, options, saved));
      if (saved.order == DateOrder::unknown) saved.order = date_formats_.back().order;
      if (saved.min_year == 0) saved.min_year = date_formats_.back().min_year;
    }
    has_labels_ = mapping.label.has_value();
    if (mapping.label) slots_[*mapping.label] = {ColumnKind::category, category_count_++};
    id_column_ = mapping.id.value_or(-1);
  }

  /// Writes the numeric columns to `numbers`, and returns all others.
  [[gnu::cold]] RawRows read_rows(Destination& numbers) && {
    const Index row_count = table_->row_count();
    const RowParser parser(*table_, number_columns_, *options_, numbers.too_large, missing_value);
    parser.allocate_rows(numbers);
    allocate_columns(row_count);

    const double cost = pass_cost * double(table_->get_buffer().size());
    std::vector<Chunk> chunks(team_size(cost, row_count));
    run_team(int(chunks.size()), [&](const Worker& worker) {
      Chunk chunk{worker.share(row_count), std::vector<Vocabulary>(category_count_)};
      for (const auto format : date_formats_) chunk.date_parsers.emplace_back(format);
      Buffer<double> values(1, std::ssize(number_columns_) + 1);  // in cache lines of its own
      for (Index row = chunk.rows.begin; row < chunk.rows.end; ++row) {
        parser.parse_row(row, &values(0, 0), [&](Index c, std::string_view field) {
          store_field(field, row, c, chunk);
        });
        numbers.store(row, &values(0, 0));
        if (has_text_) chunk.words.end_row();
      }
      chunks[worker.rank()] = std::move(chunk);
    });
    merge_chunks(chunks);
    return std::move(raw_);
  }

 private:
  static constexpr double missing_value = std::numeric_limits<double>::quiet_NaN();

  struct Slot {
    ColumnKind kind = ColumnKind::empty;
    Index index = 0;  // among the columns of its kind
  };

  struct Chunk {
    Range rows;
    std::vector<Vocabulary> dictionaries;  // by categorical column
    std::vector<DateParser> date_parsers{};
    Bags words{};
  };

  /// Zeroing fresh memory is slow, so the ids get a thread of their own.
  void allocate_columns(Index row_count) {
    raw_.rows = row_count;
    raw_.dates.resize(date_formats_.size());
    codes_.resize(category_count_);
    parallel_ranges(2, 8 * pass_cost * double(row_count), [&](Range tasks) {
      if (tasks.begin == 0 && id_column_ >= 0) raw_.ids = large_vector<std::string>(row_count);
      if (tasks.end < 2) return;
      for (auto& column : raw_.dates) column = large_vector<double>(row_count);
      for (auto& column : codes_) column = large_vector<std::int32_t>(row_count);
    });
  }

  bool is_missing_feature(std::string_view field) const {
    return is_missing(field) || std::ranges::contains(options_->missing_values, field);
  }

  void check_utf8(std::string_view field, Index row, Index column) const {
    if (!is_utf8(field)) table_->throw_at(row, column, {"this ", not_utf8});
  }

  [[gnu::hot]] void store_field(std::string_view field, Index row, Index column, Chunk& chunk) {
    const auto [kind, index] = slots_[column];
    if (kind == ColumnKind::category) {
      Vocabulary& dictionary = chunk.dictionaries[index];
      const Index known_count = dictionary.size();
      codes_[index][row] = dictionary.intern_word(field);
      if (codes_[index][row] == known_count) check_utf8(field, row, column);
    } else if (kind == ColumnKind::date) {
      const bool is_absent =
          std::ranges::contains(options_->missing_values, field) || field.empty();
      const auto seconds = is_absent ? missing_value : chunk.date_parsers[index].parse_date(field);
      raw_.dates[index][row] = seconds ? *seconds : parse_irregular_date(field, row, column);
    } else if (kind == ColumnKind::text && !is_missing_feature(field) && !chunk.words.add(field)) {
      check_utf8(field, row, column);
    }
    if (column != id_column_) return;
    check_utf8(field, row, column);
    raw_.ids[row] = table_->decode_field(field);
  }

  [[gnu::noinline]] double parse_irregular_date(std::string_view field, Index row,
                                                Index column) const {
    if (is_placeholder(field)) return missing_value;
    const auto [order, min_year] = date_formats_[slots_[column].index];
    const auto day_first = DateParser({DateOrder::day_first, min_year}).parse_date(field);
    const auto month_first = DateParser({DateOrder::month_first, min_year}).parse_date(field);
    if (day_first && day_first == month_first) return *day_first;
    const char* problem =
        " is not a date; if it marks a missing value, name it in the option `missing_values`; if "
        "the column holds no dates, name it in `category` or `ignore`";
    if (day_first || month_first) {
      problem = order == DateOrder::unknown
                    ? " leaves open whether its column has days or months first; set the option "
                      "`day_first`"
                    : " has its day and month in another order than its column, or than the option "
                      "`day_first` says";
    }
    table_->throw_at(row, column, {excerpt(field), problem});
  }

  void merge_chunks(std::vector<Chunk>& chunks) {
    const Index feature_count = category_count_ - Index(has_labels_);
    raw_.categories.resize(feature_count);
    parallel_ranges(category_count_, 4 * pass_cost * double(raw_.rows), [&](Range range) {
      for (Index index = range.begin; index < range.end; ++index) {
        auto spellings = merge_dictionaries(chunks, index, index < feature_count);
        if (index < feature_count) {
          raw_.categories[index] = levels_of(spellings, std::move(codes_[index]));
        } else {
          const char mark = detect_label_decimal_mark(spellings, *options_);
          raw_.label_cells = {std::move(spellings), std::move(codes_[index]), mark};
        }
      }
    });
    for (auto& chunk : chunks) {
      if (has_text_) raw_.words.push_back(std::move(chunk.words));
    }
  }

  /// Concatenates the dictionaries of one column, and makes its codes indices into the result.
  /// A missing value of a feature gets the code -1.
  Names merge_dictionaries(const std::vector<Chunk>& chunks, Index index, bool is_feature) {
    const bool has_escapes = table_->get_dialect().quoting;
    Names spellings;
    for (const Chunk& chunk : chunks) {
      std::vector<std::int32_t> new_codes;
      for (Index code = 0; chunk.rows.size() > 0 && code < chunk.dictionaries[index].size();
           ++code) {
        const std::string& field = chunk.dictionaries[index][code];
        spellings.push_back(without_outer_spaces(has_escapes ? unescaped(field) : field));
        const bool is_absent = is_feature && is_missing_feature(spellings.back());
        new_codes.push_back(is_absent ? -1 : std::int32_t(spellings.size() - 1));
      }
      for (auto& code : std::span(codes_[index]).subspan(chunk.rows.begin, chunk.rows.size())) {
        code = new_codes[code];
      }
    }
    return spellings;
  }

  const TextTable* table_;
  const ReadOptions* options_;
  std::vector<Slot> slots_;  // by column of the table
  std::vector<Index> number_columns_;
  std::vector<DateFormat> date_formats_;
  Index category_count_ = 0;  // the label column is the last
  Index id_column_ = -1;
  bool has_labels_ = false;
  bool has_text_ = false;
  std::vector<std::vector<std::int32_t>> codes_;  // by categorical column and row
  RawRows raw_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
