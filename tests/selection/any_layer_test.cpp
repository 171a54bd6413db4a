#include "layerwise/io/models/load.hpp"
#include "layerwise/layers/any_stack.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/stack.hpp"
#include "selection/mock_layers.hpp"
#include "support.hpp"

namespace any_layer_test {

using namespace layerwise;
using mock::Doubler;
using support::largest_difference;

const auto source = support::clustered_matrix(120, 12);
const auto target = support::clustered_matrix(60, 12, 3, 1);
const DAE<>::Options small{.hidden = 8, .training = {.epochs = 2, .rate = 0.01}};

auto marked_stack() {
  return Stack{SourceAndTarget<PCA>{{.components = 9}}, SourceThenTarget<DAE<>>{small},
               TransductivePCA{{.components = 3}}};
}

TEST_CASE("AnyLayer and AnyStack pass the generic checks") {
  CHECK_LAYER(AnyLayer(DAE<>{small}), source);
  CHECK_LAYER(AnyLayer(Doubler{}), source);
  CHECK_LAYER(AnyStack{Doubler{}, DAE<>{small}, TransductivePCA{{.components = 3}}}, source);
}

TEST_CASE("an AnyStack trains each layer on the rows that a Stack does") {
  auto fixed = marked_stack();
  AnyStack any = fixed;
  REQUIRE(any.size() == 3);
  CHECK(any.name() == fixed.name());
  fixed.fit(source, target);
  any.fit(source, target).adapt(source).adapt(target);
  CHECK(largest_difference(any.transform(target), fixed.transform(target)) == 0);
  CHECK(largest_difference(any.transform_to(1, target), fixed.transform_to<1>(target)) == 0);
  CHECK(largest_difference(any.reconstruct(target), fixed.reconstruct(target)) == 0);
  CHECK(any.parameters().names() == fixed.parameters().names());
  CHECK(any.layer(1).loss(any.transform_to(0, target)) ==
        fixed.layer<1>().loss(fixed.transform_to<0>(target)));
  CHECK(any.layer(2).as<TransductivePCA>()->outputs() == 3);
  CHECK(any.layer(2).as<DAE<>>() == nullptr);
}

TEST_CASE("sparse rows stay sparse where the held layers keep them so") {
  const auto sparse = to_sparse(source);
  AnyStack stack{Doubler{}, Doubler{}};
  CHECK(largest_difference(to_dense(stack.fit_transform(sparse).sparse()), 4 * source) == 0);
  CHECK(!stack.add(PCA{}).fit_transform(sparse).is_sparse());
}

TEST_CASE("an AnyStack and a Stack load each other's files") {
  const support::Scratch directory;
  auto fixed = marked_stack();
  save(fixed.fit(source, target), directory / "fixed");
  const auto any = load<AnyStack, PCA, DAE<>>(directory / "fixed");
  CHECK(largest_difference(any.transform(target), fixed.transform(target)) == 0);
  save(any, directory / "any");
  const auto again = load<decltype(fixed)>(directory / "any");
  CHECK(largest_difference(again.transform(target), fixed.transform(target)) == 0);
  save(any.layer(0), directory / "one");
  CHECK(load<AnyLayer, PCA>(directory / "one").outputs() == 9);
  CHECK_THROWS_CONTAINING(Error, "is not one of the given layer types: PCA",
                          load<AnyStack, PCA>(directory / "any"));
  CHECK_THROWS_CONTAINING(Error, "use AnyLayer", load<AnyStack, PCA>(directory / "one"));
}

TEST_CASE("what the held layer lacks is rejected by name") {
  AnyLayer layer = Doubler{};
  layer.fit(source);
  CHECK_THROWS_CONTAINING(InvalidOption, "Doubler has no inverse", layer.reconstruct(source));
  CHECK_THROWS_CONTAINING(InvalidOption, "Doubler has no loss", layer.loss(source));
  CHECK_THROWS_CONTAINING(InvalidOption, "Doubler cannot train further", layer.partial_fit(source));
  CHECK_THROWS_CONTAINING(InvalidOption, "cannot train further",
                          AnyStack{layer}.partial_fit(source));
  CHECK_THROWS_CONTAINING(InvalidInput, "no layer 1 in a stack of 1", AnyStack{layer}.layer(1));
}

}  // namespace any_layer_test
