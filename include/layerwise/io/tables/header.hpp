#pragma once

#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>

#include "layerwise/io/tables/dates.hpp"
#include "layerwise/io/tables/numeric_header.hpp"

// CSV header detection.
// A header has words above columns of numbers or dates. In a table of words alone, it has usual
// column names, or fields unlike those below it. A row whose fields occur again below it is data.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Whether `field` is a number, a date or a Boolean.
inline bool is_typed_value(std::string_view field) {
  return looks_like_number(field) || is_grouped_number(field) || parse_boolean(field) ||
         is_date(field);
}

inline bool is_name(std::string_view field) {
  return !is_placeholder(field) && !is_typed_value(field);
}

/// Returns the fields of `column` in `rows`, without missing values and the -1 of unlabelled rows.
inline FieldList collect_values(std::span<const FieldList> rows, std::size_t column,
                                std::size_t max_count) {
  FieldList values;
  for (const auto& row : rows) {
    if (values.size() == max_count) break;
    if (column < row.size() && !is_no_label(row[column]) && !is_placeholder(row[column])) {
      values.push_back(row[column]);
    }
  }
  return values;
}

/// Whether at least half of the first values of `column` are numbers, dates or Booleans.
inline bool is_typed_column(std::span<const FieldList> rows, std::size_t column) {
  const auto values = collect_values(rows, column, 16);
  return !values.empty() && 2 * std::ranges::count_if(values, is_typed_value) >= std::ssize(values);
}

inline bool is_numeric_column(std::span<const FieldList> rows, std::size_t column) {
  const auto values = collect_values(rows, column, 16);
  return !values.empty() && std::ranges::all_of(values, looks_like_number);
}

inline bool is_usual_column_name(std::string_view field) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"id", "name", "class", "label", "labels", "category", "kind", "type", "target", "text",
       "title", "description", "sentence", "message", "file", "filename", "path", "image"});
  return std::ranges::contains(names, lower_case(field));
}

/// Whether `top[column]` occurs again in its column, other than in a repetition of the whole row.
inline bool recurs_in_column(const FieldList& top, std::size_t column,
                             std::span<const FieldList> below) {
  return std::ranges::any_of(below, [&](const FieldList& row) {
    return column < row.size() && row[column] == top[column] && (top.size() == 1 || row != top);
  });
}

inline bool has_usual_column_name(const FieldList& top, std::span<const FieldList> below) {
  for (std::size_t c = 0; c < top.size(); ++c) {
    if (is_usual_column_name(top[c]) && (top.size() == 1 || !recurs_in_column(top, c, below)))
      return true;
  }
  return false;
}

/// Decides whether `top` is the header of a table without numbers or dates.
[[gnu::cold]] inline HeaderGuess guess_text_header(const FieldList& top,
                                                   std::span<const FieldList> below) {
  if (has_usual_column_name(top, below)) return HeaderGuess::header;
  const auto has_digit = [](std::string_view field) {
    return std::ranges::any_of(field, is_digit);
  };
  const auto has_period = [](std::string_view field) { return field.contains('.'); };
  bool resembles_data = false;
  bool contrasts = false;
  double novelty_probability = 1;  // that all fields of a data row are new (Good-Turing estimate)
  for (std::size_t c = 0; c < top.size(); ++c) {
    resembles_data = resembles_data || (c > 0 && is_no_label(top[c]));
    if (is_no_label(top[c])) continue;
    if (recurs_in_column(top, c, below)) return HeaderGuess::data;
    std::map<std::string_view, Index> counts;
    FieldList values;
    for (const auto& row : below) {
      if (c >= row.size() || is_no_label(row[c]) || row == top) continue;
      values.push_back(row[c]);
      ++counts[row[c]];
    }
    if (values.empty()) continue;
    for (const auto has_trait : {&is_prose, +has_digit, +has_period}) {
      if (4 * std::ranges::count_if(values, has_trait) < 3 * std::ssize(values)) continue;
      (has_trait(top[c]) ? resembles_data : contrasts) = true;
    }
    const auto singleton_count =
        std::ranges::count(counts, 1, [](auto& entry) { return entry.second; });
    novelty_probability *= double(singleton_count + 1) / double(values.size() + 1);
  }
  if (novelty_probability <= 0.002) return HeaderGuess::header;
  if (resembles_data != (contrasts || novelty_probability <= 0.05)) {
    return resembles_data ? HeaderGuess::data : HeaderGuess::header;
  }
  return HeaderGuess::ambiguous;
}

/// Decides whether `top` is a header if it has no field above the typed columns, as it has none
/// above the row index of pandas.
[[gnu::cold]] inline HeaderGuess guess_partial_header(const FieldList& top,
                                                      std::span<const FieldList> below) {
  const bool has_row_index = top[0].empty() && is_digits(below[0][0]) && top.size() > 1 &&
                             std::ranges::all_of(top | std::views::drop(1), is_name);
  if (has_row_index)
    return below[0][0] == "0" ? HeaderGuess::header : guess_text_header(top, below);
  return has_usual_column_name(top, below) ? HeaderGuess::header : HeaderGuess::data;
}

/// Decides whether `top` is a header if it has `value_count` values, and no word above a typed
/// column.
[[gnu::cold]] inline HeaderGuess guess_header_of_values(const FieldList& top,
                                                        std::span<const FieldList> below,
                                                        Index value_count) {
  const HeaderGuess guess = guess_numeric_header(top, below);
  // pandas writes ",0,1,2" above its index and unnamed columns.
  if (top.size() > 1 && top[0].empty() && !below[0][0].empty()) {
    const bool counts_from_zero = top[1] == "0" && (top.size() == 2 || top[2] == "1");
    if (counts_from_zero || guess != HeaderGuess::data) return HeaderGuess::header;
  }
  bool has_novel_word = false;
  for (std::size_t c = 0; c < top.size(); ++c) {
    if (!is_name(top[c])) continue;
    if (recurs_in_column(top, c, below)) return HeaderGuess::data;
    has_novel_word = true;
  }
  return guess == HeaderGuess::ambiguous && has_novel_word && value_count >= 8 ? HeaderGuess::header
                                                                               : guess;
}

/// Decides whether `top` is a header, given the rows `below` it.
[[gnu::cold]] inline HeaderGuess guess_header(const FieldList& top,
                                              std::span<const FieldList> below) {
  Index value_count = std::ranges::count_if(top, is_typed_value);
  if (below.empty()) {
    const bool has_names = value_count == 0 && std::ranges::any_of(top, is_name);
    return has_names && std::ranges::none_of(top, is_prose) ? HeaderGuess::header
                                                            : HeaderGuess::data;
  }
  Index name_count = 0;  // of fields that cannot be values of their typed columns
  bool has_typed_column = false;
  for (std::size_t c = 0; c < top.size(); ++c) {
    if (is_typed_value(top[c]) && !is_no_label(top[c])) {
      has_typed_column = true;
      // Dates name the columns of a time series.
      const bool is_column_name = is_date(top[c]) && is_numeric_column(below, c);
      name_count += Index(is_column_name);
      value_count -= Index(is_column_name);
    } else if (is_typed_column(below, c)) {
      has_typed_column = true;
      name_count += Index(is_name(top[c]) && !recurs_in_column(top, c, below));
    }
  }
  if (!has_typed_column) return guess_text_header(top, below);
  if (name_count == 0) {
    return value_count == 0 ? guess_partial_header(top, below)
                            : guess_header_of_values(top, below, value_count);
  }
  const bool is_header = value_count == 0 || name_count > value_count + 1 ||
                         guess_numeric_header(top, below) != HeaderGuess::data;
  return is_header ? HeaderGuess::header : HeaderGuess::ambiguous;
}

/// Whether `field` is a unit: anything in brackets, or a usual symbol such as kg, m/s or °C.
inline bool is_unit(std::string_view field) {
  static constexpr std::string_view symbols =
      " % $ € £ ¥ eur usd gbp chf g kg mg µg t lb lbs oz m mm cm km µm nm in ft mi s sec ms min h "
      "hr hours d days yr years l ml dl m2 m3 m² m³ ha °c °f ° c k deg degc degf pa kpa hpa mpa "
      "bar mbar psi mmhg v mv a ma w kw mw kwh mwh j kj kcal n hz khz rpm bpm db ppm ppb mol mmol "
      "mph kmh kph pcs count ";
  if ((field.starts_with('(') && field.ends_with(')')) ||
      (field.starts_with('[') && field.ends_with(']'))) {
    return is_name(field.substr(1, field.size() - 2));
  }
  for (const auto part : std::views::split(field, '/')) {
    if (part.empty() || !symbols.contains(text(' ', lower_case({part.begin(), part.end()}), ' '))) {
      return false;
    }
  }
  return !is_missing(field);
}

/// Whether `row` has dashes and empty fields alone, as a row of units has if no column has a unit.
inline bool is_dash_row(const FieldList& row) {
  const auto is_dashes = [](auto field) { return field.find_first_not_of('-') == npos; };
  return get_filled_width(row) > 0 && std::ranges::all_of(row, is_dashes);
}

/// Whether `row` holds units above typed columns, and nothing else but placeholders.
[[gnu::cold]] inline bool is_units_row(const FieldList& row, std::span<const FieldList> below) {
  bool has_unit = false;
  for (std::size_t c = 0; c < row.size(); ++c) {
    if (is_placeholder(row[c])) continue;
    if (!is_unit(row[c]) || !is_typed_column(below, c)) return false;
    has_unit = true;
  }
  return has_unit;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
