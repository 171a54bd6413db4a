#pragma once

#include <memory>
#include <span>
#include <vector>

#include "layerwise/core/rows.hpp"
#include "layerwise/kernels/linalg/gemm_operand.hpp"
#include "layerwise/kernels/parallel/threads.hpp"
#include "layerwise/kernels/train/training.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Whether this program can train in bfloat16 on this processor.
LAYERWISE_ONCE bool has_bfloat16();

namespace detail {

// The axis of a block along which threads divide an element-wise operation.
enum class Partition { rows, columns };

// How threads divide a matrix product. With the last two, the right operand is a weight matrix, of
// which each thread reads the columns that it updates, so that they stay in its cache.
enum class GemmPartition { rows, columns, inner };

// The operations that all training is built on. The backend owns the threads: the caller is one
// thread, and each operation is complete when it returns. Results depend on the thread count, but
// not on timing.
template <Real T>
class Backend {
 public:
  // Computes a rectangle of rows and columns, and returns its contribution to a sum.
  using Kernel = FunctionRef<double(const Worker&, Range, Range)>;
  using Terms = std::span<const Block<const T>>;

  explicit Backend(int max_threads = 1);
  ~Backend();
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  // Chooses the operands' precision for batches of `rows` rows of `work` multiply-adds each. Throws
  // InvalidOption if `precision` requires bfloat16 and it is unavailable.
  void set_precision(Precision precision, Index rows, double work);
  bool uses_bfloat16() const { return uses_bfloat16_; }

  // Runs `job` with the threads reserved and denormals flushed. Otherwise operations are serial.
  void run_with_threads(FunctionRef<void()> job);
  int thread_count() const { return team_ != nullptr ? team_->size() : 1; }

  // Calls `task` once for each rank, in any order. It must not call operations of this backend,
  // except those that take its Worker.
  void run_tasks(FunctionRef<void(const Worker&)> task);

  // Runs `kernel` on each thread's part of a `rows` x `cols` rectangle. Returns the sum of its
  // results.
  double map(Index rows, Index cols, Partition partition, Kernel kernel);

  // Calls `task` on each thread's range of `count` rows.
  void map_rows(Index count, FunctionRef<void(Range)> task);

  void load_batch(const Rows<T>& x, Selection rows, Block<T> out);
  void copy(Block<const T> from, Block<T> to);

  // Computes out = blend.scale * a * b + blend.keep * out. The columns of the weights form `groups`
  // equal groups, each of which is partitioned separately.
  void gemm(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, GemmPartition partition,
            Blend blend = {}, Index groups = 1);

  // Within a task: calls `visit` on each tile of scale * a * b while it is in cache. `visit` may
  // modify the same rectangle of `weights`.
  void gemm_by_tile(const Worker& worker, Block<const T> weights, GemmOperand<T> a,
                    GemmOperand<T> b, double scale, TileVisit<T> visit);

  // Within a task: as `multiply`, in full precision, skipping zeros where that is faster.
  void gemm_in_task(const Worker& worker, Block<T> out, GemmOperand<T> a, GemmOperand<T> b,
                    Blend blend);

  // Within a task: returns this rank's scratch block, whose values are unspecified.
  Block<T> get_scratch(const Worker& worker, Index rows, Index cols);

  // The reduction of per-thread results: writes the sum of a rectangle of `terms` to `out`, which
  // has that rectangle's shape, and may be part of the first term.
  static void reduce(Terms terms, Range rows, Range cols, Block<T> out);

  // Invalidates the bfloat16 copies of `weights`, which were modified outside `gemm_by_tile`.
  void invalidate(Block<const T> weights);

  // Returns `worker`'s range of `count` columns, in whole cache lines.
  static Range get_columns(const Worker& worker, Index count) {
    return worker.share(count, 64 / sizeof(T));
  }

  // Whether a weight matrix of `cols` columns gives each thread enough of them.
  bool splits_well(Index cols) const {
    return uses_bfloat16_ || thread_count() == 1 || cols >= 48 * thread_count();
  }

  // Calls `visit` on `worker`'s range of each of `groups` equal groups of `count` columns.
  static void for_each_group(const Worker& worker, Index count, Index groups,
                             FunctionRef<void(Range)> visit);

 private:
  struct ThreadState;

  void gemm_by_inner(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, Blend blend, Index groups);

  std::vector<ThreadState> threads_;
  std::vector<Block<const T>> partial_products_;
  Team* team_ = nullptr;
  bool uses_bfloat16_ = false;
};

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/backend/backend.ipp"
#endif
