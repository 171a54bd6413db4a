#include "layerwise/network.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

constexpr ImageShape grey_28x28{1, 28, 28};

// Multiply-adds an image in the encoder and its head, those on the padding included.
constexpr double network_work =
    9 * (784.0 * 32 + 196.0 * 32 * 64 + 49.0 * 64 * 128 + 9.0 * 128 * 128) + (1152.0 + 128) * 512;

void contrastive(benchmark::State& state, Precision precision) {
  Contrastive<ImageEncoder, Distortions<Affine>, SGD> layer{
      image_encoder(),
      Distortions{Affine{.turn = 0.2, .stretch = 0.2}},
      {.image = grey_28x28, .training = {.batch = 256, .rate = 0.1, .precision = precision}}};
  time_epochs(state, layer, pixels(2560));
  count_work(state, 3 * network_work * 2 * 2560);
}

// The peer's features come out of the head, so here it is a part of the network.
void conv_transform(benchmark::State& state) {
  Contrastive layer{Network{image_encoder(), Dense{512}, BatchNorm<Rectifier>{}, Dense{128}},
                    Distortions{Affine{}},
                    {.image = grey_28x28, .head = 0, .training = {.epochs = 1, .rate = 1e-3}}};
  layer.fit(pixels(1024));
  const auto x = pixels();
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(layer.transform(x));
  count_work(state, network_work * 12'800);
}

const bool added = add_in_both_precisions("contrastive_28x28_b256", contrastive) &&
                   add("conv_transform_28x28", conv_transform);

}  // namespace
