#include "support.hpp"

#include <fstream>

#include "layerwise/io.hpp"
#include "layerwise/layers/linear/pca.hpp"

namespace workloads {

using namespace layerwise;

namespace {

const std::filesystem::path fashion = FASHION_MNIST;
std::filesystem::path tasks;

}  // namespace

Matrix<float> pixels(Index rows) {
  static const Matrix<float> all = read_dense(fashion / "train-images-idx3-ubyte.gz") / 255.0F;
  return to_matrix(block_of(all).top(rows));
}

xt::xtensor<int, 1> classes(Index rows) {
  auto first = filled_vector(rows, 0);
  std::copy_n(read_labels(fashion / "train-labels-idx1-ubyte.gz").data(), rows, first.data());
  return first;
}

Matrix<float> whitened(Index components, Index rows) {
  return PCA({.components = components, .whiten = true}).fit(pixels()).transform(pixels(rows));
}

std::filesystem::path task_file(const std::string& name) {
  if (tasks.empty()) throw Error("skipped: it needs --tasks=DIR");
  return tasks / name;
}

bool add(const std::string& name, std::function<void(benchmark::State&)> run, int iterations) {
  auto* entry =
      benchmark::RegisterBenchmark(name.c_str(), [run = std::move(run)](benchmark::State& state) {
        try {
          run(state);
        } catch (const Error& error) {
          state.SkipWithError(error.what());
        }
      });
  entry->UseRealTime()->Unit(benchmark::kMillisecond);
  if (iterations > 0) entry->Iterations(iterations);
  return true;
}

void reset_peak_memory() { std::ofstream("/proc/self/clear_refs") << 5; }

double peak_memory() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    double value = 0;
    if (word == "VmHWM:" && status >> value) kilobytes += value;
    if (word == "RssFile:" && status >> value) kilobytes -= value;
  }
  return kilobytes * 1024 / 1e9;
}

}  // namespace workloads

int main(int argc, char** argv) {
  constexpr std::string_view flag = "--tasks=";
  const auto* const end = std::remove_if(argv + 1, argv + argc, [&](std::string_view argument) {
    if (argument.starts_with(flag)) workloads::tasks = argument.substr(flag.size());
    return argument.starts_with(flag);
  });
  argc = static_cast<int>(end - argv);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("openblas_core", std::string(layerwise::detail::blas_core()));
  benchmark::AddCustomContext("threads", std::to_string(omp_get_max_threads()));
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
