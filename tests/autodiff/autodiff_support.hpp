#pragma once

#include "layerwise/autodiff.hpp"
#include "layerwise/network.hpp"
#include "support.hpp"

namespace autodiff_support {

using namespace layerwise;
using namespace support;

enum class Variant { tied, unused_bias, wrong_shape, network };

struct CoderOptions {
  Variant variant = Variant::tied;
  Training training{.epochs = 2, .batch = 16, .rate = 0.01};
  AdamW optimizer{.weight_decay = 0};

  void describe(Fields& fields) {
    fields.choice("variant", variant, {"tied", "unused_bias", "wrong_shape", "network"});
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

// A denoising autoencoder with tied weights. Variant::network calls one Subnetwork twice.
struct Coder : SimpleLayer<Coder, CoderOptions, double> {
  using SimpleLayer::SimpleLayer;

  Matrix<double> weights;
  Vector<double> bias;
  Subnetwork<double> network;

  static std::string name() { return "Coder"; }
  static Index outputs() { return 5; }
  bool is(Variant variant) const { return options().variant == variant; }

  void list_parameters(ParameterList<double>& list) {
    list.add("weights", weights, {inputs(), outputs()});
    list.add("bias", bias, {outputs()});
    if (is(Variant::network))
      list.add("network", network, Network{Dense{4}, Tanh{}, Dense{5}}, {outputs()});
  }

  Variable encode(const Variable& x, Batch<double>& batch) const {
    const Variable product = matmul(x, batch.get_variable(weights));
    const Variable h =
        tanh(is(Variant::unused_bias) ? product : product + batch.get_variable(bias));
    return is(Variant::network) ? network.forward(network.forward(h, batch), batch) : h;
  }

  Variable decode(const Variable& h, Batch<double>& batch) const {
    const Variable w = batch.get_variable(weights);
    return matmul(h, is(Variant::wrong_shape) ? w : transpose(w));
  }

  Variable compute_loss(const Variable& x, Batch<double>& batch) const {
    const Variable h = encode(x + 0.1 * batch.sample_normal(x.shape()), batch);
    const Variable error = square(decode(h, batch) - x);
    batch.log_term("error", error);
    batch.log_term("step", double(batch.step() * batch.rows()));
    return sum(error) + 0.1 * sum(square(h));
  }
};

}  // namespace autodiff_support
