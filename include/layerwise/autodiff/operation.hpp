#pragma once

#include <array>

#include "layerwise/autodiff/variable.hpp"
#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

enum class Operation {
  // Leaves.
  input,
  constant,
  // Element-wise, with no operand.
  uniform,
  normal,
  row_index,
  column_index,
  // Element-wise, with broadcast operands. `copy` is the first.
  copy,
  negate,
  square,
  sqrt,
  exp,
  log,
  log1p,
  abs,
  sign,
  sin,
  cos,
  tanh,
  erf,
  sigmoid,
  softplus,
  add,
  subtract,
  multiply,
  divide,
  power,
  maximum,
  minimum,
  less,
  less_equal,
  equal,
  select,
  // Reductions to the node's shape.
  sum,
  max,
  // Structural.
  matmul,
  transpose,
  slice,
  pad,
  concatenate,
  permute,
  external,
  external_backward
};

constexpr bool is_elementwise(Operation operation) {
  return operation >= Operation::uniform && operation <= Operation::select;
}

// One operation of a Graph. Its inputs precede it.
struct Node {
  Operation operation = Operation::input;
  MatrixShape shape{};
  std::array<int, 3> inputs{-1, -1, -1};
  double constant = 0;
  // slice, pad: the smaller matrix's first row and column. matmul: the batch count, and whether
  // each operand is transposed. permute: the sizes of the two swapped axes, and of the innermost
  // one. uniform, normal: the stream. external: the index of the ExternalOperation.
  std::array<Index, 3> arguments{};
  std::array<int, 2> bypassed_inputs{-1, -1};  // matmul: transpose nodes that it reads in place
  bool stops_gradient = false;
  bool requires_gradient = false;  // depends on a trainable parameter
  bool is_parameter = false;       // its memory is a parameter's
};

// Calls `visit` with the function of an element-wise operation that has operands. That function
// takes one to three scalars or SIMD packs.
template <Value V>
void visit_elementwise(Operation operation, const auto& visit) {
  using std::cos, std::pow, std::sin;
  switch (operation) {
      // clang-format off
    case Operation::negate: return visit([](V a) { return -a; });
    case Operation::square: return visit([](V a) { return a * a; });
    case Operation::sqrt: return visit([](V a) { return math::sqrt(a); });
    case Operation::exp: return visit([](V a) { return math::exp(a); });
    case Operation::log: return visit([](V a) { return math::log(a); });
    case Operation::log1p: return visit([](V a) { return math::log1p(a); });
    case Operation::abs: return visit([](V a) { return math::abs(a); });
    case Operation::sign: return visit([](V a) { return math::select(a == V(0), a, math::select(a < V(0), V(-1), V(1))); });
    case Operation::sin: return visit([](V a) { return sin(a); });
    case Operation::cos: return visit([](V a) { return cos(a); });
    case Operation::tanh: return visit([](V a) { return math::tanh(a); });
    case Operation::erf: return visit([](V a) { return math::erf(a); });
    case Operation::sigmoid: return visit([](V a) { return math::sigmoid(a); });
    case Operation::softplus: return visit([](V a) { return math::softplus(a); });
    case Operation::add: return visit([](V a, V b) { return a + b; });
    case Operation::subtract: return visit([](V a, V b) { return a - b; });
    case Operation::multiply: return visit([](V a, V b) { return a * b; });
    case Operation::divide: return visit([](V a, V b) { return a / b; });
    case Operation::power: return visit([](V a, V b) { return pow(a, b); });
    case Operation::maximum: return visit([](V a, V b) { return math::max(a, b); });
    case Operation::minimum: return visit([](V a, V b) { return math::min(a, b); });
    case Operation::less: return visit([](V a, V b) { return math::select(a < b, V(1), V(0)); });
    case Operation::less_equal: return visit([](V a, V b) { return math::select(a <= b, V(1), V(0)); });
    case Operation::equal: return visit([](V a, V b) { return math::select(a == b, V(1), V(0)); });
    case Operation::select: return visit([](V a, V b, V c) { return math::select(a == V(0), c, b); });
    default: return visit([](V a) { return a; });
      // clang-format on
  }
}

// Calls `function` on as many of `get_operand(0)`, (1) and (2) as it takes.
template <Value V>
V call_on_operands(const auto& function, const auto& get_operand) {
  if constexpr (std::invocable<decltype(function), V>) {
    return function(get_operand(0));
  } else if constexpr (std::invocable<decltype(function), V, V>) {
    return function(get_operand(0), get_operand(1));
  } else {
    return function(get_operand(0), get_operand(1), get_operand(2));
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
