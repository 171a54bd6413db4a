#pragma once

#include "layerwise/recipes/auto.ipp"
#include "layerwise/recipes/recipe.hpp"
#include "layerwise/recipes/registry.ipp"

namespace layerwise::inline LAYERWISE_ABI {
namespace detail {

inline AnyStack winner_named(const std::string& name, SourceSize size, std::int64_t seed,
                             Precision precision) {
  if (name == "avicenna") return avicenna(size, seed, precision);
  if (name == "harry") return harry(size, seed, precision);
  if (name == "rita") return rita(size, seed, precision);
  if (name == "sylvester") return sylvester(size, seed, precision);
  if (name == "terry") return terry(size, seed, precision);
  return classic(seed, precision);
}

// The 2011 recipes were made for clean data. They whiten, which would lift a faint column again.
inline AnyLayer cleaner_for_winner(DataKind kind) {
  if (kind == DataKind::table || kind == DataKind::embedding)
    return Balance{{.lone_weight = 0, .flag_step = 2}};
  return EachSet<Tame>{{kind == DataKind::image ? TameUnit::range : TameUnit::median}};
}

LAYERWISE_ONCE Recipe recipe_for(std::string_view name, const Rows<float>& rows,
                                 const RecipeOptions& options) {
  check_rows(rows, "the source");
  if (options.image) options.image->check_axis_order();
  if (options.image) options.image->check_columns(rows.cols());
  const auto kind = options.kind ? *options.kind : kind_of(rows, options.image);
  if ((kind == DataKind::image) != options.image.has_value()) {
    throw InvalidOption(options.image ? "an image shape was given, but the kind is not image"
                                      : "the kind is image, but no image shape was given");
  }
  const bool hypersparse = !options.image && is_hypersparse(rows);
  const auto cols =
      hypersparse ? Index(active_columns(rows, {0, rows.rows()}).size()) : rows.cols();
  auto settled = options;
  if (options.image && !options.plain_ground)
    settled.plain_ground = has_plain_ground(rows, *options.image);
  return {name, kind, {rows.rows(), cols, hypersparse}, settled};
}

}  // namespace detail

LAYERWISE_ONCE void Recipe::check_name() const {
  if (std::ranges::contains(recipe_names, recipe_)) return;
  std::string known;
  for (const auto one : recipe_names) known += text(known.empty() ? "" : ", ", one);
  throw InvalidOption("the recipe is \"", recipe_.substr(0, 200), "\"; allowed: ", known);
}

LAYERWISE_ONCE AnyStack Recipe::layers_for(SourceSize size) const {
  check_name();
  if (recipe_ == "none") return KeepColumns{};
  if (!is_planned()) {
    return {size.hypersparse ? AnyStack{SelectActive{}} : AnyStack{},
            detail::cleaner_for_winner(kind()),
            detail::winner_named(recipe_, size, plan_.seed, plan_.precision)};
  }
  auto whole = detail::planned_layers(plan_);
  if (!size.hypersparse) return whole;
  // Above a transductive layer, `auto` has the target for its source too.
  return {Transductive<SelectActive>{},
          Transductive<AnyLayer>(AnyLayer(std::in_place, std::move(whole)))};
}

}  // namespace layerwise::inline LAYERWISE_ABI
