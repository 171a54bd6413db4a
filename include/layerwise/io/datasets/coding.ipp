#pragma once

#include "layerwise/io/datasets/coding.hpp"
#include "layerwise/io/datasets/embedding_columns.hpp"
#include "layerwise/io/datasets/plan.hpp"
#include "layerwise/io/datasets/raw_reader.hpp"
#include "layerwise/io/labels/coding_labels.ipp"
#include "layerwise/io/models/loader.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

inline Dataset dataset_of(RawRows& raw, const Rows<float>& rows, const ReadOptions& options,
                          const Names& known_classes, Names& class_names) {
  // Dense numbers were checked when their missing values were counted.
  const bool is_checked =
      !rows.is_sparse() && raw.missing_counts.empty() && rows.rows() * rows.cols() > 0;
  if (!is_checked) check_rows(rows, raw.path.native());
  Dataset data{raw.path, rows, std::move(raw.ids)};
  data.source = std::move(raw.source);
  set_own_labels(data, raw, options, known_classes, class_names);
  data.class_names = class_names;
  add_notes(data, raw.path, raw.notes);
  return data;
}

/// Formats the column count of each type, for messages.
inline std::string describe_content_types(Index numbers, std::size_t categories, std::size_t dates,
                                          bool has_text) {
  std::string parts;
  const auto add = [&](Index count, const std::string& part) {
    if (count > 0) parts += text(parts.empty() ? "" : ", ", part);
  };
  add(numbers, "numbers");
  add(Index(categories), counted(Index(categories), "column") + " of categories");
  add(Index(dates), counted(Index(dates), "column") + " of dates");
  add(Index(has_text), "text");
  return parts;
}

inline std::string describe_content_types(const RawRows& raw) {
  return describe_content_types(raw.numbers->cols(), raw.categories.size(), raw.dates.size(),
                                !raw.words.empty());
}

inline void check_content_types(const RawRows& raw, const std::string& expected) {
  if (describe_content_types(raw) == expected) return;
  throw_file_error({raw.path.native(), ": holds ", describe_content_types(raw),
                    "; the rows that it must match hold ", expected});
}

}  // namespace detail::io

LAYERWISE_ONCE std::vector<Dataset> Coding::fit(const std::vector<std::filesystem::path>& paths,
                                                const ReadOptions& options) {
  namespace io = detail::io;
  if (paths.empty()) throw InvalidInput("Coding: there are no files to learn from");
  io::RawReader reader(options, {}, io::RawReader::Expected::anything);
  reader.decodes_images = !embedder_;
  std::vector<io::RawRows> sets;
  std::vector<std::size_t> set_of;  // a path that comes twice is read once
  for (const auto& path : paths) {
    const auto has_path = [&](const auto& set) { return set.path == path; };
    set_of.push_back(std::find_if(sets.begin(), sets.end(), has_path) - sets.begin());
    if (set_of.back() < sets.size()) continue;
    sets.push_back(reader.read(path));
    if (sets.back().rows == 0) io::throw_file_error({path.native(), ": has no rows"});
    io::check_content_types(sets.back(), io::describe_content_types(sets[0]));
  }
  const Columns columns = reader.finish(sets, false);
  Coding learned(embedder_, embedding_mode_);
  learned.plan_ = std::make_shared<io::Plan>();
  learned.plan_->schema = reader.schema;
  learned.plan_->image = columns.image;
  learned.plan_->exact = columns.exact;
  if (embedder_) {
    auto& embedding = *(learned.embedding_ = std::make_shared<io::EmbeddingColumns>());
    embedding.encoder = embedder_->get_identity();
    for (const auto& set : sets) embedding.check_input(set, columns.image.has_value());
    learned.plan_->embedded_topic_count =
        embedding_mode_ == EmbeddingMode::raw ? 0 : io::EmbeddingColumns::max_topic_count;
  }
  auto rows = learned.plan_->learn(sets);
  if (embedder_) rows = learned.embedding_->learn(*embedder_, *learned.plan_, sets, rows);

  std::vector<Dataset> all;
  for (const auto s : set_of) {
    const std::size_t first = std::find(set_of.begin(), set_of.end(), s) - set_of.begin();
    all.push_back(first < all.size()
                      ? all[first]
                      : io::dataset_of(sets[s], rows[s], options, {}, learned.class_names_));
    if (first + 1 < all.size()) all.back().notes.clear();
  }
  for (auto& data : all) data.class_names = learned.class_names_;
  *this = std::move(learned);
  return all;
}

LAYERWISE_ONCE Dataset Coding::read(const std::filesystem::path& path,
                                    const ReadOptions& options) const {
  namespace io = detail::io;
  using Expected = io::RawReader::Expected;
  const io::Plan& known = plan();
  if (embedding_ && !embedder_) {
    throw NotFitted("Coding needs the encoder ", embedding_->encoder.directory,
                    ": call attach_encoder first");
  }
  const bool embeds_images = embedding_ && embedding_->encoder.modality == Modality::image;
  auto matched = label_store_ ? label_store_->complete_options(options) : options;
  matched.exact = options.exact || known.exact;
  if (known.image) matched.image = known.image;
  if (embeds_images) matched.file_kind = FileKind::image;
  if (!matched.image && takes_flat_rows_ && !matched.channels_last) matched.channels_last = false;
  if (known.numbers.width > 0) matched.columns = known.numbers.width;
  if (known.numbers.width == 0 && !known.is_plain()) matched.columns.reset();

  const auto expected = known.is_words()               ? Expected::words
                        : known.schema.columns.empty() ? Expected::numbers
                                                       : Expected::anything;
  io::RawReader reader(matched, known.schema, expected);
  reader.parses_markup = known.parses_markup;
  reader.decodes_images = !embedding_;
  std::vector<io::RawRows> sets;
  sets.push_back(reader.read(path));
  const auto shape = reader.finish(sets, true).image;
  if (embedding_) embedding_->check_input(sets[0], shape.has_value());
  if (sets[0].image_files.empty()) {
    io::check_content_types(sets[0],
                            io::describe_content_types(known.is_plain() ? 1 : known.numbers.width,
                                                       known.categories.size(), known.dates.size(),
                                                       known.words.has_value()));
    io::add_path_context(path, [&] { io::check_width(sets[0].numbers->cols(), matched); });
  }
  auto rows = known.code(sets[0]);
  if (embedding_) rows = embedding_->code(*embedder_, known, sets[0], rows, shape);
  auto names = class_names_;
  const auto known_classes = label_store_ ? label_store_->list_classes(names) : io::Names();
  return io::dataset_of(sets[0], rows, matched, known_classes, names);
}

LAYERWISE_ONCE const detail::io::Plan& Coding::plan() const {
  if (!plan_) throw NotFitted("Coding is not fitted: call fit first");
  return *plan_;
}

LAYERWISE_ONCE std::optional<EncoderIdentity> Coding::get_encoder_identity() const {
  return embedding_ ? std::optional(embedding_->encoder) : std::nullopt;
}

LAYERWISE_ONCE void Coding::attach_encoder(std::shared_ptr<const Embedder> embedder) {
  if (!embedding_) throw InvalidInput("the model was trained without an encoder");
  if (!embedder) throw InvalidInput("Coding: the embedder is null");
  const EncoderIdentity& identity = embedder->get_identity();
  embedding_->encoder.check_hash(identity.directory, identity.hash);
  embedding_ = std::make_shared<detail::io::EmbeddingColumns>(*embedding_);
  embedding_->encoder = identity;  // it may have moved
  embedder_ = std::move(embedder);
}

LAYERWISE_ONCE Content Coding::content() const {
  if (embedding_) return Content::embeddings;
  if (plan().image) return Content::pictures;
  if (plan().is_words()) return Content::words;
  return plan().is_mixed() ? Content::table : Content::numbers;
}

LAYERWISE_ONCE Rows<float> Coding::with_columns(const Rows<float>& features,
                                                const Rows<float>& rows) const {
  if (features.rows() != rows.rows()) {
    throw InvalidInput("there are ", features.rows(), " rows of features for ", rows.rows(),
                       " rows");
  }
  if (!plan().is_mixed() || embedding_) return features;
  return detail::join_weighted<float>({{features, 1}, {plan().scale_columns(rows), 1}});
}

LAYERWISE_ONCE std::optional<ImageShape> Coding::image() const { return plan().image; }

LAYERWISE_ONCE std::vector<std::string> Coding::feature_names() const {
  return embedding_ ? embedding_->list_feature_names(plan()) : plan().feature_names();
}

LAYERWISE_ONCE Index Coding::get_topic_count() const {
  return content() == Content::table && plan().words ? plan().words->topics() : 0;
}

LAYERWISE_ONCE std::string Coding::summary() const {
  const auto lines = plan().summary();
  return embedding_ ? text(lines, lines.empty() ? "" : "\n", embedding_->summary()) : lines;
}

LAYERWISE_ONCE Columns Coding::columns() const {
  return {plan().schema.get_required_names(), plan().image, plan().exact};
}

LAYERWISE_ONCE void Coding::describe(Fields& fields) {
  if (!fields.has("plain", fitted())) return;
  if (fields.loads()) *this = Coding();
  if (fields.loads()) plan_ = std::make_shared<detail::io::Plan>();
  plan_->describe(fields);
  if (fields.has("encoder.hash", embedding_ != nullptr)) {
    if (fields.loads()) embedding_ = std::make_shared<detail::io::EmbeddingColumns>();
    if (fields.loads()) plan_->embedded_topic_count = 0;
    fields.part("encoder", *embedding_);
  }
  fields.learned("takes_flat_rows", takes_flat_rows_);
  detail::io::describe_words(fields, "class_names", class_names_);
  if (!fields.has("labels.records_count", label_store_ != nullptr)) return;
  if (fields.loads()) label_store_ = std::make_shared<detail::io::LabelStore>();
  fields.group("labels", [&] { label_store_->describe(fields, std::ssize(class_names_)); });
}

LAYERWISE_ONCE Coding Coding::load_beside(const std::filesystem::path& path,
                                          const std::string& model_name,
                                          const detail::io::Describe& describe_model) {
  namespace io = detail::io;
  return io::add_path_context(path, [&] {
    io::ModelLoader loader(path);
    if (describe_model) loader.load(model_name, describe_model);
    Coding coding;
    loader.part(io::coding_group, coding);
    if (coding.fitted()) return coding;
    const Columns columns = loader.columns().value_or(Columns{});
    coding.plan_ = std::make_shared<io::Plan>();
    for (const auto& name : columns.names) coding.plan_->schema.columns.push_back({name});
    coding.plan_->numbers.width = std::ssize(columns.names);
    coding.plan_->image = columns.image;
    coding.plan_->exact = columns.exact;
    coding.takes_flat_rows_ = loader.takes_flat_rows();
    return coding;
  });
}

}  // namespace layerwise::inline LAYERWISE_ABI
