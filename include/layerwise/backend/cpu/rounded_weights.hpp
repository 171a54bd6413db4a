#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "layerwise/backend/cpu/bfloat16_pairs.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// A per-thread cache of bfloat16 copies of weight slices, plain and transposed. The update
// refreshes a copy while each tile is in cache, so a step reads the weights only once. Stale copies
// are never returned.
class RoundedWeights {
 public:
  // Returns the current copy of `slice`, or nullopt, in which case the next update creates it.
  std::optional<PackedBfloat16> find(GemmOperand<float> slice) {
    for (auto& copy : copies_) {
      if (!same(copy.of.block, slice.block) || copy.of.transposed != slice.transposed) continue;
      if (copy.renewed < slice.rows() * slice.cols()) return {};
      return allocate_right_operand(slice, copy.storage);
    }
    copies_.push_back({slice, {}, 0});
    return {};
  }

  // Refreshes the copies of one updated tile of `slice`. An update calls it for every tile in
  // order.
  void renew(Block<const float> slice, Range rows, Range cols) {
    for (auto& copy : copies_) {
      if (!same(copy.of.block, slice)) continue;
      const bool is_transposed = copy.of.transposed;
      pack_right_operand(copy.of, is_transposed ? cols : rows, is_transposed ? rows : cols,
                         allocate_right_operand(copy.of, copy.storage));
      if (rows.begin == 0 && cols.begin == 0) copy.renewed = 0;
      copy.renewed += rows.size() * cols.size();
    }
    for (auto& copy : copies_) {
      if (!same(copy.of.block, slice) && overlap(copy.of.block, slice)) copy.renewed = 0;
    }
  }

  void forget(Block<const float> changed) {
    for (auto& copy : copies_) {
      if (overlap(copy.of.block, changed)) copy.renewed = 0;
    }
  }

  void forget_all() {
    for (auto& copy : copies_) copy.renewed = 0;
  }

 private:
  struct Copy {
    GemmOperand<float> of;
    Buffer<std::uint32_t> storage;
    Index renewed;  // number of up-to-date elements
  };

  static bool same(Block<const float> a, Block<const float> b) {
    return a.data == b.data && a.rows == b.rows && a.cols == b.cols && a.stride == b.stride;
  }

  // Conservative overlap test, which still separates disjoint column ranges of one matrix.
  static bool overlap(Block<const float> a, Block<const float> b) {
    if (std::less()(b.data, a.data)) std::swap(a, b);
    if (a.rows == 0 || !std::less()(b.data, a.row(a.rows - 1) + a.cols)) return false;
    const Index col = (b.data - a.data) % a.stride;
    return a.stride != b.stride || col < a.cols || col + b.cols > a.stride;
  }

  std::vector<Copy> copies_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
