#pragma once

#include "layerwise/io/input_file.hpp"
#include "layerwise/io/tables/text_table.hpp"
#include "layerwise/io/words/unicode.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

// A base of TableFile, so that the text exists before the table that refers to it.
struct DecodedFile {
  DecodedFile(Contents file, const ReadOptions& options)
      : contents(std::move(file)), decoded(contents.bytes, options.encoding) {}

  Contents contents;
  DecodedText decoded;
};

/// A TextTable that owns its file's contents, decodes `options.encoding`, and compares column names
/// by Unicode's rules. Unlike TextTable, it needs ICU.
struct TableFile : private DecodedFile, TextTable {
  TableFile(Contents file, const Path& path, const ReadOptions& options, bool holds_labels)
      : DecodedFile(std::move(file), options),
        TextTable(decoded.text(), options, {extension_of(path), holds_labels, name_key}) {
    for (const auto& name : names) {
      if (!is_utf8(name)) throw_file_error({"the column name ", excerpt(name), " ", not_utf8});
    }
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
