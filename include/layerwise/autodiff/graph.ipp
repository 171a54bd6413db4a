#pragma once

#include <algorithm>

#include "layerwise/autodiff/graph.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

LAYERWISE_ONCE Graph& Graph::find(const char* function, Operands operands) {
  for (const Variable& operand : operands) {
    if (operand.graph_ != nullptr) return *operand.graph_;
  }
  throw Error(function,
              ": every operand is a number; at least one must be a Variable of a batch or a tape");
}

LAYERWISE_ONCE Variable Graph::make_constant(double value, MatrixShape shape) {
  Variable result(value);
  result.shape_ = shape;
  return result;
}

LAYERWISE_ONCE Variable Graph::get_variable(int index) {
  Variable result = make_constant(0, nodes_[index].shape);
  result.graph_ = this;
  result.node_ = index;
  result.generation_ = generation_;
  return result;
}

LAYERWISE_ONCE int Graph::resolve(const Variable& x) {
  if (x.graph_ == nullptr) {
    nodes_.push_back(
        {.operation = Operation::constant, .shape = x.shape_, .constant = x.constant_});
    return node_count() - 1;
  }
  if (x.graph_ == this && x.generation_ == generation_) return x.node_;
  throw Error(owner_, ": a Variable of shape ", x.shape_,
              " is from an earlier step or another tape; keep its "
              "value with to_matrix, and pass that to make_variable");
}

LAYERWISE_ONCE Variable Graph::add(Node node, Operands operands) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    node.inputs[i] = resolve(operands.begin()[i]);
    node.requires_gradient |= !node.stops_gradient && nodes_[node.inputs[i]].requires_gradient;
  }
  if (node.operation == Operation::slice) node.is_parameter = nodes_[node.inputs[0]].is_parameter;
  nodes_.push_back(node);
  return get_variable(node_count() - 1);
}

LAYERWISE_ONCE Variable Graph::sample(Operation distribution, MatrixShape shape) {
  if (shape.rows < 1 || shape.cols < 1) {
    throw_error(distribution == Operation::normal ? "sample_normal" : "sample_uniform",
                "the shape is ", shape, "; allowed: sizes of at least 1");
  }
  return add({.operation = distribution, .shape = shape, .arguments = {stream_count_++}});
}

LAYERWISE_ONCE Variable Graph::map(Operation operation, const char* function, Operands operands) {
  const Variable* operand = operands.begin();
  MatrixShape shape;
  for (const Variable& x : operands) {
    const auto fits = [](Index a, Index b) { return a == b || a == 1 || b == 1; };
    if (!fits(shape.rows, x.rows()) || !fits(shape.cols, x.cols())) {
      find(function, operands)
          .throw_error(function, "the shapes ", shape, " and ", x.shape(),
                       " do not match; each size must be equal, or 1");
    }
    shape = {std::max(shape.rows, x.rows()), std::max(shape.cols, x.cols())};
  }
  if (std::ranges::all_of(operands, [](const Variable& x) { return x.graph_ == nullptr; })) {
    double value = 0;
    visit_elementwise<double>(operation, [&](auto compute) {
      value = call_on_operands<double>(compute, [&](int i) { return operand[i].constant_; });
    });
    return make_constant(value, shape);
  }
  for (int i = 0; operation == Operation::multiply && i < 2; ++i) {
    if (is_constant(operand[i], 1)) return broadcast(operand[1 - i], shape);
  }
  const bool is_piecewise_constant =
      operation == Operation::sign ||
      (operation >= Operation::less && operation <= Operation::equal);
  return find(function, operands)
      .add({.operation = operation, .shape = shape, .stops_gradient = is_piecewise_constant},
           operands);
}

LAYERWISE_ONCE Variable Graph::alias(const Variable& x) {
  return x.graph_ == nullptr || x.graph_->is_backward_
             ? x
             : x.graph_->add({Operation::copy, x.shape()}, {x});
}

LAYERWISE_ONCE Variable Graph::broadcast(const Variable& x, MatrixShape shape) {
  if (x.shape() == shape) return alias(x);
  if (x.graph_ == nullptr) return make_constant(x.constant_, shape);
  return x.graph_->add({Operation::copy, shape}, {x});
}

LAYERWISE_ONCE Variable Graph::sum_to(const Variable& x, MatrixShape shape) {
  if (x.shape() == shape) return alias(x);
  if (x.graph_ == nullptr)
    return make_constant(x.constant_ * double(x.shape().size()) / double(shape.size()), shape);
  return x.graph_->add({Operation::sum, shape}, {x});
}

LAYERWISE_ONCE Variable Graph::multiply(const char* function, Variable a, bool transposes_a,
                                        Variable b, bool transposes_b, Index batch_count) {
  Graph& graph = find(function, {a, b});
  if (batch_count < 1 || a.rows() % batch_count != 0 || b.rows() % batch_count != 0) {
    graph.throw_error(function, "the rows of the shapes ", a.shape(), " and ", b.shape(),
                      " do not divide into ", batch_count, " batches");
  }
  // Returns one batch's shape. A transposed operand is read in place.
  std::array bypassed{-1, -1};
  const auto prepare = [&](Variable& x, bool& transposes, int& bypassed_index) {
    const Index rows = x.rows() / batch_count;
    const MatrixShape shape =
        transposes ? MatrixShape{x.cols(), rows} : MatrixShape{rows, x.cols()};
    const int index = graph.resolve(x);
    const bool is_transpose =
        batch_count == 1 && graph.nodes_[index].operation == Operation::transpose;
    x = graph.get_variable(is_transpose ? graph.nodes_[index].inputs[0] : index);
    transposes = transposes != is_transpose;
    if (is_transpose) bypassed_index = index;
    return shape;
  };
  const MatrixShape left = prepare(a, transposes_a, bypassed[0]);
  const MatrixShape right = prepare(b, transposes_b, bypassed[1]);
  if (left.cols != right.rows) {
    graph.throw_error(function, "the shapes ", left, " and ", right,
                      " do not match; the first's columns must equal the second's rows");
  }
  return graph.add({.operation = Operation::matmul,
                    .shape = {batch_count * left.rows, right.cols},
                    .arguments = {batch_count, Index(transposes_a), Index(transposes_b)},
                    .bypassed_inputs = bypassed},
                   {a, b});
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
