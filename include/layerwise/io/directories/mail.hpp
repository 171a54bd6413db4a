#pragma once

#include <gmime/gmime.h>

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "layerwise/io/directories/html.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Removes a byte-order mark and the "From " line that starts a message in an mbox file.
inline std::string_view remove_mail_envelope(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  if (bytes.starts_with("From ")) take_line(bytes);
  return bytes;
}

/// Whether `bytes` start with an RFC 5322 header. Notes may start with "Name: value" lines too, so
/// unless `is_expected`, the header needs a field or an encoded word that only mail software
/// writes.
inline bool is_mail(std::string_view bytes, bool is_expected) {
  constexpr std::string_view transport_fields =
      " content-transfer-encoding content-type message-id mime-version received return-path ";
  bytes = remove_mail_envelope(bytes);
  for (bool is_first = true; !bytes.empty(); is_first = false) {
    const auto line = take_line(bytes);
    if (!is_first && !line.empty() && (line[0] == ' ' || line[0] == '\t')) continue;
    const auto name = line.substr(0, line.find_first_of(": "));
    if (name.empty() || !line.substr(name.size()).starts_with(':')) return false;
    if (is_expected || transport_fields.contains(' ' + lower_case(name) + ' ')) return true;
    if (line.contains(" =?") && line.contains("?=")) return true;
  }
  return false;
}

/// Extracts the addresses, the subject and the body of a MIME message as UTF-8. Attachments and
/// transport headers are left out.
class MailDecoder {
 public:
  /// `encoding` is that of text which declares no usable charset. If it is empty, that is UTF-8.
  explicit MailDecoder(std::string encoding) : encoding_(std::move(encoding)) {}

  std::string decode(std::string_view bytes) const {
    // GMime does not guarantee that its global tables are thread-safe.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    static std::once_flag initialized;
    std::call_once(initialized, g_mime_init);

    bytes = remove_mail_envelope(bytes);
    const std::unique_ptr<GMimeParserOptions, void (*)(GMimeParserOptions*)> options(
        g_mime_parser_options_new(), g_mime_parser_options_free);
    std::array charsets{"utf-8", encoding_.empty() ? "windows-1252" : encoding_.c_str(),
                        static_cast<const char*>(nullptr)};
    g_mime_parser_options_set_fallback_charsets(options.get(), charsets.data());
    const Reference<GMimeStream> stream(
        g_mime_stream_mem_new_with_buffer(bytes.data(), bytes.size()));
    const Reference<GMimeParser> parser(g_mime_parser_new_with_stream(stream.get()));
    const Reference<GMimeMessage> message(
        g_mime_parser_construct_message(parser.get(), options.get()));
    return message ? extract_message(message.get()) : convert_charset(bytes, nullptr);
  }

 private:
  struct Unreference {
    void operator()(void* object) const { g_object_unref(object); }
  };

  template <class Object>
    requires std::is_class_v<Object>
  using Reference = std::unique_ptr<Object, Unreference>;

  std::string extract_message(GMimeMessage* message) const {
    std::string result;
    for (const char* name : {"From", "To", "Cc", "Subject"}) {
      const char* value = g_mime_object_get_header(&message->parent_object, name);
      if (value != nullptr) result += std::string(name) + ": " + from_icu(to_icu(value)) + '\n';
    }
    return result + (result.empty() ? "" : "\n") +
           extract_part(g_mime_message_get_mime_part(message));
  }

  std::string extract_part(GMimeObject* part) const {
    if (part == nullptr) return {};
    auto* disposition = g_mime_object_get_content_disposition(part);
    if (disposition != nullptr && g_mime_content_disposition_is_attachment(disposition) != 0) {
      return {};
    }
    if (GMIME_IS_MULTIPART(part)) return extract_multipart(reinterpret_cast<GMimeMultipart*>(part));
    if (GMIME_IS_MESSAGE_PART(part)) {
      auto* message = g_mime_message_part_get_message(reinterpret_cast<GMimeMessagePart*>(part));
      return message == nullptr ? "" : extract_message(message);
    }
    if (!GMIME_IS_PART(part) || !has_type(part, "text", "*")) return {};
    auto* content = g_mime_part_get_content(reinterpret_cast<GMimePart*>(part));
    if (content == nullptr) return {};
    const Reference<GMimeStream> stream(g_mime_stream_mem_new());
    g_mime_data_wrapper_write_to_stream(content, stream.get());
    const GByteArray* array =
        g_mime_stream_mem_get_byte_array(reinterpret_cast<GMimeStreamMem*>(stream.get()));
    const auto body = convert_charset({reinterpret_cast<const char*>(array->data), array->len},
                                      g_mime_object_get_content_type_parameter(part, "charset"));
    return has_type(part, "text", "html") ? extract_html_text(body) : body;
  }

  /// Of alternatives, returns the first that has text. That is the plainest, by RFC 2046.
  std::string extract_multipart(GMimeMultipart* multipart) const {
    const int part_count = g_mime_multipart_get_count(multipart);
    // If the boundary never occurs, the whole body is the prologue.
    const char* prologue = g_mime_multipart_get_prologue(multipart);
    if (part_count == 0 && prologue != nullptr) return convert_charset(prologue, nullptr);
    const bool is_alternative = has_type(&multipart->parent_object, "multipart", "alternative");
    std::string result;
    for (int index = 0; index < part_count && (!is_alternative || result.empty()); ++index) {
      const auto body = extract_part(g_mime_multipart_get_part(multipart, index));
      if (body.find_first_not_of(" \t\r\n") != npos) result += (result.empty() ? "" : "\n") + body;
    }
    return result;
  }

  static bool has_type(GMimeObject* part, const char* type, const char* subtype) {
    return g_mime_content_type_is_type(g_mime_object_get_content_type(part), type, subtype) != 0;
  }

  std::string convert_charset(std::string_view bytes, const char* declared_charset) const {
    auto charset = lower_case(declared_charset == nullptr ? "" : declared_charset);
    // Mail programs declare these two for their supersets, as the WHATWG Encoding Standard notes.
    if (charset == "iso-8859-1") charset = "windows-1252";
    if (charset == "gb2312") charset = "gb18030";
    if (!charset.empty() && charset != "us-ascii" && open_converter(charset).isValid() != 0) {
      return to_utf8(bytes, charset, InvalidBytes::replace);
    }
    if (!encoding_.empty()) return to_utf8(bytes, encoding_);
    if (!is_utf8(bytes)) throw_file_error({not_utf8});
    return std::string(bytes);
  }

  std::string encoding_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
