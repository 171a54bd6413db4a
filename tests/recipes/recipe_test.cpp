#include <set>

#include "layerwise/alc.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/io/models/save.hpp"
#include "layerwise/recipes.hpp"
#include "layerwise/selection/named_options.hpp"
#include "support.hpp"

namespace recipe_test {

using namespace layerwise;
using namespace support;

// Row r draws half its words from topic r % 3.
Matrix<float> documents(Index rows, Index seed) {
  Matrix<float> x = xt::zeros<float>({rows, Index{300}});
  const Random random(seed);
  for (Index r = 0; r < rows; ++r) {
    for (Index word = 0; word < 20; ++word) {
      const Index draw = r * 20 + word;
      ++x(r, word % 2 == 0 ? r % 3 * 30 + random.below(30, draw) : random.below(300, draw));
    }
  }
  return x;
}

Matrix<float> rows_of(DataKind kind, Index rows, Index seed) {
  return kind == DataKind::counts ? documents(rows, seed) : clustered_matrix(rows, 64, 3, seed);
}

RecipeOptions options_for(DataKind kind) {
  if (kind == DataKind::image) return {.image = ImageShape{1, 8, 8}, .budget = 0.2};
  return {};
}

void check_reloaded(Recipe recipe, DataKind kind) {
  const auto target = rows_of(kind, 40, 1);
  const auto other = rows_of(kind, 20, 2);
  const Scratch directory;
  save(recipe.fit(rows_of(kind, 60, 0), target), directory / "model");
  auto loaded = load<Recipe>(directory / "model");
  CHECK(loaded.recipe() == recipe.recipe());
  CHECK(loaded.transform(target) == recipe.transform(target));
  const auto adapted = loaded.adapt(other).transform(other);
  CHECK(detail::all_finite(block_of(adapted)));
  CHECK(adapted == recipe.adapt(other).transform(other));
}

TEST_CASE("the kind of data follows from its values, not from how it is stored") {
  auto counts = documents(30, 0);
  CHECK(make_recipe("auto", counts).kind() == DataKind::counts);
  CHECK(make_recipe("auto", to_sparse(clustered_matrix(30, 9))).kind() == DataKind::table);
  CHECK_THROWS_CONTAINING(InvalidOption, "allowed: auto, deep, avicenna",
                          make_recipe("best", counts));
  CHECK_THROWS_CONTAINING(InvalidInput, "1x8x8",
                          make_recipe("auto", counts, options_for(DataKind::image)));
}

TEST_CASE("auto separates plain classes of each kind, and reloads") {
  auto labels = filled_vector(150, 0);
  for (Index r = 0; r < 150; ++r) labels(r) = int(r % 3);
  for (const auto kind : {DataKind::table, DataKind::counts, DataKind::image}) {
    const auto source = rows_of(kind, 60, 0);
    // One-hot features of three classes score about 0.95.
    CHECK(alc(transfer(source, rows_of(kind, 150, 1), options_for(kind)), labels).score > 0.9);
    check_reloaded(make_recipe("auto", source, options_for(kind)), kind);
  }
}

TEST_CASE("deep reloads, gives at most 256 features, and trains for as long as its budget says") {
  for (const auto kind : {DataKind::table, DataKind::image}) {
    auto options = options_for(kind);
    options.budget = 0.02;
    check_reloaded(make_recipe("deep", rows_of(kind, 60, 0), options), kind);
  }
  const auto epochs = [](std::string_view name, double budget) {
    auto recipe =
        make_recipe(name, normal_matrix(60, 64), {.image = ImageShape{1, 8, 8}, .budget = budget});
    Index sum = 0;
    for (const auto& option : detail::options_of(recipe)) {
      if (option.first.ends_with(".epochs")) sum += std::get<std::int64_t>(option.second);
    }
    return sum;
  };
  CHECK(epochs("auto", 0) < epochs("auto", 1));
  CHECK(epochs("auto", 1) < epochs("deep", 1));
  CHECK(epochs("deep", 1) < epochs("deep", 2));
  CHECK_THROWS_CONTAINING(InvalidOption, "budget", epochs("deep", -1));
  const auto noise = normal_matrix(600, 60);
  CHECK(transfer(noise, noise, {.budget = 0.05}).shape()[1] <= 256);
}

TEST_CASE("auto takes images of any shape, and tells a figure on a plain ground") {
  for (const ImageShape image :
       {ImageShape{3, 1, 1}, {1, 1, 700}, {2, 40, 1}, {1, 3, 70}, {1, 50, 70}}) {
    CAPTURE(image);
    const auto x = normal_matrix(24, image.size());
    const auto features = transfer(x, x, {.image = image, .budget = 0.01});
    CHECK(detail::all_finite(block_of(features)));
  }
  auto x = normal_matrix(20, 100);
  CHECK_FALSE(detail::has_plain_ground(as_rows<float>(x), {1, 10, 10}));
  for (Index i = 0; i < std::ssize(x); ++i) {
    if (i % 10 % 9 == 0 || i % 100 < 10) x.flat(i) = 7;  // three of the four edges
  }
  CHECK(detail::has_plain_ground(as_rows<float>(x), {1, 10, 10}));
}

TEST_CASE("auto gives finite features for a target of one repeated row") {
  for (const auto kind : {DataKind::table, DataKind::counts, DataKind::image}) {
    const auto source = rows_of(kind, 60, 0);
    const auto same = materialize(join(std::vector(20, Rows<float>(block_of(source).top(1)))));
    const auto z = transfer(source, same, options_for(kind));
    CHECK(detail::all_finite(block_of(z)));
  }
}

TEST_CASE("each 2011 recipe fits a small source, reloads and adapts") {
  for (const auto name : recipe_names) {
    if (name == "auto" || name == "deep" || name == "none") continue;
    CAPTURE(name);
    const auto kind = name == "harry" || name == "terry" ? DataKind::counts : DataKind::table;
    check_reloaded(make_recipe(name, rows_of(kind, 60, 0)), kind);
  }
  CHECK(harry().layer<1>().options().hidden == 5000);
  CHECK(avicenna({.rows = 3200, .cols = 16}).layer<1>().options().hidden == 100);
}

TEST_CASE("each recipe hands its precision to every trained layer, and float32 is the default") {
  const auto source = rows_of(DataKind::image, 60, 0);
  const auto precisions = [&](std::string_view name, const RecipeOptions& options) {
    auto recipe = make_recipe(name, source, options);
    std::set<Fields::Scalar> found;
    for (const auto& option : detail::options_of(recipe)) {
      if (option.first.ends_with(".precision")) found.insert(option.second);
    }
    return found;
  };
  const auto usual = options_for(DataKind::image);
  for (const auto name : recipe_names) {
    if (name == "none") continue;
    CAPTURE(name);
    CHECK(precisions(name, usual) == std::set<Fields::Scalar>{std::string("float32")});
    CHECK(precisions(name, {.image = usual.image, .precision = Precision::fastest}) ==
          std::set<Fields::Scalar>{std::string("fastest")});
  }
}

}  // namespace recipe_test
