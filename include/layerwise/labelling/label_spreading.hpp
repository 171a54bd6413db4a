#pragma once

#include "layerwise/labelling/graph.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

// Label spreading (Zhou et al. 2004). A node's score for a class is that class's share of the mass
// that reaches it. Every class emits the same mass, and a node with little mass scores near 0.
class LabelSpreading {
 public:
  LabelSpreading() = default;

  LabelSpreading(const Graph::Walk& walk, const Links& links, const Examples& examples) {
    constexpr int step_count = 30;
    constexpr float retention = 0.97F;  // at each step
    const Index node_count = walk.transitions.rows();
    const auto sizes = examples.count_class_sizes();
    Buffer<float> sources(node_count, examples.class_count, 0);
    for (Index r = 0; r < examples.rows(); ++r) {
      const Index c = examples.classes[r];
      for (Index n = 0; n < block_of(links.nodes).cols; ++n) {
        const Index node = links.nodes(r, n);
        sources(node, c) += links.weights(r, n) / (float(sizes[c]) * walk.degrees[node]);
      }
    }
    shares_ = sources;
    // Chunks of classes stay in the cache through all steps.
    Buffer<float> moved;
    for_each_chunk({0, examples.class_count}, 64, [&](Range classes) {
      const auto mass = shares_.view().col_range(classes);
      for (int step = 0; step < step_count; ++step) {
        multiply(moved.resize(node_count, classes.size()), walk.transitions, Range{0, node_count},
                 mass);
        for_cells(mass, [=, from = moved.view(), own = sources.view().col_range(classes)](auto at) {
          at.store(mass, at(own) + at(from) * retention);
        });
      }
    });
    normalize_shares();
  }

  // `links` are those of `rows` to the same graph.
  void score(const Links& links, Range rows, Block<float> out) const {
    fill(out, 0);
    for (Index r = 0; r < rows.size(); ++r) {
      for (Index n = 0; n < block_of(links.nodes).cols; ++n) {
        const float* node = shares_.view().row(links.nodes(rows.begin + r, n));
        for_cells(out.row_range({r, r + 1}),
                  [=, to = out.row(r), weight = links.weights(rows.begin + r, n)](auto at) {
                    at.store(to, at.load(to) + at.load(node) * weight);
                  });
      }
    }
  }

  void describe(Fields& fields, std::string_view name, Index node_count, Index class_count) {
    fields.state(name, shares_, {node_count, class_count});
  }

 private:
  void normalize_shares() {
    const auto mass = shares_.view();
    const auto sum_rows = [=](Range rows) {
      return float(sum_cells<float>(rows, {0, mass.cols}, [=](auto at) { return at(mass); }));
    };
    const float damping = 0.05F * sum_rows({0, mass.rows}) / float(mass.rows);
    for (Index r = 0; r < mass.rows; ++r) {
      const float total = sum_rows({r, r + 1}) + damping;
      for (float& share : std::span(mass.row(r), mass.cols)) share /= total;
    }
  }

  Buffer<float> shares_;  // a row for each node
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
