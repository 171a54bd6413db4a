#pragma once

#include <span>

#include "layerwise/core/rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Row indices split into mini-batches. Batch sizes differ by at most one, since a small last batch
/// would give a much noisier gradient.
class BatchList {
 public:
  BatchList(std::span<const Index> order, Index batch)
      : order_(order), count_(divide_up(rows(), batch)) {}

  Index rows() const { return std::ssize(order_); }
  Index count() const { return count_; }
  Index start(Index i) const { return i * (rows() / count_) + std::min(i, rows() % count_); }
  Selection operator[](Index i) const { return order_.subspan(start(i), start(i + 1) - start(i)); }

 private:
  std::span<const Index> order_;
  Index count_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
