#pragma once

#include <memory>
#include <string>

#include "layerwise/kernels/neighbours/graph.hpp"
#include "layerwise/kernels/neighbours/microaggregation.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct SpectralEmbeddingOptions {
  Index components = 32;
  Index neighbours = 48;
  double decay = 1;         // the edge to the n-th nearest neighbour has weight n^-decay
  double diffusion = 0.98;  // a component is divided by 1 - diffusion * its eigenvalue
  Index max_rows = 8192;    // larger sets are subsampled
  std::int64_t seed = 0;
  Index min_node_rows = 1;  // above 1, the layer keeps only means of at least this many rows

  void describe(Fields& fields) {
    fields.option("components", components, at_least(1).at_most(4096));
    fields.option("neighbours", neighbours, at_least(1).at_most(4096));
    fields.option("decay", decay, at_least(0).at_most(8));
    fields.option("diffusion", diffusion, at_least(0).below(1));
    fields.option("max_rows", max_rows, at_least(2));
    fields.option("seed", seed);
    if (fields.loads()) min_node_rows = 1;
    if (fields.has("min_node_rows", min_node_rows != 1)) {
      fields.option("min_node_rows", min_node_rows, at_least(1).at_most(1000));
    }
  }
};

/// Diffusion map: the leading eigenvectors of a random walk on the k-nearest-neighbour graph. Every
/// row, seen or new, gets a weighted mean of the eigenvectors at its nearest graph nodes.
///
/// That mean is over 8 nodes, the n-th weighted by 1 / n, or over 4 groups if `min_node_rows` is
/// above 1. `neighbours` is capped at a quarter of the rows. Duplicate rows are one node, and ties
/// between neighbours do not depend on row order.
///
/// Each connected component after the first adds an eigenvalue of 1, with a piecewise constant
/// eigenvector. If these outnumber `components`, the features are a random projection of them. No
/// dense rows-by-rows matrix is formed, except for under about 1,000 rows or few rows per
/// component.
template <Real T>
class BasicSpectralEmbedding
    : public LayerWithOptions<BasicSpectralEmbedding<T>, SpectralEmbeddingOptions, T> {
 public:
  using LayerWithOptions<BasicSpectralEmbedding, SpectralEmbeddingOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("SpectralEmbedding"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->options().components; }

  /// Returns the random walk's eigenvalue for each component. If the graph has too few nodes, the
  /// remaining components are zero, with eigenvalue -1.
  const Vector<double>& eigenvalues() const {
    this->require_fitted();
    return eigenvalues_;
  }

  void learn(const Rows<T>& x) {
    const auto& config = this->options();
    const auto sample = detail::sample_rows(x, config.max_rows, Random(config.seed));
    nodes_ = detail::distinct_rows(sample);
    count_ = block_of(nodes_).rows;
    build_index();
    modes_ = Buffer<T>(count_, outputs(), 0);
    eigenvalues_ = filled_vector(outputs(), -1.0);
    if (count_ == 1) return;
    // A group reaches its minimum size only if each row links to that many others.
    const Index group_link_count = std::min(2 * config.min_node_rows, count_ - 1);
    const auto links = index_->nearest_others(
        nodes(), std::max(neighbours(), config.min_node_rows > 1 ? group_link_count : 1));
    const auto found =
        detail::RandomWalk<T>(block_of(links.rows).col_range({0, neighbours()}), config.decay)
            .slowest_modes(std::min(outputs(), count_ - 1));
    std::copy(found.values.begin(), found.values.end(), eigenvalues_.begin());
    const auto weights = detail::row_of<T>(found.vectors.cols(), [&](Index k) {
      return (1 - config.diffusion) / (1 - config.diffusion * found.values[k]);
    });
    for_cells<T>({0, count_}, {0, weights.cols()},
                 [to = modes_.view(), from = found.vectors.view(), by = weights.view()](auto at) {
                   at.store(to, at(from) * at.column(by));
                 });
    if (config.min_node_rows > 1) merge_nodes(sample, links, group_link_count);
  }

  void encode(Block<const T> in, Block<T> out) const {
    const auto found = index_->nearest(Rows<T>(in), count_interpolated_nodes());
    const auto nearest = block_of(found.rows);
    const auto weights = detail::RandomWalk<T>::rank_weights(nearest.cols, 1);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    detail::fill(out, 0);
    for (Index r = 0; r < in.rows; ++r) {
      for (Index n = 0; n < nearest.cols; ++n) {
        const T* mode = modes_.view().row(nearest(r, n));
        for_cells<T>({r, r + 1}, {0, out.cols}, [=, by = T(weights[n] / total)](Cells<T> at) {
          at.store(out, at(out) + at.load(mode) * by);
        });
      }
    }
  }

  void describe(Fields& fields) {
    fields.learned("node_count", count_, at_least(1).at_most(double(this->options().max_rows)));
    fields.state("nodes", nodes_, {count_, this->inputs()});
    fields.state("eigenvalues", eigenvalues_, {outputs()});
    fields.parameter("modes", modes_, {count_, outputs()});
    if (fields.loads()) build_index();
  }

 private:
  Rows<T> nodes() const { return Rows<T>(block_of(nodes_)); }

  // Capped, since in a small set the full count would make the graph nearly complete.
  Index neighbours() const {
    return std::min(this->options().neighbours, detail::divide_up(count_, 4));
  }

  Index count_interpolated_nodes() const {
    if (this->options().min_node_rows == 1) return std::min<Index>(neighbours(), 8);
    return std::min<Index>(detail::divide_up(count_, 8), 4);
  }

  // Replaces the nodes and their modes with the means of groups, by the first `link_count` links.
  void merge_nodes(const Matrix<T>& sample, const Neighbours<T>& links, Index link_count) {
    const detail::EqualRows duplicates(block_of(sample));
    std::vector<Index> row_counts(count_);
    for (Index node = 0; node < count_; ++node) row_counts[node] = std::ssize(duplicates.set(node));
    const auto weights =
        detail::compute_link_weights(block_of(links.distances).col_range({0, link_count}));
    const detail::RowGroups groups(
        detail::undirected(block_of(links.rows).col_range({0, link_count}), block_of(weights)),
        std::move(row_counts), this->options().min_node_rows);
    const auto modes = groups.compute_means<T>(modes_.view());
    nodes_ = groups.compute_means<T>(block_of(nodes_));
    count_ = groups.group_count();
    detail::copy(block_of(modes), modes_.resize(count_, outputs()));
    build_index();
  }

  void build_index() {
    check_rows(nodes(), "the graph");
    index_ = std::make_shared<const NeighbourIndex<T>>(
        nodes(), NeighbourOptions{.seed = this->options().seed});
  }

  Index count_ = 0;
  Matrix<T> nodes_;
  Buffer<T> modes_;
  Vector<double> eigenvalues_;
  std::shared_ptr<const NeighbourIndex<T>> index_;
};

using SpectralEmbedding = BasicSpectralEmbedding<float>;

LAYERWISE_LAYER_INSTANCE(SpectralEmbedding);

}  // namespace layerwise::inline LAYERWISE_ABI
