#pragma once

#include <layerwise/io/datasets/embedder.hpp>
#include <layerwise/pretrained/settings.hpp>
#include <memory>

/// Opens the encoder of `identity`, and checks its hash unless that is empty. Throws if the program
/// was built without ONNX Runtime: only this function's source file depends on it.
std::shared_ptr<const layerwise::Embedder> load_encoder(const layerwise::EncoderIdentity& identity,
                                                        const layerwise::EncoderSettings& settings);
