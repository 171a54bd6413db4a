#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "layerwise/layers/any_stack.hpp"
#include "layerwise/report/search_charts.hpp"
#include "layerwise/selection/trial.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::report {

// Returns layer labels by type, such as "DAE" and "DAE 2", since positions differ between stacks.
inline std::vector<std::string> kinds_in(const std::string& stack) {
  std::vector<std::string> kinds;
  std::map<std::string, int> seen;
  const auto names =
      is_instance_of(stack, "Stack") ? split_template_arguments(stack) : std::vector{stack};
  for (const auto& name : names) {
    const auto kind = !name.contains(',') ? name : name.substr(0, name.find('<'));
    kinds.push_back(++seen[kind] > 1 ? text(kind, ' ', seen[kind]) : kind);
  }
  return kinds;
}

inline ReportedTrial::Value shown(const Fields::Scalar& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* count = std::get_if<Index>(&value)) return double(*count);
  if (const auto* number = std::get_if<double>(&value)) return *number;
  return std::get<std::string>(value);
}

// Adds the layer types that only some trials have, as one more option.
inline void add_layers(const std::vector<std::vector<std::string>>& kinds, Trials& trials) {
  std::map<std::string, Index> uses;
  Index built = 0;
  for (const auto& stack : kinds) {
    if (stack != std::vector<std::string>{""}) ++built;  // a draw that threw has no name
    for (const auto& kind : stack) ++uses[kind];
  }
  for (std::size_t t = 0; t < trials.size(); ++t) {
    std::string list;
    for (const auto& kind : kinds[t]) {
      if (uses[kind] < built) list += (list.empty() ? "" : ", ") + kind;
    }
    trials[t].options.emplace_back("further layers", list.empty() ? "none" : list);
  }
}

inline void remove_constants(Trials& trials) {
  std::map<std::string, std::set<ReportedTrial::Value>> taken;
  for (const auto& trial : trials) {
    for (const auto& option : trial.options) taken[option.first].insert(option.second);
  }
  for (auto& trial : trials) {
    std::erase_if(trial.options, [&](auto& option) { return taken[option.first].size() < 2; });
  }
}

}  // namespace detail::report

/// Converts `trials` for `Report::add_search`, keeping the options that vary, except seeds.
inline std::vector<ReportedTrial> reported(const std::vector<Trial>& trials) {
  using Outcome = ReportedTrial::Outcome;
  std::vector<ReportedTrial> result;
  std::vector<std::vector<std::string>> kinds;
  for (const auto& trial : trials) {
    auto& entry = result.emplace_back(ReportedTrial{trial.score.value_or(NAN)});
    if (trial.status == Trial::Status::dropped) entry.outcome = Outcome::dropped;
    if (trial.status == Trial::Status::failed) entry.outcome = Outcome::failed;
    const auto& layers = kinds.emplace_back(detail::report::kinds_in(trial.stack));
    for (const auto& [path, value] : trial.options) {
      if (path.ends_with(".seed")) continue;
      const auto name = layers.at(std::stoul(path)) + ' ' + path.substr(path.find('.') + 1);
      entry.options.emplace_back(name, detail::report::shown(value));
    }
    if (trial.epochs) entry.options.emplace_back("best epoch", double(*trial.epochs));
  }
  detail::report::add_layers(kinds, result);
  detail::report::remove_constants(result);
  return result;
}

}  // namespace layerwise::inline LAYERWISE_ABI
