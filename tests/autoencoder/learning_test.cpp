#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "support.hpp"

namespace learning_test {

using namespace layerwise;
using namespace support;

using Denoising = DAE<Rectifier, CrossEntropy, L1, SGD, double>;
using Contracting = CAE<Sigmoid, SquaredError, Masking, SGD, double>;
using Steered = DAE<Softplus, SoftplusSquaredError, SaltAndPepper, TargetActivity, SGD, double>;
using Plain = Autoencoder<Linear, SquaredError, SGD, double>;

const Training brief{.epochs = 30, .batch = 20};

double mean_of(const Matrix<double>& x) {
  return std::accumulate(x.begin(), x.end(), 0.0) / double(x.size());
}

TEST_CASE("autoencoders pass the layer checks") {
  const auto x = clustered_matrix<double>(60, 19);
  CHECK_LAYER(Denoising{{.hidden = 21, .training = {.epochs = 2}}}, x);
  CHECK_LAYER(Contracting{{.hidden = 5, .training = {.epochs = 2}}}, normal_matrix<double>(60, 19));
  CHECK(Contracting::name() == "CAE<Sigmoid, SquaredError, Masking, SGD, double>");
  CHECK_THROWS_CONTAINING(InvalidOption, "noise.level is 1; allowed: at least 0 and below 1",
                          Denoising({.noise = {.level = 1}}));
  CHECK_THROWS_CONTAINING(InvalidOption, "training.rate is nan",
                          Denoising({.training = {.rate = NAN}}));
}

TEST_CASE("a linear autoencoder spans the principal subspace") {
  auto x = normal_matrix<double>(200, 6);
  for (Index r = 0; r < 200; ++r) {
    x(r, 0) += 3 * x(r, 1);
    x(r, 4) -= 2 * x(r, 2);
  }
  const auto projected = BasicPCA<double>({.components = 2}).fit(x).reconstruct(x);
  Plain layer{{.hidden = 2, .training = {.epochs = 2000, .batch = 200}}};
  CHECK(largest_difference(layer.fit(x).reconstruct(x), projected) < 0.01);
}

TEST_CASE("contraction shrinks the Jacobian") {
  const auto x = clustered_matrix<double>(200, 10);
  const auto norm = [&](double weight) {
    Contracting layer{
        {.hidden = 12, .noise = {.level = 0}, .penalty = {.weight = weight}, .training = brief}};
    return layer.fit(x).jacobian_singular_values(xt::view(x, xt::range(0, 1)))(0);
  };
  CHECK(norm(20) < 0.7 * norm(0));
}

TEST_CASE("the sparsity penalties move the activity") {
  const auto x = clustered_matrix<double>(200, 10);
  const auto activity = [&](double weight) {
    return mean_of(Denoising({.hidden = 20, .penalty = {.weight = weight}, .training = brief})
                       .fit_transform(x));
  };
  CHECK(activity(0.05) < 0.6 * activity(0));
  Steered steered{{.hidden = 12, .penalty = {.weight = 10, .target = 0.3}, .training = brief}};
  CHECK(std::abs(mean_of(steered.fit_transform(x)) - 0.3) < 0.02);
}

TEST_CASE("a run that kills nine units in ten throws, though its loss falls") {
  Denoising layer{{.hidden = 20, .penalty = {.weight = 5}, .training = {.batch = 20, .rate = 0.1}}};
  CHECK_THROWS_CONTAINING(Diverged, "% of the units are dead",
                          layer.fit(clustered_matrix<double>(200, 10)));
}

TEST_CASE("a column that is constant at first can still be learned later") {
  const Matrix<double> x{{0, 0}, {0, 200}};
  CHECK(
      Denoising({.hidden = 2, .training = {.epochs = 0}}).fit(x).parameters()["target_scale"](0) ==
      0.005);
}

TEST_CASE("cross-entropy maps its targets into the unit interval, and back") {
  const auto unit = clustered_matrix<double>(200, 10);
  Denoising layer{{.hidden = 24, .noise = {.level = 0}, .tied = false, .training = brief}};
  CHECK(layer.fit(unit).parameters()["target_scale"](3) == 1);
  for (const auto map : {std::array{255.0, 0.0}, {1e-9, 0.0}, {0.1, 0.5}, {40.0, -1e5}}) {
    const Matrix<double> x = unit * map[0] + map[1];
    const Matrix<double> error = xt::abs(layer.fit(x).reconstruct(x) - x) / map[0];
    CHECK(mean_of(error) < 0.06);
    CHECK(layer.loss(Matrix<double>(x + 50 * map[0])) > 0);  // later targets are clamped
  }
}

}  // namespace learning_test
