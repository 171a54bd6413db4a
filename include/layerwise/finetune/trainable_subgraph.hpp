#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "layerwise/finetune/layer_indices.hpp"
#include "layerwise/model/join_columns.hpp"
#include "layerwise/model/layer_descriptor.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The part of a stack that back-propagation reaches. The layers below it are fixed preprocessing. A
// layer below a SideBySide is included only if every branch is differentiable.
template <Real T>
class TrainableSubgraph {
 public:
  // The first `fixed` layers are fixed. Unless `exactly`, so are all further layers that gradients
  // need not or cannot pass through.
  TrainableSubgraph(LayerDescriptor<T> stack, const LayerIndices& frozen, Index fixed, bool exactly)
      : stack_(std::move(stack)) {
    for (Index index = 0; index < size(); ++index) {
      if (index < fixed) make_opaque(stack_.parts[index]);
      if (frozen.contains(index)) freeze(stack_.parts[index]);
    }
    fixed_ = exactly ? fixed : fixed_parts(stack_);
    find_entries(stack_, fixed_, {});
  }

  TrainableSubgraph(const TrainableSubgraph&) = delete;
  TrainableSubgraph& operator=(const TrainableSubgraph&) = delete;
  ~TrainableSubgraph() = default;

  const LayerDescriptor<T>& stack() const { return stack_; }
  Index fixed() const { return fixed_; }

  bool prepares_rows() const { return entries_.size() > 1 || !entries_[0].below.empty(); }

  // Returns the concatenated outputs of the fixed layers.
  Rows<T> rows(const Rows<T>& x) const {
    if (entries_.size() == 1) return entries_[0].rows(x);
    std::vector<std::pair<Rows<T>, T>> parts;
    for (const auto& entry : entries_) parts.emplace_back(entry.rows(x), T{1});
    return join_weighted(parts);
  }

  Index cols() const {
    Index total = 0;
    for (const auto& entry : entries_) total += entry.cols;
    return total;
  }

  // Whether gradients flow from the layer's output to any trainable weights.
  static bool is_reached(const LayerDescriptor<T>& layer) {
    if (layer.composition == Composition::sequence)
      return fixed_parts(layer) < std::ssize(layer.parts);
    return layer.trains || std::any_of(layer.parts.begin(), layer.parts.end(), is_reached);
  }

  static Index fixed_parts(const LayerDescriptor<T>& sequence) {
    Index lowest = std::ssize(sequence.parts);
    for (Index index = lowest - 1; index >= 0; --index) {
      if (is_reached(sequence.parts[index])) lowest = index;
      if (!is_differentiable(sequence.parts[index])) break;
    }
    return lowest;
  }

 private:
  using Layers = std::vector<const LayerDescriptor<T>*>;

  // One input of the subgraph, and the fixed layers that compute it.
  struct Entry {
    Layers below;
    Index cols;
    const ColumnOffsets<T>* origin = nullptr;  // of the layer that consumes it

    Rows<T> rows(Rows<T> x) const {
      for (const auto* layer : below) x = layer->apply(x);
      return origin != nullptr ? origin->subtract_from(x) : x;
    }
  };

  Index size() const { return std::ssize(stack_.parts); }

  static bool is_differentiable(const LayerDescriptor<T>& layer) {
    if (layer.composition == Composition::single) return bool(layer.append_modules);
    return std::all_of(layer.parts.begin(), layer.parts.end(), is_differentiable);
  }

  static void make_opaque(LayerDescriptor<T>& layer) {
    layer = {.inputs = layer.inputs, .outputs = layer.outputs, .apply = layer.apply};
  }

  static void freeze(LayerDescriptor<T>& layer) {
    layer.trains = false;
    for (auto& part : layer.parts) freeze(part);
  }

  void find_entries(const LayerDescriptor<T>& sequence, Index fixed, Layers below) {
    for (Index index = 0; index < fixed; ++index) below.push_back(&sequence.parts[index]);
    if (fixed < std::ssize(sequence.parts)) return find_entries(sequence.parts[fixed], below);
    entries_.push_back({below, sequence.outputs});
  }

  void find_entries(const LayerDescriptor<T>& layer, const Layers& below) {
    if (layer.composition == Composition::sequence)
      return find_entries(layer, fixed_parts(layer), below);
    if (layer.parts.empty()) return entries_.push_back({below, layer.inputs, layer.origin});
    for (const auto& part : layer.parts) {
      if (is_reached(part)) {
        find_entries(part, below);
      } else {
        entries_.push_back({below, part.outputs});
        entries_.back().below.push_back(&part);
      }
    }
  }

  LayerDescriptor<T> stack_;
  Index fixed_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
