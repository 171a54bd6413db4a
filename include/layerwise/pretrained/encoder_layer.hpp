#pragma once

#include <optional>
#include <string>
#include <vector>

#include "layerwise/model/base.hpp"
#include "layerwise/pretrained/open_encoder.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::pretrained {

// A string row is sparse. Column 0 holds 1 + its Modality, and column 1 + i holds 1 + its byte i.
template <std::ranges::input_range Strings>
SparseMatrix pack_strings(const Strings& strings, Modality modality) {
  SparseBuilder<float> builder;
  for (const auto& item : strings) {
    const std::string& string = item;
    Index column = 0;
    builder.add(column, 1 + float(modality));
    for (const unsigned char byte : string) builder.add(++column, 1 + float(byte));
    builder.end_row();
  }
  return std::move(builder).finish(max_width);
}

inline std::string unpack_string(SparseRow<float> row) {
  std::string string;
  for (Index i = 1; i < row.size; ++i)
    string += char(int(std::clamp(row.values[i] - 1, 0.F, 255.F)));
  return string;
}

}  // namespace detail::pretrained

/// Returns the input of a PretrainedEncoder for UTF-8 `texts`, one row each.
inline SparseMatrix make_text_rows(const std::vector<std::string>& texts) {
  return detail::pretrained::pack_strings(texts, Modality::text);
}

/// Returns the input of a PretrainedEncoder for image `files`, one row each. The rows hold only the
/// paths, and each file is decoded when it is encoded.
inline SparseMatrix make_image_rows(const std::vector<std::filesystem::path>& files) {
  return detail::pretrained::pack_strings(files, Modality::image);
}

struct PretrainedEncoderOptions {
  std::string directory{};            // see `open_encoder`
  std::optional<ImageShape> image{};  // set it if the rows are pixels, from 0 to 255
  bool fast = false;                  // selects the quantised or low-resolution variant

  void describe(Fields& fields) {
    fields.option("directory", directory);
    if (fields.has("image.channels", image.has_value())) {
      fields.part("image", image ? *image : image.emplace());
    } else if (fields.loads()) {
      image.reset();
    }
    fields.option("fast", fast);
  }
};

/// A frozen pretrained network that maps each text or image to its embedding. Its input comes from
/// `make_text_rows` or `make_image_rows`, or is pixels. `fit` opens the encoder and learns nothing;
/// it throws as `open_encoder` does, and InvalidInput for input of the other modality. A saved
/// layer names the encoder by path and hash, and loading throws FileError if it has changed.
class PretrainedEncoder : public LayerWithOptions<PretrainedEncoder, PretrainedEncoderOptions> {
 public:
  PretrainedEncoder() = default;

  /// `settings` are not saved.
  explicit PretrainedEncoder(const Options& options, EncoderSettings settings = {})
      : LayerWithOptions(options), settings_(std::move(settings)) {}

  static std::string name() { return "PretrainedEncoder"; }
  Index outputs() const { return embedder_ ? embedder_->get_identity().width : 0; }

  void learn(const Rows<float>& x) {
    const Modality modality = get_modality(x);
    embedder_ = open_encoder(options().directory, options().fast, settings_);
    embedder_->get_identity().check_modality(modality);
  }

  /// Embeds all of `x` at once, so that texts can be batched by length and the cache is read once.
  Rows<float> apply(const Rows<float>& x) const {
    check_width(x);
    Rows<float> embeddings(embed(x));
    embeddings.copy_sets(x);
    return embeddings;
  }

  void encode(Block<const float> in, Block<float> out) const {
    const auto embeddings = embed(Rows<float>(in));
    detail::copy(block_of(embeddings), out);
  }

  void describe(Fields& fields) {
    auto identity = fields.loads() ? EncoderIdentity{} : embedder_->get_identity();
    fields.part("encoder", identity);
    if (fields.loads()) embedder_ = reopen_encoder(identity, settings_);
  }

 private:
  Modality get_modality(const Rows<float>& x) const {
    if (options().image) {
      options().image->check_columns(x.cols());
      return Modality::image;
    }
    const auto get_tag = [&](Index r) {
      const auto row = x.sparse().row(r);
      return row.size > 0 && row.columns[0] == 0 ? row.values[0] : 0;
    };
    bool is_valid = x.is_sparse() && x.cols() == max_width && (get_tag(0) == 1 || get_tag(0) == 2);
    for (Index r = 1; is_valid && r < x.rows(); ++r) is_valid = get_tag(r) == get_tag(0);
    if (is_valid) return get_tag(0) == 1 ? Modality::text : Modality::image;
    throw InvalidInput(name(), ": the input must come from make_text_rows or from ",
                       "make_image_rows, unless the option `image` gives the shape of its pixels");
  }

  Matrix<float> embed(const Rows<float>& x) const {
    const Modality modality = get_modality(x);
    if (options().image) return embedder_->embed_pixels(x, *options().image);
    const auto read_string = [&](Index row) {
      return detail::pretrained::unpack_string(x.sparse().row(row));
    };
    if (modality == Modality::text) return embedder_->embed_texts(x.rows(), read_string);
    std::vector<std::filesystem::path> files;
    for (Index row = 0; row < x.rows(); ++row) files.emplace_back(read_string(row));
    return embedder_->embed_image_files(files);
  }

  EncoderSettings settings_;
  std::shared_ptr<const Embedder> embedder_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
