#pragma once

// The "pre_tokenizer" section of tokenizer.json, which splits normalised text into words.

#include "layerwise/pretrained/tokenizer/normalizers.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

using WordVisitor = FunctionRef<void(std::string_view)>;
using PreTokenizer = std::function<void(std::string_view, WordVisitor)>;

inline bool is_punctuation(UChar32 c) {
  return has_category(c, c < 0x80 ? U_GC_P_MASK | U_GC_S_MASK : U_GC_P_MASK);
}

inline void split_at_whitespace(std::string_view utf8, bool isolates_punctuation,
                                WordVisitor visit) {
  const char* begin = utf8.data();
  for_each_code_point(utf8, [&](UChar32 c, std::string_view bytes) {
    const bool is_isolated = isolates_punctuation && is_punctuation(c);
    if (!is_isolated && !is_whitespace(c)) return;
    if (begin < bytes.data()) visit({begin, bytes.data()});
    if (is_isolated) visit(bytes);
    begin = bytes.data() + bytes.size();
  });
  if (begin < utf8.data() + utf8.size()) visit({begin, utf8.data() + utf8.size()});
}

// SentencePiece's convention: a marker replaces each space, and starts each word.
inline PreTokenizer parse_metaspace(const Json& config) {
  const auto marker = config.at("replacement").get<std::string>();
  const auto scheme = get_or<std::string>(
      config, "prepend_scheme", get_or(config, "add_prefix_space", true) ? "always" : "never");
  if (marker.empty()) throw_file_error({"is damaged: Metaspace has an empty replacement"});
  if (scheme != "always" && scheme != "never") {
    throw_unsupported("tokenizer's prepend_scheme", scheme, "always, never");
  }
  return [marker, prepends = scheme == "always", splits = get_or(config, "split", true)](
             std::string_view utf8, WordVisitor visit) {
    std::string marked = replace_all(utf8, " ", marker);
    if (prepends && !marked.starts_with(marker)) marked.insert(0, marker);
    for (std::string_view rest = marked; !rest.empty();) {
      const auto word = rest.substr(0, splits ? rest.find(marker, 1) : std::string_view::npos);
      visit(word);
      rest.remove_prefix(word.size());
    }
  };
}

inline PreTokenizer parse_pre_tokenizer(const Json& config) {
  const auto type = config.at("type").get<std::string>();
  if (type == "Metaspace") return parse_metaspace(config);
  if (type != "BertPreTokenizer" && type != "WhitespaceSplit") {
    throw_unsupported("tokenizer's pre_tokenizer", type,
                      "BertPreTokenizer, WhitespaceSplit, Metaspace");
  }
  return [is_bert = type == "BertPreTokenizer"](std::string_view utf8, WordVisitor visit) {
    split_at_whitespace(utf8, is_bert, visit);
  };
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
