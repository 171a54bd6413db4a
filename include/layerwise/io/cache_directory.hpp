#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "layerwise/core/build.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The directory of cached features and embeddings. Only its owner can read it, and its size is
/// limited. A cache file has a hexadecimal name; other files are never deleted.
class CacheDirectory {
 public:
  static constexpr std::uintmax_t default_max_bytes = std::uintmax_t{1} << 30U;

  /// The least recently used files are deleted while there are over `max_bytes` in `directory`. An
  /// empty path turns the cache off.
  explicit CacheDirectory(std::filesystem::path directory = find_default_directory(),
                          std::uintmax_t max_bytes = default_max_bytes)
      : directory_(std::move(directory)), max_bytes_(max_bytes) {}

  /// layerwise/features in the user's cache directory, or an empty path if there is none.
  static std::filesystem::path find_default_directory() {
    const char* cache_home = std::getenv("XDG_CACHE_HOME");
    const char* home = std::getenv("HOME");
    std::filesystem::path base = cache_home != nullptr ? cache_home : "";
    if (!base.is_absolute() && home != nullptr) base = std::filesystem::path(home) / ".cache";
    return base.is_absolute() ? base / "layerwise" / "features" : "";
  }

  const std::filesystem::path& get_path() const { return directory_; }
  std::uintmax_t get_max_bytes() const { return max_bytes_; }

  /// Returns the cache files, the most recently used first.
  std::vector<std::filesystem::path> list_files() const {
    std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::path>> entries;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(directory_, ignored)) {
      if (is_cache_file(entry.path())) entries.emplace_back(entry.last_write_time(ignored), entry);
    }
    std::ranges::sort(entries, std::greater());
    std::vector<std::filesystem::path> files;
    for (auto& entry : entries) files.push_back(std::move(entry.second));
    return files;
  }

  /// Deletes all cache files, and returns their count. Throws std::filesystem::filesystem_error if
  /// one cannot be deleted.
  std::size_t clear() const {
    const auto files = list_files();
    for (const auto& file : files) std::filesystem::remove(file);
    return files.size();
  }

  /// Creates the directory with mode 0700. Throws std::filesystem::filesystem_error on failure.
  void create() const {
    std::filesystem::create_directories(directory_);
    std::filesystem::permissions(directory_, std::filesystem::perms::owner_all);
  }

  /// Marks `file` as the most recently used.
  static void mark_used(const std::filesystem::path& file) {
    std::error_code ignored;
    std::filesystem::last_write_time(file, std::filesystem::file_time_type::clock::now(), ignored);
  }

  /// Deletes the least recently used files beyond the size limit, except `kept_file`.
  void evict_files(const std::filesystem::path& kept_file) const {
    std::uintmax_t total_bytes = 0;
    for (const auto& file : list_files()) {
      std::error_code error;  // another process may have deleted the file
      const auto size = std::filesystem::file_size(file, error);
      total_bytes += error ? 0 : size;
      if (total_bytes > max_bytes_ && file != kept_file) std::filesystem::remove(file, error);
    }
  }

 private:
  static bool is_cache_file(const std::filesystem::path& path) {
    const std::string stem = path.stem();
    return (path.extension() == ".safetensors" || path.extension() == ".embeddings") &&
           stem.size() > 8 && stem.find_first_not_of("0123456789abcdef") == std::string::npos;
  }

  std::filesystem::path directory_;
  std::uintmax_t max_bytes_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
