#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/core/function_ref.hpp"
#include "layerwise/core/observer.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// An observer that keeps the loss of every epoch and its named terms, for a report's training
/// curves.
class TrainingLog {
 public:
  struct Epoch {
    Index number = 0;
    double loss = 0;
    std::optional<double> held_out_loss{};
    LossTermMap terms{};
  };

  struct Curve {
    std::string layer;
    Index position = 0;
    std::vector<Epoch> epochs{};
    std::vector<StepRecord> steps{};  // kept only if the layer logs terms
  };

  /// Returns one curve per training run from scratch.
  const std::vector<Curve>& curves() const { return curves_; }

  void on_epoch(const Progress& now) {
    const auto is_later = [&](const Curve& curve) {
      return curve.epochs.empty() || curve.epochs.back().number < now.epoch;
    };
    find_curve(now, is_later).epochs.push_back({now.epoch, now.loss, now.held_out_loss, now.terms});
  }

  void on_steps(const Progress& now) {
    if (now.terms.empty() || now.recent_steps.empty()) return;
    const auto is_later = [&](const Curve& curve) {
      return curve.steps.empty() || curve.steps.back().index < now.recent_steps.front().index;
    };
    find_curve(now, is_later).steps.append_range(now.recent_steps);
  }

 private:
  // Returns the layer's last curve if `now` continues it, or else a new one.
  Curve& find_curve(const Progress& now, FunctionRef<bool(const Curve&)> is_continued) {
    const auto last = std::find_if(curves_.rbegin(), curves_.rend(), [&](const Curve& known) {
      return known.position == now.position && known.layer == now.layer;
    });
    if (last != curves_.rend() && is_continued(*last)) return *last;
    return curves_.emplace_back(now.layer, now.position);
  }

  std::vector<Curve> curves_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
