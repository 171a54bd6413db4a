#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/kernels/stats/centred_rows.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"
#include "layerwise/kernels/stats/statistics.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct GranularityOptions {
  /// Number of leading columns that form the code; the rest are other features.
  Index code = 128;
  double coarse_length = 0.7;  // output norm if the classes are few and large
  double fine_length = 8;      // output norm if they are many and small
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.option("code", code, any_width);
    fields.option("coarse_length", coarse_length, above(0).at_most(1e9));
    fields.option("fine_length", fine_length, above(0).at_most(1e9));
    fields.option("seed", seed);
  }
};

/// Normalises a code to a length that grows with the estimated number of classes. Two independent
/// feature sets agree best on a row's neighbours at the scale of its class, so the estimate
/// compares their agreement on the 10 nearest rows with that on the nearest 10%.
///
/// Agreement is by cosine and corrected for chance, on 512 query rows among at most 65,536.
/// `fineness()` rises from 0 to 1 as the ratio of the two agreements goes from 0.8 to 1.1, and is 0
/// for under 80 rows. The output's norm is interpolated geometrically between `coarse_length` and
/// `fine_length`.
template <Real T>
class BasicGranularity : public LayerWithOptions<BasicGranularity<T>, GranularityOptions, T> {
 public:
  using LayerWithOptions<BasicGranularity, GranularityOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("Granularity"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->options().code; }

  /// Returns a value from 0 (few large classes) to 1 (many small ones).
  double fineness() const {
    this->require_fitted();
    return fineness_;
  }

  void learn(const Rows<T>& x) {
    check_code();
    const Random random(this->options().seed);
    auto sample = detail::sample_rows(x, max_rows, random.fork(0));
    const auto rows = block_of(sample);
    const auto mean = column_statistics(Rows<T>(Block<const T>(rows))).mean;
    mean_ = detail::row_of<T>(mean);
    detail::shift_and_scale<T>(rows, mean_.view(), 1, rows);
    const std::array halves{rows.col_range({0, outputs()}), rows.col_range({outputs(), rows.cols})};
    for (const auto half : halves) detail::normalize_rows(half, RowNorm::l2, half);
    fineness_ = rows.rows < 8 * near_count ? 0 : fineness_of(halves, random.fork(1));
  }

  void encode(Block<const T> in, Block<T> out) const {
    const Range code{0, outputs()};
    detail::shift_and_scale(in.col_range(code), mean_.view().col_range(code), 1, out);
    detail::normalize_rows(out, RowNorm::l2, out);
    const auto length = T(std::pow(this->options().coarse_length, 1 - fineness_) *
                          std::pow(this->options().fine_length, fineness_));
    for_cells(out, [=](Cells<T> at) { at.store(out, at(out) * length); });
  }

  void describe(Fields& fields) {
    check_code();
    fields.learned("fineness", fineness_, at_least(0).at_most(1));
    fields.parameter("mean", mean_, {this->inputs()});
  }

 private:
  static constexpr Index max_rows = 65'536;
  static constexpr Index max_anchors = 512;
  static constexpr Index near_count = 10;

  void check_code() const {
    if (outputs() < this->inputs()) return;
    throw InvalidInput(name(), ": code is ", outputs(), "; it must be less than the input's ",
                       this->inputs(), " columns");
  }

  static double fineness_of(std::array<Block<T>, 2> halves, Random random) {
    const Index rows = halves[0].rows;
    const std::array counts{near_count, std::max(rows / 10, std::min(5 * near_count, rows / 4))};
    const Index anchors = std::min(rows, max_anchors);
    std::vector<std::array<double, 2>> agreements(anchors);
    const double work = double(rows) * double(halves[0].cols + halves[1].cols);
    detail::parallel_ranges(anchors, work, [&](Range local_range) {
      Buffer<T> cosines(2, rows);
      for (Index a = local_range.begin; a < local_range.end; ++a) {
        const Index row = random.below(rows, a);
        for (Index h = 0; h < 2; ++h) {
          multiply(cosines.view().row_range({h, h + 1}), halves[h].row_range({row, row + 1}),
                   transposed(halves[h]));
          cosines(h, row) = -2;
        }
        agreements[a] = {agreement(cosines.view(), counts[0]),
                         agreement(cosines.view(), counts[1])};
      }
    });
    std::array<double, 2> sums{};
    for (const auto& pair_agreement : agreements)
      sums = {sums[0] + pair_agreement[0], sums[1] + pair_agreement[1]};
    // Empirically at most 0.7 for a few classes, and over 1.1 for hundreds.
    const double ratio = sums[0] / std::max(sums[1], 0.05 * double(anchors));
    return std::clamp((ratio - 0.8) / 0.3, 0.0, 1.0);
  }

  // Returns the overlap of the `count` largest entries in the two rows of `cosines`, corrected for
  // chance.
  static double agreement(Block<const T> cosines, Index count) {
    std::array<T, 2> thresholds{};
    for (Index h = 0; h < 2; ++h) {
      std::vector<T> values(cosines.row(h), cosines.row(h) + cosines.cols);
      std::nth_element(values.begin(), values.begin() + count, values.end(), std::greater());
      thresholds[h] = values[count];
    }
    double shared = 0;
    for (Index c = 0; c < cosines.cols; ++c) {
      shared += double(cosines(0, c) > thresholds[0] && cosines(1, c) > thresholds[1]);
    }
    const double expected_overlap = double(count) / double(cosines.cols);
    return (shared / double(count) - expected_overlap) / (1 - expected_overlap);
  }

  double fineness_ = 0;
  Buffer<T> mean_;
};

using Granularity = BasicGranularity<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
