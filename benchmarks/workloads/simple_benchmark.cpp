#include "../../examples/reconstruction_ica_on_step.hpp"
#include "layerwise/layers/energy/mc_rbm.hpp"
#include "layerwise/layers/energy/mpot.hpp"
#include "layerwise/layers/sparse_coding.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

// Scaled as a simple layer would scale them, so that both tiers train on the same numbers.
template <class Layer>
void reconstruction_ica(benchmark::State& state) {
  auto x = pixels();
  detail::ColumnMap<float>::to_unit_variance(column_statistics(as_rows<float>(x)), true)
      .apply(block_of(x), block_of(x));
  Layer layer{{.hidden = 1024, .training = {.rate = 3e-4}}};
  time_epochs(state, layer, x);
}

template <class Layer>
void with_default_sizes(benchmark::State& state) {
  Layer layer{{.training = {.rate = 3e-3}}};
  time_epochs(state, layer, whitened(100));
}

const bool added = add("rica_784x1024_b128/autodiff", reconstruction_ica<tutorial::Rica>) &&
                   add("rica_784x1024_b128/step", reconstruction_ica<tutorial::StepRica>) &&
                   add("sparse_coding_100x256_b128", with_default_sizes<SparseCoding>) &&
                   add("mcrbm_100x256_b128", with_default_sizes<McRBM>) &&
                   add("mpot_100x256_b128", with_default_sizes<MPoT>);

}  // namespace
