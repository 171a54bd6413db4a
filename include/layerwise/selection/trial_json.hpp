#pragma once

#include <array>
#include <nlohmann/json.hpp>
#include <string>

#include "layerwise/selection/trial.hpp"

// A trial as one line of JSON, for the journal and for other processes.

namespace layerwise::inline LAYERWISE_ABI::detail {

inline constexpr std::array status_names{"finished", "dropped", "failed"};

// Serialises `value` on one line. Invalid UTF-8 in an error message is replaced.
inline std::string json_line(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

inline std::string trial_line(const Trial& trial) {
  nlohmann::json line{{"trial", trial.number},
                      {"depth", trial.depth},
                      {"seed", trial.seed},
                      {"stack", trial.stack},
                      {"options", nlohmann::json::object()},
                      {"status", status_names[static_cast<std::size_t>(trial.status)]},
                      {"scores", trial.scores},
                      {"seconds", trial.seconds}};
  if (trial.parent) line["parent"] = *trial.parent;
  if (trial.score) line["score"] = *trial.score;
  if (trial.epochs) line["epochs"] = *trial.epochs;
  if (!trial.score) line["error"] = trial.error;
  for (const auto& option : trial.options) {
    const auto put = [&]<class V>(const V& value) {
      if constexpr (!std::same_as<V, std::monostate>) line["options"][option.first] = value;
    };
    std::visit(put, option.second);
  }
  return json_line(line);
}

inline Fields::Scalar scalar_of(const nlohmann::json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<Index>();
  if (value.is_number()) return value.get<double>();
  return value.get<std::string>();
}

// Throws a std::exception if the line is not a trial.
inline Trial parse_trial(const std::string& json) {
  const auto line = nlohmann::json::parse(json);
  const auto status = line.at("status").get<std::string>();
  const auto* known = std::find(status_names.begin(), status_names.end(), status);
  if (known == status_names.end()) throw Error("its status is not finished, dropped or failed");
  Trial trial{.number = line.at("trial").get<Index>(),
              .depth = line.at("depth").get<Index>(),
              .seed = line.at("seed").get<Index>(),
              .stack = line.at("stack").get<std::string>(),
              .status = static_cast<Trial::Status>(known - status_names.begin()),
              .scores = line.at("scores").get<std::vector<double>>(),
              .seconds = line.at("seconds").get<double>()};
  if (line.contains("parent")) trial.parent = line.at("parent").get<Index>();
  if (line.contains("epochs")) trial.epochs = line.at("epochs").get<Index>();
  if (trial.status == Trial::Status::failed) {
    trial.error = line.at("error").get<std::string>();
  } else {
    trial.score = line.at("score").get<double>();
  }
  for (const auto& option : line.at("options").items()) {
    trial.options[option.key()] = scalar_of(option.value());
  }
  return trial;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
