#pragma once

// The trained layer of docs/tutorial.md.

#include <layerwise/autodiff.hpp>

namespace tutorial {

using namespace layerwise;

struct RicaOptions {
  Index hidden = 64;
  float sparsity = 0.5;
  Training training{};
  Adam optimizer{};

  void describe(Fields& fields) {
    fields.option("hidden", hidden, any_width);
    fields.option("sparsity", sparsity, at_least(0));
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

struct Rica : SimpleLayer<Rica, RicaOptions> {
  using SimpleLayer::SimpleLayer;

  Matrix<float> w;

  static std::string name() { return "Rica"; }
  Index outputs() const { return options().hidden; }

  void list_parameters(ParameterList<float>& list) {
    list.add("weights", w, {inputs(), outputs()});
  }

  Variable encode(const Variable& x, Batch<float>& batch) const {
    return relu(matmul(x, batch.get_variable(w)));
  }

  Variable compute_loss(const Variable& x, Batch<float>& batch) const {
    const Variable weights = batch.get_variable(w);
    const Variable h = matmul(x, weights);
    const Variable error = matmul(h, transpose(weights)) - x;
    const Variable size = sqrt(square(h) + 0.01);  // a smooth |h|
    return sum(square(error)) / 2 + options().sparsity * sum(size);
  }
};

}  // namespace tutorial
