#pragma once

#include <map>
#include <string>

#include "layerwise/layers/energy/hamiltonian.hpp"
#include "layerwise/layers/energy/sampling.hpp"
#include "layerwise/model/simple/layer.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Base of energy-based models of real rows, trained by persistent contrastive divergence with
/// Hamiltonian Monte Carlo. `Options` has `leaps` and `rescale`. `Derived` defines
/// `list_parameters`, `encode`, and each row's free energy, with shape (rows, 1):
///
///   Variable compute_energy(const Variable& v, Batch<T>& batch) const
///
/// Instead of that, it may hide `energy`, `energy_slope` and `add_energy_gradients`.
template <class Derived, class Options, Real T>
class HamiltonianLayer : public SimpleLayer<Derived, Options, T> {
  using Base = SimpleLayer<Derived, Options, T>;
  using Chains = detail::HamiltonianChains<T>;

 public:
  using Base::Base;
  using Base::gradient;
  using Base::inputs;
  using Base::options;

  /// Returns the free energy F of each scaled row of `x`, where p(v) is proportional to exp(-F).
  template <Input X>
  Vector<T> free_energy(const X& x) const {
    return detail::only_column(
        Base::by_block(this->fitting_input(x), 1, [this](Block<const T> in, Block<T> out) {
          const detail::SerialBlas serial;
          const auto energies = self().energy(this->scaled(in));
          detail::copy(block_of(energies), out);
        }));
  }

  /// Returns the final states of `count` independent chains, with shape (count, inputs()), in the
  /// input's units. A sweep is one HMC proposal. Throws InvalidOption if `count` < 1.
  Matrix<T> sample(Index count, const SamplingOptions& sampling = {}) const {
    this->require_fitted();
    sampling.check(self().name(), count);
    auto result = empty_matrix<T>(count, inputs());
    const double cost = self().work_per_row(Rows<T>(Block<const T>{})) * double(sampling.sweeps);
    detail::parallel_ranges(count, cost, [&](Range local_range) {
      detail::for_each_chunk(local_range, 256, [&](Range rows) {
        run_chains(rows, sampling, block_of(result).row_range(rows));
      });
    });
    return result;
  }

  /// Returns the gradient of mean F(data) - mean F(fantasies), keyed as in `parameters()`.
  /// `fantasies` are the negative samples.
  template <Input X, Input Y>
  std::map<std::string, Matrix<T>> gradient(const X& data, const Y& fantasies) const {
    const auto listed = this->get_listed();
    detail::BatchSlice<T> slice(listed);
    slice.gradients.resize(listed.parameters.size());
    Batch<T> batch(slice);
    const auto add = [&](const Matrix<T>& rows, T sign) {
      self().add_energy_gradients(this->scaled(block_of(rows)), sign / T(rows.shape()[0]), batch);
    };
    add(materialize(this->fitting_input(data)), 1);
    add(materialize(this->fitting_input(fantasies)), -1);
    std::map<std::string, Matrix<T>> result;
    for (std::size_t p = 0; p < slice.gradients.size(); ++p) {
      if (slice.gradients[p].is_given)
        result[listed.parameters[p].name] = to_matrix(slice.gradients[p].sum.view());
    }
    return result;
  }

  /// Returns the energy of each scaled row of `v`, with shape (rows, 1).
  Matrix<T> energy(const Matrix<T>& v) const {
    auto result = empty_matrix<T>(block_of(v).rows, 1);
    this->map_variables(
        "compute_energy", block_of(v), block_of(result),
        [&](const Variable& x, Batch<T>& batch) { return self().compute_energy(x, batch); });
    return result;
  }

  /// Returns the energy's gradient with respect to `v`.
  Matrix<T> energy_slope(const Matrix<T>& v) const {
    auto result = empty_matrix<T>(block_of(v).rows, inputs());
    this->map_variables("compute_energy", block_of(v), block_of(result),
                        [&](const Variable& x, Batch<T>& batch) {
                          return grad(self().compute_energy(x, batch), x);
                        });
    return result;
  }

  /// Adds `sign` times the parameter gradients of the total energy of `v`.
  void add_energy_gradients(const Matrix<T>& v, T sign, Batch<T>& batch) const {
    batch.add_gradients(sign * self().compute_energy(batch.make_variable(v), batch));
  }

  // Internal interface, called by the base classes.

  static constexpr bool loss_comes_with_gradient = false;
  // The loss is only a proxy for the likelihood, and drifts upward on unstructured data.
  static constexpr double loss_slack = 0.05;

  // At higher learning rates the chains lag behind the model.
  double highest_rate() const { return Base::highest_rate() / 3; }

  InputScale input_scale() const {
    return options().rescale ? InputScale::standard : InputScale::as_given;
  }

  double work_per_row(const Rows<T>& x) const {
    return Base::work_per_row(x) * (2 + double(options().leaps) / 2);
  }

  /// Per chain: its position, then its step size, which is 0 before the first step.
  Index carried_width() const { return inputs() + 1; }

  double loss_and_gradients(MatrixView<T> x, Batch<T>& batch) const {
    const Matrix<T> data = x;
    if (!batch.wants_gradients()) return noise_contrast(data, batch);
    const auto positions = block_of(batch.carried()).col_range({0, inputs()});
    const auto step_sizes = block_of(batch.carried()).col_range({inputs(), inputs() + 1});
    for (Index r = 0; r < batch.rows(); ++r) {
      if (step_sizes(r, 0) > 0) continue;
      std::copy_n(&data(r, 0), inputs(), positions.row(r));
      step_sizes(r, 0) = Chains::first_step_size;
    }
    Chains chains{to_matrix(positions), to_matrix(step_sizes)};
    chains.adapt_step_sizes(chains.move(self(), options().leaps, batch));
    detail::copy(block_of(chains.positions), positions);
    detail::copy(block_of(chains.step_sizes), step_sizes);
    self().add_energy_gradients(data, 1, batch);
    self().add_energy_gradients(chains.positions, -1, batch);
    return 0;
  }

  // It is not fine-tuned: classifiers that were saved on it hold it as fixed preprocessing.
  void append_modules(detail::ModuleSink<T>& sink) = delete;

 protected:
  using Base::self;

 private:
  // The likelihood is intractable, so training is monitored by a conditional noise-contrastive
  // loss: how well the energy separates a row from a noisy copy. It needs no partition function,
  // and the true density minimises it.
  double noise_contrast(const Matrix<T>& data, Batch<T>& batch) const {
    const auto clean = self().energy(data);
    const auto noise = batch.normal(inputs());
    double loss = 0;
    for (const T side : {-1, 1}) {
      const T noise_scale = side * std::min(T{1}, 2 / std::sqrt(T(inputs())));
      const auto noisy = self().energy(
          elementwise([=](auto v, auto e) { return v + e * noise_scale; }, data, noise));
      loss +=
          sum_of(elementwise([](auto a, auto b) { return math::softplus(a - b); }, clean, noisy));
    }
    return loss / 2;
  }

  void run_chains(Range rows, const SamplingOptions& sampling, Block<T> out) const {
    const detail::SerialBlas serial;
    detail::RowNoise<T> noise{Random(sampling.seed), std::vector<Index>(rows.size())};
    std::ranges::iota(noise.batch_indices, rows.begin);
    Chains chains{noise.normal(inputs()), empty_matrix<T>(rows.size(), 1)};
    chains.step_sizes.fill(Chains::first_step_size);
    for (Index sweep = 0; sweep < sampling.sweeps; ++sweep) {
      const auto probabilities = chains.move(self(), options().leaps, noise);
      if (2 * sweep < sampling.sweeps) chains.adapt_step_sizes(probabilities);
    }
    detail::copy(block_of(chains.positions), out);
    this->unscale(out);
    this->origin().add_to(out);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
