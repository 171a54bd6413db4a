#pragma once

#include <mutex>

#include "layerwise/kernels/linalg/sparse_product.hpp"
#include "layerwise/kernels/neighbours.hpp"
#include "layerwise/kernels/neighbours/microaggregation.hpp"
#include "layerwise/labelling/encoded_rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

// A coarsened nearest-neighbour graph. A node is the mean of a group of five or more rows, and the
// weight between two nodes is the sum of the weights between their rows. In a model that was saved
// without `node_count`, each node is one row.
class Graph {
 public:
  struct Attachment {
    Links links;                   // each row's weights sum to 1
    Vector<float> node_distances;  // each row's distance to its nearest node
  };

  struct Walk {
    BasicSparseMatrix<float> transitions;
    std::vector<float> degrees;
  };

  // Returns the partition of `rows` into nodes.
  RowGroups fit(Block<const float> rows) {
    const auto neighbours = nearest_neighbours(
        Rows<float>(rows), std::min(neighbour_count, rows.rows - 1), {.exact = true});
    const auto link_weights = compute_link_weights(block_of(neighbours.distances));
    const auto weights = undirected(block_of(neighbours.rows), block_of(link_weights));
    RowGroups groups(weights, std::vector<Index>(rows.rows, 1), min_saved_group_size);
    set_points(rows, groups);
    set_links(weights, groups);
    return groups;
  }

  Index node_count() const { return block_of(points_).rows; }
  bool is_coarsened() const { return is_coarsened_; }

  Block<const float> get_means() const {
    return block_of(points_).col_range({0, block_of(points_).cols - Index(is_coarsened_)});
  }

  // Returns the fraction of the total link weight that joins rows of the same node.
  double measure_self_link_share() const {
    double self_weight = 0;
    for (Index node = 0; node < node_count(); ++node) {
      for (Index n = 0; n < block_of(links_.nodes).cols; ++n) {
        if (links_.nodes(node, n) == node) self_weight += links_.weights(node, n);
      }
    }
    return self_weight / std::ranges::fold_left(links_.weights.storage(), 1e-30, std::plus());
  }

  // Requires a graph that is not coarsened. Links each stored row to its own node alone.
  Attachment attach_own_rows() const {
    const Index count = count_row_links();
    Links links{empty_matrix<Index>(node_count(), count), empty_matrix<float>(node_count(), count)};
    for (Index r = 0; r < node_count(); ++r) {
      for (Index n = 0; n < count; ++n) {
        links.nodes(r, n) = r;
        links.weights(r, n) = float(n == 0);
      }
    }
    return {std::move(links), nearest_distances_};
  }

  Attachment attach(Block<const float> rows) const {
    Buffer<float> queries(rows.rows, block_of(points_).cols, 0);
    copy(rows, queries.view().col_range({0, rows.cols}));
    auto found =
        rows.rows <= max_scanned_rows
            ? scan_nodes(queries.view())
            : get_index().nearest(Rows<float>(std::as_const(queries).view()), count_row_links());
    auto node_distances = filled_vector(rows.rows, 0.0F);
    for (Index r = 0; r < rows.rows; ++r) {
      const float node_distance = node_distances(r) = found.distances(r, 0);
      if (!is_coarsened_) continue;
      // Distances concentrate in many dimensions, so subtract the smallest squared distance.
      for (float& distance : std::span(block_of(found.distances).row(r), count_row_links())) {
        distance = std::sqrt((distance - node_distance) * (distance + node_distance));
      }
    }
    auto weights = compute_link_weights<float>(block_of(found.distances));
    for (Index r = 0; r < rows.rows; ++r) {
      const std::span row(block_of(weights).row(r), count_row_links());
      const float sum = std::ranges::fold_left(row, 0.0F, std::plus());
      for (float& weight : row) weight /= sum;
    }
    return {{std::move(found.rows), std::move(weights)}, std::move(node_distances)};
  }

  Walk make_walk() const {
    const auto weights = undirected(block_of(links_.nodes), block_of(links_.weights));
    std::vector<float> degrees(node_count());
    std::vector<float> transitions;
    for (Index r = 0; r < node_count(); ++r) {
      const std::span row(weights.row(r).values, weights.row(r).size);
      degrees[r] = std::ranges::fold_left(row, 0.0F, std::plus());
      for (const float weight : row) transitions.push_back(weight / degrees[r]);
    }
    return {weights.with_values(std::move(transitions)), std::move(degrees)};
  }

  // `count` is the node count of a model that was saved without one.
  void describe(Fields& fields, Index count, Index width) {
    if (fields.loads()) is_coarsened_ = fields.has("node_count", true);
    if (!fields.loads()) count = node_count();
    if (is_coarsened_) fields.learned("node_count", count, at_least(1).at_most(1e6));
    const Index link_count = is_coarsened_ ? max_node_links : std::min(neighbour_count, count - 1);
    fields.state("points", points_, {count, width + Index(is_coarsened_)});
    fields.state("nodes", links_.nodes, {count, link_count});
    fields.state("weights", links_.weights, {count, link_count});
    if (!is_coarsened_) fields.state("gaps", nearest_distances_, {count});
    for (const Index node : links_.nodes.storage()) {
      if (node >= 0 && node < count) continue;
      throw InvalidInput("a graph's node index ", node, " is outside [0, ", count, ")");
    }
  }

 private:
  static constexpr Index neighbour_count = 10;
  static constexpr Index max_node_links = 24;
  static constexpr Index max_scanned_rows = 16;  // too few to amortise building an index

  Index count_row_links() const {
    return std::min(neighbour_count, node_count() - Index(!is_coarsened_));
  }

  // The mean of a diffuse group lies near all rows. To offset that, an extra coordinate, which is 0
  // in a query, adds half of the group's variance to every squared distance.
  void set_points(Block<const float> rows, const RowGroups& groups) {
    const auto means = groups.compute_means(rows);
    Buffer<float> squares(rows.rows, 1);
    for (Index r = 0; r < rows.rows; ++r) {
      squares(r, 0) =
          squared_distance(rows.row(r), block_of(means).row(groups.get_group(r)), rows.cols);
    }
    const auto variances = groups.compute_means<float>(squares.view());
    points_ = empty_matrix<float>(groups.group_count(), rows.cols + 1);
    copy(block_of(means), block_of(points_).col_range({0, rows.cols}));
    for (Index node = 0; node < node_count(); ++node) {
      points_(node, rows.cols) = std::sqrt(variances(node, 0) / 2);
    }
  }

  // Keeps each node's strongest links, which include the one to itself, and pads with weights of 0.
  void set_links(const SparseMatrix& row_weights, const RowGroups& groups) {
    std::vector<std::map<Index, float>> sums(node_count());
    for (Index r = 0; r < row_weights.rows(); ++r) {
      const auto row = row_weights.row(r);
      for (Index i = 0; i < row.size; ++i) {
        sums[groups.get_group(r)][groups.get_group(row.columns[i])] += row.values[i];
      }
    }
    links_ = {empty_matrix<Index>(node_count(), max_node_links),
              empty_matrix<float>(node_count(), max_node_links)};
    for (Index node = 0; node < node_count(); ++node) {
      std::vector<std::pair<float, Index>> links;
      for (const auto& [other, weight] : sums[node]) links.emplace_back(weight, other);
      std::ranges::sort(links, std::greater());
      links.resize(max_node_links, {0, node});
      for (Index n = 0; n < max_node_links; ++n) {
        std::tie(links_.weights(node, n), links_.nodes(node, n)) = links[n];
      }
    }
  }

  const NeighbourIndex<float>& get_index() const {
    const std::scoped_lock lock(mutex_);
    if (index_.rows() == 0) {
      index_ = NeighbourIndex<float>(Rows<float>(block_of(points_)), {.exact = true});
    }
    return index_;
  }

  // Sums and breaks ties as the index does, so a row gets the same links alone as in a batch.
  Neighbours<float> scan_nodes(Block<const float> queries) const {
    const Index count = count_row_links();
    Neighbours<float> found{empty_matrix<Index>(queries.rows, count),
                            empty_matrix<float>(queries.rows, count)};
    std::vector<TopKBuffers<float>::Entry> entries(node_count());
    for (Index r = 0; r < queries.rows; ++r) {
      for (Index node = 0; node < node_count(); ++node) {
        entries[node] = {
            std::uint32_t(node),
            squared_distance(queries.row(r), block_of(points_).row(node), queries.cols)};
      }
      std::partial_sort(entries.begin(), entries.begin() + count, entries.end());
      for (Index n = 0; n < count; ++n) {
        found.rows(r, n) = entries[n].row;
        found.distances(r, n) = std::sqrt(entries[n].distance);
      }
    }
    return found;
  }

  bool is_coarsened_ = true;
  Matrix<float> points_;
  Links links_;
  Vector<float> nearest_distances_;  // to the nearest other node, unless `is_coarsened_`
  mutable std::mutex mutex_;
  mutable NeighbourIndex<float> index_;  // built on first use
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
