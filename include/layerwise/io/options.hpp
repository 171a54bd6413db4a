#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/io/errors.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A column's name in the header, or its position: 0 is the first and -1 the last.
using ColumnName = std::variant<Index, std::string>;

enum class FileFormat {
  detect,
  npy,
  npz,
  idx,
  delimited,
  svmlight,
  matrix_market,
  triplets,
  json_lines,
  lines
};

/// The files of a directory that are its rows.
enum class FileKind { unknown, image, document };

/// Options for what a file does not specify itself. Each format ignores those of the others.
///
/// An unset `header`, `delimiter`, `decimal_mark`, `quoting` or `units_row` is detected. A
/// delimiter is ',', ';', '|', a tab or ' '. The decimal mark is '.' or ',', and the other may
/// separate thousands. `skip_lines` counts leading lines of delimited text. A Coding ignores
/// `column_names`.
struct ReadOptions {
  std::optional<ColumnName> label{};  // delimited text: the column that holds the classes
  std::vector<ColumnName> ignore{};   // delimited text: columns to leave out
  std::optional<bool> header{};       // delimited text: whether the first row holds names
  std::optional<char> delimiter{};    // delimited text: ' ' stands for any run of blanks
  std::optional<char> decimal_mark{};
  Index skip_lines = 0;
  Index first_index = 1;  // svmlight: the index of the first column, 0 or 1
  /// Svmlight and triplets: the width; checked for other formats.
  std::optional<Index> columns{};
  std::string array{};  // .npz: which array, if there are several
  FileFormat format = FileFormat::detect;
  /// Delimited text: skip rows whose fields are all empty.
  bool skip_empty_rows = false;
  std::vector<std::string> column_names{};  // a file with a header is reordered to match
  bool by_position = false;                 // match columns by position, ignoring headers
  std::optional<ImageShape> image{};        // if each row is an image
  std::optional<bool> channels_last{};      // whether the file is in HWC order
  bool exact = false;                       // always keep a `double` copy in a Data
  std::optional<ColumnName> id{};           // delimited text: the column that names the rows

  // Only a Coding reads these.
  std::vector<ColumnName> text{};      // columns of free text
  std::vector<ColumnName> category{};  // columns of categories, even if they are spelled as numbers
  std::vector<ColumnName> number{};    // columns of measurements, even if they look like ids
  std::optional<bool> day_first{};     // whether 01/02/2024 is in February
  std::string encoding{};              // of text that is not Unicode, such as "windows-1252"
  bool finds_id = false;               // without `id`, detect an id column

  // How labels are read. Without `missing_labels`, the column decides whether NA or -1 is a class.
  std::optional<std::vector<std::string>> missing_labels{};  // besides the empty cell
  bool case_sensitive_labels = false;
  std::vector<std::string> class_directories{};  // glob patterns; by default the structure decides

  FileKind file_kind = FileKind::unknown;  // of a directory that holds both kinds

  // These resolve ambiguities in a table, which otherwise throw FileError.
  std::optional<bool> quoting{};    // whether quotes enclose fields, as in RFC 4180
  std::optional<bool> units_row{};  // whether the row below the header holds units
  std::optional<int> min_year{};    // the first of the 100 years that two-digit years stand for
  std::vector<std::string> missing_values{};  // more spellings of a missing feature value

  /// The width, where the options give one.
  std::optional<Index> width() const { return columns || !image ? columns : image->size(); }
};

/// A description of input columns. Saved with a model, it lets later files be read to match.
struct Columns {
  std::vector<std::string> names{};  // empty without a header
  std::optional<ImageShape> image{};
  bool exact = false;  // whether `float` would have lost their differences
};

namespace detail::io {

inline void check_width(Index cols, const ReadOptions& options) {
  if (cols == options.columns.value_or(cols)) return;
  throw_file_error({"has ", cols, " columns, but should have ", *options.columns});
}

}  // namespace detail::io

}  // namespace layerwise::inline LAYERWISE_ABI
