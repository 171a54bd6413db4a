#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "layerwise/autodiff/graph.hpp"
#include "layerwise/core/function_ref.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Orders the nodes that some results need, and fuses them into kernels. A kernel is one structural
// node, or element-wise nodes of one shape and sums of such values.
class KernelSchedule {
 public:
  // `is_computed(node)` is whether a node already has a value.
  void build(const Graph& graph, std::span<const int> results, FunctionRef<bool(int)> is_computed) {
    std::vector<bool> is_needed(graph.node_count());
    is_stored_.assign(graph.node_count(), false);
    for (const int result : results) is_needed[result] = is_stored_[result] = true;
    for (int index = graph.node_count() - 1; index >= 0; --index) {
      const Node& node = graph.get_node(index);
      if (node.operation == Operation::constant || is_computed(index)) is_needed[index] = false;
      for (const int input : node.inputs) {
        if (is_needed[index] && input >= 0) is_needed[input] = true;
      }
    }
    kernel_of_.assign(graph.node_count(), -1);
    kernel_count_ = 0;
    order_.clear();
    for (int index = 0; index < graph.node_count(); ++index) {
      if (is_needed[index]) add_node(graph, index);
    }
    while (!open_.empty()) close(open_.front());
  }

  struct Kernel {
    MatrixShape shape;  // of the element-wise nodes
    std::vector<int> nodes;
  };

  // Calls `visit` on each kernel, after those that it depends on.
  void for_each_kernel(FunctionRef<void(const Kernel&)> visit) const {
    for (const int kernel : order_) visit(kernels_[kernel]);
  }

  // Whether a node's value is needed outside its kernel. Other values live only in cache-sized
  // tiles.
  bool is_stored(int node) const { return is_stored_[node]; }

  static bool is_fusable(const Node& node) {
    return is_elementwise(node.operation) || node.operation == Operation::sum;
  }

 private:
  // A kernel stays open to further nodes until a node outside it needs one of its values.
  void add_node(const Graph& graph, int index) {
    const Node& node = graph.get_node(index);
    const bool fuses = is_fusable(node);
    const MatrixShape shape =
        node.operation == Operation::sum ? graph.get_node(node.inputs[0]).shape : node.shape;
    for (const int input : node.inputs) {
      if (input < 0 || kernel_of_[input] < 0) continue;
      const bool is_sum = graph.get_node(input).operation == Operation::sum;
      if (!fuses || is_sum || kernels_[kernel_of_[input]].shape != shape) close(kernel_of_[input]);
    }
    const auto same_shape =
        std::ranges::find(open_, shape, [&](int kernel) { return kernels_[kernel].shape; });
    const int kernel = fuses && same_shape != open_.end() ? *same_shape : open(shape);
    kernels_[kernel].nodes.push_back(index);
    kernel_of_[index] = kernel;
    if (!fuses) close(kernel);
    for (const int input : node.inputs) {
      if (input >= 0 && kernel_of_[input] != kernel) is_stored_[input] = true;
    }
  }

  int open(MatrixShape shape) {
    if (kernel_count_ == std::ssize(kernels_)) kernels_.emplace_back();
    kernels_[kernel_count_].shape = shape;
    kernels_[kernel_count_].nodes.clear();
    return open_.emplace_back(kernel_count_++);
  }

  void close(int kernel) {
    if (std::erase(open_, kernel) > 0) order_.push_back(kernel);
  }

  std::vector<Kernel> kernels_;  // the first `kernel_count_` are in use
  int kernel_count_ = 0;
  std::vector<int> open_, order_;
  std::vector<int> kernel_of_;  // per node, or -1
  std::vector<bool> is_stored_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
