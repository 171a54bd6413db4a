#include "layerwise/kernels/train/training.hpp"
#include "layerwise/layers/clusters/granularity.hpp"
#include "layerwise/layers/clusters/self_taught.hpp"
#include "layerwise/layers/linear/class_whiten.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/scaling/keep_columns.hpp"
#include "layerwise/layers/scaling/shrink.hpp"
#include "layerwise/stack.hpp"
#include "messy/samples.hpp"

namespace parts_test {

using namespace layerwise;
using namespace support;

TEST_CASE("KeepColumns keeps a run, and Shrink takes means that leave no pixel out") {
  const Matrix<float> x{{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0, 0, 0, 0, 6, 2, 2, 0, 0, 0}};
  CHECK(KeepColumns{{2, 2}}.fit_transform(x) == Matrix<float>{{3, 4}});
  CHECK(KeepColumns{{17}}.fit_transform(x) == Matrix<float>{{0, 0, 0}});
  CHECK_THROWS_CONTAINING(InvalidInput, "keeps column 20, but the input has 20",
                          KeepColumns({20}).fit(x));
  CHECK(Shrink{{{2, 2, 5}, 2}}.fit_transform(x) == Matrix<float>{{4, 6.5, 1, 1}});
  CHECK_THROWS_CONTAINING(InvalidInput, "1x3x3", Shrink({{1, 3, 3}, 2}).fit(x));
  CHECK_LAYER(KeepColumns({1, 3}), normal_matrix(20, 6));
  CHECK_LAYER(Shrink({{1, 2, 3}, 2}), normal_matrix(20, 6));
}

TEST_CASE("Granularity tells many small classes from a few large ones") {
  Granularity layer{{.code = 16}};
  const auto length = [&](Index classes) {
    const auto features = layer.fit_transform(messy::blobs(600, 32, classes, 3, 1));
    return std::sqrt(xt::sum(features * features)() / 600);
  };
  CHECK(length(4) == doctest::Approx(0.7).epsilon(1e-3));
  CHECK(length(60) == doctest::Approx(8).epsilon(1e-3));
  CHECK(layer.fit(normal_matrix(600, 32)).fineness() == 0);
  CHECK_THROWS_CONTAINING(InvalidInput, "must be less than the input's 16 columns",
                          layer.fit(normal_matrix(20, 16)));
  CHECK_LAYER(layer = Granularity{{.code = 3}}, normal_matrix(90, 6));
}

TEST_CASE("SelfTaught gives the student the teacher's clusters of the target") {
  // The teacher sees column 0 alone, so only the other varies within a cluster.
  auto target = normal_matrix(300, 2);
  for (Index r = 0; r < 300; ++r) target(r, 0) = float(r % 10);
  Stack stack{SelfTaught{KeepColumns{{0, 1}}, ClassWhiten{{.damping = 2}}, {.weight = 3}}};
  stack.fit(normal_matrix(30, 2));
  CHECK_FALSE(stack.fitted());
  const auto features = stack.adapt(target).transform(Matrix<float>{{1, 1}});
  CHECK(largest_difference(features, Matrix<float>{{1, 3, 3 * std::sqrt(0.5F)}}) < 1e-3);
  CHECK_LAYER(SelfTaught(KeepColumns({0, 1}), ClassWhiten()), normal_matrix(50, 4));
}

TEST_CASE("a PCA that keeps the mean keeps inner products") {
  const Matrix<float> x = normal_matrix(50, 2) + 3.0F;
  const auto z = PCA{{.components = 2, .keep_mean = true}}.fit_transform(x);
  CHECK(z(0, 0) * z(1, 0) + z(0, 1) * z(1, 1) ==
        doctest::Approx(x(0, 0) * x(1, 0) + x(0, 1) * x(1, 1)));
}

TEST_CASE("a limit on the updates cuts whole epochs, and leaves one") {
  const Training training{.epochs = 10, .most_updates = 100};
  CHECK(training.epochs_for(5) == 10);
  CHECK(training.epochs_for(30) == 3);
  CHECK(training.epochs_for(500) == 1);
}

}  // namespace parts_test
