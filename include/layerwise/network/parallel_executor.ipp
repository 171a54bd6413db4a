#pragma once

#include <algorithm>

#include "layerwise/network/parallel_executor.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

template <Real T>
ParallelNetworkExecutor<T>::ParallelNetworkExecutor(const ModuleChain<T>& chain,
                                                    std::vector<Index> retained_values,
                                                    bool needs_input_gradient, bool has_backward)
    : chain_(chain),
      retained_values_(std::move(retained_values)),
      needs_input_gradient_(needs_input_gradient),
      has_backward_(has_backward),
      values_(chain.size() + 1),
      slopes_(values_.size()) {
  for (Index i = 0; i < chain.size(); ++i) {
    const bool by_units = chain.splits_units(i);
    if (i == 0 || (by_units && chain[i].is_dense) || by_units != segments_.back().by_units) {
      segments_.push_back({{i, i}, by_units});
      retained_values_.push_back(i);
    }
    ++segments_.back().stages.end;
  }
  retained_values_.push_back(chain.size());
}

template <Real T>
Block<T> ParallelNetworkExecutor<T>::start(Index rows) {
  rows_ = rows;
  const auto resize = [&](std::vector<Buffer<T>>& buffers, Index i) {
    buffers[i].resize(rows, chain_.shape(i).size());
  };
  for (const Index i : retained_values_) resize(values_, i);
  for (const auto& [stages, by_units] : segments_) {
    for (Index i = stages.begin; by_units && i < stages.end; ++i) resize(values_, i);
    if (has_backward_) resize(slopes_, stages.end);
  }
  if (needs_input_gradient_) resize(slopes_, 0);
  return value(0);
}

// Calls task(executor, rows) for each thread's executor and range of rows, which may be empty.
template <Real T>
void ParallelNetworkExecutor<T>::for_each_executor(Backend<T>& backend, ExecutorTask task) {
  backend.run_tasks(
      [&](const Worker& worker) { task(executors_[worker.rank()], worker.share(rows_)); });
}

// Calls task(executor, rows, units) on each thread's units, in chunks of rows that stay in cache
// across `stages`.
template <Real T>
void ParallelNetworkExecutor<T>::for_each_tile(Backend<T>& backend, Range stages, TileTask task) {
  backend.map(rows_, chain_.shape(stages.end).size(), Partition::columns,
              [&](const Worker& worker, Range all_rows, Range units) {
                for_each_chunk(all_rows, divide_up(4096, units.size()),
                               [&](Range rows) { task(executors_[worker.rank()], rows, units); });
                return 0.0;
              });
}

template <Real T>
Pass<T>& ParallelNetworkExecutor<T>::get_tile_pass(NetworkExecutor<T>& executor, Index stage,
                                                   Range rows, Range units) {
  auto& pass = executor.pass(stage);
  pass.first_row = first_row_ + rows.begin;
  pass.first_column = units.begin;
  pass.in = value(stage).row_range(rows).col_range(units);
  return pass;
}

// Replaces each thread's `sums` for `stage` by the total over all threads and processes.
template <Real T>
void ParallelNetworkExecutor<T>::total_sums(Backend<T>& backend, Index stage,
                                            std::vector<double> Pass<T>::* sums) {
  auto& total = executors_[0].pass(stage).*sums;
  for (int rank = 1; rank < backend.thread_count(); ++rank) {
    std::ranges::transform(total, executors_[rank].pass(stage).*sums, total.begin(), std::plus{});
  }
  if (batch_.communicator != nullptr) batch_.communicator->sum(total);
  for (int rank = 1; rank < backend.thread_count(); ++rank)
    executors_[rank].pass(stage).*sums = total;
}

template <Real T>
std::span<const Block<const T>> ParallelNetworkExecutor<T>::get_thread_gradients(
    Backend<T>& backend, Index array) {
  thread_gradients_.clear();
  for (int rank = 0; rank < backend.thread_count(); ++rank)
    thread_gradients_.push_back(executors_[rank].gradient(array));
  return thread_gradients_;
}

template <Real T>
void ParallelNetworkExecutor<T>::forward(Backend<T>& backend, BatchContext batch, Index first_row) {
  batch.bfloat16 = backend.uses_bfloat16();
  batch_ = batch;
  first_row_ = first_row;
  while (std::ssize(executors_) < backend.thread_count()) {
    executors_.emplace_back(chain_, has_backward_, retained_values_, needs_input_gradient_);
  }
  for_each_executor(backend, [&](NetworkExecutor<T>& executor, Range rows) {
    executor.start(rows.size());
    executor.join(batch_, first_row_ + rows.begin);
  });
  for (const auto& [stages, by_units] : segments_) {
    by_units ? forward_by_units(backend, stages) : forward_by_rows(backend, stages);
  }
}

template <Real T>
void ParallelNetworkExecutor<T>::forward_by_rows(Backend<T>& backend, Range stages) {
  for_each_executor(backend, [&](NetworkExecutor<T>& executor, Range rows) {
    copy(value(stages.begin).row_range(rows), executor.value(stages.begin));
  });
  executors_[0].for_each_forward_segment(stages, [&](Range segment) {
    for_each_executor(backend,
                      [&](NetworkExecutor<T>& executor, Range) { executor.run_forward(segment); });
    if (executors_[0].gathers_after(segment)) total_sums(backend, segment.end, &Pass<T>::sums);
  });
  for_each_executor(backend, [&](NetworkExecutor<T>& executor, Range rows) {
    for (Index i = stages.begin + 1; i <= stages.end; ++i) {
      if (values_[i].cols() > 0) copy(executor.value(i), value(i).row_range(rows));
    }
  });
}

template <Real T>
void ParallelNetworkExecutor<T>::forward_by_units(Backend<T>& backend, Range stages) {
  if (rows_ == 0) return;
  const Index dense = stages.begin;
  const auto& arrays = executors_[0].pass(dense).arrays;
  backend.gemm(value(dense + 1), value(dense), arrays[0], GemmPartition::columns);
  for_each_tile(backend, stages, [&](NetworkExecutor<T>& executor, Range rows, Range units) {
    if (arrays.size() > 1)
      add_bias(value(dense + 1).row_range(rows).col_range(units), arrays[1].col_range(units));
    for (Index i = dense + 1; i < stages.end; ++i) {
      auto& pass = get_tile_pass(executor, i, rows, units);
      pass.out = value(i + 1).row_range(rows).col_range(units);
      chain_[i].forward(pass);
    }
  });
}

template <Real T>
void ParallelNetworkExecutor<T>::backward(const Step<T>& step, const Update<T>& update,
                                          ModuleChain<T>& chain, double decay) {
  for (Index s = std::ssize(segments_) - 1; s >= 0; --s) {
    const auto [stages, by_units] = segments_[s];
    if (by_units) {
      backward_by_units(step, stages, update, chain, decay);
      continue;
    }
    backward_by_rows(step.backend(), stages);
    for (Index a = chain.first_array(stages.begin); a < chain.first_array(stages.end); ++a) {
      auto& array = chain.arrays()[a];
      if (!array.trains || array.is_average) continue;
      update.reduce(array.parameter, get_thread_gradients(step.backend(), a),
                    array.shape.size() == 2 ? decay : 0);
    }
  }
}

template <Real T>
void ParallelNetworkExecutor<T>::backward_by_rows(Backend<T>& backend, Range stages) {
  for_each_executor(backend, [&](NetworkExecutor<T>& executor, Range rows) {
    executor.clear_gradients(stages);
    if (executor.needs_slope(stages.end))
      copy(slopes_[stages.end].view().row_range(rows), executor.slope(stages.end));
  });
  executors_[0].for_each_backward_segment(stages, [&](Range segment) {
    for_each_executor(backend,
                      [&](NetworkExecutor<T>& executor, Range) { executor.run_backward(segment); });
    if (executors_[0].gathers_before(segment))
      total_sums(backend, segment.begin - 1, &Pass<T>::back_sums);
  });
  if (!executors_[0].needs_slope(stages.begin)) return;
  for_each_executor(backend, [&](NetworkExecutor<T>& executor, Range rows) {
    copy(executor.slope(stages.begin), slopes_[stages.begin].view().row_range(rows));
  });
}

// Back-propagates in place from the segment's output to its Dense's pre-activations.
template <Real T>
void ParallelNetworkExecutor<T>::backward_elementwise(Backend<T>& backend, Range stages) {
  if (stages.size() == 1) return;
  for_each_tile(backend, stages, [&](NetworkExecutor<T>& executor, Range rows, Range units) {
    for (Index i = stages.end - 1; i > stages.begin; --i) {
      auto& pass = get_tile_pass(executor, i, rows, units);
      pass.out_gradient = pass.in_gradient =
          slopes_[stages.end].view().row_range(rows).col_range(units);
      chain_[i].backward(pass);
    }
  });
}

template <Real T>
void ParallelNetworkExecutor<T>::backward_by_units(const Step<T>& step, Range stages,
                                                   const Update<T>& update, ModuleChain<T>& chain,
                                                   double decay) {
  const Index dense = stages.begin;
  if (rows_ == 0 || !executors_[0].needs_slope(stages.end)) return;
  backward_elementwise(step.backend(), stages);
  const auto deltas = slopes_[stages.end].view();
  auto* arrays = &chain.arrays()[chain[dense].first_array];
  if (executors_[0].needs_slope(dense))
    step.down(deltas, arrays[0].parameter.view(), slopes_[dense].view());
  if (!arrays[0].trains) return;
  update.product(arrays[0].parameter, value(dense), deltas, decay);
  if (chain[dense].plan.arrays.size() > 1) update.sum(arrays[1].parameter, deltas);
}

template <Real T>
void ParallelNetworkExecutor<T>::update_running_averages(Backend<T>& backend, ModuleChain<T>& chain,
                                                         Index batches_seen) {
  const T momentum = std::max(T(0.1), 1 / T(batches_seen + 1));
  for (Index a = 0; a < std::ssize(chain.arrays()); ++a) {
    auto& array = chain.arrays()[a];
    if (!array.is_average || array.is_constant || array.parameter.is_frozen) continue;
    const auto values = array.parameter.view();
    const auto sums = backend.get_scratch(Worker{}, 1, values.cols);
    Backend<T>::reduce(get_thread_gradients(backend, a), {0, 1}, {0, values.cols}, sums);
    if (batch_.communicator != nullptr) batch_.communicator->sum(std::span(sums.data, sums.cols));
    for_cells(values, [=, share = 1 / T(batch_.rows)](Cells<T> at) {
      at.store(values, at(values) + (at(sums) * share - at(values)) * momentum);
    });
  }
}

template <Real T>
void ParallelNetworkExecutor<T>::record_max_slopes(const Step<T>& step, Index dense,
                                                   Block<T> largest) {
  const auto segment =
      std::ranges::find(segments_, dense, [](const Segment& one) { return one.stages.begin; });
  const auto slopes = slopes_[segment->stages.end].view();
  fill(slopes, 1);
  backward_elementwise(step.backend(), segment->stages);
  step.on_units(slopes, [=](Cells<T> at) {
    at.store(largest.data, math::max(at.column(largest), math::abs(at(slopes))));
  });
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
