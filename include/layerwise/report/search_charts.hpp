#pragma once

#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "layerwise/report/chart.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The data of one search trial that a report shows.
struct ReportedTrial {
  enum class Outcome { scored, dropped, failed };
  using Value = std::variant<double, std::string>;

  double score = NAN;  // a dropped trial may have its last one
  std::vector<std::pair<std::string, Value>> options{};
  Outcome outcome = Outcome::scored;

  bool is_scored() const { return outcome == Outcome::scored && std::isfinite(score); }
};

/// Display options of `Report::add_search`. Dropped trials are plotted, but never count as best. At
/// n trials, the band spans the 5% to 95% quantiles of the best of n draws from all scores.
///
/// An option's axis is logarithmic if its values are powers of two, or crowd the low end of a
/// tenfold or wider range. A categorical option shows its first 24 values, and groups the rest.
struct SearchView {
  std::string heading = "Search";
  std::string score = "score";  // axis label
  bool higher_is_better = true;
};

namespace detail::report {

using Trials = std::vector<ReportedTrial>;

/// Returns the indices of the scored trials, best first.
inline std::vector<Index> ranking_of(const Trials& trials, const SearchView& view) {
  std::vector<Index> ranking;
  for (Index t = 0; t < std::ssize(trials); ++t) {
    if (trials[t].is_scored()) ranking.push_back(t);
  }
  std::stable_sort(ranking.begin(), ranking.end(), [&](Index a, Index b) {
    return view.higher_is_better ? trials[a].score > trials[b].score
                                 : trials[a].score < trials[b].score;
  });
  return ranking;
}

/// Returns the rank (0 is best, of `count`) that the best of `draws` samples with replacement
/// reaches with at least `probability`. All miss the top r with probability (1 - r / count)^draws.
inline Index rank_reached(Index count, Index draws, double probability) {
  const double share = 1 - std::pow(1 - probability, 1 / double(draws));
  return std::clamp<Index>(static_cast<Index>(std::ceil(share * double(count))) - 1, 0, count - 1);
}

inline Chart best_so_far(const Trials& trials, const SearchView& view) {
  const auto ranking = ranking_of(trials, view);
  Series band{"90% band", Mark::band, 7};
  Series best{"best so far", Mark::steps, 0};
  Series scored{"trial", Mark::dots, grey};
  Series dropped{"dropped", Mark::dots, pale_grey};
  double record = NAN;
  for (Index t = 0; t < std::ssize(trials); ++t) {
    const Point point{double(t), trials[t].score};
    if (trials[t].outcome == ReportedTrial::Outcome::dropped) dropped.points.push_back(point);
    if (trials[t].is_scored()) {
      scored.points.push_back(point);
      record = view.higher_is_better ? std::fmax(record, point.y) : std::fmin(record, point.y);
    }
    if (scored.points.empty()) continue;
    const auto reached = [&](double probability) {
      return trials[ranking[rank_reached(std::ssize(ranking), std::ssize(scored.points),
                                         probability)]]
          .score;
    };
    best.points.push_back({point.x, record});
    band.points.push_back({point.x, record, reached(0.95), reached(0.05)});
  }
  return {.title = "Best so far",
          .x_label = "trial",
          .y_label = view.score,
          .note =
              "The band holds the best of as many trials, drawn at random from these scores, "
              "9 times in 10. It cannot reach past the best that was seen.",
          .x_spacing = Spacing::whole,
          .series = {band, dropped, scored, best}};
}

inline std::string format_value(const ReportedTrial::Value& value) {
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return std::get<std::string>(value);
  return text(std::setprecision(*number == std::floor(*number) ? 16 : 4), *number);
}

/// The values of one option, each with its trial's index.
struct OptionValues {
  std::string name;
  std::vector<std::pair<Index, ReportedTrial::Value>> taken{};
};

inline std::vector<OptionValues> options_of(const Trials& trials) {
  std::vector<OptionValues> options;
  std::map<std::string, std::size_t> option_indices;
  for (Index t = 0; t < std::ssize(trials); ++t) {
    for (const auto& option : trials[t].options) {
      const auto inserted = option_indices.emplace(option.first, options.size());
      if (inserted.second) options.push_back({option.first});
      options[inserted.first->second].taken.emplace_back(t, option.second);
    }
  }
  return options;
}

// Chooses a logarithmic axis if the values are spread more evenly on one.
inline Spacing spacing_for(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return Spacing::linear;
  std::sort(values.begin(), values.end());
  const auto all = [&](auto test) { return std::all_of(values.begin(), values.end(), test); };
  const double low = values.front();
  const double high = values.back();
  if (low >= 1 && high >= 4 * low && all([](double v) { return v == std::exp2(std::ilogb(v)); })) {
    return Spacing::doubling;
  }
  if (low > 0 && high >= 10 * low && values[values.size() / 2] < 0.3 * high)
    return Spacing::logarithmic;
  return all([](double v) { return v == std::floor(v); }) ? Spacing::whole : Spacing::linear;
}

/// `winner` is the best trial's index.
inline Chart score_by_option(const Trials& trials, const OptionValues& option, Index winner,
                             const SearchView& view) {
  constexpr Index max_labels = 24;
  Chart chart{
      .title = view.score + " by " + option.name, .x_label = option.name, .y_label = view.score};
  chart.series = {
      {"dropped", Mark::dots, pale_grey}, {"trial", Mark::dots, 0}, {"best", Mark::dots, 1}};
  std::vector<double> numbers;
  for (const auto& entry : option.taken) {
    if (const auto* number = std::get_if<double>(&entry.second)) numbers.push_back(*number);
  }
  const bool numeric = numbers.size() == option.taken.size();
  if (numeric) chart.x_spacing = spacing_for(numbers);
  if (!numeric) std::swap(chart.x_label, chart.y_label);

  Index unscored = 0;
  for (const auto& entry : option.taken) {
    const ReportedTrial& trial = trials[entry.first];
    Point point{trial.score, trial.score};
    if (numeric) {
      point.x = std::get<double>(entry.second);
    } else {
      auto& words = chart.words;
      const auto word = format_value(entry.second);
      const Index lane =
          std::min<Index>(max_labels, std::find(words.begin(), words.end(), word) - words.begin());
      if (lane == std::ssize(words)) words.push_back(lane < max_labels ? word : "all others");
      point.y = double(lane);
    }
    if (trial.outcome == ReportedTrial::Outcome::failed || !std::isfinite(trial.score)) {
      ++unscored;
    } else {
      const Index rank = trial.is_scored() ? 1 : 0;
      chart.series[entry.first == winner ? 2 : rank].points.push_back(point);
    }
  }
  if (unscored > 0)
    chart.note =
        text("Not shown, for lack of a score: ", unscored, " of ", option.taken.size(), '.');
  return chart;
}

inline std::string leaders_table(const Trials& trials, const std::vector<Index>& ranking,
                                 const SearchView& view) {
  std::vector<std::vector<std::string>> rows{{"Trial", view.score, "Options"}};
  for (std::size_t i = 0; i < std::min<std::size_t>(5, ranking.size()); ++i) {
    std::string options;
    for (const auto& option : trials[ranking[i]].options) {
      options +=
          text(options.empty() ? "" : ", ", option.first, " = ", format_value(option.second));
    }
    rows.push_back(
        {text(ranking[i]), text(std::setprecision(4), trials[ranking[i]].score), options});
  }
  return table(rows);
}

inline std::string search_section(const Trials& trials, const SearchView& view) {
  const auto ranking = ranking_of(trials, view);
  const auto dropped = std::count_if(trials.begin(), trials.end(), [](const ReportedTrial& trial) {
    return trial.outcome == ReportedTrial::Outcome::dropped;
  });
  std::string html =
      element("h2", view.heading) +
      element("p", text("Trials: ", ranking.size(), " scored, ", dropped, " dropped, ",
                        std::ssize(trials) - std::ssize(ranking) - dropped, " failed."));
  if (ranking.empty()) return html;
  html += leaders_table(trials, ranking, view) + SvgRenderer(best_so_far(trials, view)).html();
  for (const auto& option : options_of(trials)) {
    html += SvgRenderer(score_by_option(trials, option, ranking[0], view)).html();
  }
  return html;
}

}  // namespace detail::report
}  // namespace layerwise::inline LAYERWISE_ABI
