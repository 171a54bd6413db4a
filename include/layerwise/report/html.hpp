#pragma once

#include <cstdint>
#include <iomanip>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/core/error.hpp"
#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

inline std::string escaped(std::string_view content_text) {
  std::string result;
  for (const char c : content_text) {
    if (std::string_view("&<>\"'\0", 6).contains(c)) {
      result.append("&#").append(std::to_string(c)).push_back(';');
    } else {
      result += c;
    }
  }
  return result;
}

/// Returns ` name='value'`. A parser would turn an unescaped CR into LF.
inline std::string attribute(std::string_view name, std::string_view value) {
  std::string result = text(' ', name, "='");
  for (const char c : escaped(value)) c == '\r' ? result += "&#13;" : result += c;
  return result + '\'';
}

/// Returns an element with escaped text. All text enters a page through this or `attribute`.
inline std::string element(std::string_view tag, std::string_view content_text,
                           std::string_view attributes = "") {
  return text('<', tag, attributes.empty() ? "" : " ", attributes, '>', escaped(content_text), "</",
              tag, ">\n");
}

inline std::string decimals(double value, int digit_count) {
  return text(std::fixed, std::setprecision(digit_count), value);
}

inline std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string result;
  for (; !bytes.empty(); bytes.remove_prefix(std::min<std::size_t>(3, bytes.size()))) {
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      group = group << 8U | (i < bytes.size() ? static_cast<std::uint8_t>(bytes[i]) : 0U);
    }
    for (std::size_t i = 0; i < 4; ++i)
      result += i <= bytes.size() ? digits[group >> (18 - 6 * i) & 63U] : '=';
  }
  return result;
}

/// `content` is HTML; the other arguments are plain text.
inline std::string figure(std::string_view title, std::string_view content, std::string_view note,
                          bool is_wide = false) {
  return text(is_wide ? "<figure class='wide'>\n" : "<figure>\n", element("h3", title), content,
              note.empty() ? "" : element("figcaption", note), "</figure>\n");
}

/// The first row is the header.
inline std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string result = "<div class='table'><table>\n";
  for (const auto& row : rows) {
    result += "<tr>";
    for (const auto& cell : row) result += element(&row == rows.data() ? "th" : "td", cell);
    result += "</tr>\n";
  }
  return result + "</table></div>\n";
}

// The classes c0 to c9 are the colours of series, and c10 and c11 two greys.
inline constexpr Index colours = 10;
inline constexpr Index grey = colours;
inline constexpr Index pale_grey = colours + 1;

inline constexpr std::string_view style = R"(
body{margin:0;background:#f4f5f7;color:#1d2430;font:15px/1.45 Inter,system-ui,sans-serif}
main{max-width:1280px;margin:auto;padding:28px 24px 48px;overflow-wrap:anywhere;display:grid;
gap:16px;grid-template-columns:repeat(auto-fill,minmax(min(340px,100%),1fr))}
h1,h2,p,.table{grid-column:1/-1;margin:0}
h1{font-size:28px;letter-spacing:-.02em}h2{font-size:19px;margin-top:18px}
h3{font-size:15px;margin:0 0 8px}p{color:#4a5464;white-space:pre-wrap}
figure,.table{background:#fff;border:1px solid #e1e4ea;border-radius:10px;margin:0}
figure{padding:14px 16px;break-inside:avoid}.wide{grid-column:1/-1}
.wide svg{max-width:900px;margin:auto}.tag{font-size:4.8px;font-weight:600;fill:currentColor;
paint-order:stroke;stroke:#fff;stroke-width:1.4;stroke-linejoin:round}
figcaption{font-size:12.5px;color:#5d6777;margin-top:8px}
.table{overflow-x:auto;padding:4px 16px;overflow-wrap:normal}
table{border-collapse:collapse;width:100%;font-size:13.5px;font-variant-numeric:tabular-nums}
th,td{text-align:left;vertical-align:top;padding:8px 20px 8px 0}
th{color:#5d6777;font-weight:600}td{border-top:1px solid #eceef2}
svg,img{display:block;width:100%}img{image-rendering:pixelated}
ul{display:flex;flex-wrap:wrap;gap:2px 14px;margin:6px 0 0;padding:0;font-size:12.5px}
li{list-style:none}
li i{display:inline-block;width:10px;height:10px;margin-right:5px;border-radius:5px;
background:currentColor}
text{font-size:11.5px;fill:#5d6777}
.label,.word{font-size:12.5px;fill:#1d2430}.word{paint-order:stroke;stroke:#fff;stroke-width:4}
.grid{stroke:#eceef2}.frame{stroke:#aab1bd;fill:none}
.line,.whisker{fill:none;stroke:currentColor;stroke-width:2;stroke-linejoin:round}
.whisker{stroke-width:1.2}.band{fill:currentColor;opacity:.25}.bar{fill:currentColor;opacity:.55}
circle{fill:currentColor}.cloud{fill-opacity:.7}
.c0{color:#2b6cd4}.c1{color:#ee7f1b}.c2{color:#1a9e6e}.c3{color:#d63b4f}.c4{color:#8a56c9}
.c5{color:#8c5a3c}.c6{color:#ec7fc0}.c7{color:#2cb9d6}.c8{color:#b5b521}.c9{color:#22324f}
.c10{color:#7d8696}.c11{color:#c3c9d3}
)";

inline std::string page(std::string_view title, std::string_view body) {
  return text("<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n",
              "<meta name='generator' content='layerwise'>\n",
              "<meta name='viewport' content='width=device-width,initial-scale=1'>\n",
              element("title", title), "<style>", style, "</style>\n</head>\n<body><main>\n",
              element("h1", title), body, "</main></body>\n</html>\n");
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
