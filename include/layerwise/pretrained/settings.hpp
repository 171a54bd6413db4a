#pragma once

#include <functional>

#include "layerwise/core/matrix.hpp"
#include "layerwise/io/cache_directory.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The status of one call that embeds rows. Cached and duplicate rows are not counted.
struct EncoderProgress {
  Index finished_count = 0;
  Index row_count = 0;
  Index chunked_count = 0;  // of the finished texts, those longer than the model's maximum length
};

/// The settings of an encoder that do not affect its output.
struct EncoderSettings {
  CacheDirectory cache{};
  /// Called after each row, on one thread at a time. An exception stops the encoding.
  std::function<void(const EncoderProgress&)> on_progress{};
};

}  // namespace layerwise::inline LAYERWISE_ABI
