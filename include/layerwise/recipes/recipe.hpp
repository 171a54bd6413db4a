#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "layerwise/recipes/auto.hpp"
#include "layerwise/recipes/winners.hpp"

namespace layerwise::inline LAYERWISE_ABI {

inline constexpr std::array<std::string_view, 9> recipe_names{
    "auto", "deep", "avicenna", "harry", "rita", "sylvester", "terry", "classic", "none"};

struct RecipeOptions {
  std::optional<ImageShape> image{};  // if the rows are images
  std::int64_t seed = 0;
  Precision precision = Precision::float32;  // of the layers that gradient descent trains
  std::optional<DataKind> kind{};            // by default, `kind_of` the source
  double budget = 1;  // a factor on the training of the networks of `auto` and `deep`
  std::optional<bool> plain_ground{};  // whether images are like writing; by default, as they look
  Index topic_count = 0;  // trailing columns of a table that encode one text; see Coding
};

namespace detail {
// Returns the unfitted stack whose name() is `stack_name`. Throws InvalidInput if there is none.
LAYERWISE_ONCE AnyStack make_recipe_layers(const std::string& stack_name);
}  // namespace detail

/// Any of the named recipes, as one type with the interface of a Stack. `make_recipe` gives one.
class Recipe : public Sequence<Recipe, float> {
 public:
  static constexpr bool is_continuable() { return false; }
  static constexpr bool is_invertible() { return false; }
  static constexpr bool keeps_sparsity() { return false; }

  /// `auto`, for a table.
  Recipe() : Recipe("auto", DataKind::table) {}

  Recipe(std::string_view recipe, DataKind kind, SourceSize size = {},
         const RecipeOptions& options = {})
      : recipe_(recipe),
        uses_labels_(is_planned() && (kind == DataKind::table || kind == DataKind::image) &&
                     !size.hypersparse),
        plan_(checked_options(
            "Recipe", detail::RecipePlan{.kind = kind,
                                         .image = options.image.value_or(ImageShape{}),
                                         .cols = size.cols,
                                         .topic_count = options.topic_count,
                                         .has_plain_ground = options.plain_ground.value_or(false),
                                         .deep = recipe == "deep",
                                         .budget = options.budget,
                                         .seed = options.seed,
                                         .precision = options.precision})),
        layers_(layers_for(size)) {}

  static std::string name() { return "Recipe"; }
  const std::string& recipe() const { return recipe_; }
  DataKind kind() const { return plan_.kind; }
  Index get_topic_count() const { return plan_.topic_count; }
  const AnyStack& layers() const { return layers_; }

  /// Whether SourceLabels change what `fit` learns: for `auto` and `deep`, on tables and images.
  bool uses_labels() const { return uses_labels_; }

  /// As a stack's. With SourceLabels it has more layers, which learn from them.
  template <Input X, detail::TargetOrObserver... Extras>
  Recipe& fit(const X& source, Extras&&... extras) {
    planned_for<Extras...>([&](Recipe& recipe) { recipe.Sequence::fit(source, extras...); });
    return *this;
  }

  template <Input X, Observer... Extras>
  Matrix<float> fit_transform(const X& x, Extras&&... extras) {
    Matrix<float> features;
    planned_for<Extras...>(
        [&](Recipe& recipe) { features = recipe.Sequence::fit_transform(x, extras...); });
    return features;
  }

  /// Calls `visit(layer, position)` from the bottom up, with each as an AnyLayer.
  void for_each_layer(this auto&& self, auto&& visit) { self.layers_.for_each_layer(visit); }

  void describe_all(Fields& fields) {
    fields.option("recipe", recipe_);
    fields.choice("kind", plan_.kind, {"table", "counts", "image", "embedding"});
    fields.learned("uses_labels", uses_labels_);
    fields.part("plan", plan_);
    std::string stack_name = layers_.name();
    fields.learned("layers", stack_name);
    if (fields.loads()) {
      check_name();
      plan_.deep = recipe_ == "deep";
      // Fitted layers load in place, since training that resumes from a checkpoint refers to them.
      if (!fitted() || stack_name != layers_.name()) {
        layers_ = detail::make_recipe_layers(stack_name);
      }
    }
    Sequence::describe_all(fields);
  }

 private:
  // Has `train` work on the layers that suit these arguments. If it throws, nothing has changed.
  template <class... Extras>
  void planned_for(FunctionRef<void(Recipe&)> train) {
    constexpr bool labelled = (std::same_as<std::remove_cvref_t<Extras>, SourceLabels> || ...);
    if (!uses_labels() || labelled == plan_.has_labels) return train(*this);
    Recipe other = *this;
    other.plan_.has_labels = labelled;
    other.layers_ = other.layers_for({});
    train(other);
    *this = std::move(other);
  }

  bool is_planned() const { return recipe_ == "auto" || recipe_ == "deep"; }
  LAYERWISE_ONCE void check_name() const;
  LAYERWISE_ONCE AnyStack layers_for(SourceSize size) const;

  std::string recipe_;
  bool uses_labels_;
  detail::RecipePlan plan_;
  AnyStack layers_;
};

namespace detail {
LAYERWISE_ONCE Recipe recipe_for(std::string_view name, const Rows<float>& rows,
                                 const RecipeOptions& options);
}  // namespace detail

/// The recipe of this name, suited to the kind and size of `source`, and not yet fitted.
template <Input X>
Recipe make_recipe(std::string_view name, const X& source, const RecipeOptions& options = {}) {
  return detail::recipe_for(name, as_rows<float>(source), options);
}

/// The target's features by the `auto` recipe, in one call.
template <Input X, Input Y>
Matrix<float> transfer(const X& source, const Y& target, const RecipeOptions& options = {}) {
  return make_recipe("auto", source, options).fit(source, target).transform(target);
}

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/recipes/recipe.ipp"
#endif
