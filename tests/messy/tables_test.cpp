#include <functional>

#include "layerwise/alc.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/recipes.hpp"
#include "messy/samples.hpp"

namespace tables_test {

using namespace layerwise;
using messy::blobs;
using messy::classes_in_turn;
using messy::fill_row;
using support::largest_difference;
using Table = Matrix<float>;

Index rows_in(const Table& x) { return Index(x.shape()[0]); }

Table beside_one_hot(const Table& x, Index levels, Index seed) {
  Table wider = xt::zeros<float>({x.shape()[0], x.shape()[1] + levels});
  detail::copy(block_of(x), block_of(wider));
  for (Index r = 0; r < rows_in(x); ++r) wider(r, x.shape()[1] + Random(seed).below(levels, r)) = 1;
  return wider;
}

Table with_total_row(Table x) {
  const xt::xtensor<float, 1> total = xt::sum(x, {0});
  xt::row(x, -1) = total;
  return x;
}

Table with_fill_rows(Table x) {
  for (const Index r : {3, 100, 200}) fill_row(x, r, std::numeric_limits<float>::lowest());
  return x;
}

Table with_fill_cells(Table x) {
  for (std::size_t i = 0; i < x.size(); i += 97) x.data()[i] = -9999;
  return x;
}

Table in_other_units(Table x) {
  for (std::size_t c = 0; c < x.shape()[1]; ++c) xt::col(x, c) *= std::pow(1e3F, float(c % 5) - 2);
  return x;
}

// Row r draws half its words from topic r % 3, and common words are the first.
Table documents(Index rows, Index words) {
  Table x = xt::zeros<float>({rows, words});
  for (Index r = 0; r < rows; ++r) {
    const Random random = Random(7).fork(r);
    for (Index i = 0; i < 15 + random.below(90, -1); ++i) {
      const auto word = Index(double(words) * std::pow(random.uniform<double>(i), 2));
      ++x(r, i % 2 == 0 ? word / 3 * 3 + r % 3 : word);
    }
  }
  return x;
}

double score(const auto& source, const auto& target, const std::vector<int>& labels,
             std::string_view recipe = "auto", const RecipeOptions& options = {}) {
  const auto features = make_recipe(recipe, source, options).fit(source, target).transform(target);
  return alc(features, labels, {.repeats = 60}).score;
}

double score(const auto& x, const std::vector<int>& labels) { return score(x, x, labels); }

TEST_CASE(
    "outlying rows, a meaningless variable, units and offsets move auto's score by under 0.05") {
  for (Index seed = 0; seed < 6; ++seed) {
    const Index classes = 2 + seed % 4;
    Table x = blobs(400, 3 + 3 * seed, classes, seed % 2 == 0 ? 2.5 : 1.2, seed);
    if (seed % 3 == 2) x = xt::exp(x / 2);
    const auto labels = classes_in_turn(400, classes);
    const double clean = score(x, labels);
    CAPTURE(seed);
    CHECK(clean > alc(Stack{Standardize{}, Spherize{}}.fit_transform(x), labels).score - 0.03);
    int change = 0;
    for (const Table& messy :
         {with_total_row(x), with_fill_rows(x), with_fill_cells(x), in_other_units(x),
          beside_one_hot(x, 2 + seed, seed), beside_one_hot(x, 60, seed),
          with_total_row(beside_one_hot(x, 10, seed))}) {
      CAPTURE(change++);
      CHECK(std::abs(score(messy, labels) - clean) < 0.05);
    }
    CHECK(std::abs(score(Matrix<double>(xt::cast<double>(x) + 1e9), labels) - clean) < 0.05);
  }
}

TEST_CASE("a total row with a label of its own leaves the score as it was") {
  const auto x = blobs(300, 5, 3, 2);
  auto labels = classes_in_turn(300, 3);
  const double clean = score(x, labels);
  labels.back() = 3;
  CHECK(std::abs(score(with_total_row(x), labels) - clean) < 0.02);
}

TEST_CASE("a composite prints each inner layer on a line of its own") {
  const Stack stack{SideBySide{Spherize{}, Stack{Typicality{}}}.weighted(1, 2)};
  CHECK(text(stack) ==
        "Stack\n  0: SideBySide {weight0 = 1, weight1 = 2}: not fitted\n"
        "    part0: Spherize: not fitted\n    part1: Stack\n      0: Typicality: not fitted");
}

TEST_CASE("a one-hot variable counts where it goes with other columns, or is all that there is") {
  const auto labels = classes_in_turn(300, 3);
  for (const float spread : {0.0F, 0.4F}) {
    Table x = blobs(300, 7, 3, spread);
    for (Index r = 0; r < 300; ++r) {
      for (Index c = 0; c < 3; ++c) x(r, c) = float(r % 3 == c);
    }
    CHECK(score(x, labels) > 0.85);
  }
}

TEST_CASE("Balance scales the last group_width columns by group_width^(-1/4)") {
  const auto x = support::normal_matrix(100, 17);
  Table expected = Balance{}.fit_transform(x);
  for (Index c = 1; c < 17; ++c) xt::col(expected, c) *= 0.5F;
  CHECK(Balance{{.group_width = 16}}.fit_transform(x) == expected);
  CHECK_THROWS_AS(Balance{{.group_width = 18}}.fit(x), InvalidInput);
}

TEST_CASE("a meaningless variable does not hide rings, whose columns do not correlate") {
  Table x = 0.07F * support::normal_matrix(600, 2);
  for (Index r = 0; r < 600; ++r) {
    x(r, 0) += (r % 2 == 0 ? 1.0F : 0.4F) * std::cos(float(r));
    x(r, 1) += (r % 2 == 0 ? 1.0F : 0.4F) * std::sin(float(r));
  }
  const Table balanced = Balance{}.fit_transform(beside_one_hot(x, 4, 0));
  CHECK(xt::amax(xt::abs(xt::col(balanced, 3)))() < 0.1);
}

TEST_CASE("auto serves a class of one row in 50 better than plain features do") {
  const auto both = blobs(500, 8, 2, 1.5);
  auto x = blobs(500, 8, 1, 1.5);
  std::vector<int> labels(500);
  for (Index r = 1; r < 500; r += 50) {
    labels[r] = 1;
    xt::row(x, r) = xt::row(both, r);
  }
  const auto plain = Stack{Standardize{}, Spherize{}}.fit_transform(x);
  CHECK(score(x, labels) > alc(plain, labels, {.repeats = 60}).score + 0.1);
}

TEST_CASE("the kind of data has no cliff at a stray value, a density or columns of zeros") {
  const auto labels = classes_in_turn(300, 3);
  const auto dense_counts = documents(300, 150);
  const double clean = score(dense_counts, labels);
  CHECK(clean > 0.85);
  auto negative = dense_counts;
  negative(5, 5) = -1;
  const Table padded = xt::concatenate(xt::xtuple(dense_counts, xt::zeros<float>({300, 2000})), 1);
  for (const Table& x : {dense_counts, negative, padded, with_fill_rows(dense_counts),
                         in_other_units(dense_counts)}) {
    CHECK(kind_of(as_rows<float>(x)) == DataKind::counts);
    CHECK(std::abs(score(x, labels) - clean) < 0.05);
  }
  const Table numbers = xt::abs(blobs(300, 3, 3, 3));
  CHECK(kind_of(as_rows<float>(to_sparse(beside_one_hot(numbers, 500, 0)))) == DataKind::table);
  CHECK_THROWS_CONTAINING(InvalidInput, "no rows",
                          kind_of(Rows<float>(empty_matrix<float>(0, 50))));
  CHECK(make_recipe("auto", numbers, {.kind = DataKind::counts}).kind() == DataKind::counts);
  CHECK_THROWS_CONTAINING(InvalidOption, "no image shape",
                          make_recipe("auto", numbers, {.kind = DataKind::image}));
}

TEST_CASE("the 2011 recipes survive an outlying cell and a meaningless variable") {
  const auto labels = classes_in_turn(240, 3);
  const auto x = blobs(240, 12, 3, 2);
  auto with_outliers = x;
  with_outliers(7, 2) = 1e6;
  const auto wider = in_other_units(beside_one_hot(x, 10, 0));
  for (const auto* recipe : {"classic", "avicenna"}) {
    CAPTURE(recipe);
    const double clean = score(x, x, labels, recipe);
    CHECK(score(with_outliers, x, labels, recipe) > clean - 0.05);
    CHECK(score(x, with_outliers, labels, recipe) > clean - 0.05);
    CHECK(score(wider, wider, labels, recipe) > clean - 0.1);
  }
  CHECK_THROWS_CONTAINING(InvalidInput, "same units", score(x, Table(x / 255), labels, "classic"));
}

TEST_CASE("images give the same features in any unit, whatever that of the source") {
  const RecipeOptions options{.image = ImageShape{1, 7, 7}};
  const Table source = 255 * support::clustered_matrix(40, 49, 3, 0);
  const Table target = 255 * support::clustered_matrix(60, 49, 3, 1);
  auto lower = auto_features(DataKind::image, *options.image);
  const auto expected = lower.fit(source, target).transform(target);
  const Table faint = target / 255;
  CHECK(largest_difference(lower.adapt(faint).transform(faint), expected) < 0.02);
}

TEST_CASE("columns that are never used cost a recipe nothing") {
  const auto counts = to_sparse(documents(90, 150));
  SparseBuilder<float> builder;
  for (Index r = 0; r < counts.rows(); ++r) builder.add_row(counts.row(r));
  const auto hypersparse = std::move(builder).finish(Index{1} << 24);
  const support::Scratch directory;
  for (const auto* name : {"auto", "classic"}) {
    auto recipe = make_recipe(name, hypersparse);
    save(recipe.fit(hypersparse, hypersparse), directory / "model");
    CHECK(std::filesystem::file_size(directory / "model") < 3'000'000);
    CHECK(load<Recipe>(directory / "model").transform(hypersparse) ==
          recipe.transform(hypersparse));
  }
  CHECK(std::abs(score(hypersparse, classes_in_turn(90, 3)) -
                 score(counts, classes_in_turn(90, 3))) < 0.03);
}

TEST_CASE("Balance takes fill values as missing, and keeps a far group apart") {
  Table x = support::normal_matrix(1000, 3);
  for (Index r = 0; r < 1000; ++r) {
    if (r % 4 == 0) x(r, 0) = -9999;
    if (r % 50 == 0) x(r, 1) += 1000;
    if (r % 3 == 0) x(r, 2) += 1000;
  }
  const Table z = Balance{}.fit_transform(x);
  CHECK(std::abs(z(0, 0)) < 0.1);
  CHECK(std::abs(xt::stddev(xt::view(z, xt::range(1, 1000, 4), 0))() - 1) < 0.15);
  for (Index r = 1; r < 50; ++r) CHECK(z(0, 1) > z(r, 1) + 1);
  CHECK(std::abs(xt::stddev(xt::view(z, xt::range(1, 1000, 50), 1))() - 1) < 0.4);
  CHECK(z(0, 2) > z(1, 2) + 1.5);
  CHECK(z(0, 2) != z(3, 2));
  CHECK_LAYER(Balance{}, beside_one_hot(blobs(60, 4, 2, 3), 3, 0));
}

TEST_CASE("Tame drops fill values, and leaves ordinary counts as they are") {
  const auto counts = documents(100, 60);
  const Tame tame{{.unit = TameUnit::median}};
  CHECK(Tame(tame).fit_transform(counts) == counts);
  auto filled = counts;
  auto expected = counts;
  for (Index r = 0; r < 100; r += 9) {
    filled(r, 1) = -9999;
    expected(r, 1) = 0;
  }
  CHECK(Tame(tame).fit_transform(filled) == expected);
  CHECK_LAYER(tame, filled);
  CHECK_LAYER(Tame{}, counts);
}

TEST_CASE("Typicality falls with the distance from the mean") {
  const auto x = support::normal_matrix(500, 5);
  const auto t = Typicality{}.fit_transform(x);
  const Table mean = xt::mean(x, {0}, xt::keep_dims);
  for (Index r = 1; r < 100; ++r) {
    CHECK((t(r, 0) < t(0, 0)) == (messy::row_squared_distance(x, r, mean, 0) >
                                  messy::row_squared_distance(x, 0, mean, 0)));
  }
  CHECK_LAYER(Typicality{}, documents(50, 60));
}

}  // namespace tables_test
