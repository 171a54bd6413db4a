#pragma once

#include <memory>
#include <string>

#include "layerwise/io/directories/read_documents.hpp"
#include "layerwise/io/directories/read_images.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Returns access to the files of `listing` for display: a document's text, or an image's
/// thumbnail. `path` is what was listed, and starts the error messages.
inline RowSource make_row_source(const Path& path, Listing listing,
                                 const DocumentOptions& options) {
  return {[path, options, files = std::make_shared<const Listing>(std::move(listing))](Index row) {
    SourceRow result;
    std::string buffer;
    add_path_context(path, [&] {
      if (files->kind == FileKind::document) {
        return visit_document(*files, row, options, buffer, [&](auto body) { result.text = body; });
      }
      files->visit_file(row, max_image_bytes, buffer,
                        [&](auto bytes) { result.image = make_thumbnail(bytes); });
    });
    return result;
  }};
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
