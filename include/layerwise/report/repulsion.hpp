#pragma once

#include <numeric>
#include <vector>

#include "layerwise/kernels/parallel/elementwise.hpp"
#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// The repulsive forces of t-SNE by the Barnes-Hut approximation (Barnes and Hut 1986). For each
/// 2-D point it sums, over all others, w and w^2 times their offset, where w = 1 / (1 + squared
/// distance). The tree is balanced, and traversed once per leaf, whose points share SIMD registers.
/// `points` has shape (2, count).
class Repulsion {
 public:
  /// A node is approximated by its centroid if its diagonal is under `angle` times its distance. 0
  /// is exact.
  Repulsion(Index points, double angle)
      : squared_angle_(static_cast<float>(angle * angle)),
        order_(points),
        sorted_(2, points),
        forces_(2, points),
        sums_(divide_up(points, leaf_size)) {
    std::ranges::iota(order_, Index{0});
    add_node({0, points});
  }

  /// Rebuilds the spatial partition. The sums stay valid as the points move, but become slower to
  /// compute.
  void regroup(Block<const float> points) {
    for (const Node& node : nodes_) {
      if (node.is_leaf()) continue;
      const auto first = order_.begin() + node.points.begin;
      const auto last = order_.begin() + node.points.end;
      Box box;
      std::for_each(first, last, [&](Index i) { box.add(points(0, i), points(1, i)); });
      const float* along = points.row(box.right - box.left > box.top - box.bottom ? 0 : 1);
      std::nth_element(first, order_.begin() + middle_of(node.points), last,
                       [along](Index a, Index b) { return along[a] < along[b]; });
    }
  }

  /// Every thread of the team calls this. It ends with a barrier.
  void compute(Block<const float> points, const Worker& worker = {}) {
    if (worker.rank() == 0) update_bounding_boxes(points);
    worker.wait();
    std::vector<Source> sources;
    const Range local_range = worker.share(std::ssize(leaves_));
    for (Index leaf = local_range.begin; leaf < local_range.end; ++leaf) {
      list_sources(leaves_[leaf], sources);
      sums_[leaf] = accumulate_forces(nodes_[leaves_[leaf]].points, sources);
    }
    worker.wait();
  }

  Block<const float> forces() const { return forces_.view(); }

  /// The sum of w over all ordered pairs.
  double total() const { return std::accumulate(sums_.begin(), sums_.end(), 0.0); }

 private:
  using V = Pack<float>;
  static constexpr Index leaf_size = 16;

  struct Source {
    float x = 0, y = 0, count = 0;
  };

  struct Box {
    float left = HUGE_VALF, right = -HUGE_VALF, bottom = HUGE_VALF, top = -HUGE_VALF;

    void add(float x, float y) {
      *this = {std::min(left, x), std::max(right, x), std::min(bottom, y), std::max(top, y)};
    }
  };

  // In depth-first order: the first child is the next node.
  struct Node {
    Range points;
    Index after = 0;  // the first node outside this subtree
    Box box{};
    Source centre{};
    float squared_size = 0;

    bool is_leaf() const { return points.size() <= leaf_size; }
  };

  static Index middle_of(Range range) {
    return range.begin + round_up(range.size() / 2, leaf_size);
  }

  void add_node(Range points) {
    const Index at = std::ssize(nodes_);
    nodes_.push_back({points});
    if (nodes_[at].is_leaf()) {
      leaves_.push_back(at);
    } else {
      add_node({points.begin, middle_of(points)});
      add_node({middle_of(points), points.end});
    }
    nodes_[at].after = std::ssize(nodes_);
  }

  void update_bounding_boxes(Block<const float> points) {
    for (Index at = std::ssize(nodes_) - 1; at >= 0; --at) {
      Node& node = nodes_[at];
      Box box;
      Source sum;
      const auto add = [&](const Source& part, const Box& around) {
        sum = {sum.x + part.count * part.x, sum.y + part.count * part.y, sum.count + part.count};
        box.add(around.left, around.bottom);
        box.add(around.right, around.top);
      };
      if (node.is_leaf()) {
        for (Index i = node.points.begin; i < node.points.end; ++i) {
          const float x = sorted_(0, i) = points(0, order_[i]);
          const float y = sorted_(1, i) = points(1, order_[i]);
          add({x, y, 1}, {x, x, y, y});
        }
      } else {
        for (const Index child : {at + 1, nodes_[at + 1].after})
          add(nodes_[child].centre, nodes_[child].box);
      }
      node.box = box;
      node.centre = {sum.x / sum.count, sum.y / sum.count, sum.count};
      node.squared_size = squared_length(box.right - box.left, box.top - box.bottom);
    }
  }

  static float squared_length(float x, float y) { return x * x + y * y; }

  // Lists the points and centroids outside `leaf` that act on it.
  void list_sources(Index leaf, std::vector<Source>& sources) const {
    // W is nearly flat near 0, so clusters of duplicates can be merged.
    constexpr float smooth = 0.1F;
    const Box box = nodes_[leaf].box;
    sources.clear();
    for (Index at = 0; at < std::ssize(nodes_);) {
      const Node& node = nodes_[at];
      const Source& centre = node.centre;
      const float squared_distance_to_box =
          squared_length(centre.x - std::clamp(centre.x, box.left, box.right),
                         centre.y - std::clamp(centre.y, box.bottom, box.top));
      const bool holds_leaf = at <= leaf && leaf < node.after;
      if (!holds_leaf && node.squared_size < squared_angle_ * (squared_distance_to_box + smooth)) {
        sources.push_back(centre);
        at = node.after;
        continue;
      }
      if (!holds_leaf && node.is_leaf()) {
        for (Index i = node.points.begin; i < node.points.end; ++i) {
          sources.push_back({sorted_(0, i), sorted_(1, i), 1});
        }
      }
      ++at;
    }
  }

  double accumulate_forces(Range leaf, const std::vector<Source>& sources) {
    return sum_cells<float>({0, 1}, leaf, [&](Cells<float> at) {
      const V x = at.load(&sorted_(0, 0));
      const V y = at.load(&sorted_(1, 0));
      V sum(0);
      V force_x(0);
      V force_y(0);
      const auto add = [&](float from_x, float from_y, V count) {
        const V dx = x - from_x;
        const V dy = y - from_y;
        const V w = V(1) / (dx * dx + (dy * dy + 1.0F));
        sum += count * w;
        force_x += count * w * w * dx;
        force_y += count * w * w * dy;
      };
      for (const Source& source : sources) add(source.x, source.y, V(source.count));
      for (Index i = leaf.begin; i < leaf.end; ++i) {
        const auto itself = lane_numbers<float>() == V(static_cast<float>(i - at.col));
        add(sorted_(0, i), sorted_(1, i), math::select(itself, V(0), V(1)));
      }
      std::array<std::array<float, V::size>, 2> lanes{};
      force_x.store_unaligned(lanes[0].data());
      force_y.store_unaligned(lanes[1].data());
      for (Index i = 0; i < at.count; ++i) {
        for (const Index axis : {0, 1}) forces_(axis, order_[at.col + i]) = lanes[axis][i];
      }
      return sum;
    });
  }

  float squared_angle_;
  std::vector<Index> order_;
  std::vector<Node> nodes_;
  std::vector<Index> leaves_;
  Buffer<float> sorted_;
  Buffer<float> forces_;
  std::vector<double> sums_;  // per leaf, so that the total is independent of the thread count
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
