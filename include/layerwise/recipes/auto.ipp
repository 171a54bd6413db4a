#pragma once

// Saved files do not depend on this code. A layer type that is new here goes in registry.ipp too.

#include "layerwise/layers/clusters/granularity.hpp"
#include "layerwise/layers/clusters/self_taught.hpp"
#include "layerwise/layers/scaling/keep_columns.hpp"
#include "layerwise/recipes/auto.hpp"
#include "layerwise/recipes/embeddings.hpp"
#include "layerwise/recipes/networks.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// A large image gets a larger patch size and stride.
inline AnyLayer pooled_patches(ImageShape image, AnyLayer encoder, std::int64_t seed) {
  const Index stride = std::max<Index>(std::min(image.height, image.width) / 32, 1);
  const PatchOptions patches{.image = image,
                             .size = stride > 1 ? 12 : 6,
                             .stride = stride,
                             .samples = 40'000,
                             .seed = seed};
  return Patches{patches, AnyStack{ContrastNormalize{{.damping = 0.5}}, ZCA{{.damping = 0.4}},
                                   std::move(encoder)}};
}

inline AnyStack patch_components(ImageShape image, AnyLayer encoder, std::int64_t seed) {
  return {pooled_patches(image, std::move(encoder), seed), Transductive<PowerTransform>{},
          Standardize{}, PCA{{.whiten = true, .limit = 100, .whiten_power = 0.5}}};
}

LAYERWISE_ONCE AnyStack weighted_words() {
  return {PowerTransform{}, TfIdf{{.unit_length = false, .offset = 1e-3}},
          Transductive<SelectActive>{{.min_rows = 2}}, RowNormalize{}};
}

inline AnyStack reduced_words() { return {PCA{{.limit = 50}}, RowNormalize{}}; }

inline AnyStack reduced_table(Index cols) {
  // A narrow table keeps all its principal components.
  return cols <= 50 ? PCA{{.variance = 1}} : PCA{{.limit = 50}};
}

// Heavy noise and a short run: on photographs, longer training gives worse features.
inline AnyLayer patch_filters(std::int64_t seed, Precision precision) {
  return GaussianDAE{{.hidden = 256,
                      .noise = {2.5},
                      .tied = true,
                      .training = {.epochs = 4, .seed = seed, .precision = precision}}};
}

}  // namespace detail

LAYERWISE_ONCE AnyStack image_features(ImageShape image, AnyLayer encoder, std::int64_t seed) {
  return {EachSet<Tame>{}, detail::patch_components(image, std::move(encoder), seed),
          RowNormalize{}};
}

LAYERWISE_ONCE AnyStack auto_features(DataKind kind, ImageShape image, std::int64_t seed,
                                      Precision precision) {
  if (kind == DataKind::table) return {Transductive<Balance>{}, detail::reduced_table(max_width)};
  if (kind == DataKind::embedding) return {TransductivePCA{{.limit = 100}}, RowNormalize{}};
  if (kind == DataKind::image) {
    return image_features(image, detail::patch_filters(seed, precision), seed);
  }
  return {EachSet<Tame>{{TameUnit::median}}, detail::weighted_words(), detail::reduced_words()};
}

LAYERWISE_ONCE AnyStack auto_views(DataKind kind, std::int64_t seed) {
  const NeighbourWhiten whiten{{.seed = seed}};
  const auto clusters = cluster_view(seed);
  const auto coarse = detail::wide_graph_view(seed);
  if (kind != DataKind::image) {
    const AnyStack whitened{whiten, detail::mixture({{0.5, coarse}, {0.5, Spherize{}}})};
    const bool is_table = kind == DataKind::table;
    return detail::mixture({{is_table ? 0.36 : 0.22, coarse},
                            {is_table ? 0.24 : 0.33, clusters},
                            {0.1, Spherize{}},
                            {is_table ? 0.3 : 0.35, whitened}});
  }
  const auto fine = graph_view({.neighbours = 16, .seed = seed});
  return {
      SideBySide{fine, Stack{whiten, Spherize{}, whiten, Spherize{}, SideBySide{clusters, fine}}},
      SideBySide{Spherize{}, coarse}};
}

namespace detail {

// The weights of the mixtures were chosen together, on the tasks that docs/results.md lists.

inline AnyStack views_of_counts(const RecipePlan& plan) {
  return {EachSet<Tame>{{TameUnit::median}}, weighted_words(), reduced_words(),
          auto_views(plan.kind, plan.seed)};
}

// `deep` uses an ensemble of four networks with different seeds, which reduces variance.
inline AnyStack views_by_neighbours(const RecipePlan& plan) {
  const auto by = [&](Index number) {
    return AnyStack{neighbour_network(plan, number), RowNormalize{},
                    mixture({{0.8, cluster_view(plan.seed)}, {0.2, Spherize{}}})};
  };
  if (!plan.deep) return by(0);
  return mixture({{0.25, by(0)}, {0.25, by(1)}, {0.25, by(2)}, {0.25, by(3)}});
}

// The `own` views are fitted on the target alone. The others first whiten the source's local or
// within-class scatter.
inline AnyStack views_of_table(const RecipePlan& plan) {
  const auto narrowed = plan.cols > 200 ? AnyStack{PCA{{.limit = 200}}} : AnyStack{};
  const double more = plan.has_labels ? 1.6 : 1;
  const AnyStack plain{reduced_table(plan.cols), mixture({{0.16, wide_graph_view(plan.seed)},
                                                          {0.06, Spherize{}},
                                                          {0.16 * more, Typicality{}}})};
  const AnyStack own{Transductive<Balance>{{.group_width = plan.topic_count}}, narrowed,
                     mixture({{1, plain}, {0.22, views_by_neighbours(plan)}})};
  const AnyStack reduced{TransductivePCA{{.limit = 50}}, auto_views(plan.kind, plan.seed)};
  const AnyStack whitened{ClassWhiten{{.seed = plan.seed}}, reduced};
  const AnyStack by_classes{class_network(plan), TransductivePCA{{.limit = 50}},
                            mixture({{0.5, wide_graph_view(plan.seed)},
                                     {0.25, graph_view({.seed = plan.seed})},
                                     {0.25, Spherize{}}})};
  const AnyStack from_source{
      EachSet<Balance>{{.lone_weight = 0, .group_width = plan.topic_count}}, narrowed,
      mixture({{0.45 * more, whitened}, {plan.has_labels ? 0.4 : 0, by_classes}})};
  return mixture({{1, own}, {1, from_source}});
}

// The pooled patches, whitened by the source's within-class scatter.
inline AnyStack views_by_image_classes(const RecipePlan& plan) {
  return {pooled_patches(plan.image, patch_filters(plan.seed, plan.precision), plan.seed),
          PowerTransform{},
          EachSet<Standardize>{},
          ClassWhiten{{.damping = 0.3, .seed = plan.seed}},
          TransductivePCA{{.limit = 50}},
          RowNormalize{},
          auto_views(plan.kind, plan.seed)};
}

// Patch features separate coarse classes best, and the source's network fine-grained ones.
inline AnyStack views_of_images(const RecipePlan& plan) {
  const auto patches =
      patch_components(plan.image, patch_filters(plan.seed, plan.precision), plan.seed);
  const auto coarse =
      mixture({{plan.has_labels ? 0.5 : 1, {RowNormalize{}, auto_views(plan.kind, plan.seed)}},
               {1, Typicality{}}});
  if (plan.image.height * plan.image.width < 16) return {EachSet<Tame>{}, patches, coarse};
  const Shrink shrink{shrinking(plan.image)};
  const AnyStack by_both{mixture({{1, {shrink, source_network(plan)}}, {1, patches}}),
                         mixture({{1, {KeepColumns{{source_code}}, coarse}},
                                  {1, Granularity{{.code = source_code, .seed = plan.seed}}}})};
  const auto teacher =
      mixture({{1, by_both}, {plan.has_labels ? 0.5 : 0, views_by_image_classes(plan)}});
  const AnyStack student{shrink, student_network(plan), Spherize{},
                         mixture({{1, Spherize{}}, {1, cluster_view(plan.seed)}})};
  return {EachSet<Tame>{}, SelfTaught{teacher, student, {.weight = 1.3, .seed = plan.seed}}};
}

// The final PCA reduces the width, and approximately preserves the inner products of the rows.
inline AnyStack planned_layers(const RecipePlan& plan) {
  auto views = plan.kind == DataKind::image       ? views_of_images(plan)
               : plan.kind == DataKind::table     ? views_of_table(plan)
               : plan.kind == DataKind::embedding ? make_embedding_views(plan)
                                                  : views_of_counts(plan);
  return views.add(PCA{{.limit = 256, .keep_outliers = true, .keep_mean = true}});
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
