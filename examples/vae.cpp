// A variational autoencoder (Kingma and Welling 2014), written as a loss, on Fashion-MNIST.
// Usage: examples/run vae

#include <iostream>
#include <layerwise/alc.hpp>
#include <layerwise/autodiff.hpp>
#include <layerwise/policies/observers.hpp>

#include "fashion.hpp"
#include "program.hpp"

using namespace layerwise;

struct VaeOptions {
  Index hidden = 400;
  Index latent = 20;
  double beta = 4;  // the weight of the KL divergence
  Training training{};
  AdamW optimizer{};

  void describe(Fields& fields) {
    fields.option("hidden", hidden, any_width);
    fields.option("latent", latent, any_width);
    fields.option("beta", beta, at_least(0));
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

// A fully connected layer.
struct Projection {
  Matrix<float> weights;
  Vector<float> bias;

  void list_parameters(ParameterList<float>& list, const std::string& name, Index in, Index out) {
    list.add(name + ".weights", weights, {in, out});
    list.add(name + ".bias", bias, {out});
  }

  Variable operator()(const Variable& x, Batch<float>& batch) const {
    return matmul(x, batch.get_variable(weights)) + batch.get_variable(bias);
  }
};

struct Vae : SimpleLayer<Vae, VaeOptions> {
  using SimpleLayer::SimpleLayer;

  Projection encoder, to_mean, to_log_variance, decoder, to_logits;

  static std::string name() { return "Vae"; }
  static InputScale input_scale() { return InputScale::unit_interval; }
  Index outputs() const { return options().latent; }

  void list_parameters(ParameterList<float>& list) {
    const Index hidden = options().hidden;
    encoder.list_parameters(list, "encoder", inputs(), hidden);
    to_mean.list_parameters(list, "mean", hidden, outputs());
    to_log_variance.list_parameters(list, "log_variance", hidden, outputs());
    decoder.list_parameters(list, "decoder", outputs(), hidden);
    to_logits.list_parameters(list, "logits", hidden, inputs());
  }

  Variable encode(const Variable& x, Batch<float>& batch) const {
    return to_mean(relu(encoder(x, batch)), batch);
  }

  Variable compute_loss(const Variable& x, Batch<float>& batch) const {
    const Variable h = relu(encoder(x, batch));
    const Variable mean = to_mean(h, batch);
    const Variable log_variance = to_log_variance(h, batch);
    const Variable z = mean + exp(0.5 * log_variance) * batch.sample_normal(mean.shape());
    const Variable logits = to_logits(relu(decoder(z, batch)), batch);
    const Variable kl = 0.5 * sum(square(mean) + exp(log_variance) - log_variance - 1);
    batch.log_term("kl", kl);
    return sum(softplus(logits) - logits * x) + options().beta * kl;
  }
};

int main() {
  return run_program([] {
    Vae vae{{.training = {.epochs = 5}}};
    vae.fit(fashion::read("train").pixels, ProgressBar{});
    const auto test = fashion::read("t10k");
    std::cout << "ALC of the pixels: " << alc(test.pixels, test.labels).score << '\n';
    std::cout << "alc: " << alc(vae.transform(test.pixels), test.labels).score << '\n';
  });
}
