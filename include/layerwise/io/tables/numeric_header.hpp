#pragma once

#include <algorithm>
#include <set>
#include <span>
#include <vector>

#include "layerwise/io/tables/fields.hpp"

// Years, wavelengths and indices can name columns. Such a row has an order, a magnitude or a
// spelling that the rows below it lack.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

enum class HeaderGuess { data, ambiguous, header };

/// The numbers in some columns of one row.
struct NumericRow {
  std::vector<double> values;
  Index integer_count = 0;  // of fields that are spelled without a fraction

  void add_field(std::string_view field) {
    values.push_back(number_in(field).value_or(number_in(field, ',').value_or(0)));
    integer_count += Index(field.find_first_of(".,eE") == npos);
  }

  bool is_monotonic() const {
    return std::ranges::adjacent_find(values, std::greater_equal()) == values.end() ||
           std::ranges::adjacent_find(values, std::less_equal()) == values.end();
  }

  bool is_evenly_spaced() const {
    if (values.size() < 3 || values[1] == values[0]) return false;
    const double step = values[1] - values[0];
    return std::ranges::adjacent_find(values, [&](double a, double b) {
             return std::abs(b - a - step) > 1e-6 * std::abs(step);
           }) == values.end();
  }
};

/// Whether three quarters of `top` lie over `range_count` column ranges outside their columns.
inline bool is_outlier_row(const NumericRow& top, const std::vector<NumericRow>& rows,
                           double range_count) {
  std::size_t outlier_count = 0;
  for (std::size_t c = 0; c < top.values.size(); ++c) {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    for (const auto& row : rows) {
      low = std::min(low, row.values[c]);
      high = std::max(high, row.values[c]);
    }
    const double distance = std::max(low - top.values[c], top.values[c] - high);
    outlier_count += distance > range_count * (high - low) ? 1 : 0;
  }
  return 4 * outlier_count >= 3 * top.values.size();
}

[[gnu::cold]] inline HeaderGuess compare_numeric_rows(const NumericRow& top,
                                                      const std::vector<NumericRow>& rows) {
  constexpr Index many = 8;  // so many numbers are seldom sorted by chance
  const Index count = std::ssize(top.values);
  const bool has_many_rows = std::ssize(rows) >= many;
  const bool is_integral = top.integer_count == count;
  const auto [low, high] = std::ranges::minmax(top.values);
  const bool is_index_range = is_integral && top.is_monotonic() && top.values[0] == 0 &&
                              high == double(count - 1) && low == 0;
  const bool is_years = is_integral && top.is_monotonic() && low >= 1800 && high <= 2100;
  const bool is_even =
      top.is_evenly_spaced() &&
      4 * std::ranges::count_if(rows, &NumericRow::is_evenly_spaced) <= std::ssize(rows);
  const bool is_sorted =
      count >= many && top.is_monotonic() && std::ranges::none_of(rows, &NumericRow::is_monotonic);
  const bool is_outlier = has_many_rows && is_outlier_row(top, rows, 3);
  if ((is_even || is_sorted) && is_outlier) return HeaderGuess::header;

  const bool is_above_fractions =
      has_many_rows && is_integral && std::ranges::none_of(rows, &NumericRow::integer_count);
  const bool is_far_larger =
      count > 2 && top.is_monotonic() && std::ranges::all_of(rows, [&](const NumericRow& row) {
        return std::ranges::all_of(row.values, [&](double x) { return 10 * std::abs(x) < low; });
      });
  const bool is_special = is_index_range || is_years;
  const bool is_ambiguous =
      is_sorted || is_far_larger || (is_even && (has_many_rows || count >= many || is_special)) ||
      (is_outlier && (count > 1 || is_years)) ||
      (is_above_fractions && (count > 2 || is_special)) ||
      (is_special && count > 1 && is_outlier_row(top, rows, has_many_rows ? 0 : 50) &&
       (has_many_rows || low > 0));
  return is_ambiguous ? HeaderGuess::ambiguous : HeaderGuess::data;
}

/// Decides whether the numbers in `top` are column names, given the rows `below` it.
[[gnu::cold]] inline HeaderGuess guess_numeric_header(const FieldList& top,
                                                      std::span<const FieldList> below) {
  std::vector<std::size_t> columns;
  for (std::size_t c = 0; c < top.size(); ++c) {
    if (looks_like_number(top[c])) columns.push_back(c);
  }
  const auto parse_row = [&](const FieldList& fields) {
    NumericRow row;
    for (const auto c : columns) {
      if (c < fields.size() && looks_like_number(fields[c])) row.add_field(fields[c]);
    }
    return row;
  };
  // A label column at the end can be named out of sequence.
  if (columns.size() > 8 && !parse_row(top).is_monotonic()) columns.pop_back();
  const NumericRow names = parse_row(top);
  const bool is_distinct =
      std::set(names.values.begin(), names.values.end()).size() == columns.size();
  const bool is_integral = names.integer_count == std::ssize(columns);
  if (columns.empty() || !is_distinct || !(is_integral || names.is_monotonic())) {
    return HeaderGuess::data;
  }
  std::vector<NumericRow> rows;
  for (const auto& fields : below) {
    if (auto row = parse_row(fields); row.values.size() == columns.size()) {
      rows.push_back(std::move(row));
    }
  }
  return rows.empty() ? HeaderGuess::data : compare_numeric_rows(names, rows);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
