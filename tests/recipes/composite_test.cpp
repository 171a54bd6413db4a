#include "layerwise/layers/any_stack.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/clusters/k_means.hpp"
#include "layerwise/layers/energy/spike_slab.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/patches.hpp"
#include "layerwise/layers/scaling/power_transform.hpp"
#include "layerwise/layers/side_by_side.hpp"
#include "layerwise/stack.hpp"
#include "support.hpp"

namespace composite_test {

using namespace layerwise;
using namespace support;

const PowerTransform identity{{.exponent = 1}};

TEST_CASE("layers made of layers pass the generic checks") {
  const auto x = clustered_matrix(40, 2 * 5 * 6);
  CHECK_LAYER(SideBySide{identity, PCA{}}.weighted(2, 0.5), x);
  CHECK_LAYER(Patches{{.image = {2, 5, 6}, .size = 3, .grid = 2}, KMeans{{.clusters = 4}}}, x);
}

TEST_CASE("parts lie side by side, each times its weight") {
  const auto x = clustered_matrix(30, 4);
  const SideBySide both{identity, PCA{{.components = 2}}};
  const auto z = both.weighted(2, 3).fit_transform(x);
  REQUIRE(z.shape(1) == 6);
  CHECK(z(7, 3) == doctest::Approx(2 * x(7, 3)));
  CHECK(z(7, 5) == doctest::Approx(3 * PCA{{.components = 2}}.fit_transform(x)(7, 1)));
  CHECK(both.weighted(0, 1).fit(x).outputs() == 2);
  CHECK_THROWS_CONTAINING(InvalidOption, "every weight is 0", (void)both.weighted(0, 0));
  CHECK_THROWS_CONTAINING(InvalidOption, "weight1 is -1", (void)both.weighted(1, -1));
}

TEST_CASE("a pool is the mean of its patches") {
  // Two channels of 5 x 9 pixels have 2 x 4 patches of side 3 at stride 2, so 1 x 2 in each pool.
  const auto x = normal_matrix(3, 90);
  Patches layer{{.image = {2, 5, 9}, .size = 3, .stride = 2, .grid = 2}, identity};
  const auto z = layer.fit_transform(x);
  REQUIRE(layer.outputs() == 4 * 18);
  for (Index feature = 0; feature < layer.outputs(); ++feature) {
    const Index pool = feature / 18;
    const Index pixel =
        feature % 18 / 9 * 45 + (pool / 2 * 2 + feature % 9 / 3) * 9 + pool % 2 * 4 + feature % 3;
    CHECK(z(1, feature) == doctest::Approx((x(1, pixel) + x(1, pixel + 2)) / 2));
  }
  CHECK_THROWS_CONTAINING(InvalidInput, "an image of 2x5x9 has 90 numbers",
                          layer.fit(normal_matrix(3, 91)));
}

TEST_CASE("an autoencoder or an RBM trains on patches, watched by observers") {
  const auto x = clustered_matrix(20, 64);
  const auto check = [&](const auto& encoder) {
    Index epochs = 0;
    Patches layer{{.image = {1, 8, 8}, .size = 4, .grid = 2}, encoder};
    const auto z = layer.fit_transform(x, [&](const Progress&) { ++epochs; });
    CHECK(epochs == 2);
    CHECK(layer.inner().inputs() == 16);
    CHECK((z.shape(1) == 20 && detail::all_finite(block_of(z))));
  };
  check(CAE<>{{.hidden = 5, .training = {.epochs = 2}}});
  check(SpikeSlabRBM<>{{.hidden = 5, .training = {.epochs = 2}}});
}

TEST_CASE("partial_fit reaches a layer inside composites, and gives the bits of fit") {
  const auto x = clustered_matrix(20, 16);
  const AnyLayer coder = CAE<>{{.hidden = 5, .training = {.epochs = 3, .rate = 0.01}}};
  const AnyLayer patches = Patches{{.image = {1, 4, 4}, .size = 3}, coder};
  AnyStack stack{SideBySide{patches, coder}};
  const auto whole = AnyStack(stack).fit_transform(x);
  Index epochs = 0;
  for (int call = 0; call < 3; ++call) stack.partial_fit(x, [&](const Progress&) { ++epochs; });
  CHECK(epochs == 6);
  CHECK(stack.transform(x) == whole);
  CHECK_THROWS_CONTAINING(InvalidInput, "3 columns, but it had 16",
                          stack.partial_fit(normal_matrix(9, 3)));
}

TEST_CASE("a transductive layer inside Patches learns from the target's patches alone") {
  const auto source = clustered_matrix(20, 16);
  const auto target = normal_matrix(20, 16);
  const PatchOptions options{.image = {1, 4, 4}, .size = 3};
  const AnyStack fresh{Patches<AnyLayer>{options, TransductivePCA{{.components = 2}}}};
  auto stack = fresh;
  CHECK_THROWS_CONTAINING(NotFitted, "call adapt", stack.fit(source).transform(target));
  auto restored = fresh;
  detail::Snapshot([&](Fields& f) { stack.describe_all(f); }).restore([&](Fields& f) {
    restored.describe_all(f);
  });
  CHECK(restored.adapt(target).transform(target) ==
        Patches<AnyLayer>{options, PCA{{.components = 2}}}.fit_transform(target));
}

TEST_CASE("a failed call restores the layers inside composites, in the memory that they had") {
  const auto x = clustered_matrix(20, 6);
  const CAE<> coder{{.hidden = 5, .training = {.epochs = 2, .rate = 0.01}}};
  const AnyLayer adapting = SourceThenTarget<CAE<>>{coder};
  AnyStack stack{PCA{}, SideBySide<AnyLayer, AnyLayer>{coder, adapting}, TransductivePCA{}, coder};
  const auto describe = [&](Fields& fields) { stack.describe_all(fields); };
  const auto addresses = [&] {
    std::vector<const float*> firsts;
    for (const auto& entry : stack.parameters()) firsts.push_back(&*entry.second.begin());
    return firsts;
  };
  stack.fit(x, x);
  const detail::Snapshot before(describe);
  const auto original_addresses = addresses();
  Index left = 0;
  const auto stop = [&](const Progress&) {
    if (--left == 0) throw Error("stop");
  };
  const auto check = [&](Index epochs, const std::function<void()>& call) {
    for (Index fatal = 1; fatal <= epochs; ++fatal) {
      left = fatal;
      CHECK_THROWS_CONTAINING(Error, "stop", call());
      CHECK(detail::Snapshot(describe) == before);
      CHECK(addresses() == original_addresses);
    }
  };
  check(2, [&] { stack.partial_fit(x, stop); });
  check(4, [&] { stack.adapt(clustered_matrix(30, 6, 3, 1), stop); });
  check(8, [&] { stack.fit(clustered_matrix(50, 40), clustered_matrix(50, 40, 3, 1), stop); });
}

TEST_CASE("parts see the digits of doubles that a float would lose") {
  const Matrix<double> near = normal_matrix<double>(30, 3);
  const Matrix<double> far = near + 1e9;
  SideBySide<AnyLayer, AnyLayer> both{PCA{}, PCA{{.whiten = true}}};
  CHECK(largest_difference(both.fit_transform(far), both.fit_transform(near)) < 1e-3);
}

}  // namespace composite_test
