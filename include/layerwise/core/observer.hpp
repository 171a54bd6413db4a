#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <typeinfo>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/labels.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The named terms of a loss, which a layer logs with `log_term`.
using LossTermMap = std::map<std::string, double>;

/// The result of one training step. The loss and its terms are means per row.
struct StepRecord {
  Index index = 0;  // number of earlier updates
  double rate = 0;
  double loss = 0;  // 0 for a layer that does not compute it in training, such as an RBM
  LossTermMap terms{};
};

/// The training status of one layer, as passed to observers.
struct Progress {
  std::string layer;
  Index position = 0;  // index of the layer in its stack
  Index epoch = 0;     // epochs completed since fit began
  Index epochs = 0;    // value of `epoch` when this call ends
  Index step = 0;      // steps completed in this call
  Index steps = 0;
  Index rows_per_epoch = 0;
  Index steps_per_epoch = 0;
  double rate = 0;
  double loss = 0;  // mean per row, over the epoch so far
  std::optional<double> held_out_loss{};
  Index epochs_since_best = 0;  // since the lowest held-out loss

  /// Lists the complete state of the layer and its optimiser, for checkpoints.
  std::function<void(Fields&)> describe{};
  /// Returns a hash of the training rows. It reads all of them.
  std::function<std::uint64_t()> hash_of_rows{};

  const void* object = nullptr;
  const std::type_info* type = nullptr;

  LossTermMap terms{};  // means per row, over the epoch so far
  /// In `on_steps`: every step since the last call.
  std::span<const StepRecord> recent_steps{};

  /// Returns the layer being trained, or null if its type is not `Layer`.
  template <class Layer>
  const Layer* layer_as() const {
    return type != nullptr && *type == typeid(Layer) ? static_cast<const Layer*>(object) : nullptr;
  }
};

/// The result of `on_epoch`: whether training continues.
enum class Verdict { proceed, stop };

/// A training callback. It defines any of `on_start`, `on_steps`, `on_epoch` and `on_finish`, or is
/// a callable, which acts as `on_epoch`. `on_epoch` may return a Verdict. SourceLabels and a
/// Communicator are passed in the same argument list; with the latter, the rows are this process's
/// shard.
template <class O>
concept Observer = !Input<O> && (
                                    std::invocable<O&, const Progress&> ||
                                    std::derived_from<std::remove_cvref_t<O>, Communicator> ||
                                    std::same_as<std::remove_cvref_t<O>, SourceLabels> ||
                                    requires(O& o, const Progress& p) { o.on_start(p); } ||
                                    requires(O& o, const Progress& p) { o.on_steps(p); } ||
                                    requires(O& o, const Progress& p) { o.on_epoch(p); } ||
                                    requires(O& o, const Progress& p) { o.on_finish(p); });

/// The context of one call of `fit`, `adapt` or `partial_fit`: its observers and overrides.
class Run {
 public:
  std::optional<Index> epochs;  // overrides the layer's own count
  Index position = 0;
  const Communicator* communicator = nullptr;  // non-null if the rows are sharded
  const SourceLabels* labels = nullptr;        // of the rows being trained on, or null

  Run() = default;
  // Out of line, to save compile time.
  [[gnu::noinline]] Run(const Run&) = default;
  [[gnu::noinline]] Run(Run&&) noexcept = default;
  [[gnu::noinline]] Run& operator=(const Run&) = default;
  [[gnu::noinline]] Run& operator=(Run&&) noexcept = default;
  [[gnu::noinline]] ~Run() = default;

  /// Registers an observer, which must outlive this object.
  template <Observer O>
  void watch(O& o) {
    using ProgressRef = const Progress&;
    if constexpr (std::derived_from<O, Communicator>) communicator = &o;
    if constexpr (std::same_as<std::remove_const_t<O>, SourceLabels>) labels = &o;
    if constexpr (requires(ProgressRef p) { o.on_start(p); }) {
      starts_.emplace_back([&o](ProgressRef p) { o.on_start(p); });
    }
    if constexpr (requires(ProgressRef p) { o.on_steps(p); }) {
      steps_.emplace_back([&o](ProgressRef p) { o.on_steps(p); });
    }
    if constexpr (requires(ProgressRef p) { o.on_epoch(p); }) {
      watch_epochs([&o](ProgressRef p) { return o.on_epoch(p); });
    } else if constexpr (std::invocable<O&, ProgressRef>) {
      watch_epochs([&o](ProgressRef p) { return o(p); });
    }
    if constexpr (requires(ProgressRef p) { o.on_finish(p); }) {
      finishes_.emplace_back([&o](ProgressRef p) { o.on_finish(p); });
    }
    if constexpr (requires { o.held_out_share(); }) {
      held_out_share_ = std::max(held_out_share_, o.held_out_share());
    }
  }

  /// Whether any observer has `on_start`, which may overwrite the whole layer from a checkpoint.
  bool watches_start() const { return !starts_.empty(); }
  double held_out_share() const { return held_out_share_; }
  void started(const Progress& progress) const { notify(starts_, progress); }
  void stepped(const Progress& progress) const { notify(steps_, progress); }
  void finished(const Progress& progress) const { notify(finishes_, progress); }

  Verdict ended_epoch(const Progress& progress) const {
    auto verdict = Verdict::proceed;
    for (const auto& hook : epochs_) {
      if (hook(progress) == Verdict::stop) verdict = Verdict::stop;
    }
    return verdict;
  }

 private:
  using Hooks = std::vector<std::function<void(const Progress&)>>;

  static void notify(const Hooks& hooks, const Progress& progress) {
    for (const auto& hook : hooks) hook(progress);
  }

  template <class Hook>
  void watch_epochs(Hook hook) {
    epochs_.emplace_back([hook](const Progress& progress) -> Verdict {
      if constexpr (std::is_void_v<decltype(hook(progress))>) {
        hook(progress);
        return Verdict::proceed;
      } else {
        return hook(progress);
      }
    });
  }

  Hooks starts_;
  Hooks steps_;
  Hooks finishes_;
  std::vector<std::function<Verdict(const Progress&)>> epochs_;
  double held_out_share_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI
