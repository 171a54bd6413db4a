#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Per-column offsets that are subtracted before the input is rounded to `T`, so that large values
// such as timestamps keep their differences. For ordinary data it is empty, and a no-op.
template <Real T>
class ColumnOffsets {
 public:
  ColumnOffsets() = default;

  [[gnu::noinline]] explicit ColumnOffsets(const Rows<T>& x) {
    if (x.is_rounded() && x.rows() > 0) offsets_ = estimate_offsets(x);
    if (x.shard().communicator != nullptr) synchronize(x.shard(), x.cols());
    if (std::all_of(offsets_.begin(), offsets_.end(),
                    [](double offset_value) { return offset_value == 0; })) {
      offsets_ = {};
    }
  }

  bool is_zero() const { return offsets_.size() == 0; }

  double offset(Index column) const { return is_zero() ? 0 : offsets_[column]; }

  [[gnu::noinline]] Rows<T> subtract_from(const Rows<T>& x) const {
    return is_zero() ? x : x.less({offsets_.begin(), offsets_.end()});
  }

  void add_to(Block<T> block) const {
    for (Index r = 0; r < block.rows && !is_zero(); ++r) {
      for (Index c = 0; c < block.cols; ++c) block(r, c) = T(block(r, c) + offsets_[c]);
    }
  }

  [[gnu::noinline]] void describe(Fields& fields, Index cols) {
    if (fields.has("origin", !is_zero())) return fields.state("origin", offsets_, {cols});
    if (fields.loads()) offsets_ = {};
  }

 private:
  static constexpr Index sample_rows = 31;
  static constexpr double min_offset_ratio =
      1024;  // |centre| / spread, at which a float has 14 bits left

  [[gnu::noinline, gnu::cold]] static double median(std::vector<double> values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::nth_element(values.begin(), middle, values.end());
    return *middle;
  }

  // Uses the median and the median absolute deviation, which are robust to sentinel values.
  static Vector<double> estimate_offsets(const Rows<T>& x) {
    std::vector<Index> sample_indices(std::min(x.rows(), sample_rows));
    for (Index i = 0; i < std::ssize(sample_indices); ++i)
      sample_indices[i] = i * x.rows() / std::ssize(sample_indices);
    std::vector<double> centres(x.cols());
    std::vector<double> spreads(x.cols());
    std::vector<double> column(sample_indices.size());
    Buffer<T> scratch;
    // Iterative refinement: each pass recovers the previous pass's rounding error.
    for (int pass = 0; pass < 3; ++pass) {
      const auto sample = x.less(centres).block(Selection(sample_indices), scratch);
      for (Index c = 0; c < x.cols(); ++c) {
        for (Index r = 0; r < sample.rows; ++r) column[r] = sample(r, c);
        const double middle = median(column);
        for (double& value : column) value = std::abs(value - middle);
        centres[c] += middle;
        spreads[c] = median(column);
      }
    }
    // A column with zero spread in the sample may be a constant or a binary flag.
    auto offsets = filled_vector(x.cols(), 0.0);
    for (Index c = 0; c < x.cols(); ++c) {
      const double spread = spreads[c] > 0 ? spreads[c] : min_offset_ratio;
      if (std::abs(centres[c]) > min_offset_ratio * spread) offsets[c] = centres[c];
    }
    return offsets;
  }

  // Sets each offset to the one of largest magnitude over all processes.
  [[gnu::cold]] void synchronize(const Shard& shard, Index cols) {
    if (is_zero()) offsets_ = filled_vector(cols, 0.0);
    auto lowest = offsets_;
    shard.largest(offsets_);
    shard.largest(lowest, -1);
    for (Index c = 0; c < cols; ++c) {
      if (-lowest[c] > offsets_[c]) offsets_[c] = lowest[c];
    }
  }

  Vector<double> offsets_;
};

LAYERWISE_INSTANCE(class ColumnOffsets<float>);
LAYERWISE_INSTANCE(class ColumnOffsets<double>);

}  // namespace layerwise::inline LAYERWISE_ABI::detail
