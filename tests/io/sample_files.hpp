#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "layerwise/core/error.hpp"

// Files built from the formats' descriptions, without the library's writers.
namespace support {

inline std::string contents_of(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

template <class Number>
std::string bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

inline std::string npy_file(const std::string& type, const std::string& shape,
                            const std::string& body, bool column_major = false) {
  const auto header =
      layerwise::text("{'descr': '", type, "', 'fortran_order': ", column_major ? "True" : "False",
                      ", 'shape': ", shape, "}\n");
  return std::string("\x93NUMPY\1\0", 8) +
         bytes_of<std::uint16_t>({static_cast<std::uint16_t>(header.size())}) + header + body;
}

inline std::string npy_list(const std::vector<std::int32_t>& numbers) {
  return npy_file("<i4", layerwise::text("(", numbers.size(), ",)"), bytes_of(numbers));
}

using Members = std::vector<std::pair<std::string, std::string>>;

inline std::string zip_file(const Members& members, bool compress = true) {
  std::string bytes;
  const auto append = [](archive*, void* out, const void* part, std::size_t size) -> la_ssize_t {
    static_cast<std::string*>(out)->append(static_cast<const char*>(part), size);
    return static_cast<la_ssize_t>(size);
  };
  archive* zip = archive_write_new();
  archive_write_set_format_zip(zip);
  if (!compress) archive_write_zip_set_compression_store(zip);
  archive_write_set_bytes_per_block(zip, 0);
  archive_write_open(zip, &bytes, nullptr, append, nullptr);
  for (const auto& [name, contents] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, (name + ".npy").c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, static_cast<la_int64_t>(contents.size()));
    archive_write_header(zip, entry);
    archive_write_data(zip, contents.data(), contents.size());
    archive_entry_free(entry);
  }
  archive_write_free(zip);
  return bytes;
}

/// What SciPy's save_npz writes for a 2 x 3 matrix.
inline Members scipy_members(const std::string& format, const std::vector<std::int32_t>& first,
                             const std::vector<std::int32_t>& second,
                             const std::vector<std::int32_t>& data) {
  return {{format == "coo" ? "row" : "indptr", npy_list(first)},
          {format == "coo" ? "col" : "indices", npy_list(second)},
          {"format", npy_file("|S3", "()", format)},
          {"shape", npy_list({2, 3})},
          {"data", npy_list(data)}};
}

/// A saved model with this header, and with the checksum put right.
inline std::string sealed_model(const std::string& header, const std::string& tensors) {
  auto bytes = bytes_of<std::uint64_t>({header.size()}) + header + tensors;
  const std::string lead = R"("layerwise:crc32":")";
  const auto at = bytes.find(lead);
  if (at == std::string::npos || at + lead.size() + 8 > bytes.size()) return bytes;
  bytes.replace(at + lead.size(), 8, "00000000");
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  const auto digits = layerwise::text(std::hex, checksum + (uLong{1} << 32U));
  return bytes.replace(at + lead.size(), 8, digits.substr(1));
}

/// The header and the tensors of a saved model.
inline std::pair<std::string, std::string> opened_model(const std::string& bytes) {
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  return {bytes.substr(8, length), bytes.substr(8 + length)};
}

}  // namespace support
