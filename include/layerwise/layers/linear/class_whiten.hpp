#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "layerwise/kernels/outliers/inlier_rows.hpp"
#include "layerwise/kernels/stats/principal_axes.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct ClassWhitenOptions {
  double damping = 0.1;    // added to each variance, as a fraction of their mean
  Index directions = 200;  // maximum number of directions to shrink
  Index max_rows = 8192;   // larger sets are subsampled
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.option("damping", damping, above(0));
    fields.option("directions", directions, any_width);
    fields.option("max_rows", max_rows, at_least(2));
    fields.option("seed", seed);
  }
};

/// Within-class whitening: shrinks the directions of high within-class variance in the source,
/// which tend to be nuisance directions for new classes too. Without SourceLabels, all rows form
/// one class.
///
/// A direction with within-class variance v is multiplied by sqrt(added / (v + added)), where added
/// = damping * mean v.
template <Real T>
class BasicClassWhiten : public LayerWithOptions<BasicClassWhiten<T>, ClassWhitenOptions, T> {
 public:
  using LayerWithOptions<BasicClassWhiten, ClassWhitenOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("ClassWhiten"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x, const Run& run) {
    const auto within = detail::select_inliers(Rows<T>(subtract_class_means(x, run.labels)));
    detail::require_axes(name(), within.rows, 1);
    count_ = std::min({this->options().directions, within.rows.rows(), x.cols()});
    auto axes = detail::principal_axes(within.rows, within.statistics, count_);
    const double regularizer = this->options().damping *
                               std::accumulate(axes.values.begin(), axes.values.end(), 0.0) /
                               double(count_);
    shrinkage_ = detail::row_of<T>(count_, [&](Index k) {
      return axes.values[k] > 0 ? 1 - std::sqrt(regularizer / (axes.values[k] + regularizer)) : 0;
    });
    axes_ = std::move(axes.vectors);
  }

  void encode(Block<const T> in, Block<T> out) const {
    Buffer<T> buffer(in.rows, count_);
    const auto along = buffer.view();
    multiply(along, in, axes_.view());
    for_cells(along, [=, shrinkage = shrinkage_.view()](Cells<T> at) {
      at.store(along, at(along) * at.column(shrinkage));
    });
    detail::copy(in, out);
    multiply(out, along, transposed(axes_.view()), {.scale = -1, .keep = 1});
  }

  void describe(Fields& fields) {
    fields.learned("count", count_, any_width);
    fields.parameter("axes", axes_, {this->inputs(), count_});
    fields.parameter("lost", shrinkage_, {count_});
  }

 private:
  // Returns a sample of the labelled rows, each minus its class mean.
  Matrix<T> subtract_class_means(const Rows<T>& x, const SourceLabels* labels) const {
    if (labels != nullptr) labels->check_rows(x.rows());
    const auto class_of = [&](Index r) { return labels != nullptr ? labels->classes()[r] : 0; };
    auto sample_indices = Random(this->options().seed).permutation(x.rows());
    std::erase_if(sample_indices, [&](Index r) { return class_of(r) < 0; });
    sample_indices.resize(std::min(Index(sample_indices.size()), this->options().max_rows));
    std::stable_sort(sample_indices.begin(), sample_indices.end(),
                     [&](Index a, Index b) { return class_of(a) < class_of(b); });
    auto sample = materialize(detail::subset(x, sample_indices));
    for (Range members; members.end < Index(sample_indices.size());) {
      members.begin = members.end;
      while (members.end < Index(sample_indices.size()) &&
             class_of(sample_indices[members.end]) == class_of(sample_indices[members.begin])) {
        ++members.end;
      }
      const auto rows = block_of(sample).row_range(members);
      const auto mean = detail::compute_inlier_statistics(Rows<T>(Block<const T>(rows))).mean;
      detail::shift_and_scale<T>(rows, detail::row_of<T>(mean).view(), 1, rows);
    }
    return sample;
  }

  Index count_ = 0;
  Buffer<T> axes_;
  Buffer<T> shrinkage_;  // fraction removed along each axis
};

using ClassWhiten = BasicClassWhiten<float>;

LAYERWISE_LAYER_INSTANCE(ClassWhiten);

}  // namespace layerwise::inline LAYERWISE_ABI
