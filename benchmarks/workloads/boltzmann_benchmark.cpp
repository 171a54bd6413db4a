#include "layerwise/layers/energy/rbm.hpp"
#include "layerwise/layers/energy/spike_slab.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

void binary(benchmark::State& state, Precision precision) {
  RBM<Binary, Binary, SGD> layer{
      {.hidden = 1024,
       .persistent = true,
       .training = {.batch = 128, .rate = 0.01, .precision = precision}}};
  const auto x = pixels();
  for (int epoch = 0; epoch < 4; ++epoch) layer.partial_fit(x);
  state.counters["reconstruction"] = layer.reconstruction_error(x);
  for ([[maybe_unused]] auto _ : state) layer.partial_fit(x);
  count_work(state, 5 * 12'800.0 * 784 * 1024);
}

void spike_and_slab(benchmark::State& state, Precision precision) {
  SpikeSlabRBM<SGD> layer{
      {.hidden = 256, .pool = 4, .training = {.batch = 64, .rate = 1e-3, .precision = precision}}};
  time_epochs(state, layer, whitened(256));
}

const bool added = add_in_both_precisions("rbm_784x1024_b128", binary) &&
                   add_in_both_precisions("ssrbm_256x256x4_b64", spike_and_slab);

}  // namespace
