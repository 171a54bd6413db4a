#include "load_encoder.hpp"

#ifdef LAYERWISE_ONNXRUNTIME_LIBRARY
#include <layerwise/pretrained/open_encoder.hpp>
#endif

using namespace layerwise;

std::shared_ptr<const Embedder> load_encoder(const EncoderIdentity& identity,
                                             [[maybe_unused]] const EncoderSettings& settings) {
#ifdef LAYERWISE_ONNXRUNTIME_LIBRARY
  return identity.hash.empty() ? open_encoder(identity.directory, identity.fast, settings)
                               : reopen_encoder(identity, settings);
#else
  throw Error("the encoder ", identity.directory, " needs ONNX Runtime, which this program was ",
              "built without; examples/run installs it when --encoder is given");
#endif
}
