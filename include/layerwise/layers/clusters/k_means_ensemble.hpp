#pragma once

#include <string>
#include <vector>

#include "layerwise/kernels/neighbours/k_means.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct KMeansEnsembleOptions {
  Index runs = 32;
  Index fewest = 3;  // minimum k; runs cycle from it to `most`, the maximum
  Index most = 10;
  double softness = 0.25;  // softmax temperature; 0 gives hard assignments
  Index iterations = 15;
  Index max_rows = 20'000;  // larger sets are subsampled
  std::int64_t seed = 0;
  Index min_centre_rows = 1;  // each centre is the mean of at least this many rows

  void describe(Fields& fields) {
    fields.option("runs", runs, at_least(1).at_most(10'000));
    fields.option("fewest", fewest, at_least(1).at_most(10'000));
    fields.option("most", most, at_least(double(fewest)).at_most(10'000));
    fields.option("softness", softness, at_least(0));
    fields.option("iterations", iterations, at_least(0));
    fields.option("max_rows", max_rows, at_least(1));
    fields.option("seed", seed);
    if (fields.loads()) min_centre_rows = 1;
    if (fields.has("min_centre_rows", min_centre_rows != 1)) {
      fields.option("min_centre_rows", min_centre_rows, at_least(1).at_most(1000));
    }
  }
};

/// Soft cluster assignments from many runs of k-means with different k. The inner product of two
/// rows counts the runs that cluster them together, so no run needs the true number of clusters.
///
/// An assignment is proportional to exp(-squared distance / (softness * e)), where e is the run's
/// mean squared distance to a centre. Each run's features sum to 1.
template <Real T>
class BasicKMeansEnsemble
    : public LayerWithOptions<BasicKMeansEnsemble<T>, KMeansEnsembleOptions, T> {
 public:
  using LayerWithOptions<BasicKMeansEnsemble, KMeansEnsembleOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("KMeansEnsemble"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return runs().back().end; }

  /// Returns the range of output columns of each run.
  std::vector<Range> runs() const {
    const auto& config = this->options();
    std::vector<Range> ranges;
    for (Index run = 0, end = 0; run < config.runs; ++run) {
      const Index begin = end;
      end += config.fewest + run % (config.most - config.fewest + 1);
      ranges.push_back({begin, end});
    }
    return ranges;
  }

  void learn(const Rows<T>& x) {
    const auto& config = this->options();
    const Random random(config.seed);
    // Exclude outliers, which would otherwise take some of the few centres.
    const auto rows =
        detail::select_inliers(detail::random_rows(x, config.max_rows, random.fork(0))).rows;
    const auto ranges = runs();
    centres_ = {rows, ranges, config.iterations, random.fork(1)};
    if (config.min_centre_rows > 1)
      centres_.enlarge_small_clusters(rows, ranges, config.min_centre_rows);
    const auto errors = centres_.mean_squared_errors(rows, ranges);
    sharpness_.resize(1, outputs());
    for (Index run = 0; run < config.runs; ++run) {
      constexpr double min_error = 1e-4;  // floor for a run with zero error
      const double width = config.softness * std::max(errors[run], min_error);
      detail::fill(sharpness_.view().col_range(ranges[run]),
                   static_cast<T>(detail::inverse_or_zero<T>(width)));
    }
  }

  void encode(Block<const T> in, Block<T> out) const {
    encode_rows(Rows<T>(in), Range{0, in.rows}, out);
  }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    encode_rows(Rows<T>(x), rows, out);
  }

  void describe(Fields& fields) {
    centres_.describe(fields, this->inputs(), outputs());
    fields.state("sharpness", sharpness_, {outputs()});
  }

 private:
  // A run is narrower than a SIMD pack, so the exponentials are computed across all runs.
  void encode_rows(const Rows<T>& x, Selection rows, Block<T> out) const {
    centres_.squared_distances(x, rows, out);
    const auto ranges = runs();
    for_each_run(out, ranges, [&](T* row, Range run) {
      const T min_distance = detail::find_min(row, run);
      for (Index k = run.begin; k < run.end; ++k) row[k] = min_distance - row[k];
    });
    for_cells(out, [=, sharpness = sharpness_.view()](Cells<T> at) {
      using V = Pack<T>;
      // Clamping the exponent keeps denormals out of later layers.
      const V weight = math::exp(math::max(at(out) * at.column(sharpness), V(-30)));
      at.store(out, math::select(at.column(sharpness) > V(0), weight, -at(out)));
    });
    for_each_run(out, ranges, [&](T* row, Range run) {
      if (sharpness_(0, run.begin) <= 0)
        return detail::mark_nearest<T>({row + run.begin, 1, run.size(), 0});
      const T factor = 1 / std::accumulate(row + run.begin, row + run.end, T{0});
      for (Index k = run.begin; k < run.end; ++k) row[k] *= factor;
    });
  }

  // Iterates run by run, so that the loop lengths are branch-predicted.
  static void for_each_run(Block<T> block, const std::vector<Range>& ranges, const auto& visit) {
    detail::for_each_chunk({0, block.rows}, 32, [&](Range rows) {
      for (const Range run : ranges) {
        for (Index r = rows.begin; r < rows.end; ++r) visit(block.row(r), run);
      }
    });
  }

  detail::Centres<T> centres_;
  Buffer<T> sharpness_;
};

using KMeansEnsemble = BasicKMeansEnsemble<float>;

LAYERWISE_LAYER_INSTANCE(KMeansEnsemble);

}  // namespace layerwise::inline LAYERWISE_ABI
