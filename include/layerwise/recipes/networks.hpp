#pragma once

// The networks of `auto` and `deep`, with their augmentations and training budgets.

#include <algorithm>
#include <cmath>

#include "layerwise/layers/networks/contrastive.hpp"
#include "layerwise/layers/scaling/shrink.hpp"
#include "layerwise/network/encoders.hpp"
#include "layerwise/recipes/plan.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

using Normalized = BatchNorm<Rectifier>;

// Training stops at the first of the limits `epochs` and `updates`, which `deep` triples.
inline Training budgeted(const RecipePlan& plan, Index batch, double epochs, double updates) {
  const double times = plan.budget * (plan.deep ? 3 : 1);
  return {.epochs = std::lround(std::ceil(epochs * times)),
          .batch = batch,
          .rate = 4e-3,
          .schedule = Schedule::cosine,
          .seed = plan.seed,
          .precision = plan.precision,
          .most_updates = std::lround(updates * times) + 1};
}

// Returns the sample size at which the update limit allows eight epochs.
inline Index rows_for(const Training& training) {
  return std::max<Index>(*training.most_updates * training.batch / 8, 1024);
}

inline AnyLayer dense_network(Index code, SwappedCells swap, ContrastiveOptions<> options) {
  options.max_rows = rows_for(options.training);
  return Contrastive{
      Network{Dense{128, false}, Normalized{}, Dense{128, false}, Normalized{}, Dense{code}},
      Distortions{swap}, options};
}

// Contrastive network whose positive pairs are nearest neighbours. `number` selects the seed.
inline AnyLayer neighbour_network(RecipePlan plan, Index number) {
  plan.deep = false;
  plan.seed = static_cast<std::int64_t>(Random(plan.seed).bits(number) >> 1U);
  return dense_network(32, {0.2},
                       {.head = 0,
                        .projection = 0,
                        .temperature = 0.3,
                        .neighbours = 10,
                        .neighbours_from = 0,
                        .training = budgeted(plan, 128, 40, 1200)});
}

// Supervised contrastive network. Its output precedes the projection head, so it is less invariant.
inline AnyLayer class_network(const RecipePlan& plan) {
  return dense_network(64, {0.1}, {.head = 128, .training = budgeted(plan, 128, 20, 1600)});
}

// Downsamples to under twice the networks' design size: 32 x 32, or 256 for a signal.
inline ShrinkOptions shrinking(ImageShape image) {
  const bool is_signal = std::min(image.height, image.width) == 1;
  const auto pixels = double(image.height * image.width);
  return {image,
          std::max<Index>(std::lround(is_signal ? pixels / 256 : std::sqrt(pixels) / 32), 1)};
}

// Returns the class-preserving augmentations for this type of image.
inline auto distortions_for(const RecipePlan& plan, Reorient reorient, double min_area) {
  if (!plan.has_plain_ground) {
    return Distortions{Reorient{0},    Affine{0, 0, 0, 0}, Elastic{0},
                       Crop{min_area}, Mirror{},           Colour{}};
  }
  return Distortions{reorient, Affine{}, Elastic{}, Crop{1, 0}, Mirror{0}, Colour{0, 0, 0, 0, 0}};
}

inline AnyLayer convolutional_network(const RecipePlan& plan, Index code, const auto& distortions,
                                      ContrastiveOptions<> options) {
  const ImageShape image = shrinking(plan.image).shrunk();
  const Index channels = plan.deep ? 32 : 16;
  Index side = image.height == 1 ? image.width : std::min(image.height, image.width);
  const auto block = [&](Index times) {
    const Index pool = side >= 4 ? 2 : 1;
    side /= pool;
    return ImageBlock{{.channels = times * channels, .bias = false}, {pool}, {}};
  };
  const ImageEncoder encoder{
      block(1), block(2), block(4), {.channels = 4 * channels, .bias = false}, {}};
  auto& updates = *options.training.most_updates;
  updates = divide_up(updates * 1024, std::max<Index>(image.height * image.width, 1024));
  options.image = image;
  options.head = options.projection = 0;
  options.max_rows = rows_for(options.training);
  return Contrastive{Network{encoder, Dense{4 * code, false}, Normalized{}, Dense{code}},
                     distortions, options};
}

inline constexpr Index source_code = 128;

// Instance discrimination on the source, or supervised contrastive learning from 50 classes up.
inline AnyLayer source_network(const RecipePlan& plan) {
  return convolutional_network(plan, source_code, distortions_for(plan, {}, 0.3),
                               {.temperature = plan.has_plain_ground ? 0.1 : 0.2,
                                .neighbours = plan.has_plain_ground ? 10 : 0,
                                .training = budgeted(plan, 256, 25, 1000),
                                .fewest_classes = 50});
}

// Trains on the target's cluster pseudo-labels. A larger network or longer run fits their noise.
inline AnyLayer student_network(RecipePlan plan) {
  plan.deep = false;
  plan.budget = std::min(plan.budget, 1.0);
  return convolutional_network(plan, 64, distortions_for(plan, {0}, 0.6),
                               {.temperature = 1, .training = budgeted(plan, 128, 42, 1000)});
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
