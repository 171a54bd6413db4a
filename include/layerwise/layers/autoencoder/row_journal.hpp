#pragma once

#include <algorithm>
#include <vector>

#include "layerwise/backend/update.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// A copy-on-write undo log for the rows of one parameter, so that a failed run can be rolled back
// without copying the unchanged rows. It supports any thread count.
template <Real T>
class RowJournal {
 public:
  RowJournal() = default;
  ~RowJournal() = default;
  // A journal belongs to one run, so copying a model does not copy it.
  RowJournal(const RowJournal& /*other*/) {}
  // NOLINTNEXTLINE(cert-oop54-cpp,bugprone-unhandled-self-assignment): it assigns nothing
  RowJournal& operator=(const RowJournal& /*other*/) { return *this; }

  void prepare(const Parameter<T>& parameter) {
    const Index rows = parameter.value.rows();
    // Capacity for every row. Only the pages that are written become resident.
    saved_.resize(rows * arrays_of(parameter), parameter.value.cols());
    slots_.assign(rows, -1);
    rows_.clear();
    rows_.reserve(rows);
  }

  void open() { is_open_ = true; }

  // Keeps the memory for the next run: reallocating it would cost more than the training.
  void close() { is_open_ = false; }
  bool is_open() const { return is_open_; }

  // Before a step, one thread calls `start_step`, and then `expect` on each row that will change.
  void start_step() { first_new_ = std::ssize(rows_); }

  void expect(Index row) {
    if (slots_[row] >= 0) return;
    slots_[row] = std::ssize(rows_);
    rows_.push_back(row);
  }

  // Saves the old values. Each thread calls it before modifying its columns of an expected row.
  void save_row(Parameter<T>& parameter, Index row, Range cols) {
    if (!is_open_ || slots_[row] < first_new_) return;
    for_each_array(parameter, row, [&](const T* current, T* old) {
      std::copy(current + cols.begin, current + cols.end, old + cols.begin);
    });
  }

  void roll_back(Parameter<T>& parameter) {
    for (const Index row : rows_) {
      for_each_array(parameter, row,
                     [&](T* current, const T* old) { std::copy_n(old, saved_.cols(), current); });
    }
  }

 private:
  static Index arrays_of(const Parameter<T>& parameter) {
    return 1 + std::ssize(parameter.moments);
  }

  void for_each_array(Parameter<T>& parameter, Index row, const auto& visit) {
    Index line = slots_[row] * arrays_of(parameter);
    visit(parameter.view().row(row), saved_.view().row(line));
    for (auto& moment : parameter.moments) visit(moment.view().row(row), saved_.view().row(++line));
  }

  std::vector<Index> slots_;  // each row's index in `rows_`, or -1
  std::vector<Index> rows_;
  Index first_new_ = 0;  // the first slot added in this step
  Buffer<T> saved_;
  bool is_open_ = false;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
