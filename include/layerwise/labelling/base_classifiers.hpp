#pragma once

#include "layerwise/labelling/forest.hpp"
#include "layerwise/labelling/head.hpp"
#include "layerwise/labelling/label_spreading.hpp"
#include "layerwise/labelling/reference_set.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

// The members of the ensemble. Their indices are in saved keys, so add new ones at the end.
enum Member : std::size_t {
  learned_discriminant,
  learned_kernel,
  plain_kernel,
  plain_discriminant,
  relevant_kernel,
  plain_spreading,
  whitened_spreading,
  learned_prototypes,
  uniform_forest,
  screened_forest,
  member_count
};

// A forest's scores are this multiple of its smoothed log probabilities.
inline constexpr float forest_score_scale = 0.25F;

// The ensemble's members, fitted on the same examples.
class BaseClassifiers {
 public:
  // The inputs that all folds share.
  struct Context {
    const ReferenceSet& reference;
    std::array<Graph::Walk, 2> walks;
    EncodedRows population;  // a sample of all rows
  };

  // Each member is then loaded by `describe`.
  explicit BaseClassifiers(DataKind kind = DataKind::table) : is_image_(kind == DataKind::image) {}

  BaseClassifiers(const Context& context, const Examples& examples, Index tree_count)
      : BaseClassifiers(context.reference.kind()) {
    fit_heads(learned_kernel, Metric::within, {0.02, 1}, context, examples);
    // This one nearly interpolates the examples, which suits classes with little label noise.
    fit_heads(plain_kernel, Metric::within, {0.02, 0.15}, context, examples);
    fit_heads(relevant_kernel, Metric::relevant, {0.05, 1}, context, examples);
    for (std::size_t graph = 0; graph < spreadings_.size(); ++graph) {
      spreadings_[graph] = {context.walks[graph], examples.encoded.links[graph], examples};
    }
    fit_forests(examples, tree_count);
  }

  // `out` gets a row for each of `rows`, and a column for each class.
  void score(std::size_t member, const EncodedRows& encoded, Range rows, Block<float> out) const {
    if (is_head(member)) {
      heads_[member].score(block_of(encoded.views[get_view(member)]).row_range(rows), out);
    } else if (member < uniform_forest) {
      spreadings_[member - plain_spreading].score(encoded.links[member - plain_spreading], rows,
                                                  out);
    } else {
      forests_[member - uniform_forest].score(select_forest_input(encoded), rows, out);
      for_cells(out, [=, floor = 0.01F + 0.1F / float(out.cols)](auto at) {
        at.store(out, math::log(at(out) + floor) * forest_score_scale);
      });
    }
  }

  void describe(Fields& fields, std::size_t member, const ReferenceSet& reference,
                Index class_count) {
    if (is_head(member)) {
      const Index width = reference.get_means(get_view(member)).cols;
      fields.group(text("head.", member),
                   [&] { heads_[member].describe(fields, width, class_count); });
    } else if (member < uniform_forest) {
      const std::size_t graph = member - plain_spreading;
      spreadings_[graph].describe(fields, text("shares.", graph),
                                  reference.get_graph(graph).node_count(), class_count);
    } else {
      const Index width = is_image_ ? reference.get_means(plain).cols : reference.input_count();
      fields.group(text("forest.", member - uniform_forest),
                   [&] { forests_[member - uniform_forest].describe(fields, width, class_count); });
    }
  }

 private:
  static bool is_head(std::size_t member) {
    return member <= relevant_kernel || member == learned_prototypes;
  }

  static View get_view(std::size_t head) {
    return head <= learned_kernel || head == learned_prototypes ? learned : plain;
  }

  // Single pixels are uninformative, so trees on images split their principal components.
  Rows<float> select_forest_input(const EncodedRows& encoded) const {
    return is_image_ ? Rows<float>(block_of(encoded.views[plain])) : encoded.inputs.value();
  }

  // The first forest has deep trees. The second prefers informative columns, and has larger leaves.
  void fit_forests(const Examples& examples, Index tree_count) {
    const auto x = select_forest_input(examples.encoded);
    forests_[0] = {
        {.tree_count = tree_count, .threshold_trials = 2, .row_share = 0.8}, x, examples.classes};
    const Index mean_class_size = examples.rows() / examples.class_count;
    const ForestOptions screened{.tree_count = tree_count,
                                 .threshold_trials = 3,
                                 .min_leaf_size = mean_class_size < 25    ? 1
                                                  : mean_class_size < 100 ? 2
                                                                          : 4,
                                 .row_share = 0.7,
                                 .screened_share = 0.6};
    forests_[1] = {screened, x, examples.classes};
  }

  // Fits the head `kernel`, and the linear heads that share its view and metric.
  void fit_heads(Member kernel, Metric metric, KernelNoise noise, const Context& context,
                 const Examples& examples) {
    const View view = get_view(kernel);
    const auto x = block_of(examples.encoded.views[view]);
    const auto population = block_of(context.population.views[view]);
    const auto map = learn_metric(metric, x, examples, population);
    const auto basis = select_basis(context.reference.get_means(view), examples);
    heads_[kernel] = Head::fit_kernel(x, examples, map.view(), basis.view(), noise);
    if (kernel == relevant_kernel) return;
    heads_[view == learned ? learned_discriminant : plain_discriminant] =
        Head::fit_discriminant(x, examples, map.view());
    if (view == plain) return;
    heads_[learned_prototypes] = Head::fit_prototypes(x, examples, map.view(), population);
  }

  // Returns the `means` that the examples link to most strongly, and then random others.
  static Buffer<float> select_basis(Block<const float> means, const Examples& examples) {
    const Links& links = examples.encoded.links[0];
    std::vector<float> totals(means.rows);
    for (std::size_t i = 0; i < links.nodes.size(); ++i)
      totals[links.nodes.flat(i)] += links.weights.flat(i);
    auto order = Random().permutation(means.rows);
    std::ranges::stable_sort(order, std::greater(), [&](Index node) { return totals[node]; });
    order.resize(std::min(
        means.rows, std::clamp<Index>(3 * examples.rows(), 192, 576 + examples.class_count / 4)));
    Buffer<float> basis(std::ssize(order), means.cols);
    Rows<float>(means).read(Selection(order), basis.view());
    return basis;
  }

  bool is_image_;
  std::array<Head, learned_prototypes + 1> heads_;  // by Member
  std::array<LabelSpreading, 2> spreadings_;
  std::array<Forest, 2> forests_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
