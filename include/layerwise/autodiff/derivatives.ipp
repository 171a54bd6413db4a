#pragma once

#include <algorithm>
#include <numbers>
#include <optional>
#include <vector>

#include "layerwise/autodiff/functions.hpp"
#include "layerwise/autodiff/graph.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the gradient with respect to operand `i` of the element-wise result `y`, given y's
// gradient `g`. The result has y's shape.
inline Variable differentiate_elementwise(Operation operation, int i,
                                          const std::array<Variable, 3>& operands,
                                          const Variable& y, const Variable& g, double exponent) {
  const Variable& a = operands[0];
  const Variable& b = operands[1];
  switch (operation) {
    case Operation::negate: return -g;
    case Operation::square: return (2 * g) * a;
    case Operation::sqrt: return (0.5 * g) / y;
    case Operation::exp: return g * y;
    case Operation::log: return g / a;
    case Operation::log1p: return g / (1 + a);
    case Operation::abs: return g * Graph::map(Operation::sign, "abs", {a});
    case Operation::sin: return g * cos(a);
    case Operation::cos: return -g * sin(a);
    case Operation::tanh: return g * (1 - square(y));
    case Operation::erf: return (2 * std::numbers::inv_sqrtpi * g) * exp(-square(a));
    case Operation::sigmoid: return g * y * (1 - y);
    case Operation::softplus: return g * sigmoid(a);
    case Operation::subtract: return i == 0 ? g : -g;
    case Operation::multiply: return g * operands[1 - i];
    case Operation::divide: return i == 0 ? g / b : -g * y / b;
    case Operation::power: return (exponent * g) * pow(a, exponent - 1);
    // A tie goes to the second operand, so that ReLU's derivative at 0 is 0.
    case Operation::maximum: return i == 0 ? select(y > b, g, 0) : select(y > b, 0, g);
    case Operation::minimum: return i == 0 ? select(y < b, g, 0) : select(y < b, 0, g);
    case Operation::select: return i == 1 ? select(a, g, 0) : select(a, 0, g);
    default: return g;
  }
}

inline Variable differentiate_matmul(const Node& node, int i, const Variable& a, const Variable& b,
                                     const Variable& g) {
  const bool transposes_a = node.arguments[1] != 0;
  const bool transposes_b = node.arguments[2] != 0;
  const auto multiply = [&](const Variable& left, bool transposes_left, const Variable& right,
                            bool transposes_right) {
    return Graph::multiply("matmul", left, transposes_left, right, transposes_right,
                           node.arguments[0]);
  };
  if (i == 0)
    return transposes_a ? multiply(b, transposes_b, g, true) : multiply(g, false, b, !transposes_b);
  return transposes_b ? multiply(g, true, a, transposes_a) : multiply(a, !transposes_a, g, false);
}

// Returns the node `index`. A product reads from a transpose node that is among `targets`, instead
// of bypassing it.
inline Node get_unfused_node(const Graph& graph, int index, std::span<const int> targets) {
  Node node = graph.get_node(index);
  for (int i = 0; i < 2; ++i) {
    if (node.bypassed_inputs[i] < 0 || !std::ranges::contains(targets, node.bypassed_inputs[i]))
      continue;
    node.inputs[i] = node.bypassed_inputs[i];
    node.arguments[1 + i] = 1 - node.arguments[1 + i];
  }
  return node;
}

// Returns the gradient with respect to input `i` of the node `index`, given that node's gradient
// `g`.
inline Variable differentiate_node(Graph& graph, const Node& node, int index, int i,
                                   const Variable& g) {
  std::array<Variable, 3> operands;
  for (int k = 0; k < 3 && node.inputs[k] >= 0; ++k)
    operands[k] = graph.get_variable(node.inputs[k]);
  const Variable y = graph.get_variable(index);
  const MatrixShape shape = operands[i].shape();
  const auto add = [&](Operation operation, std::array<Index, 3> arguments) {
    return graph.add({.operation = operation, .shape = shape, .arguments = arguments}, {g});
  };
  switch (node.operation) {
    case Operation::sum: return Graph::broadcast(g, shape);
    case Operation::max: {
      const Variable is_max = equal(operands[0], y);
      return is_max * (g / Graph::sum_to(is_max, node.shape));
    }
    case Operation::matmul: return differentiate_matmul(node, i, operands[0], operands[1], g);
    case Operation::transpose: return add(Operation::transpose, {});
    case Operation::slice: return add(Operation::pad, node.arguments);
    case Operation::pad: return add(Operation::slice, node.arguments);
    case Operation::concatenate:
      return add(Operation::slice,
                 {i * (node.shape.rows - shape.rows), i * (node.shape.cols - shape.cols)});
    case Operation::permute:
      return add(Operation::permute, {node.arguments[1], node.arguments[0], node.arguments[2]});
    default: {
      const double exponent =
          node.operation == Operation::power ? graph.get_node(node.inputs[1]).constant : 0;
      return Graph::sum_to(differentiate_elementwise(node.operation, i, operands, y, g, exponent),
                           shape);
    }
  }
}

// Returns, for each node up to `last`, whether a gradient flows from it to a target or, if
// `includes_external`, to an external operation's parameters.
inline std::vector<bool> find_dependent_nodes(const Graph& graph, int last,
                                              std::span<const int> targets,
                                              bool includes_external) {
  std::vector<bool> depends(graph.node_count());
  for (const int target : targets) depends[target] = true;
  for (int index = 0; index <= last; ++index) {
    const Node node = get_unfused_node(graph, index, targets);
    if (includes_external && node.operation == Operation::external && node.requires_gradient)
      depends[index] = true;
    for (const int input : node.inputs) {
      if (input >= 0 && depends[input] && !node.stops_gradient) depends[index] = true;
    }
  }
  return depends;
}

LAYERWISE_ONCE std::vector<std::optional<Variable>> backpropagate(
    Graph& graph, const Variable& output, const Variable& seed, std::span<const int> targets,
    std::vector<Variable>* side_effects) {
  const int last = graph.resolve(output);
  const auto depends = find_dependent_nodes(graph, last, targets, side_effects != nullptr);
  std::vector<std::optional<Variable>> gradients(depends.size());
  const auto accumulate = [&](int index, const Variable& term) {
    gradients[index] = gradients[index] ? *gradients[index] + term : term;
  };
  graph.set_backward(true);
  gradients[last] = Graph::broadcast(seed, output.shape());
  for (int index = last; index >= 0; --index) {
    const Node node = get_unfused_node(graph, index, targets);
    if (!depends[index] || !gradients[index] || node.stops_gradient) continue;
    const Variable g = *gradients[index];
    if (node.operation == Operation::external) {
      if (side_effects == nullptr && !depends[node.inputs[0]]) continue;
      if (side_effects == nullptr) graph.throw_error("grad", "it cannot pass through a Subnetwork");
      side_effects->push_back(graph.add({.operation = Operation::external_backward,
                                         .shape = graph.get_node(node.inputs[0]).shape,
                                         .arguments = node.arguments},
                                        {g, graph.get_variable(index)}));
      if (depends[node.inputs[0]]) accumulate(node.inputs[0], side_effects->back());
      continue;
    }
    for (int i = node.operation == Operation::select ? 1 : 0; i < 3 && node.inputs[i] >= 0; ++i) {
      if (depends[node.inputs[i]])
        accumulate(node.inputs[i], differentiate_node(graph, node, index, i, g));
    }
  }
  graph.set_backward(false);
  std::vector<std::optional<Variable>> result;
  for (const int target : targets) result.push_back(gradients[target]);
  return result;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
