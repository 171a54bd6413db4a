#pragma once

#include <libxml/HTMLparser.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "layerwise/io/words/unicode.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Whether the element `node` is in `list`, which has a space before and after each tag name.
inline bool has_tag_name(const xmlNode& node, std::string_view list) {
  return node.type == XML_ELEMENT_NODE &&
         list.contains(' ' + std::string(reinterpret_cast<const char*>(node.name)) + ' ');
}

/// Returns the visible text of UTF-8 `html`, with a line for each block element.
inline std::string extract_html_text(std::string_view html) {
  static std::once_flag initialized;
  std::call_once(initialized, xmlInitParser);
  constexpr int options = HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                          HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC | int{XML_PARSE_HUGE};
  const std::unique_ptr<xmlDoc, void (*)(xmlDoc*)> document(
      htmlReadMemory(html.data(), icu_size(html), nullptr, "UTF-8", options), xmlFreeDoc);
  std::string result;
  const auto append_separator = [&](char separator) {
    if (result.empty() || result.back() == '\n') return;
    if (result.back() == ' ') result.pop_back();
    result += separator;
  };
  const auto end_line_at_block = [&](const xmlNode& node) {
    constexpr std::string_view inline_tags =
        " a abbr b big cite code em font i mark q s small span strike strong sub sup tt u wbr ";
    if (node.type == XML_ELEMENT_NODE && !has_tag_name(node, inline_tags)) append_separator('\n');
  };
  // The traversal is iterative, since unclosed tags can nest to any depth.
  for (const xmlNode* node = document ? document->children : nullptr; node != nullptr;) {
    if (node->type == XML_TEXT_NODE && node->content != nullptr) {
      for (const char c : std::string_view(reinterpret_cast<const char*>(node->content))) {
        is_blank(c) || c == '\n' ? append_separator(' ') : result.push_back(c);
      }
    }
    end_line_at_block(*node);
    if (node->type == XML_ELEMENT_NODE && node->children != nullptr &&
        !has_tag_name(*node, " script style template ")) {
      node = node->children;
      continue;
    }
    while (node->next == nullptr && node->parent != nullptr &&
           node->parent->type == XML_ELEMENT_NODE) {
      node = node->parent;
      end_line_at_block(*node);
    }
    node = node->next;
  }
  return result;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
