#include "layerwise/alc.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

void time_alc(benchmark::State& state, const Matrix<float>& features) {
  std::vector<Index> labels(features.shape()[0]);
  for (Index r = 0; r < std::ssize(labels); ++r) labels[r] = r % 3;
  for ([[maybe_unused]] auto _ : state) {
    state.counters["alc"] = alc(features, labels, {.repeats = 200}).score;
  }
}

const bool added =
    add("alc_4096x8_3tasks_200draws", [](auto& state) { time_alc(state, whitened(8, 4096)); }) &&
    add("alc_4096x784_3tasks_200draws", [](auto& state) { time_alc(state, pixels(4096)); });

}  // namespace
