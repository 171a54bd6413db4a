#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "layerwise/io/input_file.hpp"
#include "layerwise/io/options.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

struct FileType {
  FileKind kind = FileKind::unknown;
  std::string_view unsupported_format{};  // the format's name, if there is no decoder for it
};

inline constexpr std::string_view supported_image_formats = "PNG, JPEG, WebP, TIFF, BMP or GIF";

[[noreturn]] inline void throw_unsupported_format(FileKind kind, std::string_view format) {
  throw_file_error({"has the unsupported format ", format, "; convert it to ",
                    kind == FileKind::image ? supported_image_formats : "plain text",
                    ", or remove it"});
}

/// Whether `extension`, in lower case with its dot, is in `list`, where a space follows each item.
inline bool has_extension(std::string_view list, const std::string& extension) {
  return !extension.empty() && list.contains(extension + ' ');
}

/// Returns the name of the image format whose signature starts `bytes`, or an empty string.
inline std::string_view detect_image_format(std::string_view bytes) {
  using namespace std::string_view_literals;
  const auto matches = [bytes](std::size_t offset, std::same_as<std::string_view> auto... options) {
    return offset < bytes.size() && (bytes.substr(offset).starts_with(options) || ...);
  };
  if (matches(0, "\xff\xd8\xff"sv)) return "JPEG";
  if (matches(0, "\x89PNG"sv)) return "PNG";
  if (matches(0, "RIFF"sv) && matches(8, "WEBP"sv)) return "WebP";
  if (matches(0, "II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv)) return "TIFF";
  if (matches(0, "BM"sv) && matches(15, "\0\0\0"sv)) return "BMP";
  if (matches(0, "GIF87a"sv, "GIF89a"sv)) return "GIF";
  if (matches(4, "ftypavif"sv, "ftypavis"sv)) return "AVIF";
  if (matches(4, "ftyphei"sv, "ftyphev"sv, "ftypmif1"sv, "ftypmsf1"sv)) return "HEIC";
  if (matches(0, "\xff\x0a"sv, "\0\0\0\x0cJXL "sv)) return "JPEG XL";
  if (matches(0, "\xff\x4f\xff\x51"sv, "\0\0\0\x0cjP  "sv)) return "JPEG 2000";
  return matches(128, "DICM\2\0"sv) ? "DICOM" : "";
}

/// Returns the type that a file's extension implies. It is FileKind::unknown for an unknown one.
inline FileType get_type_by_extension(const std::string& extension) {
  using enum FileKind;
  static constexpr auto types = std::to_array<std::pair<std::string_view, FileType>>({
      {".png .jpg .jpeg .jpe .jfif .webp .tif .tiff .bmp .gif ", {image}},
      {".txt .text .md .rst .eml ", {document}},
      {".heic .heif .hif ", {image, "HEIC"}},
      {".avif ", {image, "AVIF"}},
      {".jxl ", {image, "JPEG XL"}},
      {".jp2 .j2k .jpx ", {image, "JPEG 2000"}},
      {".svg .svgz ", {image, "SVG"}},
      {".pbm .pgm .ppm .pnm ", {image, "Netpbm"}},
      {".psd ", {image, "PSD"}},
      {".tga ", {image, "TGA"}},
      {".ico ", {image, "ICO"}},
      {".exr ", {image, "OpenEXR"}},
      {".dcm ", {image, "DICOM"}},
      {".arw .cr2 .cr3 .dng .nef .orf .raf .rw2 ", {image, "camera raw"}},
      {".pdf ", {document, "PDF"}},
      {".doc .docx ", {document, "Word"}},
      {".odt ", {document, "OpenDocument"}},
      {".rtf ", {document, "RTF"}},
      {".epub ", {document, "EPUB"}},
      {".mbox ", {document, "mbox"}},
  });
  for (const auto& [list, type] : types) {
    if (has_extension(list, extension)) return type;
  }
  return {};
}

/// Returns the type of a file with an unknown extension, or with none, from its first bytes.
inline FileType detect_file_type(const Path& path) {
  constexpr Index max_prefix_bytes = 512;
  const InputFile file(path);
  std::string prefix(std::min(file.size(), max_prefix_bytes), '\0');
  file.read_at(0, prefix.data(), std::ssize(prefix));
  if (!detect_image_format(prefix).empty()) return {FileKind::image};
  if (prefix.starts_with("%PDF-")) return {FileKind::document, "PDF"};
  if (prefix.starts_with("\xd0\xcf\x11\xe0") && extension_of(path) == ".msg") {
    return {FileKind::document, "Outlook MSG"};
  }
  const bool is_utf16 = prefix.starts_with("\xff\xfe") || prefix.starts_with("\xfe\xff");
  const bool is_report = prefix.contains("<meta name='generator' content='layerwise'>");
  return {is_report || (prefix.contains('\0') && !is_utf16) ? FileKind::unknown
                                                            : FileKind::document};
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
