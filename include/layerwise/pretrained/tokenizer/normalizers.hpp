#pragma once

// The "normalizer" section of tokenizer.json.

#include <functional>
#include <vector>

#include "layerwise/pretrained/model_files.hpp"
#include "layerwise/pretrained/tokenizer/character_map.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

using TextNormalizer = std::function<std::string(std::string_view)>;

// Removes control characters, and replaces whitespace with spaces.
inline std::string clean_text(std::string_view utf8) {
  std::string result;
  for_each_code_point(utf8, [&](UChar32 c, std::string_view bytes) {
    const bool is_control = c != '\t' && c != '\n' && c != '\r' &&
                            has_category(c, U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK);
    if (!is_control && c != 0xFFFD) result += is_whitespace(c) ? " " : bytes;
  });
  return result;
}

inline std::string isolate_ideographs(std::string_view utf8) {
  constexpr std::array<std::pair<UChar32, UChar32>, 7> blocks{{{0x3400, 0x4DBF},
                                                               {0x4E00, 0x9FFF},
                                                               {0xF900, 0xFAFF},
                                                               {0x20000, 0x2A6DF},
                                                               {0x2A700, 0x2B81F},
                                                               {0x2B920, 0x2CEAF},
                                                               {0x2F800, 0x2FA1F}}};
  std::string result;
  for_each_code_point(utf8, [&](UChar32 c, std::string_view bytes) {
    const auto contains = [c](auto block) { return block.first <= c && c <= block.second; };
    const char* padding = std::ranges::any_of(blocks, contains) ? " " : "";
    result.append(padding).append(bytes).append(padding);
  });
  return result;
}

// `form` is NFC, NFD, NFKC or NFKD.
inline std::string normalize_unicode(std::string_view utf8, std::string_view form) {
  if (io::is_ascii(utf8)) return std::string(utf8);
  UErrorCode status = U_ZERO_ERROR;
  const auto* normalizer = icu::Normalizer2::getInstance(
      nullptr, form.contains('K') ? "nfkc" : "nfc",
      form.ends_with('D') ? UNORM2_DECOMPOSE : UNORM2_COMPOSE, status);
  io::check_icu(status);
  const auto result = normalizer->normalize(io::to_icu(utf8), status);
  io::check_icu(status);
  return io::from_icu(result);
}

inline std::string strip_accents(std::string_view utf8) {
  std::string result;
  for_each_code_point(normalize_unicode(utf8, "NFD"), [&](UChar32 c, std::string_view bytes) {
    if (!has_category(c, U_GC_MN_MASK)) result += bytes;
  });
  return result;
}

// Each code point is converted without its context, so a final sigma is not special.
inline std::string convert_to_lower_case(std::string_view utf8) {
  if (io::is_ascii(utf8)) return io::lower_case(utf8);
  std::string result;
  for_each_code_point(utf8, [&](UChar32 c, std::string_view /*bytes*/) {
    icu::UnicodeString(c).toLower(icu::Locale::getRoot()).toUTF8String(result);
  });
  return result;
}

inline std::string replace_all(std::string_view utf8, std::string_view pattern,
                               std::string_view replacement) {
  std::string result;
  for (std::size_t found = 0; (found = utf8.find(pattern)) != std::string_view::npos;) {
    result.append(utf8.substr(0, found)).append(replacement);
    utf8.remove_prefix(found + pattern.size());
  }
  return result.append(utf8);
}

inline std::string replace_space_runs(std::string_view utf8, std::string_view replacement) {
  std::string result;
  for (std::size_t found = 0; (found = utf8.find("  ")) != std::string_view::npos;) {
    result.append(utf8.substr(0, found)).append(replacement);
    utf8.remove_prefix(std::min(utf8.find_first_not_of(' ', found), utf8.size()));
  }
  return result.append(utf8);
}

inline TextNormalizer parse_replacement(const Json& config) {
  const auto content = config.at("content").get<std::string>();
  const auto literal = get_or<std::string>(config.at("pattern"), "String", "");
  if (!literal.empty()) return [=](auto utf8) { return replace_all(utf8, literal, content); };
  const auto regex = config.at("pattern").at("Regex").get<std::string>();
  if (regex != " {2,}") throw_unsupported("regular expression", regex, "' {2,}'");
  return [=](auto utf8) { return replace_space_runs(utf8, content); };
}

inline void append_normalizer(const Json& config, std::vector<TextNormalizer>& steps) {
  const auto type = config.at("type").get<std::string>();
  if (type == "BertNormalizer") {
    const bool lowers_case = get_or(config, "lowercase", true);
    if (get_or(config, "clean_text", true)) steps.emplace_back(clean_text);
    if (get_or(config, "handle_chinese_chars", true)) steps.emplace_back(isolate_ideographs);
    if (get_or(config, "strip_accents", lowers_case)) steps.emplace_back(strip_accents);
    if (lowers_case) steps.emplace_back(convert_to_lower_case);
  } else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    steps.emplace_back([type](auto utf8) { return normalize_unicode(utf8, type); });
  } else if (type == "Precompiled") {
    steps.emplace_back(CharacterMap(config.at("precompiled_charsmap").get<std::string>()));
  } else if (type == "Lowercase") {
    steps.emplace_back(convert_to_lower_case);
  } else if (type == "Replace") {
    steps.push_back(parse_replacement(config));
  } else if (type == "Strip") {
    steps.emplace_back([left = get_or(config, "strip_left", true),
                        right = get_or(config, "strip_right", true)](auto utf8) {
      return std::string(strip_whitespace(utf8, left, right));
    });
  } else {
    throw_unsupported(
        "tokenizer's normalizer", type,
        "BertNormalizer, Precompiled, NFC, NFD, NFKC, NFKD, Lowercase, Replace, Strip");
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
