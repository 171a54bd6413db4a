#include <iostream>

#include "../../examples/fashion.hpp"
#include "../../examples/program.hpp"
#include "layerwise/alc.hpp"
#include "layerwise/autodiff.hpp"
#include "layerwise/network.hpp"
#include "layerwise/policies/observers.hpp"
#include "support.hpp"

// The examples' models. Their headers are included above, and their `main` is not the program's.
namespace vae_example {
#include "../../examples/vae.cpp"
}  // namespace vae_example

namespace vicreg_example {
#include "../../examples/vicreg.cpp"
}  // namespace vicreg_example

namespace {

using namespace layerwise;
using namespace workloads;

struct TapedDaeOptions {
  Training training{.rate = 0.01};
  SGD optimizer{};

  void describe(Fields& fields) { fields.part("training", training); }
};

// The model of dae_784x1024_b128, as a loss.
struct TapedDae : SimpleLayer<TapedDae, TapedDaeOptions> {
  using SimpleLayer::SimpleLayer;

  Matrix<float> weights;
  Vector<float> hidden_bias, visible_bias;

  static std::string name() { return "TapedDae"; }
  static Index outputs() { return 1024; }
  static InputScale input_scale() { return InputScale::as_given; }

  void list_parameters(ParameterList<float>& list) {
    list.add("weights", weights, {inputs(), outputs()});
    list.add("hidden_bias", hidden_bias, {outputs()});
    list.add("visible_bias", visible_bias, {inputs()});
  }

  Variable encode(const Variable& x, Batch<float>& batch) const {
    return relu(matmul(x, batch.get_variable(weights)) + batch.get_variable(hidden_bias));
  }

  Variable compute_loss(const Variable& x, Batch<float>& batch) const {
    const Variable h = encode(x * (batch.sample_uniform(x.shape()) > 0.25), batch);
    const Variable logits =
        matmul(h, transpose(batch.get_variable(weights))) + batch.get_variable(visible_bias);
    return sum(softplus(logits) - logits * x);
  }
};

void time_taped_dae(benchmark::State& state) {
  TapedDae layer;
  time_epochs(state, layer, pixels());
}

void time_vae(benchmark::State& state) {
  vae_example::Vae layer{{.training = {.rate = 1e-3}}};
  time_epochs(state, layer, pixels());
}

void time_vicreg(benchmark::State& state) {
  auto options = vicreg_example::make_layer().options();
  options.training.schedule = Schedule::constant;
  decltype(vicreg_example::make_layer()) layer(options);
  time_epochs(state, layer, pixels());
}

const bool added = add("autodiff_dae_784x1024_b128", time_taped_dae) &&
                   add("vae_784x400x20_b128", time_vae) &&
                   add("vicreg_784x512x256x16_b256", time_vicreg);

}  // namespace
