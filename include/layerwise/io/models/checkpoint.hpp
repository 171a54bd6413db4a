#pragma once

#include <chrono>
#include <filesystem>
#include <utility>

#include "layerwise/core/observer.hpp"
#include "layerwise/io/atomic_file.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/io/models/save.hpp"
#include "layerwise/kernels/stats/hash.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// An observer that saves each layer in training to `directory` at the interval `every`, with its
/// optimiser state, chains and position in the epoch. When an interrupted program is rerun, each
/// layer resumes from there with bitwise identical results.
class Checkpoint {
 public:
  explicit Checkpoint(std::filesystem::path directory,
                      std::chrono::duration<double> every = std::chrono::minutes(1))
      : directory_(std::move(directory)), every_(every) {}

  /// Creates the directory. Throws FileError unless it is writable. `on_start` also calls it.
  void make_directory() const {
    std::error_code error;
    std::filesystem::create_directories(directory_, error);
    if (error)
      throw FileError(directory_.string(), ": cannot create the directory: ", error.message());
    AtomicFile::check(directory_ / "layer-0.safetensors");
  }

  void on_start(const Progress& progress) {
    make_directory();
    // The file name hashes the data, the options and the initial state, so another run's checkpoint
    // is never loaded.
    detail::Hash key;
    key.add_fields(progress.describe);
    key.add(text(progress.layer, ' ', progress.epochs, ' ', progress.rows_per_epoch, ' ',
                 progress.hash_of_rows()));
    file_ =
        directory_ / text("layer-", progress.position, '-', std::hex, key.value(), ".safetensors");
    if (std::filesystem::exists(file_)) {
      detail::io::load_model(file_, progress.layer, progress.describe);
    }
    saved_ = Clock::now();
  }

  void on_steps(const Progress& progress) {
    if (Clock::now() - saved_ >= every_) on_finish(progress);
  }

  void on_finish(const Progress& progress) {
    detail::io::save_model(file_, progress.layer, progress.describe);
    saved_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path directory_;
  std::chrono::duration<double> every_;
  std::filesystem::path file_;
  Clock::time_point saved_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
