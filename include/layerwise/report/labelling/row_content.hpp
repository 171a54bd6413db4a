#pragma once

#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/report/filters.hpp"
#include "layerwise/report/labelling/view.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

/// `bytes` is a PNG or a JPEG file.
inline std::string render_image(std::string_view bytes) {
  return text("<img alt='The row as an image' src='data:image/",
              bytes.starts_with("\xFF\xD8") ? "jpeg" : "png", ";base64,", base64(bytes), "'>\n");
}

inline std::string render_document(std::string_view document) {
  constexpr std::size_t max_size = 100'000;
  if (document.size() <= max_size) return element("div", document, "class='document' dir='auto'");
  std::size_t size = max_size;
  const auto is_continuation_byte = [](unsigned char byte) { return (byte & 0xC0U) == 0x80U; };
  while (size > 0 && is_continuation_byte(document[size])) --size;
  return render_document(document.substr(0, size)) +
         element("small", text("The first ", size, " of ", document.size(), " bytes."));
}

inline std::string render_cell(std::string_view name, std::string_view value) {
  constexpr std::size_t max_inline_size = 40;
  return text(value.size() > max_inline_size ? "<div class='long'>" : "<div>",
              element("dt", name, "dir='auto'"), element("dd", value, "dir='auto'"), "</div>");
}

inline std::string render_cells(const std::vector<std::string>& cells,
                                const std::vector<std::string>& column_names) {
  std::string markup = "<dl>";
  for (Index c = 0; c < std::ssize(cells); ++c) {
    markup += render_cell(get_name(column_names, c), cells[c]);
  }
  return markup + "</dl>\n";
}

/// Shows the values of a dense row, or the stored entries of a sparse one.
inline std::string render_numbers(const Rows<float>& x, Index row,
                                  const std::vector<std::string>& column_names) {
  constexpr Index max_count = 2000;
  Buffer<float> scratch;
  const auto entries = stored_values(x, row, scratch);
  std::string markup = "<dl>";
  for (Index i = 0; i < std::min(entries.size, max_count); ++i) {
    std::string value;
    io::append_number(value, entries.values[i]);
    markup += render_cell(get_name(column_names, x.is_sparse() ? entries.columns[i] : i), value);
  }
  markup += "</dl>\n";
  if (entries.size <= max_count) return markup;
  return markup + element("small", text("The first ", max_count, " of ", entries.size, " values."));
}

/// Renders a row from `view.source`, or else from its values in `x`. A table of pixels is rendered
/// as an image.
inline std::string render_row(const Rows<float>& x, Index row, const LabellingView& view) {
  const SourceRow source = view.source.read_row ? view.source.read_row(row) : SourceRow{};
  if (!source.image.empty()) return render_image(source.image);
  if (view.image) {
    const auto pixels = subset(view.source.pixels.value_or(x), {row});
    return render_image(filters_png(pixels, *view.image, {.contrast = Contrast::range}));
  }
  if (!view.source.read_row) return render_numbers(x, row, view.column_names);
  if (source.cells.empty()) return render_document(source.text);
  return render_cells(source.cells, view.source.column_names);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
