#pragma once

#include "layerwise/backend/backend.hpp"
#include "layerwise/backend/cpu/gemm_dispatcher.hpp"

namespace layerwise::inline LAYERWISE_ABI {

LAYERWISE_ONCE bool has_bfloat16() {
#ifdef LAYERWISE_ONEDNN
  return detail::OnednnProducts::supported();
#else
  return false;
#endif
}

namespace detail {

template <Real T>
struct alignas(64) Backend<T>::ThreadState {
  GemmDispatcher<T> dispatcher;
  Buffer<T> scratch;
  double sum = 0;
};

template <Real T>
Backend<T>::Backend(int max_threads) : threads_(max_threads), partial_products_(max_threads) {}

template <Real T>
Backend<T>::~Backend() = default;

template <Real T>
void Backend<T>::set_precision(Precision precision, Index rows, double work) {
  if (precision == Precision::float32) return;
  constexpr bool is_float = std::same_as<T, float>;
  // Below these sizes, converting the operands costs more than it saves.
  if (precision == Precision::fastest && (rows < 16 || double(rows) * work < 1e7)) return;
  uses_bfloat16_ = is_float && has_bfloat16();
  if (uses_bfloat16_) {
    for (auto& thread : threads_) thread.dispatcher.round_to_bfloat16();
  } else if (precision == Precision::bfloat16) {
#ifdef LAYERWISE_ONEDNN
    const char* reason = "this processor lacks AVX-512 BF16";
#else
    const char* reason = "this program was built without layerwise::onednn";
#endif
    throw InvalidOption("training.precision is bfloat16, but ",
                        is_float ? reason : "the layer computes in double",
                        "; allowed here: float32, fastest");
  }
}

template <Real T>
void Backend<T>::run_with_threads(FunctionRef<void()> job) {
  for (auto& thread : threads_) thread.dispatcher.forget_all();
  [[maybe_unused]] const FlushDenormals flush;
  Team team(int(threads_.size()));
  team_ = &team;
  try {
    job();
  } catch (...) {
    team_ = nullptr;
    throw;
  }
  team_ = nullptr;
}

template <Real T>
void Backend<T>::run_tasks(FunctionRef<void(const Worker&)> task) {
  team_ != nullptr ? team_->run(task, /*has_barriers=*/false) : task(Worker{});
}

template <Real T>
double Backend<T>::map(Index rows, Index cols, Partition partition, Kernel kernel) {
  run_tasks([&](const Worker& worker) {
    const bool by_rows = partition == Partition::rows;
    const Range row_range = by_rows ? worker.share(rows) : Range{0, rows};
    const Range col_range = by_rows ? Range{0, cols} : get_columns(worker, cols);
    const bool is_empty = (by_rows ? row_range : col_range).size() == 0;
    threads_[worker.rank()].sum = is_empty ? 0 : kernel(worker, row_range, col_range);
  });
  double total = 0;
  for (int rank = 0; rank < thread_count(); ++rank) total += threads_[rank].sum;
  return total;
}

template <Real T>
void Backend<T>::map_rows(Index count, FunctionRef<void(Range)> task) {
  run_tasks([&](const Worker& worker) {
    if (const Range rows = worker.share(count); rows.size() > 0) task(rows);
  });
}

template <Real T>
void Backend<T>::load_batch(const Rows<T>& x, Selection rows, Block<T> out) {
  map_rows(rows.size(), [&](Range range) { x.read(rows.part(range), out.row_range(range)); });
}

template <Real T>
void Backend<T>::copy(Block<const T> from, Block<T> to) {
  map_rows(from.rows, [&](Range rows) { detail::copy(from.row_range(rows), to.row_range(rows)); });
}

template <Real T>
void Backend<T>::gemm(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, GemmPartition partition,
                      Blend blend, Index groups) {
  if (partition == GemmPartition::inner) return gemm_by_inner(out, a, b, blend, groups);
  const Range inner{0, a.cols()};
  run_tasks([&](const Worker& worker) {
    if (partition == GemmPartition::rows) {
      const Range rows = worker.share(out.rows);
      return gemm_in_task(worker, out.row_range(rows), a.part(rows, inner), b, blend);
    }
    for_each_group(worker, out.cols, groups, [&](Range cols) {
      threads_[worker.rank()].dispatcher.by_weights(out.col_range(cols), a, b.part(inner, cols),
                                                    blend);
    });
  });
}

template <Real T>
void Backend<T>::gemm_by_inner(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, Blend blend,
                               Index groups) {
  run_tasks([&](const Worker& worker) {
    const auto sum = worker.rank() == 0 ? out : get_scratch(worker, out.rows, out.cols);
    partial_products_[worker.rank()] = sum;
    Blend local_blend{blend.scale, worker.rank() == 0 ? blend.keep : 0};
    if (get_columns(worker, a.cols() / groups).size() == 0) {
      return for_cells(sum, [=, keep = T(local_blend.keep)](Cells<T> at) {
        at.store(sum, keep == 0 ? Pack<T>(0) : at(sum) * keep);
      });
    }
    for_each_group(worker, a.cols(), groups, [&](Range inner) {
      threads_[worker.rank()].dispatcher.by_weights(sum, a.part({0, out.rows}, inner),
                                                    b.part(inner, {0, out.cols}), local_blend);
      local_blend.keep = 1;
    });
  });
  if (thread_count() == 1) return;
  map_rows(out.rows, [&](Range rows) {
    reduce(Terms(partial_products_).first(thread_count()), rows, {0, out.cols},
           out.row_range(rows));
  });
}

template <Real T>
void Backend<T>::gemm_by_tile(const Worker& worker, Block<const T> weights, GemmOperand<T> a,
                              GemmOperand<T> b, double scale, TileVisit<T> visit) {
  threads_[worker.rank()].dispatcher.update(weights, a, b, scale, visit);
}

template <Real T>
void Backend<T>::gemm_in_task(const Worker& worker, Block<T> out, GemmOperand<T> a,
                              GemmOperand<T> b, Blend blend) {
  if (out.rows > 0) threads_[worker.rank()].dispatcher.unrounded(out, a, b, blend);
}

template <Real T>
Block<T> Backend<T>::get_scratch(const Worker& worker, Index rows, Index cols) {
  return threads_[worker.rank()].scratch.resize(rows, cols);
}

template <Real T>
void Backend<T>::reduce(Terms terms, Range rows, Range cols, Block<T> out) {
  const auto get_term = [&](std::size_t i) { return terms[i].row_range(rows).col_range(cols); };
  if (terms.size() == 1) return detail::copy(get_term(0), out);
  for (std::size_t i = 1; i < terms.size(); ++i) {
    for_cells(out, [out, sum = i == 1 ? get_term(0) : out, term = get_term(i)](Cells<T> at) {
      at.store(out, at(sum) + at(term));
    });
  }
}

template <Real T>
void Backend<T>::invalidate(Block<const T> weights) {
  if (!uses_bfloat16_) return;
  for (auto& thread : threads_) thread.dispatcher.forget(weights);
}

template <Real T>
void Backend<T>::for_each_group(const Worker& worker, Index count, Index groups,
                                FunctionRef<void(Range)> visit) {
  const Index width = count / groups;
  const Range cols = get_columns(worker, width);
  for (Index g = 0; g < groups && cols.size() > 0; ++g) {
    visit({g * width + cols.begin, g * width + cols.end});
  }
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
