#pragma once

#include <string>
#include <vector>

#include "layerwise/io/datasets/raw_rows.hpp"
#include "layerwise/io/datasets/saved_lists.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The count of NaN in each column, or nothing if there is none. Infinity is refused.
inline std::vector<Index> count_missing_by_column(const Rows<float>& x) {
  if (x.is_sparse()) {
    const auto values = x.sparse().values();
    const Index missing_by_column =
        std::count_if(values.begin(), values.end(), [](float v) { return std::isnan(v); });
    return missing_by_column > 0 ? std::vector{missing_by_column} : std::vector<Index>();
  }
  std::vector<std::vector<Index>> counts(team_size(x));
  run_team(static_cast<int>(counts.size()), [&](const Worker& worker) {
    auto& local_counts = counts[worker.rank()];
    for_each_block(x, worker, [&](Range rows, Block<const float> block) {
      if (all_finite(flatten_if_contiguous(block))) return;
      local_counts.resize(x.cols());
      for (Index r = 0; r < block.rows; ++r) {
        for (Index c = 0; c < block.cols; ++c) {
          local_counts[c] += Index(std::isnan(block(r, c)));
          if (std::isinf(block(r, c))) check_finite("it", block(r, c), rows.begin + r, c);
        }
      }
    });
  });
  for (auto part = counts.begin() + 1; part != counts.end(); ++part) {
    counts[0].resize(std::max(counts[0].size(), part->size()));
    std::transform(part->begin(), part->end(), counts[0].begin(), counts[0].begin(), std::plus<>());
  }
  return counts[0];
}

/// Imputes missing numbers with their column's median, or with zero in sparse rows.
class NumberCode {
 public:
  Index width = 0;
  std::vector<double> medians;  // empty if the rows were sparse
  std::vector<Index> flagged;   // the columns that have a missing-value indicator

  void learn(const std::vector<RawRows>& sets, bool may_flag) {
    std::vector<Rows<float>> dense;
    std::vector<Index> missing_by_column;
    for (const auto& set : sets) {
      width = set.numbers->cols();
      if (set.numbers->is_sparse() || width == 0) return;
      dense.push_back(*set.numbers);
      missing_by_column.resize(width);
      std::transform(set.missing_counts.begin(), set.missing_counts.end(),
                     missing_by_column.begin(), missing_by_column.begin(), std::plus<>());
    }
    const auto all = join(dense);
    const Index max_rows = std::clamp<Index>((Index{1} << 20) / width, 64, 8192);
    const auto sample = random_rows(all, max_rows, Random());
    medians.assign(width, 0);
    add_medians(sample);
    if (sample.is_rounded()) add_medians(sample.less(medians));
    for (Index c = 0; c < width && may_flag; ++c) {
      if (needs_missing_indicator(missing_by_column[c], all.rows())) flagged.push_back(c);
    }
  }

  /// The numbers alone, with all their digits.
  Rows<float> filled(const RawRows& raw) const {
    const auto& x = *raw.numbers;
    if (raw.missing_counts.empty()) return x;
    if (!x.is_sparse()) return medians.empty() ? x : filled(x, medians);
    std::vector<float> values(x.sparse().values().begin(), x.sparse().values().end());
    std::replace_if(values.begin(), values.end(), [](float v) { return std::isnan(v); }, 0.0F);
    return Rows<float>(x.sparse().with_values(std::move(values)));
  }

  Rows<float> flags(const RawRows& raw) const {
    return {raw.rows, std::ssize(flagged),
            [this, x = *raw.numbers](Selection rows, Block<float> out) {
              Buffer<float> scratch;
              const auto in = x.block(rows, scratch);
              for (Index r = 0; r < out.rows; ++r) {
                for (Index f = 0; f < out.cols; ++f)
                  out(r, f) = float(std::isnan(in(r, flagged[f])));
              }
            }};
  }

  void describe(Fields& fields) {
    fields.learned("width", width, at_least(0).at_most(max_width));
    describe_list(fields, "medians", medians);
    describe_list(fields, "flagged", flagged);
    check_loaded(medians.empty() || std::ssize(medians) == width, "one median per numeric column");
    for (const Index c : flagged) {
      check_loaded(c >= 0 && c < std::ssize(medians), "each flagged column to have a median");
    }
  }

 private:
  void add_medians(const Rows<float>& sample) {
    const auto held = materialize(sample);
    const auto x = block_of(held);
    parallel_ranges(width, 8 * pass_cost * double(x.rows), [&](Range local_range) {
      std::vector<double> values(x.rows);
      for (Index c = local_range.begin; c < local_range.end; ++c) {
        for (Index r = 0; r < x.rows; ++r) values[r] = x(r, c);
        medians[c] += median_of_known(values);
      }
    });
  }

  static Rows<float> filled(const Rows<float>& x, const std::vector<double>& fills) {
    Rows<float> result(x.rows(), x.cols(), [x, fills](Selection rows, Block<float> out) {
      x.read(rows, out);
      for (Index r = 0; r < out.rows; ++r) {
        for (Index c = 0; c < out.cols; ++c) {
          if (std::isnan(out(r, c))) out(r, c) = float(fills[c]);
        }
      }
    });
    if (!x.is_rounded()) return result;
    result.set_shifter([x, fills](const std::vector<double>& offsets) {
      auto shifted = fills;
      std::transform(fills.begin(), fills.end(), offsets.begin(), shifted.begin(), std::minus<>());
      return filled(x.less(offsets), shifted);
    });
    return result;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
