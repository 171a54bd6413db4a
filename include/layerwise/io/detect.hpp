#pragma once

#include <string>
#include <string_view>

#include "layerwise/io/arrays/idx.hpp"
#include "layerwise/io/arrays/npz.hpp"
#include "layerwise/io/tables/numeric_reader.hpp"
#include "layerwise/io/text/challenge.hpp"
#include "layerwise/io/text/matrix_market.hpp"
#include "layerwise/io/text/svmlight.hpp"
#include "layerwise/io/unsupported_formats.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

[[gnu::cold]] inline void check_options(const ReadOptions& options) {
  const auto require = [](bool holds, messages::FormatArguments words) {
    if (!holds) throw InvalidOption(messages::concatenate(words));
  };
  const char delimiter = options.delimiter.value_or('\t');
  const char mark = options.decimal_mark.value_or('.');
  const Index columns = options.columns.value_or(1);
  require(options.first_index == 0 || options.first_index == 1,
          {"first_index is ", options.first_index, "; allowed: 0, 1"});
  require(options.skip_lines >= 0, {"skip_lines is ", options.skip_lines, "; allowed: at least 0"});
  require(columns >= 1 && columns <= max_sparse_size,
          {"columns is ", columns, "; allowed: 1 to ", max_sparse_size});
  require(mark == '.' || mark == ',',
          {"decimal_mark is ", excerpt({&mark, 1}), "; allowed: '.', ','"});
  require(std::string_view(",;|\t ").contains(delimiter) && delimiter != mark,
          {"delimiter is ", excerpt({&delimiter, 1}),
           "; allowed: ',', ';', '|', tab or space, but not the decimal mark"});
  const int min_year = options.min_year.value_or(posix_min_year);
  require(min_year >= 1000 && min_year <= 9000,
          {"min_year is ", min_year, "; allowed: 1000 to 9000"});
  if (options.image) checked_options("the image shape", *options.image);
}

/// Detects a binary format by its first bytes, or by its extension so that the error names it.
/// Throws FileError for a known format that is not supported.
inline FileFormat detect_binary_format(std::string_view bytes, std::string_view extension) {
  check_supported_format(bytes, extension);
  if (bytes.starts_with(npy_magic)) return FileFormat::npy;
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6")) return FileFormat::npz;
  if (is_idx(bytes)) return FileFormat::idx;
  if (extension == ".npy") return FileFormat::npy;
  return extension == ".npz" ? FileFormat::npz : FileFormat::detect;
}

/// Returns `delimited` for any table, which TextTable then tells apart.
inline FileFormat detect_text_format(const Text& text, std::string_view extension) {
  if (is_matrix_market(text) || extension == ".mtx") return FileFormat::matrix_market;
  if (extension == ".csv" || extension == ".tsv") return FileFormat::delimited;
  const bool svmlight = is_svmlight_extension(extension) || looks_like_svmlight(text);
  return svmlight ? FileFormat::svmlight : FileFormat::delimited;
}

/// Whether a file is a table: delimited text, JSON Lines or one text per line.
inline bool is_table(std::string_view bytes, const Path& path, const ReadOptions& options) {
  using enum FileFormat;
  if (options.format != detect) {
    return options.format == delimited || options.format == json_lines || options.format == lines;
  }
  const auto extension = extension_of(path);
  if (bytes.empty() || !param_path(path).empty()) return false;
  if (detect_binary_format(bytes, extension) != detect) return false;
  // Zero bytes show an encoding such as UTF-32, in which no sparse format is written.
  if (!options.encoding.empty() && bytes.substr(0, 1024).contains('\0')) return true;
  return detect_text_format(Text(bytes), extension) == delimited;
}

/// Parses `bytes` in the format that `options` gives, or else the detected one.
[[gnu::cold]] inline void parse_into(Destination& out, std::string_view bytes,
                                     std::string_view extension, const ReadOptions& options) {
  if (bytes.empty()) throw_file_error({"is empty"});
  auto format = options.format;
  if (format == FileFormat::detect) format = detect_binary_format(bytes, extension);
  if (format == FileFormat::npy) return out.take(parse_npy(bytes));
  if (format == FileFormat::npz) return read_npz(bytes, options, out);
  if (format == FileFormat::idx) return out.take(parse_idx(bytes));

  const Text text(bytes);
  if (format == FileFormat::detect) format = detect_text_format(text, extension);
  if (format == FileFormat::matrix_market) return MatrixMarketReader(text).read(out);
  if (format == FileFormat::svmlight) return read_svmlight(text, options, out);
  if (format == FileFormat::triplets) return read_triplets(text, options, out);
  read_numeric_table(text, extension, options, out);
}

/// Checks the width, and puts the channels of images first.
[[gnu::cold]] inline void arrange_columns(Destination& out, const ReadOptions& options) {
  check_width(out.cols, options);
  out.layout = image_layout(out.shape, out.cols, options);
  if (out.layout.moves_channels()) out.column_names.clear();
  out.arrange(out.layout.moves_channels() ? out.layout.order() : std::vector<Index>());
}

/// `opened` holds the file's bytes if they were already read, since a pipe can be read only once.
[[gnu::cold]] inline void read_into(Destination& out, const Path& path, ReadOptions options,
                                    const Contents* opened = nullptr) {
  check_options(options);
  const Path param = param_path(path);
  std::error_code absent;
  if (std::filesystem::exists(param, absent)) {
    add_path_context(param, [&] { apply_param(Text(read_file(param).bytes), options); });
  }
  out.keeps_exact = options.exact;
  add_path_context(path, [&] {
    parse_into(out, (opened != nullptr ? *opened : read_file(path)).bytes, extension_of(path),
               options);
    if (!param.empty() && options.format == FileFormat::detect && out.cols == 3) {
      throw_file_error({"may be three columns or sparse triplets; put ", param.filename().native(),
                        " beside it, or set the option `format`"});
    }
    if (out.wants_features) arrange_columns(out, options);
  });
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
