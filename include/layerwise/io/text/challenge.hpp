#pragma once

#include <string>
#include <string_view>

#include "layerwise/io/destination.hpp"
#include "layerwise/io/input_file.hpp"
#include "layerwise/io/text/tokens.hpp"

// The file formats of the Unsupervised and Transfer Learning Challenge. NAME.param states whether
// each NAME_SET.data is dense text or sparse triplets, and its column count.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Sets the unset `options` from the contents of a .param file.
[[gnu::cold]] inline void apply_param(const Text& text, ReadOptions& options) {
  for (auto rest = text.all(); !rest.empty();) {
    const auto line = take_line(rest);
    const auto colon = line.find(':');
    if (colon == npos) continue;
    const auto key = lower_case(trimmed(line.substr(0, colon)));
    Tokens tokens(text, line.substr(colon + 1), '#');
    const auto value = tokens.take();
    if (key == "number of features" && !options.columns) {
      options.columns = tokens.integer(value, "the number of features", 1, max_sparse_size);
    } else if (key == "data type" && options.format == FileFormat::detect) {
      const auto type = lower_case(value);
      if (type != "dense" && type != "non-sparse" && type != "sparse") {
        tokens.throw_file_error({"the data type is ", excerpt(value), "; allowed: dense, sparse"});
      }
      options.format = type == "sparse" ? FileFormat::triplets : FileFormat::delimited;
      if (!options.header) options.header = false;
    }
  }
}

/// NAME.param, if `path` is named as one of the challenge's sets; otherwise empty.
[[gnu::cold]] inline Path param_path(const Path& path) {
  const std::string name = path.filename().native();
  for (const char* set : {"_devel.data", "_valid.data", "_final.data"}) {
    const auto at = name.rfind(set);
    if (at != npos) return path.parent_path() / (name.substr(0, at) + ".param");
  }
  return {};
}

inline void read_triplets(const Text& text, const ReadOptions& options, Destination& out) {
  auto entries =
      parse_triplets(text, text.all(), max_sparse_size, options.width().value_or(max_sparse_size),
                     std::ssize(text.all()) / 12, true, out.too_large);
  const Index rows = get_index_bound(entries.rows);
  const Index cols = options.width().value_or(get_index_bound(entries.columns));
  if (rows == 0) throw_file_error({"has no rows"});
  out.width_is_known = options.width().has_value();
  out.take(compress(std::move(entries), rows, cols));
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
