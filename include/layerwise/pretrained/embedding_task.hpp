#pragma once

#include <atomic>
#include <mutex>

#include "layerwise/kernels/parallel/threads.hpp"
#include "layerwise/pretrained/embedding_log.hpp"
#include "layerwise/pretrained/pooling.hpp"
#include "layerwise/pretrained/settings.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// Calls `job` on each index below `count`, with dynamic scheduling. A failure stops all threads.
inline void run_jobs(Index count, FunctionRef<void(Index)> job) {
  constexpr double job_cost = 1e6;
  std::atomic<Index> next_index = 0;
  run_team(team_size(job_cost * double(count), count), [&](const Worker& /*worker*/) {
    [[maybe_unused]] const FlushDenormals flush;
    try {
      for (Index index = next_index++; index < count; index = next_index++) job(index);
    } catch (...) {
      next_index = count;
      throw;
    }
  });
}

// The output of one call that embeds rows. It fills in cached and duplicate rows, and caches the
// others as the caller computes them.
class EmbeddingTask {
 public:
  // `encoder` and `settings` must outlive it. `hash_row` is called concurrently.
  EmbeddingTask(const EncoderIdentity& encoder, const EncoderSettings& settings, Index row_count,
                FunctionRef<ContentHash(Index)> hash_row)
      : encoder_(&encoder),
        settings_(&settings),
        log_(settings.cache, encoder),
        hashes_(row_count),
        embeddings_(empty_matrix<float>(row_count, encoder.width)) {
    run_jobs(row_count, [&](Index row) { hashes_[row] = hash_row(row); });
    EmbeddingLog::RowByHash pending;
    for (const auto hash : hashes_) {
      first_rows_.push_back(pending.try_emplace(hash, std::ssize(first_rows_)).first->second);
    }
    log_.read(pending, block_of(embeddings_));
    for (const auto& [hash, row] : pending) pending_rows_.push_back(row);
    std::ranges::sort(pending_rows_);
    progress_.row_count = std::ssize(pending_rows_);
  }

  // The rows that the caller must compute, in ascending order.
  std::span<const Index> get_pending_rows() const { return pending_rows_; }

  ContentHash get_hash(Index row) const { return hashes_[row]; }

  // Stores the embedding of a pending row. It is thread-safe.
  void set_row(Index row, const Embedding& embedding, bool was_chunked = false) {
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if (std::ssize(embedding) != encoder_->width || !std::ranges::all_of(embedding, is_finite)) {
      throw FileError("the encoder ", encoder_->directory, " is damaged: its output for row ", row,
                      " is not ", encoder_->width, " finite numbers");
    }
    std::ranges::copy(embedding, block_of(embeddings_).row(row));
    const std::scoped_lock lock(mutex_);
    log_.append(hashes_[row], embedding.data());
    ++progress_.finished_count;
    progress_.chunked_count += Index(was_chunked);
    if (settings_->on_progress) settings_->on_progress(progress_);
  }

  // Returns all the embeddings. Call it once, when each pending row is set.
  Matrix<float> finish() {
    log_.close_file();
    const auto out = block_of(embeddings_);
    for (Index row = 0; row < out.rows; ++row) {
      if (first_rows_[row] != row) std::copy_n(out.row(first_rows_[row]), out.cols, out.row(row));
    }
    return std::move(embeddings_);
  }

 private:
  const EncoderIdentity* encoder_;
  const EncoderSettings* settings_;
  EmbeddingLog log_;
  std::vector<ContentHash> hashes_;
  std::vector<Index> first_rows_;  // for each row, the first with the same hash
  std::vector<Index> pending_rows_;
  Matrix<float> embeddings_;
  EncoderProgress progress_;
  std::mutex mutex_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
