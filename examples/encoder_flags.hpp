#pragma once

#include <CLI/CLI.hpp>
#include <chrono>
#include <iostream>
#include <layerwise/datasets.hpp>
#include <string>

#include "encoders/load_encoder.hpp"

/// Prints an encoder's progress to standard error every few seconds, and at the end.
class EncoderProgressPrinter {
 public:
  void operator()(const layerwise::EncoderProgress& progress) {
    const auto now = std::chrono::steady_clock::now();
    const bool is_finished = progress.finished_count == progress.row_count;
    if (!is_finished && now - last_print_ < std::chrono::seconds(5)) return;
    last_print_ = now;
    std::cerr << "Encoded " << progress.finished_count << " of " << progress.row_count << " rows\n";
    if (!is_finished || progress.chunked_count == 0) return;
    std::cerr << "Texts over the encoder's maximum length, which were encoded in chunks: "
              << progress.chunked_count << '\n';
  }

 private:
  std::chrono::steady_clock::time_point last_print_{};
};

/// The flags for the pretrained encoder and the cache, which `label` and `transfer` share.
struct EncoderArguments {
  static constexpr std::uintmax_t mebibyte = std::uintmax_t{1} << 20U;

  std::string directory;
  bool is_fast = false;
  bool uses_cache = true;
  std::uintmax_t max_cache_mebibytes = layerwise::CacheDirectory::default_max_bytes / mebibyte;

  void declare(CLI::App& program) {
    auto& app = *program.add_option_group("Pretrained encoders and the cache");
    auto* encoder = app.add_option(
        "--encoder", directory,
        "The directory of a pretrained model for the text or the images. Under examples/run, also "
        "a name on the Hugging Face hub. With --model, the encoder's new location");
    app.add_flag("--fast-encoder", is_fast, "Uses its quantised or low-resolution variant")
        ->needs(encoder);
    app.add_flag_callback(
        "--no-cache", [this] { uses_cache = false; },
        "Keeps no features or embeddings in ~/.cache/layerwise/features");
    app.add_option("--cache-limit", max_cache_mebibytes, "The cache's maximum size in MiB")
        ->check(CLI::Range(1, 1 << 30))
        ->capture_default_str();
    const auto clear_cache = [] {
      std::cout << "deleted files: " << layerwise::CacheDirectory().clear() << '\n';
      throw CLI::Success();
    };
    app.add_flag_callback("--clear-cache", clear_cache, "Empties the cache, and exits")
        ->trigger_on_parse();
  }

  layerwise::CacheDirectory make_cache() const {
    return layerwise::CacheDirectory(
        uses_cache ? layerwise::CacheDirectory::find_default_directory() : "",
        max_cache_mebibytes * mebibyte);
  }

  /// Returns an unfitted Coding for the recipe `recipe`, with the encoder if one is named.
  layerwise::Coding make_coding(const std::string& recipe) const {
    using layerwise::EmbeddingMode;
    if (directory.empty()) return {};
    return layerwise::Coding(load_encoder({directory, is_fast}, make_settings()),
                             recipe == "none" ? EmbeddingMode::raw : EmbeddingMode::combined);
  }

  /// Gives a loaded `coding` the encoder that it names, if any.
  void attach_encoder(layerwise::Coding& coding) const {
    auto identity = coding.get_encoder_identity();
    if (!identity && directory.empty()) return;
    if (!identity || (is_fast && !identity->fast)) {
      throw layerwise::InvalidOption("the model was trained without ",
                                     identity ? "--fast-encoder" : "--encoder",
                                     "; omit that flag, or train a new model");
    }
    if (!directory.empty()) identity->directory = directory;
    coding.attach_encoder(load_encoder(*identity, make_settings()));
  }

 private:
  layerwise::EncoderSettings make_settings() const {
    return {make_cache(), EncoderProgressPrinter()};
  }
};
