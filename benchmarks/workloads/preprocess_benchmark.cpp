#include "layerwise/layers/linear/ica.hpp"
#include "layerwise/layers/scaling/uniformize.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

void time_uniformize(benchmark::State& state) {
  const auto x = pixels();
  Uniformize layer;
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(layer.fit_transform(x));
}

void time_ica(benchmark::State& state) {
  const auto x = pixels();
  ICA layer{{.components = 64}};
  Matrix<float> sources;
  for ([[maybe_unused]] auto _ : state) sources = layer.fit_transform(x);
  double sum = 0;
  for (const double value : sources) sum += std::log(std::cosh(value));
  state.counters["mean_logcosh"] = sum / double(sources.size());
  state.counters["steps"] = double(layer.iterations());
}

const bool added =
    add("uniformize_12800x784", time_uniformize) && add("ica_12800x784_k64", time_ica);

}  // namespace
