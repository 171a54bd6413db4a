#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "layerwise/autodiff/variable.hpp"
#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace autodiff {

/// Element-wise arithmetic. Operands are broadcast as in NumPy, and either may be a number. These
/// and all functions below throw Error, with the layer, the function and the shapes, if shapes do
/// not match.
LAYERWISE_ONCE Variable operator+(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable operator-(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable operator*(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable operator/(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable maximum(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable minimum(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable operator-(const Variable& x);
inline Variable& operator+=(Variable& a, const Variable& b) { return a = a + b; }

/// Element-wise functions.
LAYERWISE_ONCE Variable square(const Variable& x);
LAYERWISE_ONCE Variable sqrt(const Variable& x);
LAYERWISE_ONCE Variable exp(const Variable& x);
LAYERWISE_ONCE Variable log(const Variable& x);
LAYERWISE_ONCE Variable log1p(const Variable& x);
LAYERWISE_ONCE Variable abs(const Variable& x);
LAYERWISE_ONCE Variable sin(const Variable& x);
LAYERWISE_ONCE Variable cos(const Variable& x);
LAYERWISE_ONCE Variable tanh(const Variable& x);
LAYERWISE_ONCE Variable erf(const Variable& x);
LAYERWISE_ONCE Variable sigmoid(const Variable& x);
LAYERWISE_ONCE Variable softplus(const Variable& x);
LAYERWISE_ONCE Variable relu(const Variable& x);
LAYERWISE_ONCE Variable gelu(const Variable& x);
LAYERWISE_ONCE Variable pow(const Variable& x, double exponent);
LAYERWISE_ONCE Variable clamp(const Variable& x, const Variable& low, const Variable& high);

/// Element-wise comparisons, which give 1 or 0 and have no gradient.
LAYERWISE_ONCE Variable operator<(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable operator<=(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable operator>(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable operator>=(const Variable& a, const Variable& b);
LAYERWISE_ONCE Variable equal(const Variable& a, const Variable& b);

/// Returns `if_true` where `condition` is non-zero, and `if_false` elsewhere.
LAYERWISE_ONCE Variable select(const Variable& condition, const Variable& if_true,
                               const Variable& if_false);

/// Reductions. Axis 0 gives shape (1, cols), axis 1 gives (rows, 1), and no axis gives (1, 1).
LAYERWISE_ONCE Variable sum(const Variable& x, std::optional<int> axis = {});
LAYERWISE_ONCE Variable mean(const Variable& x, std::optional<int> axis = {});
LAYERWISE_ONCE Variable max(const Variable& x, std::optional<int> axis = {});
LAYERWISE_ONCE Variable min(const Variable& x, std::optional<int> axis = {});
LAYERWISE_ONCE Variable logsumexp(const Variable& x, std::optional<int> axis = {});

/// The element-wise functions are `maximum` and `minimum`.
Variable max(const Variable& x, std::floating_point auto limit) = delete;
Variable min(const Variable& x, std::floating_point auto limit) = delete;

/// Normalisations along `axis`, by default within each row. `normalize` gives unit L2 norm.
LAYERWISE_ONCE Variable softmax(const Variable& x, int axis = 1);
LAYERWISE_ONCE Variable log_softmax(const Variable& x, int axis = 1);
LAYERWISE_ONCE Variable normalize(const Variable& x, int axis = 1);

/// Returns the column index of each row's first maximum, with shape (rows, 1) and no gradient.
LAYERWISE_ONCE Variable argmax(const Variable& x);

/// Returns shape (rows, count), with 1 at each row's index, if that is in range. `indices` has
/// shape (rows, 1).
LAYERWISE_ONCE Variable one_hot(const Variable& indices, Index count);

/// Returns a constant of `x`'s shape, with 1 on the diagonal and 0 elsewhere.
LAYERWISE_ONCE Variable identity_like(const Variable& x);

/// Returns the matrix product, of shapes (m, k) and (k, n). A transposed operand is not copied.
LAYERWISE_ONCE Variable matmul(const Variable& a, const Variable& b);

/// Returns the products of `batch_count` pairs of matrices. Operands and result are stacked
/// vertically. With `transposes_b`, each matrix of `b` is transposed.
LAYERWISE_ONCE Variable batched_matmul(const Variable& a, const Variable& b, Index batch_count,
                                       bool transposes_b = false);

LAYERWISE_ONCE Variable transpose(const Variable& x);

/// Returns a half-open range of rows or columns.
LAYERWISE_ONCE Variable slice_rows(const Variable& x, Range rows);
LAYERWISE_ONCE Variable slice_cols(const Variable& x, Range cols);

/// Joins vertically for axis 0, and horizontally for axis 1.
LAYERWISE_ONCE Variable concatenate(const Variable& a, const Variable& b, int axis);

/// Returns the same values, in row-major order, with another shape. One size may be -1, and is
/// inferred.
LAYERWISE_ONCE Variable reshape(const Variable& x, MatrixShape shape);

/// Views `x` as a row-major array of shape (-1, sizes[0], sizes[1], sizes[2]), swaps its middle two
/// axes, and reshapes the result to `shape`.
LAYERWISE_ONCE Variable swap_axes(const Variable& x, std::array<Index, 3> sizes, MatrixShape shape);

/// Multi-head scaled dot-product attention (Vaswani et al. 2017). The operands and the result have
/// one row per token, in sequences of `sequence_length`, and their columns divide into `head_count`
/// heads.
LAYERWISE_ONCE Variable attend(const Variable& queries, const Variable& keys,
                               const Variable& values, Index sequence_length, Index head_count);

/// Returns `x` as a constant, through which no gradient flows.
LAYERWISE_ONCE Variable stop_gradient(const Variable& x);

/// Returns the gradient of `sum(y)` with respect to `x`, which can be differentiated again. Throws
/// Error if the path leads through a Subnetwork.
LAYERWISE_ONCE Variable grad(const Variable& y, const Variable& x);

}  // namespace autodiff

namespace detail {

// Reverse-mode differentiation: records the gradient of sum(seed * output) with respect to each of
// the nodes `targets`, and returns them, unset where `output` does not depend on one. The backward
// passes of trainable external operations are appended to `side_effects`; if that is null, they
// throw Error.
LAYERWISE_ONCE std::vector<std::optional<Variable>> backpropagate(
    Graph& graph, const Variable& output, const Variable& seed, std::span<const int> targets,
    std::vector<Variable>* side_effects);

}  // namespace detail

// The primitives have gradients that do not overflow.
template <>
struct detail::Maths<Variable> : DefaultMaths<Variable> {
  static Variable logistic(const Variable& a) { return sigmoid(a); }
  static Variable soft_rectifier(const Variable& a) { return softplus(a); }
};

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/autodiff/functions.ipp"
#endif
