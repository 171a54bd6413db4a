#pragma once

// The metadata keys that a saved model adds to the safetensors format.

#include <zlib.h>

#include <string>
#include <string_view>

#include "layerwise/io/models/safetensors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline constexpr Index model_version = 3;
inline constexpr const char* version_key = "layerwise:version";
inline constexpr const char* model_key = "layerwise:model";
inline constexpr const char* checksum_key = "layerwise:crc32";
inline constexpr const char* names_key = "layerwise:columns";
inline constexpr const char* image_key = "layerwise:image";
inline constexpr const char* exact_key = "layerwise:exact";
inline constexpr std::string_view blank_checksum = "00000000";

inline uLong add_to_checksum(uLong checksum, std::string_view bytes) {
  return crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Writes `checksum` into `header`, and returns the previous digits. A file's checksum is computed
/// with those digits set to zeros.
inline std::string exchange_checksum(std::string& header, uLong checksum) {
  const auto lead = messages::concatenate({"\"", checksum_key, "\":\""});
  const auto found = header.find(lead);
  if (found == std::string::npos) return "";
  auto old = header.substr(found + lead.size(), blank_checksum.size());
  for (auto i = old.size(); i-- > 0; checksum /= 16) {
    header[found + lead.size() + i] = hex_digits[checksum % 16];
  }
  return old;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
