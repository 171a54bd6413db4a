#pragma once

#include <algorithm>
#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

using Embedding = std::vector<float>;

enum class TokenPooling { first, mean, max };

// Reduces `tokens`, of shape (token count, width), to one vector.
inline Embedding pool_tokens(Block<const float> tokens, TokenPooling pooling) {
  Embedding result(tokens.row(0), tokens.row(0) + tokens.cols);
  if (pooling == TokenPooling::first) return result;
  for (Index r = 1; r < tokens.rows; ++r) {
    for (Index c = 0; c < tokens.cols; ++c) {
      result[c] = pooling == TokenPooling::max ? std::max(result[c], tokens(r, c))
                                               : result[c] + tokens(r, c);
    }
  }
  if (pooling == TokenPooling::max) return result;
  for (float& value : result) value /= float(tokens.rows);
  return result;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
