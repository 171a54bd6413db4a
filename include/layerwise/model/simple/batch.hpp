#pragma once

#include <string>

#include "layerwise/model/simple/batch_slice.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The context in which a SimpleLayer computes: its parameters as Variables, noise, and the step.
template <Real T>
class Batch {
 public:
  explicit Batch(detail::BatchSlice<T>& slice) : slice_(slice) {}

  Index rows() const { return std::ssize(slice_.noise.batch_indices); }

  /// True in a loss, and false in `encode` and `decode`.
  bool is_training() const { return slice_.is_training; }

  /// Return the number of earlier updates, and the planned number. When a loss is only evaluated,
  /// the two are equal.
  Index step() const { return slice_.position.index; }
  Index step_count() const { return slice_.position.count; }

  /// Returns a member that `list_parameters` lists; a vector has one row. Throws Error for any
  /// other.
  template <std::size_t Rank>
  Variable get_variable(const xt::xtensor<T, Rank>& parameter) {
    return slice_.get_variable(&parameter);
  }

  /// Returns a constant copy of an xtensor expression of one or two dimensions.
  template <Expression E>
  Variable make_variable(const E& array) {
    return slice_.get_tape().make_variable(array);
  }

  /// Computes `x`, and returns a copy of its value.
  Matrix<T> to_matrix(const Variable& x) { return slice_.get_tape().to_matrix(x); }

  /// Return new random values, uniform in (0, 1) or standard normal.
  Variable sample_uniform(MatrixShape shape) { return slice_.get_tape().sample_uniform(shape); }
  Variable sample_normal(MatrixShape shape) { return slice_.get_tape().sample_normal(shape); }

  /// As those, but return a matrix of shape (rows(), cols).
  Matrix<T> uniform(Index cols) { return slice_.noise.uniform(cols); }
  Matrix<T> normal(Index cols) { return slice_.noise.normal(cols); }

  /// Reports a part of the loss to observers, as its sum divided by the number of rows.
  void log_term(const std::string& name, const Variable& term) {
    slice_.variable_terms.emplace_back(name, sum(term));
  }

  /// Persistent state of shape (rows(), carried_width()), such as the chains of persistent
  /// contrastive divergence. It starts at zero, and is kept from one training step to the next.
  Matrix<T>& carried() { return slice_.carried; }

  /// False if only the loss is needed. The next two are then no-ops.
  bool wants_gradients() const { return !slice_.gradients.empty(); }

  /// Accumulates `gradient`, summed over the rows, for a member that `list_parameters` lists. It
  /// must have the member's shape, except that for a vector it may have several rows, which are
  /// summed. Throws Error for an unlisted member or a shape mismatch.
  template <std::size_t Rank, Expression E>
  void add_gradient(const xt::xtensor<T, Rank>& parameter, const E& gradient) {
    if (wants_gradients())
      slice_.add_gradient(&parameter, detail::packed_block(detail::packed<T>(gradient)));
  }

  /// Accumulates the gradients of `sum(loss)` for all the members that it depends on.
  void add_gradients(const Variable& loss) { slice_.add_gradients(loss); }

  // Internal interface, called by SelfSupervised.

  Tape<T>& get_tape() { return slice_.get_tape(); }
  Random get_random() { return slice_.noise.random.fork(slice_.noise.calls++); }

 private:
  friend class Subnetwork<T>;

  detail::BatchSlice<T>& slice_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
