#pragma once

#include <cmath>
#include <string>

#include "layerwise/layers/energy/hamiltonian_layer.hpp"
#include "layerwise/layers/energy/mean_units.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct MPoTOptions {
  Index mean_units = 64;
  Index covariance_units = 192;
  Index leaps = 20;     // leapfrog steps per HMC proposal
  double gain = 4;      // scales the filter responses
  bool rescale = true;  // whether to centre the input and scale it to unit variance
  Training training{};
  Adam optimizer{.beta1 = 0.5};  // the chains lag, so more momentum oscillates

  void describe(Fields& fields) {
    fields.option("mean_units", mean_units, any_width.at_most(double(max_width) / 2));
    fields.option("covariance_units", covariance_units, any_width.at_most(double(max_width) / 2));
    fields.option("leaps", leaps, at_least(1));
    fields.option("gain", gain, above(0).at_most(1e6));
    fields.option("rescale", rescale);
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

/// The mean product of Student's t model (Ranzato, Mnih and Hinton 2010). It adds sum_k gamma_k
/// log(1 + (gain C_k.v)^2 / 2) to the mean units' energy. Its features are the expectations of the
/// mean units, then of the covariance units.
///
/// Covariance unit k has the expectation gamma_k / (1 + (gain C_k.v)^2 / 2). With a `gain` of 1, a
/// filter is nearly Gaussian and learns little. The parameters are `weights`, `hidden_bias`,
/// `visible_bias`, the unit-length `filters` (C) and `log_gamma`. It trains as McRBM does.
template <Real T>
class BasicMPoT : public HamiltonianLayer<BasicMPoT<T>, MPoTOptions, T> {
  using Base = HamiltonianLayer<BasicMPoT, MPoTOptions, T>;

 public:
  using Base::Base;
  using Base::inputs;
  using Base::options;

  static std::string name() { return name_in<T>("MPoT"); }
  Index outputs() const { return options().mean_units + options().covariance_units; }

  void list_parameters(ParameterList<T>& list) {
    mean_.list_parameters(list, inputs(), options().mean_units);
    list.add_unit_columns("filters", filters_, {inputs(), options().covariance_units});
    list.add("log_gamma", log_gamma_, {options().covariance_units});
  }

  // Scales gamma by the filter count, so that the initial total constraint is weak.
  void initialize(Random /*random*/) {
    mean_.initialize();
    const T share = std::min(T{1}, T(inputs()) / T(options().covariance_units));
    log_gamma_.fill(std::log(share / 2));
  }

  Variable encode(const Variable& v, Batch<T>& batch) const {
    const Variable precisions =
        exp(batch.get_variable(log_gamma_)) / (1 + compute_half_squares(v, batch));
    return concatenate(sigmoid(mean_.compute_logits(v, batch)), precisions, 1);
  }

  Variable compute_energy(const Variable& v, Batch<T>& batch) const {
    return mean_.compute_energy(v, batch) +
           sum(exp(batch.get_variable(log_gamma_)) * log1p(compute_half_squares(v, batch)), 1);
  }

 private:
  Variable compute_half_squares(const Variable& v, Batch<T>& batch) const {
    return square(matmul(v, batch.get_variable(filters_))) * (options().gain * options().gain / 2);
  }

  detail::MeanUnits<T> mean_;
  Matrix<T> filters_;
  Vector<T> log_gamma_;
};

using MPoT = BasicMPoT<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
