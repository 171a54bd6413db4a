#pragma once

#include <array>
#include <memory>
#include <utility>
#include <variant>

#include "layerwise/core/sparse.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A matrix that is either dense or sparse, as returned by the file readers.
template <Real T>
class BasicData {
 public:
  using value_type = T;

  BasicData() = default;
  // NOLINTBEGIN(google-explicit-constructor): either kind is a Data
  BasicData(Matrix<T> dense) : matrix_(std::move(dense)) {}
  BasicData(BasicSparseMatrix<T> sparse) : matrix_(std::move(sparse)) {}
  // NOLINTEND(google-explicit-constructor)

  /// Stores a double-precision copy for values that `T` cannot resolve, such as timestamps. `dense`
  /// is `exact` rounded to `T`; layers read `exact`.
  BasicData(Matrix<T> dense, Matrix<double> exact)
      : matrix_(std::move(dense)),
        exact_(std::make_shared<const Matrix<double>>(std::move(exact))) {}

  /// Returns the double-precision copy, or null if there is none.
  const std::shared_ptr<const Matrix<double>>& exact() const { return exact_; }

  bool is_sparse() const { return matrix_.index() == 1; }
  Index rows() const { return is_sparse() ? sparse().rows() : block_of(dense()).rows; }
  Index cols() const { return is_sparse() ? sparse().cols() : block_of(dense()).cols; }
  std::array<Index, 2> shape() const { return {rows(), cols()}; }

  /// Throws InvalidInput if the matrix is sparse.
  const Matrix<T>& dense() const& {
    if (is_sparse()) throw InvalidInput("this Data is sparse: use sparse(), or to_dense(sparse())");
    return std::get<0>(matrix_);
  }

  /// Moves the dense matrix out, or converts the sparse one to dense.
  Matrix<T> take_dense() && {
    return is_sparse() ? to_dense(sparse()) : std::move(std::get<0>(matrix_));
  }

  /// Throws InvalidInput if the matrix is dense.
  const BasicSparseMatrix<T>& sparse() const {
    if (!is_sparse()) throw InvalidInput("this Data is dense: use dense(), or to_sparse(dense())");
    return std::get<1>(matrix_);
  }

 private:
  std::variant<Matrix<T>, BasicSparseMatrix<T>> matrix_;
  std::shared_ptr<const Matrix<double>> exact_;
};

using Data = BasicData<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
