#pragma once

#include <string>
#include <vector>

#include "layerwise/io/directories/listing.hpp"
#include "layerwise/io/directories/mail.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

struct DocumentOptions {
  std::string encoding;
  bool parses_markup = true;  // whether mail and HTML are reduced to their text
};

/// Calls `visit` on the text of the document `row`. The caller checks that plain text is UTF-8.
inline void visit_document(const Listing& listing, Index row, const DocumentOptions& options,
                           std::string& buffer, FunctionRef<void(std::string_view)> visit) {
  listing.visit_file(row, max_text_bytes, buffer, [&](std::string_view bytes) {
    const std::string& name = listing.names[row];
    const auto extension = lower_case(name.substr(std::min(name.rfind('.'), name.size())));
    if (options.parses_markup && is_mail(bytes, extension == ".eml")) {
      return visit(MailDecoder(options.encoding).decode(bytes));
    }
    const DecodedText decoded(bytes, options.encoding);
    const auto content = decoded.text().all();
    if (!options.parses_markup || !has_extension(".html .htm .xhtml ", extension)) {
      return visit(content);
    }
    if (!is_utf8(content)) throw_file_error({not_utf8});
    visit(extract_html_text(content));
  });
}

/// Returns the word counts of consecutive chunks of the documents.
inline std::vector<Bags> read_documents(const Listing& listing, const DocumentOptions& options) {
  constexpr double document_cost = 1e5;
  const Index row_count = std::ssize(listing.names);
  std::vector<Bags> chunks(team_size(document_cost * double(row_count), row_count));
  run_team(static_cast<int>(chunks.size()), [&](const Worker& worker) {
    const Range local_range = worker.share(row_count);
    std::string buffer;
    Bags words;
    for (Index row = local_range.begin; row < local_range.end; ++row) {
      visit_document(listing, row, options, buffer, [&](std::string_view content) {
        if (!words.add(content)) throw_file_error({not_utf8});
      });
      words.end_row();
    }
    chunks[worker.rank()] = std::move(words);
  });
  return chunks;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
