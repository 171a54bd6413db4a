#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/io/errors.hpp"

// A safetensors file is the length of a JSON header in 8 bytes, that header, and the tensors.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

using Json = nlohmann::json;

/// A layer takes about a thousand bytes.
inline constexpr Index max_header_size = 10'000'000;

inline constexpr std::string_view hex_digits = "0123456789abcdef";

struct TensorEntry {
  std::string type;
  Fields::Shape shape;
  Range bytes;  // counted from the end of the header
};

struct SafetensorsHeader {
  std::map<std::string, std::string> metadata;
  std::map<std::string, TensorEntry> tensors;
};

inline const char* type_name(Fields::Type type) {
  if (type == Fields::Type::int64) return "I64";
  return type == Fields::Type::float32 ? "F32" : "F64";
}

inline std::string list_text(const std::vector<Index>& numbers) {
  std::string list;
  for (const Index number : numbers)
    list += messages::concatenate({list.empty() ? "" : ",", number});
  return messages::concatenate({"[", list, "]"});
}

/// Returns a discarded value if `json` is malformed.
[[gnu::cold]] inline Json parse_json(std::string_view json) {
  return Json::parse(json.data(), json.data() + json.size(), nullptr, false);
}

/// Returns `value` as a JSON string literal. nlohmann's serialiser would add a second to every
/// build.
[[gnu::cold]] inline std::string json_text(std::string_view unescaped) {
  std::string json = "\"";
  for (const char c : unescaped) {
    if (c == '"' || c == '\\') json += '\\';
    if (static_cast<unsigned char>(c) >= ' ') {
      json += c;
    } else {
      json += {'\\', 'u', '0', '0', hex_digits[c / 16], hex_digits[c % 16]};
    }
  }
  json += '"';
  if (parse_json(json).is_discarded())
    throw_file_error({"the model's ", excerpt(unescaped), " is not UTF-8"});
  return json;
}

/// The length and the header, padded so that the tensors start on a multiple of 8.
[[gnu::cold]] inline std::string header_bytes(const SafetensorsHeader& header) {
  std::string json = R"({"__metadata__":{)";
  for (const auto& [key, value] : header.metadata) {
    json += messages::concatenate(
        {json.back() == '{' ? "" : ",", json_text(key), ":", json_text(value)});
  }
  json += '}';
  for (const auto& [name, entry] : header.tensors) {
    json += messages::concatenate({",", json_text(name), R"(:{"dtype":")", entry.type,
                                   R"(","shape":)", list_text(entry.shape), R"(,"data_offsets":)",
                                   list_text({entry.bytes.begin, entry.bytes.end}), "}"});
  }
  json += '}';
  const Index length = round_up(std::ssize(json), 8);
  if (length > max_header_size)
    throw_file_error({"the model's header is over ", max_header_size, " bytes"});
  json.resize(length, ' ');
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + json;
}

[[noreturn]] inline void throw_invalid_header() {
  throw_file_error(
      {"is damaged, or is not a saved model: its header is not that of a safetensors file"});
}

template <class Held>
const Held& json_as(const Json& value) {
  const auto* held = value.get_ptr<const Held*>();
  if (held == nullptr) throw_invalid_header();
  return *held;
}

inline const Json& json_member(const Json& object, const std::string& key) {
  const auto& members = json_as<Json::object_t>(object);
  const auto found = members.find(key);
  if (found == members.end()) throw_invalid_header();
  return found->second;
}

inline std::vector<Index> json_sizes(const Json& list) {
  std::vector<Index> sizes;
  for (const auto& item : json_as<Json::array_t>(list)) {
    const auto size = json_as<Json::number_unsigned_t>(item);
    if (size > std::uint64_t{1} << 60U) throw_invalid_header();
    sizes.push_back(static_cast<Index>(size));
  }
  return sizes;
}

[[gnu::cold]] inline SafetensorsHeader parse_header(std::string_view json) {
  SafetensorsHeader header;
  const Json root = parse_json(json);
  for (const auto& [name, value] : json_as<Json::object_t>(root)) {
    if (name == "__metadata__") {
      for (const auto& [key, item] : json_as<Json::object_t>(value)) {
        header.metadata[key] = json_as<std::string>(item);
      }
      continue;
    }
    const auto offsets = json_sizes(json_member(value, "data_offsets"));
    if (offsets.size() != 2 || offsets[1] < offsets[0]) throw_invalid_header();
    header.tensors[name] = {json_as<std::string>(json_member(value, "dtype")),
                            json_sizes(json_member(value, "shape")),
                            {offsets[0], offsets[1]}};
  }
  return header;
}

/// Metadata values are strings, so a scalar is stored as JSON, which preserves its type and exact
/// value.
[[gnu::cold]] inline std::string scalar_text(const Fields::Scalar& scalar) {
  if (const auto* flag = std::get_if<bool>(&scalar)) return *flag ? "true" : "false";
  if (const auto* integer = std::get_if<Index>(&scalar)) return messages::concatenate({*integer});
  if (const auto* real = std::get_if<double>(&scalar)) {
    std::string digits;
    append_number(digits, *real);
    return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  }
  if (const auto* words = std::get_if<std::string>(&scalar)) return json_text(*words);
  return "null";
}

[[gnu::cold]] inline Fields::Scalar parse_scalar(const std::string& name, std::string_view json) {
  const Json value = parse_json(json);
  if (value.is_null()) return {};
  if (value.is_boolean()) return json_as<bool>(value);
  if (value.is_number_integer()) return value.get<Index>();
  if (value.is_number_float()) return json_as<double>(value);
  if (value.is_string()) return json_as<std::string>(value);
  throw_file_error(
      {name, " is ", excerpt(json), "; allowed: a number, a string, true, false or null"});
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
