#pragma once

#include <optional>
#include <vector>

#include "layerwise/core/observer.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"
#include "layerwise/model/rollback_log.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

template <Real T>
double get_dense_bytes(const Rows<T>& x) {
  return double(x.rows()) * double(x.cols()) * sizeof(T);
}

// The arguments of one call of fit, partial_fit or adapt, as they reach one layer.
template <Real T>
struct FitRequest {
  Rows<T> rows;
  Run run;
  RollbackLog* rollback_log = nullptr;  // null if the caller handles rollback
  bool reinitialize = true;             // false to continue training
  std::vector<Rows<T>> targets{};       // those of `fit`, if a layer from here up trains on them

  std::optional<Index> producer_index{};  // index of the layer whose output `rows` is
  Index memory_budget = 0;                // maximum bytes for caching `rows`

  // If `output_budget` is positive, a layer may cache that many bytes to return its `output` for
  // `rows`, which saves the caller from computing it again.
  Index output_budget = 0;
  std::optional<Rows<T>> output{};

  // Saves a copy of `value` in the rollback log, before it is modified in place.
  void save_copy(std::copyable auto& value) const {
    if (rollback_log != nullptr) rollback_log->save_copy(value);
  }

  // As `save_copy`, before `value` may be reallocated.
  void move_to_backup(std::copyable auto& value) const {
    if (rollback_log != nullptr) rollback_log->move_to_backup(value);
  }

  // Materialises `rows` if they are a lower layer's lazy output, and fit the memory budget.
  [[gnu::noinline]] const Rows<T>& cache_rows() {
    if (!producer_index || !rows.is_on_demand()) return rows;
    if (get_dense_bytes(rows) > double(memory_budget)) return rows;
    Rows<T> cached(
        materialize(checked_when_read(rows, text("the output of layer ", *producer_index))));
    cached.copy_sets(rows);
    return rows = std::move(cached);
  }
};

// Trains `model` with `x` as both source and target.
template <Real T>
void train_alone(auto& model, const Rows<T>& x, const Run& run, bool reinitialize,
                 RollbackLog* rollback_log = nullptr) {
  FitRequest<T> request{x, run, rollback_log, reinitialize};
  model.handle_fit_request(request);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
