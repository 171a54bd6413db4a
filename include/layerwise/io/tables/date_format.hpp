#pragma once

#include <bitset>
#include <optional>
#include <set>

#include "layerwise/io/tables/text_table.hpp"

// Infers what the dates of a column leave open: the order of day and month, and the century.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

using ShortYears = std::bitset<100>;

/// Chooses the 100 years that two-digit `years` stand for: 1940 to 2039, unless a run of years
/// crosses from 39 to 40. Returns nothing if no gap shows where that run starts or ends.
inline std::optional<int> choose_min_year(const ShortYears& years) {
  constexpr int max_gap = 4;
  const auto has_year_in = [&](int first, int last) {
    for (int year = std::max(first, 0); year <= last; ++year) {
      if (years[year]) return true;
    }
    return false;
  };
  const auto splits_run = [&](int pivot) {
    return has_year_in(pivot - max_gap, pivot - 1) && has_year_in(pivot, pivot + max_gap - 1);
  };
  if (!splits_run(40)) return 1940;
  int start = 40;
  int end = 40;
  while (start > 0 && splits_run(start)) --start;
  while (end < 69 && splits_run(end)) ++end;
  // Birth dates run on to the end of the century. Due dates end soon after 2040.
  if (end == 69) return start > max_gap ? std::optional(1900 + start) : std::nullopt;
  return start < 30 ? std::optional(1900 + end) : std::nullopt;
}

/// Returns the first of the 100 years that are centred on `years`, so that a later file may extend
/// them either way. `years` must not be empty, and are read as lying from `min_year` on.
inline int centre_century(const ShortYears& years, int min_year) {
  int first = 0;
  int last = 99;
  while (!years[(min_year + first) % 100]) ++first;
  while (!years[(min_year + last) % 100]) --last;
  return min_year + first - (99 - (last - first)) / 2;
}

/// Returns the format of the dates in `column`. The options take precedence, then an order that the
/// column shows, and then `saved`, which is the format of an earlier table.
[[gnu::cold]] inline DateFormat infer_date_format(const TextTable& table, Index column,
                                                  const ReadOptions& options, DateFormat saved) {
  DateFormat format{DateOrder::unknown, options.min_year.value_or(saved.min_year)};
  if (options.day_first) {
    format.order = *options.day_first ? DateOrder::day_first : DateOrder::month_first;
  }
  DateParser day_parser({DateOrder::day_first, format.min_year});
  DateParser month_parser({DateOrder::month_first, format.min_year});
  DateParser unordered_parser({DateOrder::unknown, format.min_year});
  ShortYears years;
  std::set<std::string_view> first_parts;  // of dates such as 24-03-31
  Index example_row = 0;
  Index complete_count = 0;  // of dates that leave nothing open
  for (Index row = 0; row < table.row_count() && complete_count < 100; ++row) {
    const auto field = table.get_fields(row)[column];
    if (is_placeholder(field)) continue;
    const bool is_day_first = day_parser.parse_date(field).has_value();
    const bool is_month_first = month_parser.parse_date(field).has_value();
    if (format.order == DateOrder::unknown && is_day_first != is_month_first) {
      format.order = is_day_first ? DateOrder::day_first : DateOrder::month_first;
    }
    const auto year = (is_day_first ? day_parser : month_parser).get_short_year();
    if (year && format.min_year == 0) {
      years.set(*year);
      example_row = row;
      if (field[2] == '-' && is_digit(field[3])) first_parts.insert(field.substr(0, 2));
    } else if (format.order != DateOrder::unknown || unordered_parser.parse_date(field)) {
      ++complete_count;
    }
  }
  if (format.order == DateOrder::unknown) format.order = saved.order;
  if (years.none()) return format;

  const auto example = excerpt(table.get_fields(example_row)[column]);
  // Days take many values, and years few.
  const bool may_start_with_year = !options.day_first && (years >> 32).none() &&
                                   !first_parts.empty() && 2 * first_parts.size() < years.count();
  if (may_start_with_year && format.order == DateOrder::day_first) {
    table.throw_at(example_row, column,
                   {example, " may start with the day or with the year; write years with four ",
                    "digits, or set the option `day_first`"});
  }
  const auto min_year = choose_min_year(years);
  if (!min_year) {
    table.throw_at(example_row, column,
                   {"two-digit years such as that of ", example, " may be in the 1900s or the ",
                    "2000s; set the option `min_year` to the earliest year"});
  }
  format.min_year = centre_century(years, *min_year);
  return format;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
