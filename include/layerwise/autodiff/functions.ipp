#pragma once

#include <limits>
#include <numbers>

#include "layerwise/autodiff/derivatives.ipp"
#include "layerwise/autodiff/functions.hpp"
#include "layerwise/autodiff/graph.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

inline void check_axis(const char* function, const Variable& x, int axis) {
  if (axis != 0 && axis != 1)
    Graph::find(function, {x}).throw_error(function, "the axis is ", axis, "; allowed: 0 and 1");
}

inline MatrixShape get_reduced_shape(const char* function, const Variable& x,
                                     std::optional<int> axis) {
  if (!axis) return {};
  check_axis(function, x, *axis);
  return *axis == 0 ? MatrixShape{1, x.cols()} : MatrixShape{x.rows(), 1};
}

inline Variable slice(const char* function, const Variable& x, Range rows, Range cols) {
  Graph& graph = Graph::find(function, {x});
  for (const auto& [range, size] : {std::pair{rows, x.rows()}, std::pair{cols, x.cols()}}) {
    if (range.begin >= 0 && range.begin < range.end && range.end <= size) continue;
    graph.throw_error(function, "the range [", range.begin, ", ", range.end,
                      ") is empty or outside the shape ", x.shape());
  }
  if (x.shape() == MatrixShape{rows.size(), cols.size()}) return Graph::alias(x);
  return graph.add({.operation = Operation::slice,
                    .shape = {rows.size(), cols.size()},
                    .arguments = {rows.begin, cols.begin}},
                   {x});
}

inline Variable permute(const char* function, const Variable& x, std::array<Index, 3> sizes,
                        MatrixShape shape) {
  Graph& graph = Graph::find(function, {x});
  const Index size = x.shape().size();
  MatrixShape inferred = shape;
  if (shape.rows == -1 && shape.cols > 0) inferred.rows = size / shape.cols;
  if (shape.cols == -1 && shape.rows > 0) inferred.cols = size / shape.rows;
  if (inferred.rows < 1 || inferred.size() != size) {
    graph.throw_error(function, "the shapes ", x.shape(), " and ", shape, " differ in size");
  }
  if (std::ranges::min(sizes) < 1 || size % (sizes[0] * sizes[1] * sizes[2]) != 0) {
    graph.throw_error(function, "the shape ", x.shape(), " does not divide into arrays of (",
                      sizes[0], ", ", sizes[1], ", ", sizes[2], ')');
  }
  if (sizes[0] == 1 || sizes[1] == 1) {
    if (inferred == x.shape()) return Graph::alias(x);
    sizes = {1, 1, size};
  }
  return graph.add({.operation = Operation::permute, .shape = inferred, .arguments = sizes}, {x});
}

}  // namespace detail

namespace autodiff {

using detail::Graph;
using detail::Operation;

LAYERWISE_ONCE Variable operator+(const Variable& a, const Variable& b) {
  return Graph::map(Operation::add, "operator+", {a, b});
}
LAYERWISE_ONCE Variable operator-(const Variable& a, const Variable& b) {
  return Graph::map(Operation::subtract, "operator-", {a, b});
}
LAYERWISE_ONCE Variable operator*(const Variable& a, const Variable& b) {
  return Graph::map(Operation::multiply, "operator*", {a, b});
}
LAYERWISE_ONCE Variable operator/(const Variable& a, const Variable& b) {
  return Graph::map(Operation::divide, "operator/", {a, b});
}
LAYERWISE_ONCE Variable maximum(const Variable& a, const Variable& b) {
  return Graph::map(Operation::maximum, "maximum", {a, b});
}
LAYERWISE_ONCE Variable minimum(const Variable& a, const Variable& b) {
  return Graph::map(Operation::minimum, "minimum", {a, b});
}
LAYERWISE_ONCE Variable operator<(const Variable& a, const Variable& b) {
  return Graph::map(Operation::less, "operator<", {a, b});
}
LAYERWISE_ONCE Variable operator<=(const Variable& a, const Variable& b) {
  return Graph::map(Operation::less_equal, "operator<=", {a, b});
}
LAYERWISE_ONCE Variable equal(const Variable& a, const Variable& b) {
  return Graph::map(Operation::equal, "equal", {a, b});
}
LAYERWISE_ONCE Variable operator>(const Variable& a, const Variable& b) { return b < a; }
LAYERWISE_ONCE Variable operator>=(const Variable& a, const Variable& b) { return b <= a; }
LAYERWISE_ONCE Variable operator-(const Variable& x) {
  return Graph::map(Operation::negate, "operator-", {x});
}

LAYERWISE_ONCE Variable square(const Variable& x) {
  return Graph::map(Operation::square, "square", {x});
}
LAYERWISE_ONCE Variable sqrt(const Variable& x) { return Graph::map(Operation::sqrt, "sqrt", {x}); }
LAYERWISE_ONCE Variable exp(const Variable& x) { return Graph::map(Operation::exp, "exp", {x}); }
LAYERWISE_ONCE Variable log(const Variable& x) { return Graph::map(Operation::log, "log", {x}); }
LAYERWISE_ONCE Variable log1p(const Variable& x) {
  return Graph::map(Operation::log1p, "log1p", {x});
}
LAYERWISE_ONCE Variable abs(const Variable& x) { return Graph::map(Operation::abs, "abs", {x}); }
LAYERWISE_ONCE Variable sin(const Variable& x) { return Graph::map(Operation::sin, "sin", {x}); }
LAYERWISE_ONCE Variable cos(const Variable& x) { return Graph::map(Operation::cos, "cos", {x}); }
LAYERWISE_ONCE Variable tanh(const Variable& x) { return Graph::map(Operation::tanh, "tanh", {x}); }
LAYERWISE_ONCE Variable erf(const Variable& x) { return Graph::map(Operation::erf, "erf", {x}); }
LAYERWISE_ONCE Variable sigmoid(const Variable& x) {
  return Graph::map(Operation::sigmoid, "sigmoid", {x});
}
LAYERWISE_ONCE Variable softplus(const Variable& x) {
  return Graph::map(Operation::softplus, "softplus", {x});
}

LAYERWISE_ONCE Variable relu(const Variable& x) { return maximum(x, 0); }
LAYERWISE_ONCE Variable gelu(const Variable& x) {
  return x * (0.5 + 0.5 * erf(x * (std::numbers::sqrt2 / 2)));
}
LAYERWISE_ONCE Variable pow(const Variable& x, double exponent) {
  // The SIMD power function gives 0 for 0^0.
  return exponent == 0 ? Graph::broadcast(1, x.shape())
                       : Graph::map(Operation::power, "pow", {x, exponent});
}
LAYERWISE_ONCE Variable clamp(const Variable& x, const Variable& low, const Variable& high) {
  return minimum(maximum(x, low), high);
}
LAYERWISE_ONCE Variable select(const Variable& condition, const Variable& if_true,
                               const Variable& if_false) {
  return Graph::map(Operation::select, "select", {condition, if_true, if_false});
}

LAYERWISE_ONCE Variable sum(const Variable& x, std::optional<int> axis) {
  return Graph::sum_to(x, detail::get_reduced_shape("sum", x, axis));
}
LAYERWISE_ONCE Variable mean(const Variable& x, std::optional<int> axis) {
  const Variable total = Graph::sum_to(x, detail::get_reduced_shape("mean", x, axis));
  return total * (double(total.shape().size()) / double(x.shape().size()));
}
LAYERWISE_ONCE Variable max(const Variable& x, std::optional<int> axis) {
  return Graph::find("max", {x})
      .add({Operation::max, detail::get_reduced_shape("max", x, axis)}, {x});
}
LAYERWISE_ONCE Variable min(const Variable& x, std::optional<int> axis) { return -max(-x, axis); }
LAYERWISE_ONCE Variable logsumexp(const Variable& x, std::optional<int> axis) {
  // Finite, so that a row of -infinity gives -infinity and not NaN.
  const Variable shift = stop_gradient(maximum(max(x, axis), std::numeric_limits<float>::lowest()));
  return log(sum(exp(x - shift), axis)) + shift;
}
LAYERWISE_ONCE Variable softmax(const Variable& x, int axis) {
  const Variable weights = exp(x - stop_gradient(max(x, axis)));
  return weights * (1 / sum(weights, axis));
}
LAYERWISE_ONCE Variable log_softmax(const Variable& x, int axis) { return x - logsumexp(x, axis); }
LAYERWISE_ONCE Variable normalize(const Variable& x, int axis) {
  return x * (1 / sqrt(sum(square(x), axis) + 1e-12));
}

LAYERWISE_ONCE Variable argmax(const Variable& x) {
  const Variable indices = Graph::find("argmax", {x}).add({Operation::column_index, x.shape()});
  return min(select(equal(x, max(x, 1)), indices, double(x.cols())), 1);
}
LAYERWISE_ONCE Variable one_hot(const Variable& indices, Index count) {
  Graph& graph = Graph::find("one_hot", {indices});
  if (indices.cols() != 1 || count < 1) {
    graph.throw_error("one_hot", "the indices have shape ", indices.shape(), " and the count is ",
                      count, "; allowed: one column, and at least 1");
  }
  return equal(indices, graph.add({Operation::column_index, {indices.rows(), count}}));
}
LAYERWISE_ONCE Variable identity_like(const Variable& x) {
  Graph& graph = Graph::find("identity_like", {x});
  const Variable row_indices = graph.add({Operation::row_index, x.shape()});
  return equal(row_indices, graph.add({Operation::column_index, x.shape()}));
}

LAYERWISE_ONCE Variable matmul(const Variable& a, const Variable& b) {
  return Graph::multiply("matmul", a, false, b, false, 1);
}
LAYERWISE_ONCE Variable batched_matmul(const Variable& a, const Variable& b, Index batch_count,
                                       bool transposes_b) {
  return Graph::multiply("batched_matmul", a, false, b, transposes_b, batch_count);
}
LAYERWISE_ONCE Variable transpose(const Variable& x) {
  return Graph::find("transpose", {x}).add({Operation::transpose, {x.cols(), x.rows()}}, {x});
}
LAYERWISE_ONCE Variable slice_rows(const Variable& x, Range rows) {
  return detail::slice("slice_rows", x, rows, {0, x.cols()});
}
LAYERWISE_ONCE Variable slice_cols(const Variable& x, Range cols) {
  return detail::slice("slice_cols", x, {0, x.rows()}, cols);
}

LAYERWISE_ONCE Variable concatenate(const Variable& a, const Variable& b, int axis) {
  Graph& graph = Graph::find("concatenate", {a, b});
  detail::check_axis("concatenate", a, axis);
  if (axis == 0 ? a.cols() != b.cols() : a.rows() != b.rows()) {
    graph.throw_error("concatenate", "the shapes ", a.shape(), " and ", b.shape(),
                      " do not match on axis ", 1 - axis);
  }
  const MatrixShape shape = axis == 0 ? MatrixShape{a.rows() + b.rows(), a.cols()}
                                      : MatrixShape{a.rows(), a.cols() + b.cols()};
  return graph.add({Operation::concatenate, shape}, {a, b});
}
LAYERWISE_ONCE Variable reshape(const Variable& x, MatrixShape shape) {
  return detail::permute("reshape", x, {1, 1, 1}, shape);
}
LAYERWISE_ONCE Variable swap_axes(const Variable& x, std::array<Index, 3> sizes,
                                  MatrixShape shape) {
  return detail::permute("swap_axes", x, sizes, shape);
}

LAYERWISE_ONCE Variable attend(const Variable& queries, const Variable& keys,
                               const Variable& values, Index sequence_length, Index head_count) {
  Graph& graph = Graph::find("attend", {queries, keys, values});
  if (queries.shape() != keys.shape() || queries.shape() != values.shape()) {
    graph.throw_error("attend", "the shapes ", queries.shape(), ", ", keys.shape(), " and ",
                      values.shape(), " must be equal");
  }
  if (sequence_length < 1 || head_count < 1 || queries.rows() % sequence_length != 0 ||
      queries.cols() % head_count != 0) {
    graph.throw_error("attend", "the shape ", queries.shape(),
                      " does not divide into sequences of ", sequence_length, " rows and ",
                      head_count, " heads");
  }
  const Index width = queries.cols() / head_count;
  const Index batch_count = queries.rows() / sequence_length * head_count;
  const auto split_heads = [&](const Variable& x) {
    return swap_axes(x, {sequence_length, head_count, width}, {-1, width});
  };
  const Variable scaled = split_heads(queries * (1 / std::sqrt(double(width))));
  const Variable weights =
      softmax(batched_matmul(scaled, split_heads(keys), batch_count, /*transposes_b=*/true));
  return swap_axes(batched_matmul(weights, split_heads(values), batch_count),
                   {head_count, sequence_length, width}, queries.shape());
}

LAYERWISE_ONCE Variable stop_gradient(const Variable& x) {
  return Graph::find("stop_gradient", {x})
      .add({.operation = Operation::copy, .shape = x.shape(), .stops_gradient = true}, {x});
}

LAYERWISE_ONCE Variable grad(const Variable& y, const Variable& x) {
  Graph& graph = Graph::find("grad", {x});
  const int target = graph.resolve(x);
  const auto gradients = detail::backpropagate(graph, y, 1, std::span(&target, 1), nullptr);
  return graph.add({Operation::copy, x.shape()}, {gradients[0].value_or(0)});
}

}  // namespace autodiff

}  // namespace layerwise::inline LAYERWISE_ABI
