#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/io/text/text.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The number in a cell, with either decimal mark.
inline std::optional<double> parse_any_number(std::string_view cell) {
  return number_in(cell, cell.contains(',') ? ',' : '.');
}

/// Whether a label cell is empty, a question mark, NaN or a spreadsheet's error: never a class.
inline bool is_blank_label(std::string_view cell) {
  constexpr auto spellings = std::to_array<std::string_view>(
      {"", "?", "nan", "NaN", "NAN", "-nan", "<NA>", "NaT", "#N/A"});
  return std::ranges::contains(spellings, cell) || is_error_cell(cell);
}

/// Whether a cell is spelled as R and databases write a missing value. It may also be a class.
inline bool is_null_word(std::string_view cell) {
  constexpr auto spellings =
      std::to_array<std::string_view>({"NA", "na", "N/A", "n/a", "NULL", "Null", "null"});
  return std::ranges::contains(spellings, cell);
}

inline bool is_minus_one(std::string_view cell) { return parse_any_number(cell) == -1.0; }

inline bool is_class_id(double value) {
  return value == std::floor(value) && value >= 0 && value <= std::numeric_limits<int>::max();
}

inline std::string describe_ambiguous_label(std::string_view cell) {
  return text("the label ", excerpt(cell), " may be a class, or mark an unlabelled row; set ",
              "`missing_labels` to '' for a class, or to ", excerpt(cell), " for no label");
}

/// What is known of a column of labels beside its spellings.
struct LabelContext {
  std::optional<std::vector<std::string>> missing_labels{};  // as in ReadOptions
  std::vector<std::string> known_classes{};
  bool is_partial = false;  // the file lists only some rows, so it needs no marker for the rest
};

/// Decides which spellings in a column of labels mark unlabelled rows. A column has one marker, so
/// NA is a class beside empty cells, and -1 is one beside any other marker.
///
/// NA is a class if the column has empty cells or NA is a known class. -1 is a class beside another
/// marker, if it is known, or if the other classes are only 1 or are other negative or fractional
/// numbers. These are ambiguous: NA with only empty cells and numbers; two spellings of NA with
/// empty cells; -1 on under half of the rows, with only 0 and 1; and a marker in a file that lists
/// only some rows.
class MissingLabels {
 public:
  std::string ambiguity;  // a message, if the column can be read in two ways

  MissingLabels(const std::set<std::string_view>& spellings, const LabelContext& context) {
    std::vector<std::string_view> null_words;
    std::vector<std::string_view> minus_ones;
    std::set<double> numbers;
    bool has_words = false;
    for (const auto cell : spellings) {
      if (is_blank_label(cell) || is_listed(cell, context.missing_labels.value_or(Spellings()))) {
        markers_.emplace(cell);
        continue;
      }
      const bool is_open = !context.missing_labels && !is_listed(cell, context.known_classes);
      if (is_open && (is_null_word(cell) || is_minus_one(cell))) {
        (is_null_word(cell) ? null_words : minus_ones).push_back(cell);
      } else if (const auto number = parse_any_number(cell)) {
        numbers.insert(*number);
      } else {
        has_words = true;
      }
    }
    if (!markers_.contains("")) {
      add_markers(null_words, context);
    } else if (null_words.size() > 1 || (!null_words.empty() && !has_words && !numbers.empty())) {
      ambiguity = describe_ambiguous_label(null_words[0]);
    }
    const bool are_ids = std::ranges::all_of(numbers, is_class_id) && numbers != std::set{1.0};
    if (markers_.empty() && (has_words || are_ids)) add_markers(minus_ones, context);
  }

  bool contains(std::string_view cell) const { return markers_.contains(cell); }

  static bool is_listed(std::string_view cell, const std::vector<std::string>& list) {
    const auto number = parse_any_number(cell);
    return std::ranges::any_of(list, [&](const std::string& item) {
      return item == cell || (number && number == parse_any_number(item));
    });
  }

 private:
  using Spellings = std::vector<std::string>;

  void add_markers(const std::vector<std::string_view>& cells, const LabelContext& context) {
    for (const auto cell : cells) markers_.emplace(cell);
    if (context.is_partial && !cells.empty()) ambiguity = describe_ambiguous_label(cells[0]);
  }

  std::set<std::string, std::less<>> markers_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
