#pragma once

#include <map>
#include <ranges>
#include <string_view>
#include <vector>

#include "layerwise/io/options.hpp"
#include "layerwise/io/tables/fields.hpp"

// The delimiter is the candidate that splits the most records into equally many fields. A tie goes
// to the one that isolates more numbers, and then to the order tab, ';', '|', ',', blanks. The
// punctuation of a sentence is no delimiter. If no candidate fits, each line is one field.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

struct FieldTypeCounts {
  Index numbers = 0;
  Index words = 0;
};

inline FieldTypeCounts count_field_types(const FieldList& fields) {
  FieldTypeCounts counts;
  for (const auto field : fields) {
    if (is_missing(field)) continue;
    ++(looks_like_number(field) || parse_boolean(field) ? counts.numbers : counts.words);
  }
  return counts;
}

/// Whether `delimiter` occurs in `line` only as in a sentence: before a blank, or before a closing
/// quote and a blank. A comma between two digits may be a thousands separator.
inline bool is_punctuation(std::string_view line, char delimiter) {
  for (auto index = line.find(delimiter); index != npos; index = line.find(delimiter, index + 1)) {
    const auto rest = line.substr(index + 1);
    const bool is_in_number =
        index > 0 && is_digit(line[index - 1]) && rest.size() > 3 && is_digits(rest.substr(0, 3));
    if (!rest.starts_with(' ') && !rest.starts_with("\" ") && !is_in_number) return false;
  }
  return true;
}

class DelimiterScore {
 public:
  [[gnu::cold]] DelimiterScore(std::string_view body, Dialect dialect) : dialect_(dialect) {
    auto records = sample_first_records(body, dialect, 64);
    const auto is_comment = [&](const Record& record) {
      return record.text.starts_with("# ") || record.text.starts_with("##") ||
             (record.text.starts_with('#') && !record.text.contains(dialect.delimiter));
    };
    if (!std::ranges::all_of(records, is_comment)) std::erase_if(records, is_comment);
    for (const Record& record : records) add_record(record.text);
  }

  /// Whether enough records contain the delimiter. In a .csv or .tsv file, sentences count too if
  /// all have equally many fields.
  bool is_plausible(bool is_csv_file) const {
    if (modal_.record_count == 0) return false;
    if (dialect_.delimiter == ' ') return are_blanks_plausible();
    if (modal_.record_count == record_count_ && (is_csv_file || first_tabular_index_ == 0))
      return true;
    // Outside a CSV file, sentences that split into varying numbers of fields are lines of text.
    if (!is_csv_file && dialect_.delimiter != '\t' && 4 * modal_.record_count < 3 * record_count_ &&
        4 * prose_count_ >= 3 * record_count_ && 3 * numberless_count_ >= record_count_ &&
        !starts_with_names_) {
      return false;
    }
    const bool follows_title =
        tabular_count_ == 1 && record_count_ == 2 && modal_.types.numbers > 0;
    return (tabular_count_ > 1 || follows_title) && 4 * tabular_count_ >= record_count_ &&
           2 * tabular_count_ >= record_count_ - first_tabular_index_;
  }

  std::pair<Index, Index> get_rank() const {
    return {modal_.record_count, modal_.types.numbers - modal_.types.words};
  }

 private:
  /// Totals over the records that have one field count.
  struct Group {
    Index record_count = 0;
    Index numeric_record_count = 0;
    FieldTypeCounts types;  // of the last record
  };

  /// Prose has few numbers, and a varying number of words.
  bool are_blanks_plausible() const {
    const auto [count, numeric_count, types] = modal_;
    const Index exception_count = record_count_ - count;
    if (types.words == 0 && 2 * all_numeric_count_ >= record_count_) return true;
    return numeric_count > 0 && 2 * (numeric_count + 1) > count && count >= exception_count &&
           (exception_count <= 2 || 8 * exception_count <= record_count_) &&
           types.words <= (count > 1 ? 3 : 1) * std::max<Index>(types.numbers, 1);
  }

  void add_record(std::string_view record) {
    const auto fields = split_fields(record, dialect_);
    ++record_count_;
    const FieldTypeCounts types = count_field_types(fields);
    prose_count_ += Index(is_prose(record));
    numberless_count_ += Index(types.numbers == 0);
    if (fields.size() == 1) return;
    if (record_count_ == 1) starts_with_names_ = !is_prose(record);
    Group& group = groups_[fields.size()];
    group.types = types;
    ++group.record_count;
    // A number at the end can be part of a name, as in "class 1".
    group.numeric_record_count +=
        Index(group.types.numbers > Index(looks_like_number(fields.back())));
    all_numeric_count_ += Index(group.types.words == 0);
    if (group.record_count >= modal_.record_count) modal_ = group;
    const bool is_sentence = (dialect_.delimiter == ',' || dialect_.delimiter == ';') &&
                             group.types.numbers == 0 &&
                             is_punctuation(record, dialect_.delimiter) &&
                             std::ranges::max(fields | std::views::transform(count_words)) > 1;
    if (!is_sentence && tabular_count_++ == 0) first_tabular_index_ = record_count_ - 1;
  }

  Dialect dialect_;
  std::map<std::size_t, Group> groups_;  // by field count above 1
  Group modal_;                          // the largest group
  Index record_count_ = 0;
  Index all_numeric_count_ = 0;
  Index prose_count_ = 0;
  Index numberless_count_ = 0;
  bool starts_with_names_ = false;
  Index tabular_count_ = 0;  // records with several fields, other than sentences
  Index first_tabular_index_ = -1;
};

[[gnu::cold]] inline char detect_delimiter(std::string_view body, const ReadOptions& options,
                                           bool is_csv_file) {
  char best_delimiter = no_delimiter;
  std::pair<Index, Index> best_rank;
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    if (delimiter == options.decimal_mark && !body.contains('"')) continue;
    if (delimiter == ' ' && !options.text.empty()) continue;
    const DelimiterScore score(body, {delimiter, options.quoting.value_or(true)});
    if (!score.is_plausible(is_csv_file) || score.get_rank() <= best_rank) continue;
    best_delimiter = delimiter;
    best_rank = score.get_rank();
  }
  return best_delimiter;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
