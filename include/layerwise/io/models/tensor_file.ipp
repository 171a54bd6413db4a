#pragma once

#include <bit>
#include <cmath>

#include "layerwise/io/atomic_file.hpp"
#include "layerwise/io/models/header_reader.hpp"
#include "layerwise/io/models/tensor_file.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

// Returns the value of an IEEE 754 binary16.
inline double decode_float16(std::uint16_t bits) {
  const int exponent = bits / 1024 % 32;
  const int fraction = bits % 1024;
  if (exponent == 31) return NAN;
  const double magnitude =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  return bits >= 0x8000 ? -magnitude : magnitude;
}

inline double decode_bfloat16(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

template <class Stored>
std::vector<double> read_tensor_values(
    const InputFile& file, Index start, const std::string& key, const TensorEntry& entry,
    double (*decode)(Stored) = [](Stored value) { return double(value); }) {
  double size = sizeof(Stored);
  for (const Index length : entry.shape) size *= double(length);
  if (size != double(entry.bytes.size())) {
    throw_file_error({"tensor ", excerpt(key, 200), " has the shape ", list_text(entry.shape),
                      ", but ", entry.bytes.size(), " bytes"});
  }
  std::vector<Stored> stored(entry.bytes.size() / sizeof(Stored));
  file.read_at(start + entry.bytes.begin, reinterpret_cast<char*>(stored.data()),
               entry.bytes.size());
  std::vector<double> values(stored.size());
  std::transform(stored.begin(), stored.end(), values.begin(), decode);
  return values;
}

[[gnu::cold]] LAYERWISE_ONCE StoredTensors read_tensors(const Path& path) {
  const InputFile file(path);
  const std::string bytes = read_header_bytes(file);
  const auto header = parse_header(std::string_view(bytes).substr(8));
  const Index start = std::ssize(bytes);
  check_tensor_ranges(header, start, file.size());
  StoredTensors tensors;
  for (const auto& [key, entry] : header.tensors) {
    tensors[key].shape = entry.shape;
    auto& values = tensors[key].values;
    if (entry.type == "F64") values = read_tensor_values<double>(file, start, key, entry);
    if (entry.type == "F32") values = read_tensor_values<float>(file, start, key, entry);
    if (entry.type == "I64") values = read_tensor_values<Index>(file, start, key, entry);
    if (entry.type == "F16") values = read_tensor_values(file, start, key, entry, decode_float16);
    if (entry.type == "BF16") values = read_tensor_values(file, start, key, entry, decode_bfloat16);
  }
  return tensors;
}

[[gnu::cold]] LAYERWISE_ONCE void write_tensors(const Path& path, const StoredTensors& tensors) {
  SafetensorsHeader header{.metadata = {{"format", "pt"}}, .tensors = {}};
  std::string data;
  const auto append = [&](auto value) {
    data.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  // Tensors of 8-byte numbers come first, so that all are aligned.
  for (const bool is_narrow : {false, true}) {
    for (const auto& [key, tensor] : tensors) {
      if ((tensor.type == Fields::Type::float32) != is_narrow) continue;
      const Index begin = std::ssize(data);
      for (const double value : tensor.values) {
        if (tensor.type == Fields::Type::float32) append(float(value));
        if (tensor.type == Fields::Type::float64) append(value);
        if (tensor.type == Fields::Type::int64) append(Index(value));
      }
      header.tensors[key] = {type_name(tensor.type), tensor.shape, {begin, std::ssize(data)}};
    }
  }
  AtomicFile file(path);
  file.write(header_bytes(header));
  file.write(data);
  file.commit();
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
