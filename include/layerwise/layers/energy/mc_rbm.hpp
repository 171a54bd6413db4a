#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "layerwise/layers/energy/hamiltonian_layer.hpp"
#include "layerwise/layers/energy/mean_units.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct McRbmOptions {
  Index mean_units = 64;
  Index covariance_units = 192;
  Index leaps = 20;              // leapfrog steps per HMC proposal
  std::optional<double> gain{};  // scales the filter responses; by default 2 sqrt(inputs)
  bool rescale = true;           // whether to centre the input and scale it to unit variance
  Training training{};
  Adam optimizer{.beta1 = 0.5};  // the chains lag, so more momentum oscillates

  void describe(Fields& fields) {
    fields.option("mean_units", mean_units, any_width.at_most(double(max_width) / 2));
    fields.option("covariance_units", covariance_units, any_width.at_most(1 << 15));
    fields.option("leaps", leaps, at_least(1));
    fields.option("gain", gain, above(0).at_most(1e6));
    fields.option("rescale", rescale);
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

/// The mean-covariance RBM (Ranzato and Hinton 2010). With u = gain v / norm(v), it adds -sum_k
/// softplus(c_k - sum_f P_kf (C_f.u)^2 / 2) to the mean units' energy. Its features are the
/// expectations of the mean units, then of the covariance units.
///
/// The parameters are `weights`, `hidden_bias`, `visible_bias`, the unit-length `filters` (C),
/// `covariance_bias` (c) and `pooling_logits`. P starts near the identity. It is square, so
/// `covariance_units` is at most 32,768. With a `gain` of 1, all filters learn the direction of
/// least variance.
///
/// Each Markov chain adapts its step size to a 90% acceptance rate; `sample` fixes it for the
/// second half of its moves. The learning-rate search starts at 0.01.
template <Real T>
class BasicMcRBM : public HamiltonianLayer<BasicMcRBM<T>, McRbmOptions, T> {
  using Base = HamiltonianLayer<BasicMcRBM, McRbmOptions, T>;

 public:
  using Base::Base;
  using Base::inputs;
  using Base::options;

  static std::string name() { return name_in<T>("McRBM"); }
  Index outputs() const { return options().mean_units + pools(); }

  /// Returns the pooling matrix P, with one row per covariance unit. Each row is a softmax.
  Matrix<T> pooling() const {
    this->require_fitted();
    const auto weights = elementwise([](auto logit) { return math::exp(logit); }, pooling_logits_);
    return elementwise(std::divides{}, weights, row_sums(weights));
  }

  void list_parameters(ParameterList<T>& list) {
    mean_.list_parameters(list, inputs(), options().mean_units);
    list.add_unit_columns("filters", filters_, {inputs(), pools()});
    list.add("pooling_logits", pooling_logits_, {pools(), pools()});
    list.add("covariance_bias", covariance_bias_, {pools()});
  }

  // Each unit starts with 95% of its weight on its own filter.
  void initialize(Random /*random*/) {
    mean_.initialize();
    pooling_logits_.fill(0);
    for (Index k = 0; k < pools(); ++k) pooling_logits_(k, k) = std::log(T(19 * pools()));
  }

  // Subtracts each row's maximum: the softmax is shift-invariant, so the logits could drift until
  // they overflow.
  void constrain() {
    for (Index k = 0; k < pools(); ++k) {
      T* row = &pooling_logits_(k, 0);
      const T top = *std::max_element(row, row + pools());
      for (Index f = 0; f < pools(); ++f) row[f] -= top;
    }
  }

  Variable encode(const Variable& v, Batch<T>& batch) const {
    return sigmoid(concatenate(mean_.compute_logits(v, batch), compute_logits(v, batch), 1));
  }

  Variable compute_energy(const Variable& v, Batch<T>& batch) const {
    return mean_.compute_energy(v, batch) - sum(softplus(compute_logits(v, batch)), 1);
  }

 private:
  Index pools() const { return options().covariance_units; }

  // The softmax's normalisation is applied after the product, where it costs less.
  Variable compute_logits(const Variable& v, Batch<T>& batch) const {
    const double gain = options().gain.value_or(2 * std::sqrt(double(inputs())));
    const Variable u = v * (gain / sqrt(sum(square(v), 1) + 1e-6));
    const Variable weights = exp(batch.get_variable(pooling_logits_));
    const Variable pooled =
        matmul(square(matmul(u, batch.get_variable(filters_))), transpose(weights));
    return batch.get_variable(covariance_bias_) + pooled * (-0.5 / transpose(sum(weights, 1)));
  }

  detail::MeanUnits<T> mean_;
  Matrix<T> filters_, pooling_logits_;
  Vector<T> covariance_bias_;
};

using McRBM = BasicMcRBM<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
