// pytorch/write_references.py wrote the files.
#include "layerwise/io/weights.hpp"

#include "layerwise/finetune/classifier.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/layers/any_stack.hpp"
#include "network/network_support.hpp"

namespace weights_test {

using namespace network_support;
using detail::io::read_tensors;
using detail::io::StoredTensors;

std::filesystem::path get_path(const std::string& name) {
  return std::filesystem::path(__FILE__).parent_path() / "pytorch" / (name + ".safetensors");
}

Matrix<float> get_matrix(const StoredTensors& tensors, const std::string& key) {
  const auto& [shape, values, type] = tensors.at(key);
  auto matrix = empty_matrix<float>(shape[0], std::ssize(values) / shape[0]);
  std::copy(values.begin(), values.end(), matrix.data());
  return matrix;
}

// Compares the tensors of `expected` that start with `prefix` with the weights of `layer`.
template <class L>
void check_weights(const L& layer, const StoredTensors& expected, const std::string& prefix) {
  const Scratch directory;
  save_weights(layer, directory / "weights");
  const auto saved = read_tensors(directory / "weights");
  std::size_t count = 0;
  double worst = 0;
  for (const auto& entry : expected) {
    if (!entry.first.starts_with(prefix)) continue;
    INFO(entry.first);
    const auto& actual = saved.at(entry.first.substr(prefix.size()));
    REQUIRE(actual.shape == entry.second.shape);
    for (std::size_t i = 0; i < actual.values.size(); ++i)
      worst = std::max(worst, std::abs(actual.values[i] - entry.second.values[i]));
    CHECK(worst < 1e-4);
    ++count;
  }
  CHECK((prefix == "gradient." ? count > 0 : count == saved.size()));
}

template <class Net>
void check_against_pytorch(const std::string& name, const Net& network) {
  const auto expected = read_tensors(get_path(name + "_results"));
  const auto x = get_matrix(expected, "x");
  const std::vector labels{0, 1, 2, 0, 1, 2};
  Backbone layer{network, {.image = ImageShape{2, 4, 6}}};
  load_weights(layer, get_path(name));
  CHECK(largest_difference(layer.transform(x), get_matrix(expected, "features")) < 1e-4);
  CHECK(largest_difference(layer.transform_to("network.1", x), get_matrix(expected, "inner")) <
        1e-4);
  check_weights(layer, read_tensors(get_path(name)), "");

  AnyStack stack{layer};
  Classifier<AnyStack, AdamW> model{stack.fit(x),
                                    {.training = {.epochs = 0, .rate = 0.01},
                                     .optimizer = {.epsilon = 1e-4, .weight_decay = 0.1},
                                     .batch_statistics = true}};
  model.fit(x, labels);
  const auto head = get_matrix(expected, "head.weight");
  for (Index c = 0; c < 3; ++c) {
    model.parameters()["output.bias"](c) = float(expected.at("head.bias").values[c]);
    for (Index r = 0; r < 5; ++r) model.parameters()["output.weights"](r, c) = head(c, r);
  }
  for (const auto& [key, gradient] : model.gradient(x, labels)) {
    if (!key.starts_with("0.")) continue;
    auto values = layer.parameters()[key.substr(2)];
    std::copy(gradient.begin(), gradient.end(), values.begin());
  }
  check_weights(layer, expected, "gradient.");

  for (int step = 0; step < 10; ++step) model.partial_fit(x, labels);
  check_weights(*model.tuned_stack().layer(0).template as<Backbone<Net>>(), expected, "trained.");
}

TEST_CASE("a convolutional network has PyTorch's outputs, gradients and AdamW steps") {
  check_against_pytorch("convolutional",
                        Network{Convolution{.channels = 4, .bias = false}, BatchNorm<>{},
                                Rectifier{}, MaxPool{}, Convolution{3}, Flatten{}, Dense{5}});
}

TEST_CASE("a transformer has PyTorch's outputs, gradients and AdamW steps") {
  // The Dense flattens its input, and Linear only takes the index of PyTorch's flattening.
  check_against_pytorch("transformer",
                        Network{PatchEmbedding{4, 2}, transformer_block(4, 2), Linear{}, Dense{5}});
}

TEST_CASE("weights load by mapped keys, and a wrong key or shape is named") {
  const auto path = get_path("half");
  const Matrix<float> x{{1, 0, 0}, {0, 1, 0x1p20F}};
  Backbone layer{Dense{2}};
  WeightOptions options{.prefixes = {{"", "net.fc"}}};
  CHECK_THROWS_CONTAINING(InvalidOption, "WeightOptions::inputs", load_weights(layer, path));
  CHECK_THROWS_CONTAINING(FileError, "missing key 'weight'",
                          load_weights(layer, path, {.inputs = 3}));
  options.inputs = 4;
  CHECK_THROWS_CONTAINING(FileError, "'net.fc.weight' has the shape (2, 3); expected (2, 4)",
                          load_weights(layer, path, options));
  options.inputs = 3;
  CHECK_THROWS_CONTAINING(FileError, "unexpected key 'head.bias'",
                          load_weights(layer, path, options));
  CHECK_THROWS_CONTAINING(NotFitted, "call fit", save_weights(layer, "unused"));
  options.ignored = {"head"};
  const Matrix<float> expected{{4.5F, -0.5F}, {2, 0x1p30F}};
  CHECK(load_weights(layer, path, options).transform(x) == expected);

  const Scratch directory;
  save(layer, directory / "model");
  CHECK(load<decltype(layer)>(directory / "model").fit(x).transform(x) == expected);
  CHECK_THROWS_CONTAINING(InvalidInput, "the loaded weights take 3",
                          layer.fit(normal_matrix(4, 5)));
  CHECK_THROWS_CONTAINING(InvalidInput, "no module has the path 'network.7'",
                          layer.transform_to("network.7", x));
  CHECK_LAYER(Backbone{Dense{2}}, normal_matrix(20, 3));
}

TEST_CASE("an objective starts from loaded weights, with their input scaling") {
  const Scratch directory;
  auto x = normal_matrix<double>(20, 3);
  for (double& value : x) value = 100 * value + 7;
  Backbone<Dense, double> source{Dense{2}, {.seed = 5}};
  save_weights(source.fit(x), directory / "weights");
  CHECK(read_tensors(directory / "weights").contains("input_scale"));
  Denoising<Dense, Dense, Distortions<>, double> layer{
      Dense{2}, Dense{3}, {}, {.training = {.epochs = 0, .rate = 0.01}}};
  load_weights(layer, directory / "weights", {.inputs = 3});
  CHECK(largest_difference(layer.fit(normal_matrix<double>(20, 3, 1)).transform(x),
                           source.transform(x)) < 1e-12);
}

TEST_CASE("an image shape in channels-last order is refused") {
  Backbone layer{Dense{2}, {.image = ImageShape{28, 28, 1}}};
  CHECK_THROWS_CONTAINING(InvalidOption, "the order is {channels, height, width}",
                          layer.fit(normal_matrix(4, 784)));
  CHECK_FALSE(ImageShape{128, 3, 3}.looks_channels_last());
  CHECK_FALSE(ImageShape{9, 128, 1}.looks_channels_last());
}

}  // namespace weights_test
