#pragma once

#include "layerwise/pretrained/tokenizer/pre_tokenizers.hpp"
#include "layerwise/pretrained/tokenizer/subword_models.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// The pipeline that a tokenizer.json describes, without its truncation and padding.
class SubwordTokenizer {
 public:
  TokenIds prefix_ids;  // the special tokens before and after a sequence
  TokenIds suffix_ids;

  SubwordTokenizer() = default;

  explicit SubwordTokenizer(const Json& config) : model_(parse_subword_model(config.at("model"))) {
    for_each_step(config.at("normalizer"), "normalizers",
                  [&](const Json& step) { append_normalizer(step, normalizers_); });
    for_each_step(config.at("pre_tokenizer"), "pretokenizers",
                  [&](const Json& step) { pre_tokenizers_.push_back(parse_pre_tokenizer(step)); });
    for_each_step(config.at("post_processor"), "processors",
                  [&](const Json& step) { parse_post_processor(step); });
    for (const Json& token : config.at("added_tokens")) parse_added_token(token);
  }

  // Returns the ids of the tokens of `utf8`, without `prefix_ids` and `suffix_ids`.
  TokenIds tokenize(std::string_view utf8) const {
    TokenIds ids;
    split_at_added_tokens(utf8, raw_tokens_, ids, [&](std::string_view raw) {
      split_at_added_tokens(normalize(raw), normalized_tokens_, ids,
                            [&](std::string_view segment) { append_words(segment, 0, ids); });
    });
    return ids;
  }

 private:
  // A token that is matched before the text is split into words, such as [MASK].
  struct AddedToken {
    std::string content;
    std::int64_t id = 0;
    bool strips_left = false;
    bool strips_right = false;
  };

  static void for_each_step(const Json& section, const char* sequence_key,
                            FunctionRef<void(const Json&)> visit) {
    if (section.is_null()) return;
    if (section.at("type") != "Sequence") return visit(section);
    for (const Json& step : section.at(sequence_key)) visit(step);
  }

  void parse_post_processor(const Json& config) {
    const auto type = config.at("type").get<std::string>();
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      prefix_ids = {config.at("cls").at(1).get<std::int64_t>()};
      suffix_ids = {config.at("sep").at(1).get<std::int64_t>()};
      return;
    }
    if (type != "TemplateProcessing") {
      throw_unsupported("tokenizer's post_processor", type,
                        "TemplateProcessing, BertProcessing, RobertaProcessing");
    }
    TokenIds* side = &prefix_ids;
    for (const Json& item : config.at("single")) {
      if (item.contains("Sequence")) {
        side = &suffix_ids;
        continue;
      }
      const auto name = item.at("SpecialToken").at("id").get<std::string>();
      side->append_range(config.at("special_tokens").at(name).at("ids").get<TokenIds>());
    }
  }

  void parse_added_token(const Json& config) {
    if (get_or(config, "single_word", false)) {
      throw_unsupported("tokenizer's option", "single_word", "added tokens without it");
    }
    const bool is_normalized = get_or(config, "normalized", false);
    const auto content = config.at("content").get<std::string>();
    AddedToken token{is_normalized ? normalize(content) : content,
                     config.at("id").get<std::int64_t>(), get_or(config, "lstrip", false),
                     get_or(config, "rstrip", false)};
    if (token.content.empty()) return;
    (is_normalized ? normalized_tokens_ : raw_tokens_).push_back(std::move(token));
  }

  std::string normalize(std::string_view utf8) const {
    std::string result(utf8);
    for (const auto& normalizer : normalizers_) result = normalizer(result);
    return result;
  }

  // Appends the leftmost longest matches of `tokens` to `ids`, and visits the text between them.
  static void split_at_added_tokens(std::string_view utf8, const std::vector<AddedToken>& tokens,
                                    TokenIds& ids, WordVisitor visit) {
    std::size_t begin = 0;
    bool strips_left = false;
    const auto visit_until = [&](std::size_t end, bool strips_right) {
      const auto segment =
          strip_whitespace(utf8.substr(begin, end - begin), strips_left, strips_right);
      if (!segment.empty()) visit(segment);
    };
    for (std::size_t offset = 0; offset < utf8.size(); offset = std::max(offset + 1, begin)) {
      const AddedToken* match = nullptr;
      for (const AddedToken& token : tokens) {
        if (utf8[offset] != token.content[0] || !utf8.substr(offset).starts_with(token.content))
          continue;
        if (match == nullptr || token.content.size() > match->content.size()) match = &token;
      }
      if (match == nullptr) continue;
      visit_until(offset, match->strips_left);
      ids.push_back(match->id);
      begin = offset + match->content.size();
      strips_left = match->strips_right;
    }
    visit_until(utf8.size(), false);
  }

  // Applies the pre-tokenizers from `step` on, and then the subword model.
  void append_words(std::string_view utf8, std::size_t step, TokenIds& ids) const {
    if (step == pre_tokenizers_.size()) return model_(utf8, ids);
    pre_tokenizers_[step](utf8, [&](std::string_view word) { append_words(word, step + 1, ids); });
  }

  SubwordModel model_;
  std::vector<TextNormalizer> normalizers_;
  std::vector<PreTokenizer> pre_tokenizers_;
  std::vector<AddedToken> raw_tokens_;
  std::vector<AddedToken> normalized_tokens_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
