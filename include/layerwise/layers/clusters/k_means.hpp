#pragma once

#include <string>

#include "layerwise/kernels/neighbours/k_means.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class KMeansCode {
  triangle,  // max(0, mean distance - distance), as in Coates et al. 2011
  nearest    // one-hot code of the nearest centre
};

struct KMeansOptions {
  Index clusters = 256;
  KMeansCode code = KMeansCode::triangle;
  Index iterations = 20;
  Index max_rows = 100'000;  // larger sets are subsampled
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.option("clusters", clusters, at_least(1).at_most(1 << 20));
    fields.choice("code", code, {"triangle", "nearest"});
    fields.option("iterations", iterations, at_least(0));
    fields.option("max_rows", max_rows, at_least(1));
    fields.option("seed", seed);
  }
};

/// k-means clustering, whose features encode a row's distances to the centres.
///
/// It runs Lloyd's algorithm until no assignment changes, for at most `iterations`. Distances are
/// divided by the root of the inliers' total variance, so the code is invariant to scale and
/// offset. With fewer distinct rows than `clusters`, some centres repeat.
///
/// Initialisation is greedy k-means++ on a sample, repeated if that missed a small distant group.
/// An empty centre moves to the row farthest from any centre. Outliers that form a few groups get
/// centres, which the triangle code's mean distance excludes; scattered outliers get none.
///
/// Distance bounds skip most distances on dense rows of 24 columns or more, if one number per row
/// and centre takes at most 128 MB or four times the input's size. Sparse rows stay sparse, unless
/// a sixth or more of their entries are stored, their mean is over four times their spread (which
/// would lose digits), or the layer was fitted on dense rows.
template <Real T>
class BasicKMeans : public LayerWithOptions<BasicKMeans<T>, KMeansOptions, T> {
 public:
  using LayerWithOptions<BasicKMeans, KMeansOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("KMeans"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->options().clusters; }

  /// Returns the centres, with shape (clusters, inputs()).
  Matrix<T> centres() const {
    this->require_fitted();
    auto positions = centres_.positions();
    this->origin().add_to(block_of(positions));
    return positions;
  }

  void learn(const Rows<T>& x) {
    const auto& config = this->options();
    const Random random(config.seed);
    centres_ = {detail::random_rows(x, config.max_rows, random.fork(0)),
                std::vector{Range{0, outputs()}}, config.iterations, random.fork(1)};
  }

  void encode(Block<const T> in, Block<T> out) const {
    encode_rows(Rows<T>(in), Range{0, in.rows}, out);
  }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    encode_rows(Rows<T>(x), rows, out);
  }

  void describe(Fields& fields) { centres_.describe(fields, this->inputs(), outputs()); }

 private:
  void encode_rows(const Rows<T>& x, Selection rows, Block<T> out) const {
    centres_.squared_distances(x, rows, out);
    for (Index r = 0; r < out.rows; ++r) {
      const auto row = out.row_range({r, r + 1});
      this->options().code == KMeansCode::triangle ? to_triangle(row) : detail::mark_nearest(row);
    }
  }

  void to_triangle(Block<T> row) const {
    const T sum = detail::row_sum<T>(row.cols, [=, shares = centres_.shares()](Cells<T> at) {
      const auto distance = math::sqrt(at(row));
      at.store(row, distance);
      return distance * at(shares);
    });
    for_cells(row, [=, mean = Pack<T>(sum)](Cells<T> at) {
      at.store(row, math::max(mean - at(row), Pack<T>(0)));
    });
  }

  detail::Centres<T> centres_;
};

using KMeans = BasicKMeans<float>;

LAYERWISE_LAYER_INSTANCE(KMeans);

}  // namespace layerwise::inline LAYERWISE_ABI
