#pragma once

#include <vector>

#include "layerwise/core/rows.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// This process's part of a batch in distributed training.
struct BatchPart {
  const Communicator* communicator = nullptr;  // null if the step has the whole batch
  const Index* batch_indices = nullptr;        // of its rows in the whole batch
  double share = 1;                            // its fraction of the batch's rows

  /// Maps a local position to the whole batch, so that a row's noise is independent of the
  /// sharding.
  template <Real T>
  Cells<T> in_batch(Cells<T> cells) const {
    if (batch_indices != nullptr) cells.row = batch_indices[cells.row];
    return cells;
  }
};

// Selects from a batch of global row indices those in this process's shard.
class BatchSplitter {
 public:
  template <Real T>
  Selection split(const Rows<T>& x, Selection batch) {
    const Shard& shard = x.shard();
    if (shard.communicator == nullptr) return batch;
    rows_.clear();
    batch_indices_.clear();
    for (Index i = 0; i < batch.size(); ++i) {
      const Index row = batch[i] - shard.first;
      if (row < 0 || row >= x.rows()) continue;
      rows_.push_back(row);
      batch_indices_.push_back(i);
    }
    part_ = {shard.communicator, batch_indices_.data(),
             double(rows_.size()) / double(batch.size())};
    return {rows_};
  }

  template <Real T>
  Selection whole(const Rows<T>& x, Selection batch) {
    part_ = {x.shard().communicator};
    return batch;
  }

  /// Describes the most recent batch.
  BatchPart part() const { return part_; }

 private:
  std::vector<Index> rows_;
  std::vector<Index> batch_indices_;
  BatchPart part_;
};

// Reads the global `rows` that are in this shard, and zero-fills the others, so that a sum over
// processes gives all of them.
template <Real T>
void read_local_rows(const Rows<T>& x, Selection rows, Block<T> out) {
  if (rows.size() == 0) return;
  if (x.shard().communicator == nullptr) return x.read(rows, out);
  fill(out, 0);
  BatchSplitter splitter;
  const Selection held = splitter.split(x, rows);
  if (held.size() == 0) return;
  Buffer<T> scratch;
  const auto block = x.block(held, scratch);
  for (Index r = 0; r < block.rows; ++r) {
    std::copy_n(block.row(r), block.cols, out.row(splitter.part().batch_indices[r]));
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
