#pragma once

#include <array>
#include <chrono>
#include <clocale>
#include <ctime>
#include <optional>
#include <string_view>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "layerwise/io/text/text.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline constexpr double seconds_a_day = 86'400;

/// Which of the day and the month comes first in a date such as 01/02/2024.
enum class DateOrder { unknown, day_first, month_first };

/// What the dates of a column do not say about themselves.
struct DateFormat {
  DateOrder order = DateOrder::unknown;
  int min_year = 0;  // the first of the 100 years that two-digit years stand for; 0 if unknown
};

/// POSIX reads 69 to 99 as 1969 to 1999, and 00 to 68 as 2000 to 2068.
inline constexpr int posix_min_year = 1969;

/// Parses dates and times to seconds since 1970 in UTC, with strptime.
class DateParser {
 public:
  /// With an unknown order, it parses only the patterns that need none.
  explicit DateParser(DateFormat format)
      : order_(format.order), min_year_(format.min_year == 0 ? posix_min_year : format.min_year) {}

  std::optional<double> parse_date(std::string_view field) {
    short_year_.reset();
    if (const auto seconds = parse_iso_date(field)) return seconds;
    std::array<char, 48> characters{};
    if (field.size() < 4 || field.size() >= characters.size()) return std::nullopt;
    field.copy(characters.data(), field.size());
    // A column usually has one pattern, so the last match is tried first.
    for (std::size_t i = 0; i < patterns.size(); ++i, last_ = (last_ + 1) % patterns.size()) {
      const Pattern& pattern = patterns[last_];
      if ((pattern.order != any && pattern.order != order_) || field.size() < pattern.min_size) {
        continue;
      }
      if (const auto seconds = parse_pattern({characters.data(), field.size()}, pattern.format)) {
        return seconds;
      }
    }
    return std::nullopt;
  }

  /// Returns the year of the last parsed date if it had two digits.
  std::optional<int> get_short_year() const { return short_year_; }

 private:
  struct Pattern {
    const char* format;
    DateOrder order;
    std::size_t min_size;  // which tells it from a version number or a code, such as 1.2.10
  };

  static constexpr auto day = DateOrder::day_first;
  static constexpr auto month = DateOrder::month_first;
  static constexpr auto any = DateOrder::unknown;
  static constexpr auto patterns = std::to_array<Pattern>({
      {"%Y-%m-%d", any, 0},      {"%Y/%m/%d", any, 0},
      {"%Y.%m.%d", any, 0},      {"%Y-%b-%d", any, 0},
      {"%d %b %Y", any, 0},      {"%d %b %y", any, 0},
      {"%d-%b-%Y", any, 0},      {"%d-%b-%y", any, 0},
      {"%d/%b/%Y", any, 0},      {"%d/%b/%y", any, 0},
      {"%b %d, %Y", any, 0},     {"%b %d, %y", any, 0},
      {"%b %d %Y", any, 0},      {"%b-%d-%Y", any, 0},
      {"%b-%d-%y", any, 0},      {"%a, %d %b %Y", any, 0},
      {"%A, %b %d, %Y", any, 0}, {"%b %Y", any, 0},
      {"%b-%Y", any, 0},         {"%b-%y", any, 6},
      {"%Y-%b", any, 0},         {"%Y-%m", any, 7},
      {"%Y/%m", any, 7},         {"%m/%Y", any, 6},
      {"%m-%Y", any, 7},         {"%d/%m/%Y", day, 0},
      {"%m/%d/%Y", month, 0},    {"%d-%m-%Y", day, 0},
      {"%m-%d-%Y", month, 0},    {"%d.%m.%Y", day, 0},
      {"%m.%d.%Y", month, 0},    {"%d/%m/%y", day, 0},
      {"%m/%d/%y", month, 0},    {"%d-%m-%y", day, 6},
      {"%m-%d-%y", month, 6},    {"%d.%m.%y", day, 8},
      {"%m.%d.%y", month, 8},    {"", any, 0},
  });

  /// Returns the end of the match, or null. Month names are English in any locale.
  static const char* scan_pattern(const char* begin, const char* format, std::tm& fields) {
    static auto* const c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    return strptime_l(begin, format, &fields, c_locale);
  }

  static std::optional<double> compute_midnight(int year, int month_number, int day_number) {
    const std::chrono::year_month_day date{
        std::chrono::year(year), std::chrono::month(month_number), std::chrono::day(day_number)};
    // strptime's %Y also accepts two digits.
    if (!date.ok() || year < 1000) return std::nullopt;
    return seconds_a_day * double(std::chrono::sys_days(date).time_since_epoch().count());
  }

  /// The fast path, for YYYY-MM-DD with an optional hh:mm:ss.
  [[gnu::hot]] static std::optional<double> parse_iso_date(std::string_view field) {
    if ((field.size() != 10 && field.size() != 19) || field[4] != '-' || field[7] != '-') return {};
    bool is_valid = true;
    const auto parse_digits = [&] [[gnu::always_inline]] (std::size_t index, int max_value) {
      const int value = 10 * (field[index] - '0') + (field[index + 1] - '0');
      is_valid =
          is_valid && is_digit(field[index]) && is_digit(field[index + 1]) && value <= max_value;
      return is_valid ? value : 0;
    };
    const auto midnight = compute_midnight(100 * parse_digits(0, 99) + parse_digits(2, 99),
                                           parse_digits(5, 12), parse_digits(8, 31));
    int seconds = 0;
    if (field.size() == 19) {
      if ((field[10] != ' ' && field[10] != 'T') || field[13] != ':' || field[16] != ':') return {};
      seconds = 3600 * parse_digits(11, 23) + 60 * parse_digits(14, 59) + parse_digits(17, 59);
    }
    return is_valid && midnight ? std::optional(*midnight + seconds) : std::nullopt;
  }

  /// A zero byte must follow `field`.
  std::optional<double> parse_pattern(std::string_view field, const char* format) {
    std::tm fields{};
    fields.tm_mday = 1;
    fields.tm_year = 70;
    const char* end = field.data() + field.size();
    const char* stop = scan_pattern(field.data(), format, fields);
    if (stop == nullptr) return std::nullopt;
    int year = fields.tm_year + 1900;
    const bool has_short_year = std::string_view(format).ends_with('y');
    if (has_short_year && !is_digit(stop[-2])) return std::nullopt;
    if (has_short_year) year = min_year_ + (year % 100 - min_year_ % 100 + 100) % 100;
    const auto midnight = compute_midnight(year, fields.tm_mon + 1, fields.tm_mday);
    const bool has_date = stop != field.data();
    if (!midnight || (stop != end && has_date && *stop != 'T' && *stop != ' ' && *stop != ',')) {
      return std::nullopt;
    }
    const auto time = stop == end ? 0.0 : parse_time({stop + Index(has_date), end});
    if (time && has_short_year) short_year_ = year % 100;
    return time ? std::optional(*midnight + *time) : std::nullopt;
  }

  static std::optional<double> parse_time(std::string_view field) {
    const bool has_meridiem = field.ends_with('M') || field.ends_with('m');
    const char* end = field.data() + field.size();
    std::tm fields{};
    const char* stop =
        scan_pattern(field.data(), has_meridiem ? "%I:%M:%S %p" : "%H:%M:%S", fields);
    if (stop == nullptr)
      stop = scan_pattern(field.data(), has_meridiem ? "%I:%M %p" : "%H:%M", fields);
    if (stop == nullptr) return std::nullopt;
    double fraction = 0;
    if (*stop == '.' || *stop == ',') stop = scan_number(stop, end, *stop, fraction);
    const auto zone = trimmed({stop, end});
    const bool is_utc = zone.empty() || zone == "Z" || zone == "UTC" || zone == "GMT";
    if (fraction >= 1 || (!is_utc && scan_pattern(zone.data(), "%z", fields) != end)) {
      return std::nullopt;
    }
    return 3600 * fields.tm_hour + 60 * fields.tm_min + fields.tm_sec - fields.tm_gmtoff + fraction;
  }

  DateOrder order_;
  int min_year_;
  std::size_t last_ = 0;
  std::optional<int> short_year_;
};

inline bool is_date(std::string_view field) {
  // strptime is slow to reject month names, and a header may have thousands of fields.
  constexpr std::string_view prefixes =
      " jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun ";
  if (field.find_first_of("-/.: ") == npos || std::ranges::none_of(field, is_digit) ||
      (!is_digit(field[0]) && !prefixes.contains(' ' + lower_case(field.substr(0, 3)) + ' '))) {
    return false;
  }
  return DateParser({DateOrder::day_first}).parse_date(field) ||
         DateParser({DateOrder::month_first}).parse_date(field);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
