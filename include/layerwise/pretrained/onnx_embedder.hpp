#pragma once

#include <optional>

#include "layerwise/pretrained/embedding_task.hpp"
#include "layerwise/pretrained/image_pipeline.hpp"
#include "layerwise/pretrained/text_pipeline.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// The Embedder of a model's directory, on ONNX Runtime.
class OnnxEmbedder : public Embedder {
 public:
  // Loads the model and runs it once, which validates it and gives its width.
  OnnxEmbedder(ModelFiles files, EncoderSettings settings)
      : files_(std::move(files)), settings_(std::move(settings)) {
    const LoadedModel& model = load_model();
    Embedding probe;
    if (model.text) {
      probe = model.text->embed(std::array{model.text->tokenize("a")})[0];
    } else {
      constexpr float grey = 128;
      probe = model.image->embed(make_image(&grey, {1, 1, 1}));
    }
    identity_ = {files_.get_directory(), files_.is_fast(), files_.compute_hash(),
                 model.text ? Modality::text : Modality::image, std::ssize(probe)};
  }

  OnnxEmbedder(ModelFiles files, EncoderSettings settings, EncoderIdentity expected)
      : files_(std::move(files)), settings_(std::move(settings)), identity_(std::move(expected)) {
    identity_.directory = files_.get_directory();
    identity_.check_hash(identity_.directory, files_.compute_hash());
  }

  const EncoderIdentity& get_identity() const override { return identity_; }

  Matrix<float> embed_texts(Index row_count,
                            FunctionRef<std::string(Index)> read_text) const override {
    constexpr Index max_sorted_rows = 16'384;  // bounds the memory for token ids
    identity_.check_modality(Modality::text);
    EmbeddingTask task(identity_, settings_, row_count,
                       [&](Index row) { return ContentHash::compute(read_text(row)); });
    const auto pending = task.get_pending_rows();
    for_each_chunk({0, std::ssize(pending)}, max_sorted_rows, [&](Range chunk) {
      embed_by_length(pending.subspan(chunk.begin, chunk.size()), read_text, task);
    });
    return task.finish();
  }

  Index count_tokens(std::string_view content) const override {
    identity_.check_modality(Modality::text);
    return std::ssize(load_model().text.value().tokenize(content));
  }

  Matrix<float> embed_image_files(std::span<const Path> files) const override {
    identity_.check_modality(Modality::image);
    EmbeddingTask task(identity_, settings_, std::ssize(files), [&](Index row) {
      return visit_image_file(files[row], [](auto bytes) { return ContentHash::compute(bytes); });
    });
    const auto pending = task.get_pending_rows();
    run_jobs(std::ssize(pending), [&](Index index) {
      const io::Resizer smallest({1, 1, 1});
      io::Image image;
      visit_image_file(files[pending[index]],
                       [&](auto bytes) { io::decode_image(bytes, image, &smallest); });
    });
    run_jobs(std::ssize(pending), [&](Index index) {
      const Index row = pending[index];
      const ImagePipeline& pipeline = load_model().image.value();
      task.set_row(row, visit_image_file(files[row], [&](std::string_view bytes) {
                     if (ContentHash::compute(bytes) != task.get_hash(row))
                       throw_file_error({"changed while it was being encoded"});
                     return pipeline.embed_file(bytes);
                   }));
    });
    return task.finish();
  }

  Matrix<float> embed_pixels(const Rows<float>& pixels, ImageShape shape) const override {
    identity_.check_modality(Modality::image);
    shape.check_columns(pixels.cols());
    if (shape.channels != 1 && shape.channels != 3) {
      throw InvalidInput("the images have ", shape.channels, " channels; allowed: 1 or 3");
    }
    const auto read_image = [&](Index row) {
      Buffer<float> scratch;
      return make_image(pixels.block(Range{row, row + 1}, scratch).data, shape);
    };
    const auto seed = ContentHash::compute(text(shape)).low;
    EmbeddingTask task(identity_, settings_, pixels.rows(), [&](Index row) {
      const auto samples = read_image(row).samples;
      return ContentHash::compute({reinterpret_cast<const char*>(samples.data()), samples.size()},
                                  seed);
    });
    const auto pending = task.get_pending_rows();
    run_jobs(std::ssize(pending), [&](Index index) {
      task.set_row(pending[index], load_model().image.value().embed(read_image(pending[index])));
    });
    return task.finish();
  }

 private:
  struct LoadedModel {
    OnnxSession session;
    std::optional<TextPipeline> text;
    std::optional<ImagePipeline> image;

    explicit LoadedModel(const ModelFiles& files) : session(files.get_graph_path()) {
      if (session.has_input("input_ids")) {
        text.emplace(files, session);
      } else {
        image.emplace(files, session);
      }
    }
  };

  const LoadedModel& load_model() const {
    const std::scoped_lock lock(mutex_);
    return model_ ? *model_ : model_.emplace(files_);
  }

  template <std::invocable<std::string_view> Visit>
  static std::invoke_result_t<Visit, std::string_view> visit_image_file(const Path& path,
                                                                        const Visit& visit) {
    return io::add_path_context(path, [&] {
      const io::InputFile file(path);
      if (file.size() > io::max_image_bytes) {
        throw_file_error({"has ", file.size(), " bytes; allowed: at most ", io::max_image_bytes});
      }
      std::string bytes(file.size(), '\0');
      file.read_at(0, bytes.data(), file.size());
      return visit(std::string_view(bytes));
    });
  }

  // Converts planar values from 0 to 255 to an 8-bit image.
  static io::Image make_image(const float* planes, ImageShape shape) {
    io::Image image;
    image.set_header(shape.height, shape.width, shape.channels);
    unsigned char* samples = image.allocate_samples(shape.channels);
    const Index area = shape.height * shape.width;
    for (Index i = 0; i < shape.size(); ++i) {
      const float value = std::rint(planes[i]);
      if (!(value >= 0 && value <= 255)) {
        throw InvalidInput("a pixel has the value ", planes[i], "; an encoder needs 0 to 255");
      }
      samples[i % area * shape.channels + i / area] = static_cast<unsigned char>(value);
    }
    return image;
  }

  // Embeds `rows` in batches of equal token count, the longest first.
  void embed_by_length(std::span<const Index> rows, FunctionRef<std::string(Index)> read_text,
                       EmbeddingTask& task) const {
    const TextPipeline& pipeline = load_model().text.value();
    std::vector<std::pair<TokenIds, Index>> texts(rows.size());
    run_jobs(std::ssize(rows),
             [&](Index i) { texts[i] = {pipeline.tokenize(read_text(rows[i])), rows[i]}; });
    std::ranges::stable_sort(texts, std::greater(), [](auto& item) { return item.first.size(); });
    // A quantised graph scales its activations per batch, so its rows would affect each other.
    const Index max_batch_tokens = identity_.fast ? 0 : 384;
    std::vector<Range> batches;
    for (Index i = 0; i < std::ssize(texts); ++i) {
      const Index length = std::ssize(texts[i].first);
      const bool extends_batch = i > 0 && std::ssize(texts[i - 1].first) == length &&
                                 (batches.back().size() + 1) * (length + 2) <= max_batch_tokens;
      if (!extends_batch) batches.push_back({i, i});
      ++batches.back().end;
    }
    run_jobs(std::ssize(batches), [&](Index index) {
      const auto batch = std::span(texts).subspan(batches[index].begin, batches[index].size());
      std::vector<TokenIds> ids;
      for (auto& item : batch) ids.push_back(std::move(item.first));
      const auto embeddings = pipeline.embed(ids);
      for (std::size_t i = 0; i < batch.size(); ++i) {
        task.set_row(batch[i].second, embeddings[i], pipeline.needs_chunks(ids[i]));
      }
    });
  }

  ModelFiles files_;
  EncoderSettings settings_;
  EncoderIdentity identity_;
  mutable std::mutex mutex_;
  mutable std::optional<LoadedModel> model_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
