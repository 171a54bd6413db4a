#pragma once

#include <unicode/brkiter.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/ustring.h>

#include <memory>
#include <string>
#include <string_view>

#include "layerwise/core/function_ref.hpp"
#include "layerwise/io/text/text.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// ICU counts in 32 bits, and a character may grow when it is converted.
inline constexpr Index max_text_bytes = Index{1} << 28;

inline constexpr const char* not_utf8 =
    "is not UTF-8 text; save it as UTF-8, or set the option `encoding`, as to windows-1252";

inline std::int32_t icu_size(std::string_view bytes) {
  if (std::ssize(bytes) <= max_text_bytes) return static_cast<std::int32_t>(bytes.size());
  throw_file_error({"has a text of ", bytes.size(), " bytes; allowed: at most ", max_text_bytes});
}

inline void check_icu(UErrorCode status) {
  if (status > U_ZERO_ERROR) throw Error("ICU failed: ", u_errorName(status));
}

inline bool is_ascii(std::string_view bytes) {
  return std::all_of(bytes.begin(), bytes.end(), [](unsigned char c) { return c < 0x80; });
}

inline bool is_utf8(std::string_view bytes) {
  if (is_ascii(bytes)) return true;
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), icu_size(bytes), &status);
  return status != U_INVALID_CHAR_FOUND;
}

inline icu::UnicodeString to_icu(std::string_view utf8) {
  return icu::UnicodeString::fromUTF8({utf8.data(), icu_size(utf8)});
}

inline std::string from_icu(const icu::UnicodeString& words) {
  std::string utf8;
  words.toUTF8String(utf8);
  return utf8;
}

/// Returns the converter from `encoding`, or a null one if the name is unknown.
inline icu::LocalUConverterPointer open_converter(const std::string& encoding) {
  const auto open = [](const std::string& name) {
    UErrorCode status = U_ZERO_ERROR;
    return icu::LocalUConverterPointer(ucnv_open(name.c_str(), &status));
  };
  // Users mean Microsoft's code page by a name such as cp949, where ICU means IBM's.
  if (lower_case(encoding).starts_with("cp")) {
    auto converter = open("windows-" + encoding.substr(2));
    if (converter.isValid() != 0) return converter;
  }
  return open(encoding);
}

enum class InvalidBytes { reject, replace };

/// Converts `bytes` from `encoding`, unless they are evidently Unicode: they have a byte-order
/// mark, or are valid UTF-8 beyond ASCII, which other encodings hardly ever are by chance.
inline std::string to_utf8(std::string_view bytes, const std::string& encoding,
                           InvalidBytes invalid_bytes = InvalidBytes::reject) {
  auto converter = open_converter(encoding);
  if (converter.isNull() != 0)
    throw_file_error({"the encoding ", excerpt(encoding), " is unknown"});
  if (!is_ascii(bytes) && is_utf8(bytes)) return std::string(bytes);
  UErrorCode status = U_ZERO_ERROR;
  const char* signature =
      is_ascii(bytes.substr(0, 4))
          ? nullptr
          : ucnv_detectUnicodeSignature(bytes.data(), icu_size(bytes), nullptr, &status);
  const bool has_mark = signature != nullptr && std::string_view(signature).starts_with("UTF-");
  if (has_mark) converter = open_converter(signature);
  if (invalid_bytes == InvalidBytes::reject) {
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                        &status);
  }
  const icu::UnicodeString decoded(bytes.data(), icu_size(bytes), converter.getAlias(), status);
  if (status > U_ZERO_ERROR) {
    throw_file_error({"is not text in the encoding ", excerpt(has_mark ? signature : encoding)});
  }
  return from_icu(decoded);
}

/// A file's text, from the encoding that the options name.
class DecodedText {
 public:
  DecodedText(std::string_view bytes, const std::string& encoding)
      : converted_(encoding.empty() ? "" : to_utf8(bytes, encoding)),
        text_(encoding.empty() ? bytes : converted_) {}

  const Text& text() const { return text_; }

 private:
  std::string converted_;
  Text text_;
};

enum class LetterCase { kept, folded };

/// Returns `utf8` in Unicode normalisation form NFKC, optionally case-folded.
inline icu::UnicodeString normalized(std::string_view utf8, LetterCase letters) {
  UErrorCode status = U_ZERO_ERROR;
  const auto* form = letters == LetterCase::kept
                         ? icu::Normalizer2::getNFKCInstance(status)
                         : icu::Normalizer2::getNFKCCasefoldInstance(status);
  check_icu(status);
  auto result = form->normalize(to_icu(utf8), status);
  check_icu(status);
  return result;
}

inline std::string without_outer_spaces(std::string_view utf8) {
  return is_ascii(utf8) ? std::string(trimmed(utf8)) : from_icu(to_icu(utf8).trim());
}

/// Returns the key by which names are compared. It ignores outer spaces, Unicode form, letter case
/// (except of a single letter) and a zero fraction, as in 3.0.
inline std::string name_key(std::string_view name) {
  if (!is_utf8(name)) return std::string(name);
  if (!is_ascii(name)) {
    auto letters = normalized(name, LetterCase::kept);
    return from_icu(
        letters.trim().countChar32() == 1 ? letters : normalized(name, LetterCase::folded).trim());
  }
  name = trimmed(name);
  const auto point = name.find_last_not_of('0');
  const bool ends_in_zeros = point != npos && (name[point] == '.' || name[point] == ',');
  if (ends_in_zeros && point > 0 && number_in(name, name[point])) name = name.substr(0, point);
  return name.size() == 1 ? std::string(name) : lower_case(name);
}

/// Splits text into case-folded words: runs of letters, marks, digits and underscores, and single
/// emoji. ICU's dictionaries split the scripts that are written without spaces.
class Tokenizer {
 public:
  using Visit = FunctionRef<void(std::string_view)>;

  void split_words(std::string_view utf8, Visit visit) {
    const auto letters = normalized(utf8, LetterCase::folded);
    bool unspaced = false;
    for (std::int32_t start = 0, at = 0; start < letters.length();
         at = letters.moveIndex32(at, 1)) {
      if (at < letters.length() && is_in_word(letters.char32At(at))) {
        unspaced = unspaced || is_unspaced(letters.char32At(at));
        continue;
      }
      const auto run = letters.tempSubStringBetween(start, at);
      if (unspaced) split_unspaced(run, visit);
      if (!unspaced && at > start) visit(from_icu(run));
      unspaced = false;
      start = letters.moveIndex32(at, 1);
      // A flag is a pair of regional indicators.
      const bool is_flag = is_regional_indicator(letters.char32At(at)) &&
                           is_regional_indicator(letters.char32At(start));
      if (is_flag) start = letters.moveIndex32(start, 1);
      if (is_flag || u_hasBinaryProperty(letters.char32At(at), UCHAR_EXTENDED_PICTOGRAPHIC) != 0) {
        visit(from_icu(letters.tempSubStringBetween(at, start)));
      }
      if (is_flag) at = letters.moveIndex32(at, 1);
    }
  }

 private:
  static bool is_in_word(UChar32 c) {
    return c == '_' || (U_GET_GC_MASK(c) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) != 0;
  }

  static bool is_regional_indicator(UChar32 c) {
    return u_hasBinaryProperty(c, UCHAR_REGIONAL_INDICATOR) != 0;
  }

  static bool is_unspaced(UChar32 c) {
    const auto breaks = u_getIntPropertyValue(c, UCHAR_LINE_BREAK);
    return breaks == U_LB_IDEOGRAPHIC || breaks == U_LB_COMPLEX_CONTEXT;
  }

  void split_unspaced(const icu::UnicodeString& run, Visit visit) {
    UErrorCode status = U_ZERO_ERROR;
    if (!breaks_) breaks_.reset(icu::BreakIterator::createWordInstance(icu::Locale(""), status));
    check_icu(status);
    breaks_->setText(run);
    for (auto start = breaks_->first(), end = breaks_->next(); end != icu::BreakIterator::DONE;
         start = std::exchange(end, breaks_->next())) {
      visit(from_icu(run.tempSubStringBetween(start, end)));
    }
  }

  std::unique_ptr<icu::BreakIterator> breaks_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
