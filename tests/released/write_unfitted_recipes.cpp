// Wrote files/unfitted_recipes, with the headers of commit e9071e4: one file for each layer
// structure that its recipes had. Never write them with later headers.
// Usage: write_unfitted_recipes OUTPUT_DIRECTORY

#include "layerwise/io.hpp"
#include "layerwise/recipes.hpp"

int main(int argc, char** argv) try {
  using namespace layerwise;
  if (argc != 2) return 2;
  const auto save_recipe = [&](const std::string& variant, const std::string& recipe, DataKind kind,
                               SourceSize size, const RecipeOptions& options = {}) {
    save(Recipe(recipe, kind, size, options),
         std::filesystem::path(argv[1]) / (recipe + '_' + variant + ".safetensors"));
  };
  save_recipe("table", "auto", DataKind::table, {100, 200});
  save_recipe("wide_table", "deep", DataKind::table, {100, 201});
  save_recipe("hypersparse_table", "auto", DataKind::table, {100, 300, true});
  save_recipe("counts", "deep", DataKind::counts, {100, 300});
  save_recipe("hypersparse_counts", "auto", DataKind::counts, {100, 300, true});
  save_recipe("small_image", "auto", DataKind::image, {100, 45}, {ImageShape{3, 3, 5}});
  save_recipe("image", "deep", DataKind::image, {100, 16}, {ImageShape{1, 4, 4}});
  save_recipe("table", "avicenna", DataKind::table, {100, 20});
  save_recipe("counts", "harry", DataKind::counts, {100, 300});
  save_recipe("image", "rita", DataKind::image, {100, 16}, {ImageShape{1, 4, 4}});
  save_recipe("hypersparse_table", "sylvester", DataKind::table, {100, 20, true});
  save_recipe("hypersparse_counts", "terry", DataKind::counts, {100, 300, true});
  save_recipe("table", "classic", DataKind::table, {100, 20});
  return 0;
} catch (const std::exception&) {
  return 1;
}
