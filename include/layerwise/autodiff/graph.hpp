#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "layerwise/autodiff/operation.hpp"
#include "layerwise/core/error.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The operations recorded in one step, independent of the number type. It checks shapes and folds
// constants; Tape evaluates it.
class Graph {
 public:
  using Operands = std::initializer_list<Variable>;

  // `owner` prefixes error messages.
  explicit Graph(std::string owner) : owner_(std::move(owner)) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  // Returns the graph of the first operand that has one. Throws Error, naming `function`, if none
  // has.
  LAYERWISE_ONCE static Graph& find(const char* function, Operands operands);

  // Records an element-wise operation on broadcast operands. `function` names it in errors.
  LAYERWISE_ONCE static Variable map(Operation operation, const char* function, Operands operands);

  // Returns the result of an operation that changes nothing. In a forward pass it is a new node,
  // whose
  // gradient differs from `x`'s.
  LAYERWISE_ONCE static Variable alias(const Variable& x);

  LAYERWISE_ONCE static Variable broadcast(const Variable& x, MatrixShape shape);

  // Sums over the axes on which `shape` is 1.
  LAYERWISE_ONCE static Variable sum_to(const Variable& x, MatrixShape shape);

  // Records op(a) op(b) for each of `batch_count` equal groups of the rows of `a` and of `b`.
  LAYERWISE_ONCE static Variable multiply(const char* function, Variable a, bool transposes_a,
                                          Variable b, bool transposes_b, Index batch_count);

  // Records `node` with these inputs.
  LAYERWISE_ONCE Variable add(Node node, Operands operands = {});

  // Records a matrix of independent random values; `distribution` is `uniform` or `normal`.
  LAYERWISE_ONCE Variable sample(Operation distribution, MatrixShape shape);

  // Returns the index of `x`'s node, which is added if `x` is a constant. Throws Error if `x` is
  // from another graph or step.
  LAYERWISE_ONCE int resolve(const Variable& x);

  LAYERWISE_ONCE Variable get_variable(int index);
  const Node& get_node(int index) const { return nodes_[index]; }
  int node_count() const { return int(nodes_.size()); }

  void set_backward(bool is_backward) { is_backward_ = is_backward; }

  [[noreturn]] void throw_error(const char* function, const auto&... parts) const {
    throw Error(owner_, ": ", function, ": ", parts...);
  }

 protected:
  // Forgets all nodes, which invalidates their Variables.
  void clear() {
    nodes_.clear();
    ++generation_;
    is_backward_ = false;
    stream_count_ = 0;
  }

 private:
  static bool is_constant(const Variable& x, double value) {
    return x.graph_ == nullptr && x.constant_ == value;
  }
  LAYERWISE_ONCE static Variable make_constant(double value, MatrixShape shape);

  std::string owner_;
  std::vector<Node> nodes_;
  std::uint32_t generation_ = 0;
  Index stream_count_ = 0;
  bool is_backward_ = false;  // whether gradients are being recorded
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail

#ifndef LAYERWISE_COMPILED
#include "layerwise/autodiff/graph.ipp"
#endif
