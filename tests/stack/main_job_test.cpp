#include "layerwise/alc.hpp"
#include "layerwise/io.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/stack.hpp"
#include "support.hpp"

namespace main_job_test {

using namespace layerwise;
using namespace support;

using Middle = DAE<Rectifier, CrossEntropy>;
using Main = Stack<PCA, Middle, TransductivePCA>;

Main small_stack() {
  const int hidden = 48;  // an int must not narrow
  return Main{PCA{{.components = 12, .whiten = false}},
              Middle{{.hidden = hidden, .training = {.epochs = 6, .batch = 32}}},
              TransductivePCA{{.components = 3}}};
}

TEST_CASE("the default stack learns the same from data of any scale") {
  const auto source = clustered_matrix(60, 12, 8, 1);
  const Matrix<float> target = clustered_matrix(150, 12, 3, 2) + normal_matrix(150, 12) / 8;
  std::vector<int> labels(150);
  for (int r = 0; r < 150; ++r) labels[r] = r % 3;
  const double raw = alc(target, labels, {.repeats = 30}).score;
  std::vector<double> scores;
  for (const float scale : {1e-20F, 1e20F}) {
    const Matrix<float> scaled = target * scale;
    const auto features = Main{}.fit(Matrix<float>(source * scale), scaled).transform(scaled);
    scores.push_back(alc(features, labels, {.repeats = 30}).score);
  }
  CHECK(scores[0] > raw + 0.02);
  CHECK(std::abs(scores[0] - scores[1]) < 0.01);
}

TEST_CASE("a stack passes the layer checks, saves, loads and prints") {
  const auto x = clustered_matrix(200, 30);
  auto stack = small_stack();
  CHECK_LAYER(stack, x);
  const Scratch directory;
  save(stack.fit(x), directory / "model.safetensors");
  auto again = load<Main>(directory / "model.safetensors");
  CHECK(again.adapt(x).transform(x) == stack.adapt(x).transform(x));
  CHECK(text(again).contains("1: DAE<Rectifier, CrossEntropy> {hidden = 48,"));
  CHECK(text(again).ends_with("48 -> 3"));
  CHECK_THROWS_CONTAINING(FileError, "DAE<Rectifier, CrossEntropy>",
                          load<PCA>(directory / "model.safetensors"));
}

TEST_CASE("parameters are views that can be written") {
  const auto x = clustered_matrix(100, 30);
  auto stack = small_stack();
  auto parameters = stack.fit(x).parameters();
  parameters["1.weights"].fill(0);
  parameters["1.hidden_bias"] = xt::arange<float>(48);
  CHECK(stack.transform_to<1>(x)(5, 47) == 47);
  CHECK(parameters["1.weights"].shape()[0] == 12);
  CHECK_THROWS_CONTAINING(InvalidInput, "there are: 0.mean, 0.axes", parameters["weights"]);
}

TEST_CASE("a mapped file within no memory budget gives the features of a matrix in memory") {
  const auto x = clustered_matrix(300, 30);
  const Scratch directory;
  write_matrix(directory / "x.npy", x);
  const auto mapped = map_matrix(directory / "x.npy");
  const auto features = small_stack().set_memory_budget(0).fit(mapped, mapped).transform(mapped);
  CHECK(largest_difference(features, small_stack().fit(x, x).transform(x)) < 0.02);
}

TEST_CASE("a layer that goes on to each target saves its state after the source") {
  const auto x = clustered_matrix(100, 10);
  Stack<SourceThenTarget<Middle>> stack{
      SourceThenTarget<Middle>{{.hidden = 8, .training = {.epochs = 2}}}};
  const auto first = stack.fit(x, x).transform(x);
  const Scratch directory;
  save(stack.adapt(clustered_matrix(50, 10, 2, 9)), directory / "model.safetensors");
  CHECK(load<decltype(stack)>(directory / "model.safetensors").adapt(x).transform(x) == first);
}

}  // namespace main_job_test
