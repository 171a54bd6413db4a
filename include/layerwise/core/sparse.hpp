#pragma once

#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "layerwise/core/error.hpp"
#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A view of the stored entries of one sparse row, in ascending column order.
template <Real T>
struct SparseRow {
  const std::int32_t* columns = nullptr;
  const T* values = nullptr;
  Index size = 0;
};

/// A matrix in compressed sparse row (CSR) format. It is immutable, so copies share their arrays.
template <Real T>
class BasicSparseMatrix {
 public:
  using value_type = T;
  static constexpr Index max_cols = std::numeric_limits<std::int32_t>::max();

  BasicSparseMatrix() = default;

  // Out of line, to save compile time.
  [[gnu::noinline]] BasicSparseMatrix(const BasicSparseMatrix&) = default;
  [[gnu::noinline]] BasicSparseMatrix(BasicSparseMatrix&&) noexcept = default;
  [[gnu::noinline]] BasicSparseMatrix& operator=(const BasicSparseMatrix&) = default;
  [[gnu::noinline]] BasicSparseMatrix& operator=(BasicSparseMatrix&&) noexcept = default;
  [[gnu::noinline]] ~BasicSparseMatrix() = default;

  /// Takes ownership of CSR arrays: row r has the entries [offsets[r], offsets[r + 1]). Throws
  /// InvalidInput if they are inconsistent, or a row's columns are not strictly ascending.
  [[gnu::noinline]] BasicSparseMatrix(Index cols, std::vector<Index> offsets,
                                      std::vector<std::int32_t> columns, std::vector<T> values) {
    const auto arrays =
        std::make_shared<const Arrays>(Arrays{std::move(offsets), std::move(columns)});
    const auto numbers = std::make_shared<const std::vector<T>>(std::move(values));
    *this = view(cols, arrays->offsets, arrays->columns, *numbers);
    pattern_owner_ = arrays;
    values_owner_ = numbers;
  }

  /// Views the caller's arrays, which must outlive the matrix. Nothing is copied.
  static BasicSparseMatrix view(Index cols, std::span<const std::int64_t> offsets,
                                std::span<const std::int32_t> columns, std::span<const T> values) {
    BasicSparseMatrix matrix;
    matrix.wide_offsets_ = offsets.data();
    matrix.bind(std::ssize(offsets) - 1, cols, columns, values);
    return matrix;
  }

  static BasicSparseMatrix view(Index cols, std::span<const std::int32_t> offsets,
                                std::span<const std::int32_t> columns, std::span<const T> values) {
    BasicSparseMatrix matrix;
    matrix.narrow_offsets_ = offsets.data();
    matrix.bind(std::ssize(offsets) - 1, cols, columns, values);
    return matrix;
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index non_zeros() const { return std::ssize(values_); }
  std::span<const std::int32_t> columns() const { return columns_; }
  std::span<const T> values() const { return values_; }

  /// Returns the index of row `r`'s first entry in `columns()` and `values()`.
  Index offset(Index r) const {
    if (wide_offsets_ != nullptr) return wide_offsets_[r];
    return narrow_offsets_ != nullptr ? narrow_offsets_[r] : 0;
  }

  SparseRow<T> row(Index r) const {
    const Index begin = offset(r);
    return {columns_.data() + begin, values_.data() + begin, offset(r + 1) - begin};
  }

  /// Returns a matrix that shares this sparsity pattern. Throws InvalidInput unless `values` has
  /// non_zeros() elements.
  template <Real U>
  BasicSparseMatrix<U> with_values(std::vector<U> values) const {
    if (values.size() != values_.size()) {
      throw InvalidInput("a sparse matrix of ", values_.size(), " entries was given ",
                         values.size(), " values");
    }
    const auto numbers = std::make_shared<const std::vector<U>>(std::move(values));
    BasicSparseMatrix<U> result;
    result.rows_ = rows_;
    result.cols_ = cols_;
    result.wide_offsets_ = wide_offsets_;
    result.narrow_offsets_ = narrow_offsets_;
    result.columns_ = columns_;
    result.values_ = *numbers;
    result.pattern_owner_ = pattern_owner_;
    result.values_owner_ = numbers;
    return result;
  }

  /// Writes row `r` as `cols()` dense values to `out`.
  void expand_row(Index r, T* out) const {
    std::fill_n(out, cols_, T{0});
    const auto entries = row(r);
    for (Index i = 0; i < entries.size; ++i) out[entries.columns[i]] = entries.values[i];
  }

 private:
  template <Real>
  friend class BasicSparseMatrix;

  struct Arrays {
    std::vector<Index> offsets;
    std::vector<std::int32_t> columns;
  };

  [[gnu::noinline]] void bind(Index rows, Index cols, std::span<const std::int32_t> columns,
                              std::span<const T> values) {
    if (rows < 0) throw InvalidInput("a sparse matrix has no offsets; expected rows + 1");
    if (cols < 0 || cols > max_cols) {
      throw InvalidInput("a sparse matrix has ", cols, " columns; allowed: 0 to ", max_cols);
    }
    rows_ = rows;
    cols_ = cols;
    columns_ = columns;
    values_ = values;
    if (columns.size() != values.size() || offset(0) != 0 || offset(rows) != non_zeros()) {
      throw InvalidInput("a sparse matrix has ", columns.size(), " column numbers and ",
                         values.size(), " values, but its offsets run from ", offset(0), " to ",
                         offset(rows));
    }
    if (is_valid()) return;
    for (Index r = 0; r < rows; ++r) check_row(r);
  }

  // Branch-free validation: a column index may fail to increase only at the start of a row.
  bool is_valid() const {
    const Index count = non_zeros();
    const std::int32_t* columns = columns_.data();
    const auto cols = static_cast<std::uint32_t>(cols_);
    if (count > 0 && static_cast<std::uint32_t>(columns[0]) >= cols) return false;
    std::uint32_t outside = 0;
    Index non_increasing_count = 0;
#pragma omp simd reduction(| : outside) reduction(+ : non_increasing_count)
    for (Index i = 1; i < count; ++i) {
      outside |= std::uint32_t(static_cast<std::uint32_t>(columns[i]) >= cols);
      non_increasing_count += Index(columns[i] <= columns[i - 1]);
    }
    for (Index r = 0, previous = 0; r < rows_; ++r) {
      const Index start = offset(r + 1);
      if (start < previous || start > count) return false;
      if (start > previous && start < count)
        non_increasing_count -= Index(columns[start] <= columns[start - 1]);
      previous = start;
    }
    return outside == 0 && non_increasing_count == 0;
  }

  [[gnu::noinline, gnu::cold]] void check_row(Index r) const {
    if (offset(r + 1) < offset(r) || offset(r + 1) > non_zeros()) {
      throw InvalidInput("sparse row ", r, " runs from offset ", offset(r), " to ", offset(r + 1),
                         "; offsets must be non-decreasing from 0 to ", non_zeros());
    }
    const auto entries = row(r);
    for (Index i = 0; i < entries.size; ++i) {
      const Index column = entries.columns[i];
      if (column < 0 || column >= cols_) {
        throw InvalidInput("sparse row ", r, " has column ", column, "; allowed: 0 to ", cols_ - 1);
      }
      if (i > 0 && column <= entries.columns[i - 1]) {
        throw InvalidInput("sparse row ", r, " has column ", column, " after column ",
                           entries.columns[i - 1], "; columns must be sorted, without repeats");
      }
    }
  }

  Index rows_ = 0;
  Index cols_ = 0;
  const std::int64_t* wide_offsets_ = nullptr;
  const std::int32_t* narrow_offsets_ = nullptr;
  std::span<const std::int32_t> columns_;
  std::span<const T> values_;
  std::shared_ptr<const void> pattern_owner_;
  std::shared_ptr<const void> values_owner_;
};

using SparseMatrix = BasicSparseMatrix<float>;

/// Builds a sparse matrix row by row.
template <Real T>
class SparseBuilder {
 public:
  /// Appends an entry to the current row. Columns must be strictly ascending within a row.
  void add(Index column, T value) {
    if (column < 0 || column >= BasicSparseMatrix<T>::max_cols) throw_invalid_column(column);
    columns_.push_back(static_cast<std::int32_t>(column));
    values_.push_back(value);
  }

  void end_row() { offsets_.push_back(std::ssize(values_)); }

  [[gnu::noinline]] void add_row(SparseRow<T> row) {
    columns_.insert(columns_.end(), row.columns, row.columns + row.size);
    values_.insert(values_.end(), row.values, row.values + row.size);
    end_row();
  }

  /// Returns the rows ended so far, as a matrix of `cols` columns. Throws InvalidInput if a column
  /// index is out of range or order.
  [[gnu::noinline]] BasicSparseMatrix<T> finish(Index cols) && {
    return {cols, std::move(offsets_), std::move(columns_), std::move(values_)};
  }

 private:
  [[noreturn, gnu::noinline, gnu::cold]] void throw_invalid_column(Index column) const {
    throw InvalidInput("sparse row ", offsets_.size() - 1, " has column ", column,
                       "; allowed: 0 to ", BasicSparseMatrix<T>::max_cols - 1);
  }

  std::vector<Index> offsets_{0};
  std::vector<std::int32_t> columns_;
  std::vector<T> values_;
};

LAYERWISE_INSTANCE(class BasicSparseMatrix<float>);
LAYERWISE_INSTANCE(class BasicSparseMatrix<double>);
LAYERWISE_INSTANCE(class SparseBuilder<float>);
LAYERWISE_INSTANCE(class SparseBuilder<double>);

/// Returns `sparse` as a dense matrix of the same shape.
template <Real T>
Matrix<T> to_dense(const BasicSparseMatrix<T>& sparse) {
  auto dense = empty_matrix<T>(sparse.rows(), sparse.cols());
  for (Index r = 0; r < sparse.rows(); ++r) sparse.expand_row(r, block_of(dense).row(r));
  return dense;
}

/// Returns the non-zeros of `dense` in CSR format.
template <Real T>
BasicSparseMatrix<T> to_sparse(const Matrix<T>& dense) {
  const auto block = block_of(dense);
  SparseBuilder<T> builder;
  for (Index r = 0; r < block.rows; ++r) {
    for (Index c = 0; c < block.cols; ++c) {
      if (block(r, c) != 0) builder.add(c, block(r, c));
    }
    builder.end_row();
  }
  return std::move(builder).finish(block.cols);
}

}  // namespace layerwise::inline LAYERWISE_ABI
