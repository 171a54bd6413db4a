#include "layerwise/recipes/auto.hpp"
#include "support.hpp"
#include "trustworthiness.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

void time_spectral(benchmark::State& state) {
  const auto x = whitened(50, 4096);
  SpectralEmbedding layer{{.components = 4, .neighbours = 15, .decay = 0, .diffusion = 0}};
  Matrix<float> embedded;
  for ([[maybe_unused]] auto _ : state) embedded = layer.fit_transform(x);
  state.counters["trustworthiness"] = trustworthiness(x, embedded);
}

// The whole `auto` recipe, on a target of so many rows.
void time_auto(benchmark::State& state, DataKind kind, Index rows) {
  const auto source = pixels(4000);
  const auto target = kind == DataKind::image ? pixels(rows) : whitened(50, rows);
  AnyStack stack{auto_features(kind, {1, 28, 28}), auto_views(kind)};
  for ([[maybe_unused]] auto _ : state) {
    stack.fit(kind == DataKind::image ? source : target, target);
    benchmark::DoNotOptimize(stack.transform(target));
  }
}

bool add_auto(const std::string& name, DataKind kind) {
  for (const Index rows : {4'000, 40'000}) {
    add(text(name, '_', rows), [=](auto& state) { time_auto(state, kind, rows); }, 1);
  }
  return true;
}

const bool added = add("spectral_4096x50_k4", time_spectral) &&
                   add_auto("auto_table", DataKind::table) &&
                   add_auto("auto_images", DataKind::image);

}  // namespace
