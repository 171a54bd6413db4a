#include "layerwise/alc.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/recipes.hpp"
#include "messy/samples.hpp"

namespace source_labels_test {

using namespace layerwise;
using messy::classes_in_turn;

// Four classes, under a loud nuisance that all columns share in two directions.
Matrix<float> noisy_classes(Index rows, Index seed) {
  auto x = messy::blobs(rows, 8, 4, 1.5, seed);
  const auto nuisance = support::normal_matrix(rows, 2, seed + 50);
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < 8; ++c)
      x(r, c) += 6 * (nuisance(r, 0) + (c % 2 == 0 ? 1.0F : -1.0F) * nuisance(r, 1));
  }
  return x;
}

TEST_CASE("ClassWhiten evens out the spread within classes, and leaves that between them") {
  auto x = support::normal_matrix(4000, 2);
  auto labels = classes_in_turn(4000, 2);
  for (Index r = 0; r < 4000; ++r) {
    x(r, 0) *= 3;
    x(r, 1) += 50.0F * float(labels[r]);
    if (r % 5 == 0) labels[r] = -1;
  }
  // With variances of 9 and 1 and a damping of 0.2, the factors are the roots of 1/10 and 1/2.
  ClassWhiten layer{{.damping = 0.2}};
  const auto factors = layer.fit(x, SourceLabels(labels)).transform(Matrix<float>{{1, 0}, {0, 1}});
  CHECK(support::largest_difference(factors, Matrix<float>{{0.316F, 0}, {0, 0.707F}}) < 0.02);
  CHECK_LAYER(ClassWhiten{}, support::normal_matrix(50, 6));
}

TEST_CASE("labels reach only the layers whose rows are the source's") {
  const auto source = noisy_classes(100, 0);
  const auto target = noisy_classes(100, 1);
  const SourceLabels labels(classes_in_turn(100, 4));
  const auto changes = [&](AnyStack stack) {
    const auto plain = stack.fit(source, target).transform(target);
    return stack.fit(source, target, labels).transform(target) != plain;
  };
  CHECK(changes({Standardize{}, SideBySide<ClassWhiten>{}}));
  CHECK_FALSE(changes(Transductive<ClassWhiten>{}));
  CHECK_FALSE(changes(SourceAndTarget<ClassWhiten>{}));
  CHECK_FALSE(changes(Patches<ClassWhiten>{{.image = {1, 2, 4}, .size = 2}}));
}

TEST_CASE("auto gains from the labels of other classes, and is saved with what it learned") {
  const auto source = noisy_classes(600, 0);
  const auto target = noisy_classes(300, 1);
  const auto score = [&](const Matrix<float>& z) {
    return alc(z, classes_in_turn(300, 4), {.repeats = 60}).score;
  };
  auto recipe = make_recipe("auto", source);
  const auto plain = recipe.fit(source, target).transform(target);

  CHECK_THROWS_CONTAINING(InvalidInput, "7 labels for the 600 rows",
                          recipe.fit(source, target, SourceLabels(classes_in_turn(7, 2))));
  CHECK_THROWS_CONTAINING(InvalidInput, "at least 2 rows", SourceLabels(std::vector{0, 1, -1}));
  CHECK(recipe.transform(target) == plain);

  const auto features =
      recipe.fit(source, target, SourceLabels(classes_in_turn(600, 4))).transform(target);
  CHECK(score(features) > score(plain) + 0.05);
  const support::Scratch directory;
  save(recipe, directory / "model");
  CHECK(load<Recipe>(directory / "model").adapt(target).transform(target) == features);

  const SourceLabels own(classes_in_turn(300, 4));
  auto quick = make_recipe("auto", target, {.budget = 0.02});
  CHECK(Recipe(quick).fit_transform(target, own) ==
        quick.fit(target, target, own).transform(target));
}

}  // namespace source_labels_test
