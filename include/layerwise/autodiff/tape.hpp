#pragma once

#include <memory>
#include <span>
#include <string>

#include "layerwise/autodiff/functions.hpp"
#include "layerwise/autodiff/graph.hpp"
#include "layerwise/backend/backend.hpp"
#include "layerwise/kernels/train/array_maths.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// A node that computes itself, such as a network.
template <Real T>
class ExternalOperation {
 public:
  virtual ~ExternalOperation() = default;
  virtual void forward(Block<const T> in, Block<T> out) = 0;
  // Also submits its parameters' gradients.
  virtual void backward(Block<const T> out_gradient, Block<T> in_gradient) = 0;
};

}  // namespace detail

/// Records operations on Variables, and evaluates those that a result needs, with element-wise
/// chains fused. A layer uses one through its Batch. It must outlive its Variables.
template <Real T>
class Tape : public detail::Graph {
 public:
  /// `name` prefixes error messages.
  explicit Tape(std::string name = "Tape", Random random = Random());
  ~Tape();

  /// Returns a copy of an xtensor expression of one or two dimensions.
  template <Expression E>
  Variable make_variable(const E& array) {
    return copy_block(detail::packed_block(detail::packed<T>(array)));
  }

  /// Return new random values, uniform in (0, 1) or standard normal.
  Variable sample_uniform(MatrixShape shape) { return sample(detail::Operation::uniform, shape); }
  Variable sample_normal(MatrixShape shape) { return sample(detail::Operation::normal, shape); }

  /// Computes `x`, and returns a copy of its value.
  Matrix<T> to_matrix(const Variable& x) { return layerwise::to_matrix(evaluate(x)); }

  // Internal interface, called by layers and modules.

  /// Starts a step, and keeps the memory of the last. A null `backend` means this thread alone. See
  /// FusedKernel::Noise for the others.
  void restart(detail::Backend<T>* backend, Random random, std::span<const Index> row_keys);

  detail::Backend<T>& backend() const;

  /// Returns a Variable that refers to `block`.
  Variable view_block(Block<const T> block, bool is_parameter = false,
                      bool requires_gradient = false);
  Variable copy_block(Block<const T> block);

  /// Returns uninitialised memory, which is valid until `restart`.
  Block<T> allocate(MatrixShape shape);

  /// Records a call of `operation`, which must outlive the step.
  Variable call(detail::ExternalOperation<T>& operation, const Variable& x, Index output_cols,
                bool has_trainable_parameters);

  /// Computes all of `results` together, so that their kernels can fuse.
  void evaluate_all(std::span<const Variable> results);

  /// Returns the value of `x`, which is valid until `restart`.
  Block<const T> evaluate(const Variable& x);

 private:
  class Evaluator;

  std::unique_ptr<Evaluator> evaluator_;
};

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/autodiff/tape.ipp"
#endif
