#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "layerwise/core/function_ref.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Rollback log, which gives a call the strong exception guarantee. Each value is saved just before
// it changes, and restored into its original memory, so that parameter views stay valid.
class RollbackLog {
 public:
  // Runs `change`. If it throws, restores the saved values in reverse order, and rethrows.
  [[gnu::noinline]] static void run_transaction(FunctionRef<void(RollbackLog&)> change) {
    RollbackLog rollback_log;
    try {
      change(rollback_log);
    } catch (...) {
      std::for_each(rollback_log.steps_.rbegin(), rollback_log.steps_.rend(),
                    [](auto& step) { step->restore(); });
      throw;
    }
  }

  // Registers a function that undoes a change.
  [[gnu::noinline]] void add(std::function<void()> undo) {
    steps_.push_back(std::make_unique<UndoFunction>(std::move(undo)));
  }

  // Saves a copy of a value that will be modified in place.
  template <std::copyable Value>
  void save_copy(Value& value) {
    if (!has_backup(&value)) adopt_step(new Backup<Value>(value, false));
  }

  // For a value that may be reallocated: moves it to a backup, and leaves a copy to be modified.
  template <std::copyable Value>
  void move_to_backup(Value& value) {
    if (has_backup(&value)) return;
    auto* backup = new Backup<Value>(value, true);
    adopt_step(backup);
    backed_up_.push_back(&value);
    std::swap(value, backup->saved);
  }

  bool has_backup(const void* value) const { return std::ranges::contains(backed_up_, value); }

 private:
  struct UndoStep {
    virtual ~UndoStep() = default;
    virtual void restore() = 0;
  };

  struct UndoFunction final : UndoStep {
    explicit UndoFunction(std::function<void()> given) : function(std::move(given)) {}
    void restore() override { function(); }

    std::function<void()> function;
  };

  template <class Value>
  struct Backup final : UndoStep {
    Backup(Value& given, bool moves) : value(&given), saved(given), is_moved(moves) {}
    void restore() override { is_moved ? void(*value = std::move(saved)) : void(*value = saved); }

    Value* value;
    Value saved;
    bool is_moved;
  };

  // Takes ownership of `step`. A raw pointer avoids one unique_ptr instantiation per layer type.
  [[gnu::noinline]] void adopt_step(UndoStep* step) {
    std::unique_ptr<UndoStep> owned(step);
    steps_.push_back(std::move(owned));
  }

  std::vector<std::unique_ptr<UndoStep>> steps_;
  std::vector<const void*> backed_up_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
