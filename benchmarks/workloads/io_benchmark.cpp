#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <string>

#include "layerwise/io.hpp"
#include "support.hpp"

namespace io_benchmark {

using namespace layerwise;
using namespace workloads;

struct ScratchFile {
  explicit ScratchFile(const char* extension)
      : path(std::filesystem::temp_directory_path() / text("layerwise-", getpid(), extension)) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { std::filesystem::remove(path); }

  std::filesystem::path path;
};

/// With six significant digits, as NumPy's savetxt writes with "%.6g".
void read_csv(benchmark::State& state, const Matrix<float>& x, std::size_t cols) {
  const ScratchFile file(".csv");
  std::ofstream out(file.path);
  for (std::size_t i = 0; i < x.size(); ++i) {
    out << x.data()[i] << ((i + 1) % cols == 0 ? '\n' : ',');
  }
  out.close();
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(read_matrix(file.path).rows());
}

void read_svmlight(benchmark::State& state) {
  std::mt19937 random(0);
  SparseBuilder<float> builder;
  for (Index row = 0; row < 20000; ++row) {
    for (Index i = 0; i < 75; ++i) {
      builder.add(i * 629 + static_cast<Index>(random() % 629),
                  static_cast<float>(random()) / 4e9F);
    }
    builder.end_row();
  }
  const ScratchFile file(".svm");
  write_matrix(file.path, std::move(builder).finish(47236));
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(read_matrix(file.path).rows());
}

const bool added =
    add("read_csv_12800x784", [](auto& state) { read_csv(state, pixels(), 784); }) &&
    add("read_csv_500000x20", [](auto& state) { read_csv(state, whitened(200, 50'000), 20); }) &&
    add("read_svmlight_20000x47236", read_svmlight);

}  // namespace io_benchmark
