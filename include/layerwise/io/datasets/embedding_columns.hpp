#pragma once

#include <ranges>
#include <string>
#include <vector>

#include "layerwise/io/datasets/embedder.hpp"
#include "layerwise/io/datasets/plan.hpp"
#include "layerwise/layers/scaling/spherize.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The rows of a Coding with a pretrained encoder: the embedding of each row's text or image, the
/// topics of its words, and a table's other columns, in that order.
class EmbeddingColumns {
 public:
  static constexpr Index max_topic_count = 64;

  EncoderIdentity encoder;

  /// Throws unless `raw` has the input that the encoder takes. `has_shape` is whether its numbers
  /// are pixels.
  void check_input(const RawRows& raw, bool has_shape) const {
    add_path_context(raw.path, [&] {
      if (has_shape || !raw.image_files.empty()) return encoder.check_modality(Modality::image);
      if (!raw.words.empty()) return encoder.check_modality(Modality::text);
      throw_file_error({"has no input for the encoder ", encoder.directory,
                        encoder.modality == Modality::text
                            ? ", which takes text; name a column in the option `text`"
                            : ", which takes images; give their shape in the option `image`"});
    });
  }

  /// Returns the rows of each set. `coded` are those that `plan` has given.
  std::vector<Rows<float>> learn(const Embedder& embedder, const Plan& plan,
                                 std::vector<RawRows>& sets,
                                 const std::vector<Rows<float>>& coded) {
    if (plan.image) {
      const auto maxima = column_statistics(join(coded)).high;
      has_unit_pixels_ = std::ranges::max(maxima) <= 1;
    }
    std::vector<Rows<float>> rows;
    std::vector<Rows<float>> topics;
    for (std::size_t s = 0; s < sets.size(); ++s) {
      rows.emplace_back(embed(embedder, plan, sets[s], coded[s], plan.image));
      if (count_topics(plan) > 0) topics.push_back(get_topics(plan, coded[s]));
    }
    if (!topics.empty()) {
      embedding_scaler_.fit(join(rows));
      topic_scaler_.fit(join(topics));
      topic_share_ = choose_topic_share(embedder, plan.schema, sets[0]);
    }
    for (std::size_t s = 0; s < sets.size(); ++s) rows[s] = join_parts(plan, rows[s], coded[s]);
    return rows;
  }

  Rows<float> code(const Embedder& embedder, const Plan& plan, RawRows& raw,
                   const Rows<float>& coded, const std::optional<ImageShape>& shape) const {
    return join_parts(plan, Rows<float>(embed(embedder, plan, raw, coded, shape)), coded);
  }

  Names list_feature_names(const Plan& plan) const {
    Names names;
    for (Index c = 0; c < encoder.width; ++c) names.push_back(text("embedding ", c));
    for (Index t = 0; t < count_topics(plan); ++t) names.push_back(text("topic ", t));
    if (count_other_columns(plan) == 0) return names;
    names.append_range(plan.feature_names() | std::views::take(count_other_columns(plan)));
    return names;
  }

  std::string summary() const {
    return text("encoder: ", encoder.directory, encoder.fast ? " (fast)" : "", ", with ",
                encoder.width, " features for each ",
                encoder.modality == Modality::text ? "text" : "image");
  }

  void describe(Fields& fields) {
    encoder.describe(fields);
    fields.learned("has_unit_pixels", has_unit_pixels_);
    fields.learned("topic_share", topic_share_, at_least(0).at_most(1));
    fields.group("embedding_scaler", [&] { embedding_scaler_.describe_all(fields); });
    fields.group("topic_scaler", [&] { topic_scaler_.describe_all(fields); });
  }

 private:
  static Index count_topics(const Plan& plan) { return plan.words ? plan.words->topics() : 0; }

  static Index count_other_columns(const Plan& plan) {
    return plan.words && !plan.is_words() ? plan.outputs() - count_topics(plan) : 0;
  }

  static Rows<float> select_columns(const Rows<float>& x, Range columns) {
    const auto read = [x, columns](Selection rows, Block<float> out) {
      Buffer<float> scratch;
      copy(x.block(rows, scratch).col_range(columns), out);
    };
    return {x.rows(), columns.size(), read, x.widest()};
  }

  static Rows<float> get_topics(const Plan& plan, const Rows<float>& coded) {
    if (plan.is_words()) return plan.words->topics_of(coded);
    return select_columns(coded, {count_other_columns(plan), coded.cols()});
  }

  /// Returns a document, or the text cells of a table's row, one per line.
  static std::string read_text(const Schema& schema, const RowSource& source, Index row) {
    SourceRow content = source.read_row(row);
    if (content.cells.empty()) return std::move(content.text);
    std::string lines;
    auto index = source.feature_columns.begin();
    for (const auto& column : schema.columns) {
      if (!column.is_used()) continue;
      const std::string& cell = content.cells[*index++];
      if (column.kind == ColumnKind::text) lines.append(lines.empty() ? "" : "\n").append(cell);
    }
    return lines;
  }

  /// A tokenizer splits the words of an unfamiliar language or jargon into many tokens, and the
  /// encoder then knows less than the words' own statistics. English has about 1.3 tokens per word.
  static float choose_topic_share(const Embedder& embedder, const Schema& schema,
                                  const RawRows& raw) {
    const Index sample_count = std::min<Index>(raw.rows, 200);
    Tokenizer tokenizer;
    Index token_count = 0;
    Index word_count = 0;
    for (Index i = 0; i < sample_count; ++i) {
      const auto content = read_text(schema, raw.source, i * raw.rows / sample_count);
      token_count += embedder.count_tokens(content);
      tokenizer.split_words(content, [&](std::string_view /*word*/) { ++word_count; });
    }
    const float tokens_per_word = float(token_count) / float(std::max<Index>(word_count, 1));
    return std::lerp(0.2F, 0.55F, std::clamp(tokens_per_word - 1.4F, 0.0F, 1.0F));
  }

  Matrix<float> embed(const Embedder& embedder, const Plan& plan, RawRows& raw,
                      const Rows<float>& coded, const std::optional<ImageShape>& shape) const {
    if (!raw.image_files.empty()) return embedder.embed_image_files(raw.image_files);
    if (encoder.modality == Modality::text) {
      return embedder.embed_texts(
          raw.rows, [&](Index row) { return read_text(plan.schema, raw.source, row); });
    }
    raw.source.pixels = coded;
    return add_path_context(raw.path, [&] {
      return embedder.embed_pixels(join_weighted<float>({{coded, has_unit_pixels_ ? 255 : 1}}),
                                   shape.value());
    });
  }

  /// The weights are shares of a row's squared length, in which a table's other columns have about
  /// 1 each. docs/results.md says how they were chosen.
  Rows<float> join_parts(const Plan& plan, const Rows<float>& embeddings,
                         const Rows<float>& coded) const {
    constexpr float text_weight = 4;
    std::vector<std::pair<Rows<float>, float>> parts{{embeddings, 1}};
    const bool is_scaled = count_topics(plan) > 0;
    if (is_scaled) {
      parts = {
          {embedding_scaler_.apply(embeddings), std::sqrt(text_weight * (1 - topic_share_))},
          {topic_scaler_.apply(get_topics(plan, coded)), std::sqrt(text_weight * topic_share_)}};
    }
    if (const Index count = count_other_columns(plan); count > 0) {
      parts.emplace_back(select_columns(is_scaled ? plan.scale_columns(coded) : coded, {0, count}),
                         1);
    }
    return parts.size() == 1 ? embeddings : Rows<float>(materialize(join_weighted(parts)));
  }

  bool has_unit_pixels_ = false;  // whether arrays of pixels range from 0 to 1
  float topic_share_ = 0;
  Spherize embedding_scaler_;
  Spherize topic_scaler_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
