#pragma once

// The "model" section of tokenizer.json, which splits a word into tokens.

#include <limits>
#include <unordered_map>
#include <vector>

#include "layerwise/pretrained/model_files.hpp"
#include "layerwise/pretrained/tokenizer/utf8.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

using TokenIds = std::vector<std::int64_t>;

// Appends the ids of a word's tokens.
using SubwordModel = std::function<void(std::string_view, TokenIds&)>;

struct TransparentHash : std::hash<std::string_view> {
  using is_transparent = void;
};
using TokenMap = std::unordered_map<std::string, std::int64_t, TransparentHash, std::equal_to<>>;

// WordPiece (Wu et al. 2016): greedy longest match. A word with an unmatched part is unknown.
class WordPiece {
 public:
  explicit WordPiece(const Json& config)
      : prefix_(config.at("continuing_subword_prefix").get<std::string>()),
        max_word_length_(config.at("max_input_chars_per_word").get<Index>()) {
    const Json& vocabulary = config.at("vocab");
    for (const auto& [token, id] : vocabulary.items()) ids_.emplace(token, id.get<std::int64_t>());
    unknown_id_ = vocabulary.at(config.at("unk_token").get<std::string>()).get<std::int64_t>();
  }

  void operator()(std::string_view word, TokenIds& ids) const {
    const std::size_t previous_size = ids.size();
    const Index length = std::ssize(word) - std::ranges::count_if(word, is_continuation_byte);
    if (length <= max_word_length_ && append_tokens(word, ids)) return;
    ids.resize(previous_size);
    ids.push_back(unknown_id_);
  }

 private:
  bool append_tokens(std::string_view word, TokenIds& ids) const {
    for (std::string candidate; !word.empty(); candidate = prefix_) {
      const std::size_t prefix_size = candidate.size();
      auto found = ids_.find(candidate.append(word));
      while (found == ids_.end()) {
        candidate.pop_back();
        if (candidate.size() == prefix_size) return false;
        found = ids_.find(candidate);
      }
      ids.push_back(found->second);
      word.remove_prefix(candidate.size() - prefix_size);
    }
    return true;
  }

  TokenMap ids_;
  std::string prefix_;
  Index max_word_length_;
  std::int64_t unknown_id_ = 0;
};

// SentencePiece's unigram model (Kudo 2018): the most probable segmentation, by Viterbi's
// algorithm. Adjacent unknown characters form one token.
class Unigram {
 public:
  explicit Unigram(const Json& config) : unknown_id_(config.at("unk_id").get<std::int64_t>()) {
    constexpr double unknown_penalty = 10;
    if (get_or(config, "byte_fallback", false)) {
      throw_unsupported("tokenizer's option", "byte_fallback", "Unigram without it");
    }
    for (const Json& entry : config.at("vocab")) {
      const auto& token = entry.at(0).get_ref<const std::string&>();
      ids_[token] = std::ssize(scores_);
      scores_.push_back(entry.at(1).get<double>());
      max_token_bytes_ = std::max(max_token_bytes_, token.size());
      unknown_score_ = std::min(unknown_score_, scores_.back() - unknown_penalty);
    }
  }

  void operator()(std::string_view word, TokenIds& ids) const {
    std::vector<BestPath> paths(word.size() + 1);  // by end offset
    paths[0].score = 0;
    for (std::size_t begin = 0; begin < word.size(); read_code_point(word, begin)) {
      extend_paths(word, begin, paths);
    }
    const Index previous_size = std::ssize(ids);
    for (std::size_t end = word.size(); end > 0; end = paths[end].begin) {
      const bool repeats_unknown = paths[end].id == unknown_id_ &&
                                   std::ssize(ids) > previous_size && ids.back() == unknown_id_;
      if (!repeats_unknown) ids.push_back(paths[end].id);
    }
    std::reverse(ids.begin() + previous_size, ids.end());
  }

 private:
  // The best segmentation of a prefix, by its last token.
  struct BestPath {
    double score = -std::numeric_limits<double>::infinity();
    std::size_t begin = 0;
    std::int64_t id = 0;
  };

  void extend_paths(std::string_view word, std::size_t begin, std::vector<BestPath>& paths) const {
    for (std::size_t end = begin; end < word.size() && end - begin < max_token_bytes_;) {
      const bool is_single_character = end == begin;
      read_code_point(word, end);
      const auto found = ids_.find(word.substr(begin, end - begin));
      const bool is_known = found != ids_.end();
      if (!is_known && !is_single_character) continue;
      const double score =
          paths[begin].score + (is_known ? scores_[found->second] : unknown_score_);
      if (score > paths[end].score) {
        paths[end] = {score, begin, is_known ? found->second : unknown_id_};
      }
    }
  }

  TokenMap ids_;
  std::vector<double> scores_;  // log probabilities, by id
  std::size_t max_token_bytes_ = 1;
  std::int64_t unknown_id_;
  double unknown_score_ = 0;
};

inline SubwordModel parse_subword_model(const Json& config) {
  // Older files omit the type.
  const char* inferred_type = config.contains("merges")   ? "BPE"
                              : config.contains("unk_id") ? "Unigram"
                                                          : "WordPiece";
  const auto type = get_or<std::string>(config, "type", inferred_type);
  if (type == "WordPiece") return WordPiece(config);
  if (type == "Unigram") return Unigram(config);
  throw_unsupported("tokenizer", type, "WordPiece, Unigram (SentencePiece)");
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
