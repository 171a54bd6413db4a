#pragma once

// The prior mean of the ensemble's weights. With one label per class no example can be held out, so
// it is also their final value. docs/results.md describes how the constants were fitted.

#include "layerwise/labelling/stacking.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

// Returns the mean distance from an example to the nearest of another class, divided by that from a
// row of `sample` to the nearest example. It is about 1 if classes and features are independent.
inline double measure_separation(const EncodedRows& sample, const Examples& all_examples) {
  const auto examples =
      all_examples.select_rows(sample_row_indices(all_examples.rows(), 2000, Random()));
  const auto labelled = block_of(examples.encoded.views[learned]);
  const auto compute_mean_distance = [&](Block<const float> rows, const auto& is_candidate) {
    Buffer<float> squares(rows.rows, labelled.rows);
    compute_squared_distances(rows, labelled, squares.view());
    double sum = 0;
    double count = 0;
    for (Index r = 0; r < rows.rows; ++r) {
      float smallest = 4;
      for (Index e = 0; e < labelled.rows; ++e) {
        if (is_candidate(r, e)) smallest = std::min(smallest, squares(r, e));
      }
      if (smallest <= 1e-5) continue;  // the row is an example itself
      sum += std::sqrt(smallest);
      ++count;
    }
    return (sum + 0.01) / (count + 0.01);
  };
  const auto differs = [&](Index r, Index e) { return examples.classes[r] != examples.classes[e]; };
  return compute_mean_distance(labelled, differs) /
         compute_mean_distance(block_of(sample.views[learned]), [](Index, Index) { return true; });
}

// Returns the mean row maximum of `shares`, scaled to 0 for uniform rows and 1 for one-hot rows.
inline double measure_purity(Block<const float> shares) {
  double sum = 0;
  for (Index r = 0; r < shares.rows; ++r) sum += shares(r, find_argmax(shares, r));
  const auto class_count = double(shares.cols);
  return std::max((sum / double(shares.rows) * class_count - 1) / (class_count - 1), 0.01);
}

// Returns an estimate of tr(C)^2 / tr(C^2), where C is the covariance of the centred rows `x`.
inline double measure_effective_rank(Block<const float> x) {
  const auto gram = apply_map(x, x);
  double trace = 0;
  double off_diagonal_squares = 0;
  for (Index r = 0; r < x.rows; ++r) {
    trace += gram(r, r);
    off_diagonal_squares += 2 * double(squared_length(gram.view().row(r), r, 1));
  }
  return trace * trace / (off_diagonal_squares + 1e-30);
}

// Inner products of normalised rows shrink as the intrinsic dimension grows. Returns the factor on
// the heads' weights that offsets this: in many dimensions, a row lies far from its nearest node,
// and few of its links stay within that node.
inline double compute_dimension_factor(const Graph& graph, Block<const float> rows) {
  if (!graph.is_coarsened()) return 1;
  const auto distances = graph.attach(rows).node_distances;
  const double distance = std::ranges::fold_left(distances, 0.0, std::plus()) / double(rows.rows);
  return std::pow(std::clamp(distance, 0.1, 1.0) / 0.5, 0.4) *
         std::pow(std::clamp(graph.measure_self_link_share(), 0.28, 0.85) / 0.6, -0.7);
}

// By Member, and then the weight of the log frequencies.
inline Weights get_base_weights(DataKind kind) {
  if (kind == DataKind::table) return {0.35, 0, 0.45, 0.25, 0.5, 1, 1.2, 0.8, 0.35, 0.8, 0.75};
  if (kind == DataKind::image) return {0, 0.8, 0, 0, 0, 1.15, 2.4, 0.75, 0.05, 0.25, 0.3};
  if (kind == DataKind::embedding) return {0.6, 0, 1.7, 0.15, 0.45, 2.8, 1, 0.65, 0.45, 0.4, 0.3};
  return {1, 0, 1.25, 0.05, 0.8, 1.4, 1, 1.15, 0.05, 0.4, 0.3};
}

// `scores` are those of `sample`, a random sample of all rows. Each statistic is clamped to the
// range on which its exponent was fitted.
inline Weights compute_prior_weights(const BaseClassifiers::Context& context,
                                     const Examples& examples, const EncodedRows& sample,
                                     const Scores& scores) {
  Weights weights = get_base_weights(context.reference.kind());
  const auto scale_weights = [&](std::initializer_list<Member> members, double factor) {
    for (const Member member : members) weights[member] *= factor;
  };
  const auto class_count = double(examples.class_count);
  const double mean_size = double(examples.rows()) / class_count;
  const double dimension_factor = compute_dimension_factor(
      context.reference.get_graph(0), block_of(context.population.views[plain]));
  const double separation = std::clamp(measure_separation(sample, examples), 0.5, 4.0);
  scale_weights({plain_kernel, plain_discriminant, relevant_kernel}, dimension_factor);
  scale_weights({learned_discriminant, learned_kernel, learned_prototypes},
                dimension_factor * std::pow(separation, 0.95));
  for (const Member member : {plain_spreading, whitened_spreading}) {
    const double purity = measure_purity(scores[member].view());
    weights[member] *= std::pow(purity / 0.45, 1.25) * std::pow(mean_size, -0.25);
  }
  // Features of fewer dimensions than there are classes miss directions that whitening restores.
  const double rank = measure_effective_rank(block_of(context.population.views[learned]));
  weights[whitened_spreading] *= std::pow(std::clamp(rank / class_count, 0.25, 16.0), -1.5);
  // Two or three classes often appear separated even if they are random.
  const double reliability = (class_count - 1) / (class_count + 1);
  const double factor = std::exp(1.7 * (reliability - 0.7)) * std::pow(mean_size, 0.15);
  for (std::size_t m = 0; m < member_count; ++m) weights[m] *= factor;
  return weights;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
