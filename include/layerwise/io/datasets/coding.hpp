#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "layerwise/io/datasets/dataset.hpp"
#include "layerwise/io/datasets/embedder.hpp"
#include "layerwise/io/labels/label_sources.hpp"
#include "layerwise/io/models/save.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {
class EmbeddingColumns;
class Plan;
struct LabelStore;
}  // namespace detail::io

/// The type of the features that a Coding gives.
enum class Content {
  numbers,    // those of the files, which may be of any kind
  table,      // coded columns of several kinds
  words,      // sparse counts
  pictures,   // images
  embeddings  // from a pretrained encoder
};

/// What a Coding makes of a pretrained encoder's embeddings.
enum class EmbeddingMode {
  combined,  // for text, they are scaled, and followed by topics of the words
  raw        // they are unchanged
};

/// Learns an encoding of files and directories as numeric rows, and applies it to later ones.
/// Copies are cheap.
class Coding {
 public:
  Coding() = default;

  /// With an `embedder`, which may be null, a row is the embedding of its text or image, followed
  /// by a table's other columns. `fit` and `read` then throw FileError for other input.
  explicit Coding(std::shared_ptr<const Embedder> embedder,
                  EmbeddingMode mode = EmbeddingMode::combined)
      : embedder_(std::move(embedder)), embedding_mode_(mode) {}

  /// Returns the pretrained encoder that it was fitted with, if any.
  LAYERWISE_ONCE std::optional<EncoderIdentity> get_encoder_identity() const;

  /// Gives a loaded Coding its encoder, which `read` needs; see `reopen_encoder`. Throws FileError
  /// if that has another hash, and InvalidInput if it was fitted without one.
  LAYERWISE_ONCE void attach_encoder(std::shared_ptr<const Embedder> embedder);

  /// Learns from all of `paths`, and gives a Dataset for each. The first table sets the columns.
  LAYERWISE_ONCE std::vector<Dataset> fit(const std::vector<std::filesystem::path>& paths,
                                          const ReadOptions& options = {});

  /// Reads a file or a directory with the encoding learned at `fit`. Classes keep their ids.
  LAYERWISE_ONCE Dataset read(const std::filesystem::path& path,
                              const ReadOptions& options = {}) const;

  /// Sets `data.labels` to those in the file `path`, joined on a key or else in order, and learns
  /// the names of its classes. If `path` is the data's own, it keeps the labels that it has.
  LAYERWISE_ONCE void read_labels(Dataset& data, const std::filesystem::path& path,
                                  const ReadOptions& options = {});

  /// One round of labelling. Merges the labels that the Coding holds, the data's own and those of
  /// `sources`, keeps the result, and sets `data.labels` to it. Conflicts go to `data.notes`.
  /// Throws FileError for a label that cannot be attached to one row, and then changes nothing.
  LAYERWISE_ONCE LabelUpdate update_labels(Dataset& data, const LabelSources& sources,
                                           const ReadOptions& options = {});

  /// As `update_labels`, with one file, or none if `path` is empty.
  LAYERWISE_ONCE LabelUpdate add_labels(Dataset& data, const std::filesystem::path& path,
                                        const ReadOptions& options = {});

  /// Remembers that these rows were suggested. Those that the next round leaves without a label are
  /// its `skipped_rows`.
  LAYERWISE_ONCE void record_suggestions(const Dataset& data, const std::vector<Index>& rows);

  /// Whether it holds, or has replaced or withdrawn, each label that `other` holds.
  LAYERWISE_ONCE bool has_labels_of(const Coding& other) const;

  /// The `features` that a model gave for `rows`. If those are of a mixed table, its scaled columns
  /// are put after them: a model without labels drops a category that goes with no measurement.
  LAYERWISE_ONCE Rows<float> with_columns(const Rows<float>& features,
                                          const Rows<float>& rows) const;

  bool fitted() const { return plan_ != nullptr; }
  LAYERWISE_ONCE Content content() const;
  LAYERWISE_ONCE std::optional<ImageShape> image() const;
  LAYERWISE_ONCE std::vector<std::string> feature_names() const;

  /// The number of trailing columns that encode a mixed table's text, for `RecipeOptions`.
  LAYERWISE_ONCE Index get_topic_count() const;

  const std::vector<std::string>& class_names() const { return class_names_; }

  /// Returns one line per column, which describes its encoding.
  LAYERWISE_ONCE std::string summary() const;

  /// Lists the fields, so that a custom model can save a Coding as one of its parts.
  LAYERWISE_ONCE void describe(Fields& fields);

  /// What `reading_for` needs, where the rows are the files' own numbers.
  LAYERWISE_ONCE Columns columns() const;

  /// The Coding that was saved with a model. For a model without one, it reads plain numbers.
  static Coding load(const std::filesystem::path& path) { return load_beside(path, "", nullptr); }

  /// As above, and loads `model` from the same file, which is then checked only once. A failure
  /// leaves `model` as it was.
  template <Saveable Model>
    requires std::copyable<Model>
  static Coding load(const std::filesystem::path& path, Model& model) {
    Model loaded = model;
    Coding coding =
        load_beside(path, model.name(), [&](Fields& fields) { loaded.describe_all(fields); });
    model = std::move(loaded);
    return coding;
  }

 private:
  LAYERWISE_ONCE static Coding load_beside(const std::filesystem::path& path,
                                           const std::string& model_name,
                                           const detail::io::Describe& describe_model);
  LAYERWISE_ONCE const detail::io::Plan& plan() const;
  LAYERWISE_ONCE detail::io::LabelStore copy_label_store() const;

  std::shared_ptr<detail::io::Plan> plan_;                   // immutable once built
  std::shared_ptr<detail::io::LabelStore> label_store_;      // likewise; null before any round
  std::shared_ptr<detail::io::EmbeddingColumns> embedding_;  // likewise; null without an encoder
  std::shared_ptr<const Embedder> embedder_;
  EmbeddingMode embedding_mode_ = EmbeddingMode::combined;
  std::vector<std::string> class_names_;
  bool takes_flat_rows_ = true;
};

/// Saves a model with the Coding of its input. `load` gives the one, and `Coding::load` the other.
template <Saveable Model>
void save(const Model& model, const std::filesystem::path& path, Coding coding) {
  const Columns columns = coding.columns();
  const auto describe = [&](Fields& fields) {
    const_cast<Model&>(model).describe_all(fields);
    fields.part(detail::io::coding_group, coding);
  };
  detail::io::save_model(path, model.name(), describe, &columns);
}

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/io/datasets/coding.ipp"
#endif
