#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "layerwise/core/data.hpp"
#include "layerwise/io/arrays/double_precision_columns.hpp"
#include "layerwise/io/arrays/image_layout.hpp"
#include "layerwise/io/arrays/sparse_arrays.hpp"
#include "layerwise/io/options.hpp"
#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

/// The output sink of the format readers. It erases the precision, so that each reader is compiled
/// once.
class Destination {
 public:
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  virtual void take(const StoredArray& array) = 0;
  virtual void take(SparseArrays arrays) = 0;
  /// `sample` holds the rows that DoublePrecisionColumns::sample_of selects, or none.
  virtual void allocate(Index rows, Block<const double> sample) = 0;
  /// Stores one row after `allocate`. It is thread-safe for distinct rows.
  virtual void store(Index row, const double* values) = 0;
  /// Finishes reading. Column c becomes the file's column `order[c]`, unless `order` is empty.
  virtual void arrange(const std::vector<Index>& order) = 0;

  /// Numbers of this size or more would round to infinity.
  double too_large;
  bool may_round;
  bool keeps_exact = false;
  bool wants_labels = false;
  bool wants_features = true;
  bool may_lack_columns = false;  // named in the options; absent ones are listed in `lacked`
  Index cols = 0;
  bool width_is_known = true;
  bool is_table = false;
  std::vector<Index> shape;  // of an array
  ImageLayout layout;
  std::vector<int> labels;
  std::vector<std::string> class_names;
  std::string label_error;  // set if the labels are ambiguous; thrown when they are used
  std::vector<std::string> column_names;
  std::vector<std::string> lacked;

 protected:
  explicit Destination(bool is_float)
      : too_large(is_float ? 0x1.ffffffp127 : HUGE_VAL), may_round(is_float) {}
};

template <Real T>
void reorder_columns(Block<T> x, const std::vector<Index>& order) {
  if (order.empty()) return;
  parallel_ranges(x.rows, pass_cost * static_cast<double>(x.cols), [&](Range rows) {
    std::vector<T> old(x.cols);
    for (Index r = rows.begin; r < rows.end; ++r) {
      std::copy_n(x.row(r), x.cols, old.data());
      for (Index c = 0; c < x.cols; ++c) x(r, c) = old[order[c]];
    }
  });
}

template <Real T>
void read_all_rows(const StoredArray& array, Block<T> out) {
  parallel_ranges(out.rows, pass_cost * static_cast<double>(out.cols),
                  [&](Range rows) { read_rows(array, rows, out.row_range(rows)); });
}

template <Real T>
class TableBuilder final : public Destination {
 public:
  TableBuilder() : Destination(std::same_as<T, float>) {}

  void take(const StoredArray& array) override {
    converter<T>(array.type);
    shape = array.shape;
    const auto shown =
        DoublePrecisionColumns::sample_of(may_round && array.type.is_wide() ? array.rows : 0);
    auto sample = empty_matrix<double>(std::ssize(shown), array.cols);
    read_rows(array, Selection(shown), block_of(sample));
    allocate(array.rows, block_of(sample));
    read_all_rows(array, block_of(dense_));
    if (double_columns_.candidates().empty()) return;
    StoredArray candidates = array;
    candidates.chosen = double_columns_.candidates();
    read_all_rows(candidates, double_columns_.kept());
  }

  void take(SparseArrays arrays) override {
    canonicalize(arrays);
    cols = arrays.cols;
    std::vector<T> values;
    reserve(values, std::ssize(arrays.values));
    values.assign(arrays.values.begin(), arrays.values.end());
    sparse_.emplace(cols, std::move(arrays.offsets), std::move(arrays.columns), std::move(values));
  }

  void allocate(Index rows, Block<const double> sample) override {
    cols = sample.cols;
    dense_ = empty_matrix<T>(rows, cols);
    double_columns_ = DoublePrecisionColumns(sample, rows, keeps_exact);
  }

  void store(Index row, const double* values) override {
    std::copy_n(values, cols, dense_.data() + row * cols);
    double_columns_.keep(row, values);
  }

  void arrange(const std::vector<Index>& order) override {
    if (sparse_ && !order.empty()) throw_file_error({"is sparse, so its channels must come first"});
    if constexpr (std::same_as<T, float>) {
      if (double_columns_.any_needs_double()) exact_ = double_columns_.restored(block_of(dense_));
    }
    reorder_columns(block_of(dense_), order);
    if (exact_) reorder_columns(block_of(*exact_), order);
  }

  BasicData<T> features() && {
    if (exact_) return {std::move(dense_), std::move(*exact_)};
    return sparse_ ? BasicData<T>(std::move(*sparse_)) : BasicData<T>(std::move(dense_));
  }

 private:
  Matrix<T> dense_;
  DoublePrecisionColumns double_columns_;
  std::optional<Matrix<double>> exact_;
  std::optional<BasicSparseMatrix<T>> sparse_;
};

}  // namespace detail::io
}  // namespace layerwise::inline LAYERWISE_ABI
