#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "layerwise/io/datasets/raw_rows.hpp"
#include "layerwise/io/datasets/saved_lists.hpp"
#include "layerwise/io/tables/dates.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Gives a column of dates or times its days from the median, and its position in each cycle that
/// the column spans twice. A cycle is one feature and not a circle of two, which clusters would
/// follow whether it meant anything or not. The days are clamped to the range at `learn`, so that a
/// row is no outlier just because time has passed. A column that closely follows an earlier one, as
/// delivery follows an order, also gets the days since that, which are not clamped.
class DateCode {
 public:
  using Dates = std::vector<std::vector<double>>;  // as in RawRows

  void learn(const std::vector<RawRows>& sets, Index column) {
    double first = HUGE_VAL;
    double last = -HUGE_VAL;
    bool has_times = false;
    Index rows = 0;
    Index missing_count = 0;
    std::vector<double> sample;
    for (const auto& set : sets) {
      rows += set.rows;
      Index known = 0;
      for (const double moment : set.dates[column]) {
        if (std::isnan(moment)) continue;
        if (known++ % (set.rows / 8192 + 1) == 0) sample.push_back(moment);
        first = std::min(first, moment);
        last = std::max(last, moment);
        has_times = has_times || std::fmod(moment - sample[0], seconds_a_day) != 0;
      }
      missing_count += set.rows - known;
    }
    median_ = median_of_known(sample);
    const bool is_time_of_day = first >= 0 && last < seconds_a_day;
    if (first <= last && !is_time_of_day) range_ = {first, last};
    learn_reference(sets, column);
    has_missing_indicator_ = needs_missing_indicator(missing_count, rows);
    for (Index c = has_times ? 0 : 1; c < std::ssize(cycles); ++c) {
      if (last - first >= 1.9 * cycles[c].days * seconds_a_day) cycles_.push_back(c);
    }
  }

  Index width() const {
    return 1 + std::ssize(cycles_) + Index(reference_ >= 0) + Index(has_missing_indicator_);
  }

  Index get_reference() const { return reference_; }

  /// Returns lazy rows that refer to this object and to `dates`.
  Rows<float> rows(const Dates& dates, Index column) const {
    return {std::ssize(dates[column]), width(),
            [this, &dates, column](Selection rows, Block<float> out) {
              for (Index r = 0; r < out.rows; ++r) write_row(dates, column, rows[r], out.row(r));
            }};
  }

  /// `titles` are those of all the date columns.
  void name_features(const std::vector<std::string>& titles, Index column,
                     std::vector<std::string>& names) const {
    const std::string& title = titles[column];
    names.push_back(title);
    for (const Index c : cycles_) names.push_back(text(title, ": ", cycles[c].name));
    if (reference_ >= 0) names.push_back(text(title, ": days since ", titles[reference_]));
    if (has_missing_indicator_) names.push_back(title + " is missing");
  }

  std::string summary() const {
    std::string line = "dates or times";
    for (const Index c : cycles_)
      line += text(c == cycles_[0] ? ", with the " : ", ", cycles[c].name);
    return line;
  }

  void describe(Fields& fields) {
    fields.learned("median", median_, at_least(-1e12).at_most(1e12));
    fields.learned("flags_gaps", has_missing_indicator_);
    if (fields.has("range_count", !range_.empty())) describe_list(fields, "range", range_);
    check_loaded(range_.empty() || (range_.size() == 2 && range_[0] <= range_[1]),
                 "a date range of a minimum and a maximum");
    if (fields.has("reference", reference_ >= 0)) {
      fields.learned("reference", reference_, at_least(0));
      fields.learned("median_interval", median_interval_, at_least(-1e12).at_most(1e12));
    }
    describe_list(fields, "cycles", cycles_);
    for (const Index c : cycles_) {
      check_loaded(c >= 0 && c < std::ssize(cycles), "a known date cycle index");
    }
  }

 private:
  struct Cycle {
    const char* name;
    double days;
  };

  static constexpr std::array<Cycle, 3> cycles{
      {{"time of day", 1}, {"day of the week", 7}, {"day of the year", 365}}};

  /// Returns the median of the values that are not NaN, and their mean absolute deviation from it.
  /// The deviation is NaN if there are too few values to judge it.
  static std::pair<double, double> measure_spread(std::vector<double> values) {
    constexpr Index min_value_count = 10;
    std::erase_if(values, [](double value) { return std::isnan(value); });
    const double median = median_of_known(values);
    double sum = 0;
    for (const double value : values) sum += std::abs(value - median);
    return {median, std::ssize(values) < min_value_count ? NAN : sum / double(values.size())};
  }

  /// Chooses the earlier column that leaves the least deviation, if that is at most half.
  void learn_reference(const std::vector<RawRows>& sets, Index column) {
    const auto measure_difference = [&](Index other) {
      std::vector<double> sample;
      for (const auto& set : sets) {
        for (Index row = 0; row < set.rows; row += set.rows / 1024 + 1) {
          sample.push_back(set.dates[column][row] - (other < 0 ? 0 : set.dates[other][row]));
        }
      }
      return measure_spread(std::move(sample));
    };
    double max_deviation = measure_difference(-1).second / 2;
    for (Index other = 0; other < column; ++other) {
      const auto [median, deviation] = measure_difference(other);
      if (!(deviation < max_deviation)) continue;
      max_deviation = deviation;
      reference_ = other;
      median_interval_ = median;
    }
  }

  void write_row(const Dates& dates, Index column, Index row, float* out) const {
    namespace chrono = std::chrono;
    double moment = dates[column][row];
    if (reference_ >= 0) {
      const double interval = moment - dates[reference_][row];
      out[1 + cycles_.size()] =
          float((std::isnan(interval) ? median_interval_ : interval) / seconds_a_day);
    }
    const bool is_missing_date = std::isnan(moment);
    if (is_missing_date) moment = median_;
    const double clamped = range_.empty() ? moment : std::clamp(moment, range_[0], range_[1]);
    *out++ = float((clamped - median_) / seconds_a_day);
    const double days = std::floor(moment / seconds_a_day);
    const chrono::sys_days day{chrono::days(Index(days))};
    const chrono::sys_days new_year(chrono::year_month_day(day).year() / chrono::January / 1);
    const std::array<double, cycles.size()> positions{moment / seconds_a_day - days,
                                                      double(chrono::weekday(day).iso_encoding()),
                                                      double((day - new_year).count() + 1)};
    for (const Index c : cycles_) *out++ = float(positions[c]);
    if (has_missing_indicator_) out[Index(reference_ >= 0)] = float(is_missing_date);
  }

  double median_ = 0;
  std::vector<double> range_;  // the first and last moment; empty if nothing is clamped
  Index reference_ = -1;       // the index of an earlier date column, or -1
  double median_interval_ = 0;
  bool has_missing_indicator_ = false;
  std::vector<Index> cycles_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
