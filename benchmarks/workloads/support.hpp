#pragma once

#include <benchmark/benchmark.h>

#include <filesystem>
#include <functional>
#include <numeric>
#include <string>

#include "layerwise/backend/backend.hpp"

namespace workloads {

using layerwise::Index;
using layerwise::Matrix;
using layerwise::Precision;

/// The first rows of Fashion-MNIST's training images, from 0 to 1.
Matrix<float> pixels(Index rows = 12'800);
xt::xtensor<int, 1> classes(Index rows = 12'800);

/// Whitened principal components of `pixels()`, for the first rows.
Matrix<float> whitened(Index components, Index rows = 12'800);

/// A file under --tasks. Throws if that was not given, which skips the workload.
std::filesystem::path task_file(const std::string& name);

/// Registers a workload in real time. `iterations` of 0 leaves their count to Google Benchmark.
bool add(const std::string& name, std::function<void(benchmark::State&)> run, int iterations = 0);

/// Registers a training workload, and its form in bfloat16 where that can run.
inline bool add_in_both_precisions(const std::string& name,
                                   const std::function<void(benchmark::State&, Precision)>& run) {
  add(name, [=](auto& state) { run(state, Precision::float32); });
  return !layerwise::has_bfloat16() ||
         add(name + "/bf16", [=](auto& state) { run(state, Precision::bfloat16); });
}

/// Reports the rate of the job, counted as plain dense products of so many multiply-adds.
inline void count_work(benchmark::State& state, double multiply_adds) {
  state.counters["flops"] = {2 * multiply_adds, benchmark::Counter::kIsIterationInvariantRate};
}

/// Peak resident memory since `reset_peak_memory`, in GB, without mapped files.
void reset_peak_memory();
double peak_memory();

/// Times one more epoch of a model that exists. Reports the loss in the fourth epoch.
template <class Layer, class X>
void time_epochs(benchmark::State& state, Layer& layer, const X& x) {
  for (int epoch = 0; epoch < 4; ++epoch) layer.partial_fit(x);
  state.counters["loss"] = layer.training_loss();
  for ([[maybe_unused]] auto _ : state) layer.partial_fit(x);
}

/// Times fit and transform of the same rows. Reports the share of variance kept.
template <class Layer, class X>
void time_pca(benchmark::State& state, Layer pca, const X& x) {
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(pca.fit_transform(x));
  const auto ratio = pca.explained_variance_ratio();
  state.counters["variance"] = std::accumulate(ratio.begin(), ratio.end(), 0.0);
}

}  // namespace workloads
