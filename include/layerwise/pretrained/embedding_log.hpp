#pragma once

#include <cstdio>
#include <cstring>
#include <format>
#include <map>
#include <random>
#include <span>

#include "layerwise/io/cache_directory.hpp"
#include "layerwise/io/datasets/embedder.hpp"
#include "layerwise/io/input_file.hpp"
#include "layerwise/pretrained/content_hash.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// One encoder's embeddings in a CacheDirectory, as append-only files, so that a killed process
// loses only its unfinished batches. A record is a hash of the input, the embedding, and a checksum
// of both. A file that cannot be read or written only costs time.
class EmbeddingLog {
 public:
  using RowByHash = std::map<ContentHash, Index>;

  EmbeddingLog(CacheDirectory cache, const EncoderIdentity& encoder)
      : cache_(std::move(cache)),
        prefix_(text(format_version, encoder.hash)),
        value_bytes_(encoder.width * Index(sizeof(float))),
        is_writable_(!cache_.get_path().empty()) {}

  // Copies each cached embedding of `pending` to its row of `out`, and erases it from `pending`.
  void read(RowByHash& pending, Block<float> out) const {
    for (const auto& path : cache_.list_files()) {
      if (pending.empty()) return;
      if (!path.filename().native().starts_with(prefix_)) continue;
      const std::size_t previous_count = pending.size();
      try {
        read_file(io::InputFile(path), pending, out);
      } catch (const FileError&) {
        // Its rows are encoded again.
      }
      if (pending.size() < previous_count) CacheDirectory::mark_used(path);
    }
  }

  void append(ContentHash hash, const float* embedding) {
    if (is_writable_ && !file_) open_file();
    if (!is_writable_) return;
    std::string record(reinterpret_cast<const char*>(&hash), sizeof hash);
    record.append(reinterpret_cast<const char*>(embedding), value_bytes_);
    const std::uint64_t checksum = ContentHash::compute(record).low;
    record.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
    is_writable_ = std::fwrite(record.data(), record.size(), 1, file_.get()) == 1 &&
                   std::fflush(file_.get()) == 0;
    file_bytes_ += record.size();
    // Eviction deletes whole files, so each is a small part of the limit.
    if (file_bytes_ >= cache_.get_max_bytes() / 16) close_file();
  }

  // Enforces the size limit, if anything was written.
  void close_file() {
    if (!file_) return;
    file_.reset();
    cache_.evict_files({});
  }

 private:
  static constexpr const char* format_version = "01";  // of the records and of the preprocessing

  void read_file(const io::InputFile& file, RowByHash& pending, Block<float> out) const {
    const Index checked_bytes = Index(sizeof(ContentHash)) + value_bytes_;
    const Index record_bytes = checked_bytes + Index(sizeof(std::uint64_t));
    std::string chunk;
    for_each_chunk({0, file.size() / record_bytes}, 128, [&](Range records) {
      chunk.resize(records.size() * record_bytes);
      file.read_at(records.begin * record_bytes, chunk.data(), std::ssize(chunk));
      for (Index r = 0; r < records.size(); ++r) {
        const char* record = chunk.data() + r * record_bytes;
        ContentHash hash;
        std::uint64_t checksum = 0;
        std::memcpy(&hash, record, sizeof hash);
        std::memcpy(&checksum, record + checked_bytes, sizeof checksum);
        const auto found = pending.find(hash);
        if (found == pending.end()) continue;
        if (ContentHash::compute({record, record + checked_bytes}).low != checksum) continue;
        std::memcpy(out.row(found->second), record + sizeof hash, value_bytes_);
        pending.erase(found);
      }
    });
  }

  // Each writer has its own file, so that concurrent processes need no lock.
  void open_file() {
    namespace fs = std::filesystem;
    std::random_device random;
    const auto path =
        cache_.get_path() / std::format("{}{:08x}{:08x}.embeddings", prefix_, random(), random());
    try {
      cache_.create();
      cache_.evict_files({});
      file_.reset(std::fopen(path.c_str(), "wbxe"));
      fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
    } catch (const fs::filesystem_error&) {
      file_.reset();
    }
    is_writable_ = file_ != nullptr;
    file_bytes_ = 0;
  }

  CacheDirectory cache_;
  std::string prefix_;
  Index value_bytes_;
  bool is_writable_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::uintmax_t file_bytes_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
