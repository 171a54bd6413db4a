#pragma once

// Upgrades the metadata of format versions 1 and 2, in which a Recipe did not name its layer types.
// The table describes released files, so it never changes.

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "layerwise/io/models/safetensors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

// Lists of layer types, by name. "{name}" stands for another entry.
inline constexpr auto released_layer_lists = std::to_array<std::array<std::string_view, 2>>({
    // Both versions.
    {"avicenna", "PCA, DAE<Sigmoid, SquaredError>, Transductive<PCA>"},
    {"classic", "PCA, DAE<Rectifier, CrossEntropy>, Transductive<PCA>"},
    {"harry",
     "SourceAndTarget<UniformizeNonZeros>, SourceAndTarget<DAE<Rectifier, CrossEntropy, L1>>, "
     "Transductive<PCA>"},
    {"rita", "ContrastNormalize, PCA, SpikeSlabRBM<>, Transductive<PCA>"},
    {"sylvester", "PCA, CAE<Sigmoid, SquaredError>, CAE<Sigmoid, SquaredError>, Transductive<PCA>"},
    {"terry",
     "SourceAndTarget<SelectActive>, ScaleNonZeros, DAE<Rectifier, SigmoidSquaredError, SGD>, "
     "Transductive<PCA>"},
    {"clusters", "Stack<KMeansEnsemble, Spherize>"},
    {"graph", "Stack<SpectralEmbedding, Spherize>"},
    {"words", "PowerTransform, TfIdf, Transductive<SelectActive>, RowNormalize"},
    {"patches",
     "Patches<Stack<ContrastNormalize, ZCA, DAE<Rectifier, SquaredError, GaussianNoise>>>"},
    {"patch_components", "{patches}, Transductive<PowerTransform>, Standardize, PCA"},
    {"image_views",
     "RowNormalize, SideBySide<{graph}, Stack<NeighbourWhiten, Spherize, NeighbourWhiten, "
     "Spherize, SideBySide<{clusters}, {graph}>>>, SideBySide<Spherize, {graph}>"},

    // `auto` in version 1.
    {"v1_table", "Transductive<Standardize>, PCA, {v1_views}"},
    {"v1_counts", "{words}, PCA, RowNormalize, {v1_views}"},
    {"v1_image", "{patch_components}, {image_views}"},
    {"v1_views",
     "SideBySide<{clusters}, {graph}, Stack<NeighbourWhiten, SideBySide<{clusters}, {graph}, "
     "Spherize>>>"},

    // `auto` and `deep` in version 2. Source labels changed only the weights.
    {"counts",
     "EachSet<Tame>, {words}, SideBySide<Stack<PCA, RowNormalize, {views}>, Stack<Typicality>>"},
    {"auto_table",
     "SideBySide<Stack<Transductive<Balance>, SideBySide<{plain}, {neighbours}>>, "
     "Stack<EachSet<Balance>, {from_source}>>"},
    {"auto_wide_table",
     "SideBySide<Stack<Transductive<Balance>, PCA, SideBySide<{plain}, {neighbours}>>, "
     "Stack<EachSet<Balance>, PCA, {from_source}>>"},
    {"deep_table",
     "SideBySide<Stack<Transductive<Balance>, SideBySide<{plain}, {ensemble}>>, "
     "Stack<EachSet<Balance>, {from_source}>>"},
    {"deep_wide_table",
     "SideBySide<Stack<Transductive<Balance>, PCA, SideBySide<{plain}, {ensemble}>>, "
     "Stack<EachSet<Balance>, PCA, {from_source}>>"},
    {"small_image", "EachSet<Tame>, {patch_components}, {coarse}"},
    {"image",
     "EachSet<Tame>, SelfTaught<Stack<SideBySide<{by_both}, {by_classes}>>, "
     "Stack<{convolutional}, Spherize, SideBySide<Stack<Spherize>, {clusters}>>>"},
    {"views",
     "SideBySide<{graph}, {clusters}, Stack<Spherize>, Stack<NeighbourWhiten, "
     "SideBySide<{graph}, Stack<Spherize>>>>"},
    {"plain", "Stack<PCA, SideBySide<{graph}, Stack<Spherize>, Stack<Typicality>>>"},
    {"neighbours", "Stack<{dense}, RowNormalize, SideBySide<{clusters}, Stack<Spherize>>>"},
    {"ensemble", "Stack<SideBySide<{neighbours}, {neighbours}, {neighbours}, {neighbours}>>"},
    {"from_source",
     "SideBySide<Stack<ClassWhiten, Transductive<PCA>, {views}>, Stack<{dense}, "
     "Transductive<PCA>, SideBySide<{graph}, {graph}, Stack<Spherize>>>>"},
    {"coarse", "SideBySide<Stack<{image_views}>, Stack<Typicality>>"},
    {"by_both",
     "Stack<SideBySide<Stack<{convolutional}>, Stack<{patch_components}>>, "
     "SideBySide<Stack<KeepColumns, {coarse}>, Stack<Granularity>>>"},
    {"by_classes",
     "Stack<{patches}, PowerTransform, EachSet<Standardize>, ClassWhiten, Transductive<PCA>, "
     "{image_views}>"},
    {"dense",
     "Contrastive<Network<Dense, {norm}, Dense, {norm}, Dense>, Distortions<SwappedCells>>"},
    {"convolutional",
     "Shrink, Contrastive<Network<Network<{block}, {block}, {block}, Convolution, {norm}>, Dense, "
     "{norm}, Dense>, Distortions<Reorient, Affine, Elastic, Crop, Mirror, Colour>>"},
    {"block", "Network<Convolution, MaxPool, {norm}>"},
    {"norm", "BatchNorm<Rectifier>"},
});

// Replaces each "{name}" in `pattern` by that entry of the table, recursively.
[[gnu::cold]] inline std::string expand_layer_lists(std::string pattern) {
  for (auto begin = pattern.find('{'); begin != std::string::npos; begin = pattern.find('{')) {
    const auto length = pattern.find('}', begin) - begin;
    const auto name = pattern.substr(begin + 1, length - 1);
    const auto* entry =
        std::ranges::find(released_layer_lists, name, [](const auto& row) { return row[0]; });
    pattern.replace(begin, length + 1, (*entry)[1]);
  }
  return pattern;
}

// The metadata of one Recipe, whose keys start with `prefix`.
class ReleasedRecipe {
 public:
  ReleasedRecipe(std::map<std::string, std::string>& metadata, std::string prefix)
      : metadata_(&metadata),
        prefix_(std::move(prefix)),
        name_(get_choice("recipe", {"auto", "deep", "avicenna", "classic", "harry", "rita",
                                    "sylvester", "terry"})),
        kind_(get_choice("kind", {"table", "counts", "image"})) {}

  // Whether the keys are those of a Recipe, and not of a custom layer.
  bool is_recipe() const { return !name_.empty() && !kind_.empty(); }

  [[gnu::cold]] void migrate() {
    // Version 2 has the key "hollow", unless it holds a recipe that was loaded from version 1.
    const auto hollow = get_choice("hollow", {"false", "true"});
    const bool is_auto = name_ == "auto" || name_ == "deep";
    std::string layers = is_auto ? "{v1_" + kind_ + '}' : '{' + name_ + '}';
    if (hollow.empty()) {
      set_default_plan();
    } else if (is_auto) {
      layers = '{' + get_auto_variant() + "}, PCA";
      if (hollow == "true") {
        layers = "Transductive<SelectActive>, Transductive<SideBySide<Stack<" + layers + ">>>";
      }
    } else {
      layers = text(hollow == "true" ? "SelectActive, " : "",
                    kind_ == "table" ? "Balance, " : "EachSet<Tame>, ", layers);
    }
    if (!hollow.empty()) metadata_->erase(prefix_ + "hollow");
    set("uses_labels", is_auto && kind_ != "counts" && hollow == "false");
    set("layers", expand_layer_lists("Stack<" + layers + '>'));
  }

 private:
  // Returns the value of `key` if it is among `choices`, and otherwise "".
  std::string get_choice(const char* key, std::initializer_list<const char*> choices) const {
    const auto found = metadata_->find(prefix_ + key);
    if (found == metadata_->end()) return "";
    for (const char* choice : choices) {
      if (found->second == choice || found->second == json_text(choice)) return choice;
    }
    return "";
  }

  // Returns 0 if `key` is absent or not an integer, which loading the recipe then reports.
  double get_size(const char* key) const {
    const auto found = metadata_->find(prefix_ + key);
    if (found == metadata_->end()) return 0;
    const auto value = parse_scalar(found->first, found->second);
    return std::holds_alternative<Index>(value) ? double(std::get<Index>(value)) : 0;
  }

  std::string get_auto_variant() const {
    if (kind_ == "counts") return kind_;
    if (kind_ == "table") return name_ + (get_size("plan.columns") > 200 ? "_wide_" : "_") + kind_;
    return get_size("plan.height") * get_size("plan.width") < 16 ? "small_image" : "image";
  }

  void set(const char* key, const Fields::Scalar& value) {
    metadata_->emplace(prefix_ + key, scalar_text(value));
  }

  // The plan only rebuilds a recipe that uses labels, which none of version 1 does.
  void set_default_plan() {
    for (const char* key : {"plan.channels", "plan.height", "plan.width", "plan.columns"}) {
      set(key, Index{1});
    }
    set("plan.has_plain_ground", false);
    set("plan.has_labels", false);
    set("plan.budget", 1.0);
    set("plan.seed", Index{0});
    set("plan.precision", std::string("float32"));
  }

  std::map<std::string, std::string>* metadata_;
  std::string prefix_;
  std::string name_;
  std::string kind_;
};

// Adds the keys of format version 3 to each Recipe in `metadata`, at any depth in the model.
[[gnu::cold]] inline void migrate_recipes(std::map<std::string, std::string>& metadata) {
  constexpr std::string_view recipe_key = "recipe";
  constexpr std::size_t max_recipe_count = 1000;  // each grows the metadata by kilobytes
  std::vector<ReleasedRecipe> recipes;
  for (const auto& entry : metadata) {
    const std::string& key = entry.first;
    if (key != recipe_key && !key.ends_with(".recipe")) continue;
    ReleasedRecipe recipe(metadata, key.substr(0, key.size() - recipe_key.size()));
    if (recipe.is_recipe()) recipes.push_back(std::move(recipe));
  }
  if (recipes.size() > max_recipe_count) {
    throw_file_error({"holds ", recipes.size(), " recipes; allowed: at most ", max_recipe_count});
  }
  for (auto& recipe : recipes) recipe.migrate();
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
