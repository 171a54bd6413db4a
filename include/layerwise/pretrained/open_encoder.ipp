#pragma once

#include "layerwise/pretrained/onnx_embedder.hpp"
#include "layerwise/pretrained/open_encoder.hpp"

namespace layerwise::inline LAYERWISE_ABI {

LAYERWISE_ONCE std::shared_ptr<const Embedder> open_encoder(const std::filesystem::path& directory,
                                                            bool fast,
                                                            const EncoderSettings& settings) {
  using namespace detail::pretrained;
  return std::make_shared<OnnxEmbedder>(ModelFiles(directory, fast), settings);
}

LAYERWISE_ONCE std::shared_ptr<const Embedder> reopen_encoder(const EncoderIdentity& identity,
                                                              const EncoderSettings& settings) {
  using namespace detail::pretrained;
  return std::make_shared<OnnxEmbedder>(ModelFiles(identity.directory, identity.fast), settings,
                                        identity);
}

}  // namespace layerwise::inline LAYERWISE_ABI
