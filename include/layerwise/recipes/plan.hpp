#pragma once

#include "layerwise/kernels/train/training.hpp"
#include "layerwise/recipes/kind.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The parameters that determine the layers of `auto` and `deep`.
struct RecipePlan {
  DataKind kind = DataKind::table;
  ImageShape image{};
  Index cols = 1;
  Index topic_count = 0;
  bool has_plain_ground = false;
  bool has_labels = false;
  bool deep = false;
  double budget = 1;
  std::int64_t seed = 0;
  Precision precision = Precision::float32;

  // Recipe lists `kind` and `deep`.
  void describe(Fields& fields) {
    fields.learned("channels", image.channels, any_width);
    fields.learned("height", image.height, any_width);
    fields.learned("width", image.width, any_width);
    checked_options("the image", image);
    fields.learned("columns", cols, at_least(0));
    if (fields.loads()) topic_count = 0;
    if (fields.has("topic_count", topic_count != 0)) {
      fields.option("topic_count", topic_count, at_least(0));
    }
    fields.learned("has_plain_ground", has_plain_ground);
    fields.learned("has_labels", has_labels);
    fields.option("budget", budget, at_least(0).at_most(1000));
    fields.option("seed", seed);
    fields.choice("precision", precision, {"float32", "bfloat16", "fastest"});
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
