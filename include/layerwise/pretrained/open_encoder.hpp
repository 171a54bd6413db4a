#pragma once

#include <filesystem>
#include <memory>

#include "layerwise/io/datasets/embedder.hpp"
#include "layerwise/pretrained/settings.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Opens the encoder in `directory`, which has the layout of a Hugging Face repository with an ONNX
/// file. `fast` selects its quantised or low-resolution variant. Throws FileError, naming the file,
/// if one is missing, damaged or unsupported.
LAYERWISE_ONCE std::shared_ptr<const Embedder> open_encoder(const std::filesystem::path& directory,
                                                            bool fast = false,
                                                            const EncoderSettings& settings = {});

/// Opens the encoder that a saved model names. Its graph is loaded only when a row is not cached.
/// Throws FileError if it is missing, or its hash differs from `identity.hash`.
LAYERWISE_ONCE std::shared_ptr<const Embedder> reopen_encoder(const EncoderIdentity& identity,
                                                              const EncoderSettings& settings = {});

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/pretrained/open_encoder.ipp"
#endif
