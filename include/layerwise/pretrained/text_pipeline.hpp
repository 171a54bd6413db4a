#pragma once

#include <cmath>
#include <numeric>

#include "layerwise/pretrained/onnx_session.hpp"
#include "layerwise/pretrained/pooling.hpp"
#include "layerwise/pretrained/tokenizer/tokenizer.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// From text to embeddings, as sentence-transformers does it. A directory without modules.json gets
// mean pooling and unit length.
class TextPipeline {
 public:
  // `session` must outlive it.
  TextPipeline(const ModelFiles& files, const OnnxSession& session) : session_(&session) {
    for (const auto& name : session.input_names) {
      if (name == "input_ids" || name == "attention_mask" || name == "token_type_ids") continue;
      session.throw_error(text("has the unsupported input ", io::excerpt(name),
                               "; supported: input_ids, attention_mask, token_type_ids"));
    }
    output_name_ = session.select_output(
        {"sentence_embedding", "last_hidden_state", "token_embeddings", "output_0"});
    files.visit_json("tokenizer.json", [&](auto& json) { tokenizer_ = SubwordTokenizer(json); });
    read_max_length(files);
    read_modules(files);
    files.visit_optional_json("config_sentence_transformers.json", [&](const Json& config) {
      const auto name = get_or<std::string>(config, "default_prompt_name", "");
      if (!name.empty()) prompt_ = config.at("prompts").at(name).get<std::string>();
    });
  }

  // Returns the token ids of `utf8`, without the special tokens.
  TokenIds tokenize(std::string_view utf8) const {
    const std::string input = prompt_ + std::string(utf8);
    const auto stripped = strip_whitespace(input, true, true);
    return tokenizer_.tokenize(lowers_case_ ? convert_to_lower_case(stripped) : stripped);
  }

  bool needs_chunks(const TokenIds& ids) const { return std::ssize(ids) > max_chunk_size_; }

  // Returns the embedding of each of `texts`, which must have equal lengths. A long text gets the
  // mean over chunks of about equal size.
  std::vector<Embedding> embed(std::span<const TokenIds> texts) const {
    const Index length = std::ssize(texts[0]);
    const Index chunk_count = std::max<Index>(divide_up(length, max_chunk_size_), 1);
    std::vector<Embedding> means(texts.size());
    for (Index chunk = 0; chunk < chunk_count; ++chunk) {
      const Range tokens{length * chunk / chunk_count, length * (chunk + 1) / chunk_count};
      run_graph(texts, tokens, [&](Index row, const Embedding& embedding) {
        means[row].resize(embedding.size());
        for (std::size_t c = 0; c < embedding.size(); ++c) {
          means[row][c] += embedding[c] / float(chunk_count);
        }
      });
    }
    if (normalizes_) std::ranges::for_each(means, normalize_length);
    return means;
  }

 private:
  static void normalize_length(Embedding& embedding) {
    const double square =
        std::inner_product(embedding.begin(), embedding.end(), embedding.begin(), 0.0);
    for (float& value : embedding) value /= float(std::max(std::sqrt(square), 1e-12));
  }

  // The truncation in tokenizer.json is ignored, as the reference pipeline ignores it.
  void read_max_length(const ModelFiles& files) {
    constexpr double default_length = 512;
    constexpr double unset = 1e9;
    double length = unset;
    files.visit_optional_json("tokenizer_config.json", [&](const Json& config) {
      length = get_or(config, "model_max_length", length);
    });
    files.visit_optional_json("sentence_bert_config.json", [&](const Json& config) {
      length = get_or(config, "max_seq_length", length);
      lowers_case_ = get_or(config, "do_lower_case", false);
    });
    if (length >= unset) length = default_length;
    files.visit_optional_json("config.json", [&](const Json& config) {
      length = std::min(length, get_or(config, "max_position_embeddings", length));
    });
    max_chunk_size_ = Index(std::max(length, 0.0)) - std::ssize(tokenizer_.prefix_ids) -
                      std::ssize(tokenizer_.suffix_ids);
    if (max_chunk_size_ > 0) return;
    throw_file_error({files.get_directory().native(), ": the maximum sequence length is ", length,
                      "; expected more than the number of special tokens"});
  }

  void read_modules(const ModelFiles& files) {
    const bool is_pooled = output_name_ == "sentence_embedding";
    std::string pooling_config;
    normalizes_ = !files.has_file("modules.json");
    files.visit_optional_json("modules.json", [&](const Json& modules) {
      for (const Json& module : modules) {
        const auto type = ModelFiles::get_module_type(module);
        if (type == "Normalize") {
          normalizes_ = true;
        } else if (type == "Pooling") {
          pooling_config = ModelFiles::get_config_name(module);
        } else if (type != "Transformer" && !is_pooled) {
          throw_unsupported("module", type, "Transformer, Pooling, Normalize");
        }
      }
    });
    if (pooling_config.empty() || is_pooled) return;
    files.visit_json(pooling_config, [&](const Json& config) { pooling_ = parse_pooling(config); });
  }

  static TokenPooling parse_pooling(const Json& config) {
    constexpr std::string_view prefix = "pooling_mode_";
    auto mode = get_or<std::string>(config, "pooling_mode", "");
    for (const auto& [key, value] : config.items()) {
      if (!key.starts_with(prefix) || value != true) continue;
      mode += (mode.empty() ? "" : "+") + key.substr(prefix.size());
    }
    if (!get_or(config, "include_prompt", true)) mode += " without the prompt";
    if (mode == "mean" || mode == "mean_tokens") return TokenPooling::mean;
    if (mode == "cls" || mode == "cls_token") return TokenPooling::first;
    if (mode == "max" || mode == "max_tokens") return TokenPooling::max;
    throw_unsupported("pooling mode", mode, "mean, cls, max");
  }

  // Runs the graph on the range `tokens` of each text. Equal lengths need no padding.
  void run_graph(std::span<const TokenIds> texts, Range tokens,
                 FunctionRef<void(Index, const Embedding&)> visit) const {
    TokenIds ids;
    for (const TokenIds& text_ids : texts) {
      ids.append_range(tokenizer_.prefix_ids);
      ids.append_range(std::span(text_ids).subspan(tokens.begin, tokens.size()));
      ids.append_range(tokenizer_.suffix_ids);
    }
    TokenIds ones(ids.size(), 1);
    TokenIds zeros(ids.size(), 0);
    const Index row_count = std::ssize(texts);
    std::vector<InputTensor> inputs;
    for (const auto& name : session_->input_names) {
      auto& values = name == "input_ids" ? ids : name == "attention_mask" ? ones : zeros;
      inputs.push_back({name.c_str(),
                        {row_count, std::ssize(ids) / row_count},
                        ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
                        std::as_writable_bytes(std::span(values))});
    }
    session_->run(inputs, output_name_, [&](const TensorShape& shape, const float* values) {
      if ((shape.size() != 2 && shape.size() != 3) || shape[0] != row_count) {
        session_->throw_error(text("the output '", output_name_, "' has neither the shape ",
                                   "(batch, width) nor (batch, tokens, width)"));
      }
      const Index token_count = shape.size() == 3 ? shape[1] : 1;
      const Index width = shape.back();
      for (Index row = 0; row < row_count; ++row) {
        visit(row, pool_tokens({values + row * token_count * width, token_count, width, width},
                               pooling_));
      }
    });
  }

  const OnnxSession* session_;
  std::string output_name_;
  SubwordTokenizer tokenizer_;
  std::string prompt_;
  Index max_chunk_size_ = 0;  // in tokens, without the special ones
  TokenPooling pooling_ = TokenPooling::mean;
  bool lowers_case_ = false;
  bool normalizes_ = false;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
