#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "layerwise/selection/criterion.hpp"
#include "layerwise/selection/trial.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The layers that one trial adds to a Stage: its own, followed by those used only for scoring.
class Candidate {
 public:
  Candidate(AnyStack own, const AnyStack& top, Index seed, std::span<const Index> snapshots)
      : layers_(std::move(own)), own_(layers_.size()), snapshots_(snapshots) {
    layers_.add(top);
    Index seeded = 0;
    change_options(layers_, [&](const std::string& path, Fields::Scalar& value) {
      if (path.ends_with(".seed") && value == Fields::Scalar(Index{0})) value = seed + seeded++;
    });
    if (snapshots.empty()) return;
    for (Index index = 0; index < own_; ++index) {
      if (trains_in_one_run(layers_.layer(index))) snapshot_layer_ = index;
    }
    stop_at(snapshots.back());
  }

  const AnyStack& layers() const { return layers_; }

  AnyStack own_layers() const {
    AnyStack own;
    for (Index index = 0; index < own_; ++index) own.add(layers_.layer(index));
    return own;
  }

  // Sets the options with which a plain `fit` reproduces the snapshot at `epochs`.
  void stop_at(std::optional<Index> epochs) {
    if (!snapshot_layer_ || !epochs) return;
    change_options(
        layers_.layer(*snapshot_layer_), [&](const std::string& path, Fields::Scalar& value) {
          if (path == "training.epochs") value = *epochs;
          if (path != "training.schedule") return;
          const auto schedule = std::get<std::string>(value);
          if (schedule != "automatic" && schedule != "constant") {
            throw InvalidOption("the schedule is ", schedule, "; allowed with snapshots: constant");
          }
          value = std::string("constant");
        });
  }

  // Scores each snapshot on all folds, and stops early if the best score so far is below that
  // snapshot's threshold.
  void score(const Criterion& criterion, std::vector<Stage> stages,
             const std::vector<double>& thresholds, Trial& trial) const {
    if (!snapshot_layer_) {
      return record_score(trial, criterion,
                          [&](std::size_t fold) { return with_layers_from(stages[fold], 0); });
    }
    for (auto& stage : stages) {
      for (Index index = 0; index < *snapshot_layer_; ++index)
        stage.fit_and_add(layers_.layer(index));
    }
    std::vector<AnyLayer> in_training(stages.size(), layers_.layer(*snapshot_layer_));
    for (std::size_t s = 0; s < snapshots_.size(); ++s) {
      Run run;
      run.epochs = snapshots_[s] - (s > 0 ? snapshots_[s - 1] : 0);
      record_score(trial, criterion, [&](std::size_t fold) {
        auto& layer = in_training[fold];
        layer.continue_rows(stages[fold].training_rows(layer), run);
        stages[fold].features();
        Stage stage = stages[fold];
        stage.add(layer);
        return with_layers_from(stage, *snapshot_layer_ + 1);
      });
      const auto best = std::max_element(trial.scores.begin(), trial.scores.end());
      trial.epochs = snapshots_[best - trial.scores.begin()];
      if (s < thresholds.size() && *best < thresholds[s]) {
        trial.status = Trial::Status::dropped;
        return;
      }
    }
  }

 private:
  // False for a layer that trains on one set and then on another.
  static bool trains_in_one_run(AnyLayer& layer) {
    const TrainsOn where = layer.trains_on();
    return layer.can_continue() && options_of(layer).contains("training.epochs") &&
           where != TrainsOn::source_then_target && where != TrainsOn::target_then_source;
  }

  Stage with_layers_from(Stage stage, Index first) const {
    for (Index index = first; index < layers_.size(); ++index)
      stage.fit_and_add(layers_.layer(index));
    return stage;
  }

  static void record_score(Trial& trial, const Criterion& criterion,
                           const std::function<Stage(std::size_t)>& fit) {
    std::vector<double> scores;
    for (std::size_t fold = 0; fold < criterion.folds.size(); ++fold) {
      Stage stage = fit(fold);
      scores.push_back(criterion.folds[fold].score(stage));
    }
    const double score = criterion.combine(scores);
    if (!std::isfinite(score)) throw Error("the score is ", score, "; allowed: a finite number");
    trial.scores.push_back(score);
    trial.score = std::max(score, trial.score.value_or(score));
  }

  AnyStack layers_;
  Index own_;
  std::span<const Index> snapshots_;
  std::optional<Index> snapshot_layer_;  // the layer that is scored during training
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
