#pragma once

#include <cstdint>
#include <ostream>

#include "layerwise/core/numbers.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The shape of a Variable. A scalar is (1, 1), and a vector has one row.
struct MatrixShape {
  Index rows = 1;
  Index cols = 1;

  Index size() const { return rows * cols; }
  bool operator==(const MatrixShape&) const = default;

  friend std::ostream& operator<<(std::ostream& out, MatrixShape shape) {
    return out << '(' << shape.rows << ", " << shape.cols << ')';
  }
};

namespace detail {
class Graph;
}  // namespace detail

// The functions on a Variable are found by argument-dependent lookup, so that names such as `sum`
// and `mean` stay free in a program that has `using namespace layerwise`.
namespace autodiff {

/// A matrix in a differentiable computation: a cheap handle to a node of a Tape, valid for one
/// step. Its value is computed when it is first needed. A number converts to a constant Variable,
/// and a Variable is a Value, so policies accept it.
class Variable {
 public:
  using value_type = double;

  Variable() = default;
  Variable(double value) : constant_(value) {}  // NOLINT(google-explicit-constructor): as in 2 * x

  MatrixShape shape() const { return shape_; }
  Index rows() const { return shape_.rows; }
  Index cols() const { return shape_.cols; }

 private:
  friend class detail::Graph;

  detail::Graph* graph_ = nullptr;  // null for a constant
  int node_ = -1;
  std::uint32_t generation_ = 0;
  double constant_ = 0;
  MatrixShape shape_;
};

}  // namespace autodiff

using autodiff::Variable;

}  // namespace layerwise::inline LAYERWISE_ABI
