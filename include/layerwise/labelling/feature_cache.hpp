#pragma once

#include <filesystem>

#include "layerwise/io/cache_directory.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/kernels/stats/hash.hpp"
#include "layerwise/labelling/labeller.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Keeps the features that Labellers have computed in a CacheDirectory. A saved model holds no
/// rows, so without it each round on a loaded model would compute them again.
class FeatureCache : public CacheDirectory {
 public:
  /// Smaller inputs are quick to encode, and larger ones would take too much memory.
  static constexpr Index min_rows = 1000;
  static constexpr Index max_rows = detail::labelling::max_cached_rows;

  using CacheDirectory::CacheDirectory;
  FeatureCache() = default;
  explicit FeatureCache(CacheDirectory directory) : CacheDirectory(std::move(directory)) {}

  /// Gives a fitted `model` the features of the rows of `x`, from the cache as far as it has them,
  /// and stores those that it lacked. A file that cannot be read or written only costs time.
  template <Layer Features, Input X>
  void synchronize(Labeller<Features>& model, const X& x) const {
    const auto rows = as_rows<float>(x);
    if (get_path().empty() || rows.rows() < min_rows || rows.rows() > max_rows) return;
    detail::Hash hash;
    hash.add_fields([&](Fields& fields) { model.describe_encoder(fields); });
    const auto path = get_path() / text(std::hex, hash.value(), ".safetensors");
    const auto describe = [&](Fields& fields) { model.core_.describe_cache(fields); };
    bool is_stored = true;
    try {
      detail::io::load_model(path, format_name, describe);
    } catch (const FileError&) {
      is_stored = false;
    }
    const bool has_new_rows = model.core_.cache_rows(Labeller<Features>::check_input(rows),
                                                     model.make_feature_function());
    try {
      if (has_new_rows || !is_stored) write_file(path, describe);
      mark_used(path);
    } catch (const std::runtime_error&) {
      // The directory is read-only or full. The model still has its rows in memory.
    }
  }

 private:
  static constexpr const char* format_name = "FeatureCache";

  void write_file(const std::filesystem::path& path, const detail::io::Describe& describe) const {
    namespace fs = std::filesystem;
    create();
    detail::io::save_model(path, format_name, describe);
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
    evict_files(path);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
