#pragma once

#include <cmath>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/linalg/sparse_product.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Computes inner products of some rows with all rows, in double, without forming the Gram matrix.
/// Equal rows get bitwise equal results, so that their scores tie.
class Similarity {
 public:
  /// Uses only the rows `chosen` of `x`, renumbered from 0. If `is_kernel`, `x` is the Gram matrix.
  Similarity(Rows<double> x, std::vector<Index> chosen, bool is_kernel)
      : x_(std::move(x)), chosen_(std::move(chosen)), is_kernel_(is_kernel) {
    if (is_kernel) return;
    x_.is_sparse() ? keep_sparse() : keep_dense();
  }

  /// Multiply-adds for one row of the result.
  double cost() const { return double(chosen_.size()) * double(by_column_.rows() + 1); }

  void compute(std::span<const Index> rows, Block<double> out, Buffer<double>& scratch) const {
    if (is_kernel_) return from_kernel(rows, out, scratch);
    if (x_.is_sparse()) return from_sparse(rows, out);
    std::vector<Index> originals;
    for (const Index row : rows) originals.push_back(chosen_[row]);
    x_.read(Selection(originals), scratch.resize(out.rows, x_.cols()));
    multiply(out, scratch.view(), by_column_.view());
    // BLAS may round two equal columns differently.
    for (Index r = 0; r < out.rows; ++r) {
      for (const auto& pair : repeats_) out(r, pair.first) = out(r, pair.second);
    }
  }

 private:
  void keep_dense() {
    const auto count = std::ssize(chosen_);
    by_column_.resize(x_.cols(), count);
    std::unordered_multimap<std::size_t, Index> seen;
    Buffer<double> scratch;
    for_each_chunk({0, count}, x_.block_rows(), [&](Range chunk) {
      const auto block = x_.block(Selection(chosen_).part(chunk), scratch);
      copy_transposed(block, by_column_.view().col_range(chunk));
      for (Index r = 0; r < block.rows; ++r) note_repeat(block.row(r), chunk.begin + r, seen);
    });
  }

  void note_repeat(const double* row, Index number,
                   std::unordered_multimap<std::size_t, Index>& seen) {
    const auto hash = std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(row), x_.cols() * sizeof(double)});
    const auto candidates = seen.equal_range(hash);
    for (auto other = candidates.first; other != candidates.second; ++other) {
      Index c = 0;
      while (c < x_.cols() && row[c] == by_column_(c, other->second)) ++c;
      if (c == x_.cols()) return void(repeats_.emplace_back(number, other->second));
    }
    seen.emplace(hash, number);
  }

  void keep_sparse() { sparse_by_column_ = transpose(detail::subset(x_, chosen_).sparse()); }

  void from_sparse(std::span<const Index> rows, Block<double> out) const {
    fill(out, 0);
    for (Index r = 0; r < out.rows; ++r) {
      const auto row = x_.sparse().row(chosen_[rows[r]]);
      for (Index i = 0; i < row.size; ++i) {
        const auto column = sparse_by_column_.row(row.columns[i]);
        for (Index k = 0; k < column.size; ++k) {
          out(r, column.columns[k]) += row.values[i] * column.values[k];
        }
      }
    }
  }

  void from_kernel(std::span<const Index> rows, Block<double> out, Buffer<double>& scratch) const {
    for (Index r = 0; r < out.rows; ++r) {
      const Index original = chosen_[rows[r]];
      const double* row = x_.block(Range{original, original + 1}, scratch).data;
      for (Index c = 0; c < out.cols; ++c) out(r, c) = row[chosen_[c]];
    }
  }

  Rows<double> x_;
  std::vector<Index> chosen_;
  bool is_kernel_;
  Buffer<double> by_column_;
  BasicSparseMatrix<double> sparse_by_column_;
  std::vector<std::pair<Index, Index>> repeats_;  // (duplicate row, its first occurrence)
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
