#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "layerwise/core/function_ref.hpp"
#include "layerwise/core/image_shape.hpp"
#include "layerwise/core/rows.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The type of input that a pretrained encoder takes.
enum class Modality { text, image };

/// What a saved model records of its pretrained encoder, in place of the weights.
struct EncoderIdentity {
  std::string directory;  // absolute
  bool fast = false;      // whether it is the directory's fast variant
  std::string hash{};     // of the graph and the configuration files, in hexadecimal
  Modality modality = Modality::text;
  Index width = 0;  // of an embedding

  void describe(Fields& fields) {
    fields.learned("directory", directory);
    fields.learned("fast", fast);
    fields.learned("hash", hash);
    fields.choice("modality", modality, {"text", "image"});
    fields.learned("width", width, any_width);
  }

  /// Throws FileError unless `actual_hash`, of the encoder in `actual_directory`, equals `hash`.
  void check_hash(const std::string& actual_directory, const std::string& actual_hash) const {
    if (actual_hash == hash) return;
    throw FileError(actual_directory,
                    ": is not the encoder that the model was trained with: ", "expected the hash ",
                    hash, ", got ", actual_hash);
  }

  /// Throws InvalidInput unless the encoder takes input of the `given` modality.
  void check_modality(Modality given) const {
    if (given == modality) return;
    throw InvalidInput("the encoder ", directory,
                       modality == Modality::text ? " takes text, but the input is images"
                                                  : " takes images, but the input is text");
  }
};

/// The interface through which a Coding uses a pretrained encoder; `open_encoder` returns one.
/// Its functions are thread-safe, and throw InvalidInput if the encoder has the other modality.
/// Embeddings are a matrix of shape (rows, width).
class Embedder {
 public:
  Embedder() = default;
  Embedder(const Embedder&) = delete;
  Embedder& operator=(const Embedder&) = delete;
  virtual ~Embedder() = default;

  virtual const EncoderIdentity& get_identity() const = 0;

  /// `read_text(row)` returns UTF-8 text, and is called concurrently.
  virtual Matrix<float> embed_texts(Index row_count,
                                    FunctionRef<std::string(Index)> read_text) const = 0;

  /// Returns the number of tokens of the UTF-8 text `content`, without the special ones.
  virtual Index count_tokens(std::string_view content) const = 0;

  /// Throws FileError, before any file is encoded, if one cannot be decoded.
  virtual Matrix<float> embed_image_files(std::span<const std::filesystem::path> files) const = 0;

  /// Each row of `pixels` is an image of `shape`, with 1 or 3 channels and values from 0 to 255.
  /// Throws InvalidInput otherwise.
  virtual Matrix<float> embed_pixels(const Rows<float>& pixels, ImageShape shape) const = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI
