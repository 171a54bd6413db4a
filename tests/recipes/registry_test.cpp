#include "layerwise/check/snapshot.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/recipes.hpp"
#include "support.hpp"

namespace registry_test {

using namespace layerwise;
using namespace support;

// Saves as a Recipe does, with any type name, and the fields of `layers`.
struct CustomRecipe {
  std::string stack_name;
  AnyStack layers{};

  static std::string name() { return Recipe::name(); }

  void describe_all(Fields& fields) {
    std::string recipe = "auto";
    std::string kind = "table";
    bool uses_labels = false;
    detail::RecipePlan plan;
    fields.option("recipe", recipe);
    fields.option("kind", kind);
    fields.learned("uses_labels", uses_labels);
    fields.part("plan", plan);
    fields.learned("layers", stack_name);
    layers.describe_all(fields);
  }
};

std::string repeat_text(const std::string& part, Index count) {
  std::string result;
  for (Index i = 0; i < count; ++i) result += part;
  return result;
}

TEST_CASE("the registry has the layer types of every recipe") {
  const Scratch directory;
  const auto check_reloads = [&](Recipe recipe) {
    save(recipe, directory / "model");
    auto loaded = load<Recipe>(directory / "model");
    CHECK(detail::Snapshot([&](Fields& fields) { loaded.describe_all(fields); }) ==
          detail::Snapshot([&](Fields& fields) { recipe.describe_all(fields); }));
  };
  for (const auto name : recipe_names) {
    CAPTURE(name);
    for (const auto kind : {DataKind::table, DataKind::counts, DataKind::embedding}) {
      check_reloads({name, kind, {.cols = 20}});
      check_reloads({name, kind, {.cols = 500, .hypersparse = true}});
    }
    for (const Index side : {2, 28}) {
      check_reloads({name, DataKind::image, {}, {.image = ImageShape{1, side, side}}});
    }
  }
  // Source labels add layers, at `fit`.
  const auto x = clustered_matrix(12, 16, 2);
  const SourceLabels labels(std::vector{0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1});
  check_reloads(make_recipe("auto", x, {.budget = 0}).fit(x, labels));
  check_reloads(make_recipe("auto", x, {.image = ImageShape{1, 4, 4}, .budget = 0}).fit(x, labels));
}

TEST_CASE("a saved recipe keeps layers that no builder gives") {
  const auto x = clustered_matrix(30, 6);
  const AnyStack inner{PCA{{.components = 2}}, Transductive<AnyLayer>(AnyLayer(ZCA{}))};
  AnyStack layers{Standardize{}, SideBySide{Spherize{}, inner}.weighted(0.5, 2)};
  layers.fit(x, x);
  const Scratch directory;
  save(CustomRecipe{layers.name(), layers}, directory / "model");
  auto loaded = load<Recipe>(directory / "model");
  CHECK(loaded.transform(x) == layers.transform(x));
  const auto target = clustered_matrix(20, 6, 3, 1);
  CHECK(loaded.adapt(target).transform(x) == layers.adapt(target).transform(x));
}

TEST_CASE("a damaged type name is rejected") {
  const Scratch directory;
  const auto check_rejects = [&](const std::string& stack_name, const char* expected) {
    CAPTURE(stack_name.substr(0, 80));
    save(CustomRecipe{stack_name}, directory / "model");
    CHECK_THROWS_CONTAINING(FileError, expected, load<Recipe>(directory / "model"));
  };
  check_rejects("Stack<PCA, Unknown>", "the layer 'Unknown' is not a layer type of any recipe");
  check_rejects("Stack<P\x1b\nA>", "the layer 'P??A' is not");
  check_rejects("PCA", "allowed: a stack");
  for (const char* name : {"", "Stack<", "Stack<PCA>>", "Stack<PCA,>", "Stack<PCA,PCA>",
                           "Stack<SideBySide<>>", "Stack<SideBySide<Stack<>>>",
                           "Stack<SelfTaught<Stack<PCA>>>", "Stack<Transductive<PCA, ZCA>>"}) {
    check_rejects(name, "is not a layer type");
  }
  check_rejects(repeat_text("Stack<", 5000) + "PCA" + repeat_text(">", 5000), "nested over 64");
  check_rejects("Stack<" + repeat_text("PCA, ", 1000) + "PCA>", "over 1000 layers");
  check_rejects(repeat_text("Stack<", 20'000), "120000 bytes");
}

}  // namespace registry_test
