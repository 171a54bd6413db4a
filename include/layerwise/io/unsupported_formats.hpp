#pragma once

#include <string_view>

#include "layerwise/io/errors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Throws a FileError that names the format if `bytes` are a table that the library cannot read.
[[gnu::cold]] inline void check_supported_format(std::string_view bytes,
                                                 std::string_view extension) {
  const auto throw_unsupported = [](const char* format, const char* remedy) {
    throw_file_error({"is ", format, ", which is not supported; ", remedy});
  };
  const char* const export_sheet = "save the sheet as CSV";
  if (bytes.starts_with("PAR1") && (bytes.ends_with("PAR1") || bytes.contains('\0'))) {
    throw_unsupported(
        "a Parquet file",
        "convert it to CSV, as with pandas.read_parquet(FILE).to_csv(OUT, index=False)");
  }
  const bool is_arrow_stream = bytes.starts_with("\xff\xff\xff\xff");
  if ((bytes.starts_with("ARROW1") || bytes.starts_with("FEA1") || is_arrow_stream) &&
      bytes.substr(0, 1024).contains('\0')) {
    throw_unsupported(
        "an Arrow or Feather file",
        "convert it to CSV, as with pandas.read_feather(FILE).to_csv(OUT, index=False)");
  }
  if (bytes.starts_with("\xd0\xcf\x11\xe0")) {
    throw_unsupported("an Excel workbook (.xls) or another binary Office file", export_sheet);
  }
  if (bytes.starts_with("PK\3\4")) {
    // A zip file lists its members at its end.
    const auto directory = bytes.substr(bytes.size() - std::min(bytes.size(), 1UZ << 16U));
    if (directory.contains("xl/workbook."))
      throw_unsupported("an Excel workbook (.xlsx)", export_sheet);
    if (bytes.substr(0, 128).contains("vnd.oasis.opendocument") || extension == ".ods") {
      throw_unsupported("an OpenDocument spreadsheet (.ods)", export_sheet);
    }
  }
  if (bytes.starts_with("\x89HDF")) throw_unsupported("an HDF5 file", "save it as .npy or CSV");
  if (bytes.starts_with("SQLite format 3")) {
    throw_unsupported("an SQLite database", "export the table as CSV");
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  const auto skip_blanks = [](std::string_view rest) {
    return rest.substr(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  };
  const auto start = skip_blanks(bytes);
  if (!start.starts_with('[')) return;
  const auto element = skip_blanks(start.substr(1));
  const bool starts_as_json = element.starts_with("{\"") || element.starts_with("{\n") ||
                              element.starts_with("{\r") || element.starts_with("{ \"");
  if (extension == ".json" || starts_as_json) {
    throw_unsupported("a JSON array",
                      "convert it to JSON Lines, with one object per line, as with jq -c '.[]'");
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
