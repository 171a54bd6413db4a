#pragma once

#include <cmath>
#include <numbers>
#include <string>

#include "layerwise/layers/energy/boltzmann.hpp"
#include "layerwise/layers/energy/spike_slab_options.hpp"
#include "layerwise/policies/activations.hpp"
#include "layerwise/policies/choice.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The mu-spike-and-slab RBM (Courville, Bergstra and Bengio 2011), trained by PCD. See
/// docs/layers/boltzmann-machines.md for the energy. Slab k of unit i is column k * hidden + i, so
/// that a thread owns all the slabs of its units.
///
/// The parameters are `weights`, `spike_bias`, `mu`, `log_alpha`, `log_lambda` and `log_phi`. The
/// model is not constrained to be normalisable. To keep diverging chains finite, alpha is clamped
/// to [1, 100], Lambda to [1, 101], Phi to [1e-5, 10], and the chains to [-30, 30]. The
/// learning-rate search starts at a tenth of the update rule's usual rate, and at most 0.01.
template <UpdateRule Rule, Real T>
class BasicSpikeSlabRBM
    : public BoltzmannLayer<BasicSpikeSlabRBM<Rule, T>, SpikeSlabOptions<Rule>, T> {
  using Base = BoltzmannLayer<BasicSpikeSlabRBM, SpikeSlabOptions<Rule>, T>;
  using V = Pack<T>;

 public:
  using Base::Base;
  using Base::inputs;
  using Base::options;

  static std::string name() {
    const auto policies = detail::unless_default<Rule, Adam>() + detail::unless_default<T, float>();
    return "SpikeSlabRBM<" + (policies.empty() ? "" : policies.substr(2)) + '>';
  }

  Index outputs() const { return gives_spikes() ? units() : slabs(); }

  void encode(Block<const T> in, Block<T> out) const {
    auto work = this->inferred(in);
    for (Index k = 0; k < out.cols / units(); ++k) {
      const auto to = of_slab(out, k);
      for_cells(to, [=, s = slab(work, k, {0, in.rows}), alone = gives_spikes()](auto at) {
        const V spike = math::sigmoid(at(s.logits));
        at.store(to, alone ? spike : spike * s.mean(at));
      });
    }
  }

  // Internal interface, called by the base classes and the training loop.

  static constexpr Domain domain = Domain::real;

  /// `hidden` holds the spike logits, then each slab's input w.v. A chain holds h, then h * s.
  struct Workspace {
    Buffer<T> visible, squares, precision, hidden, means, phi, variance;
  };

  Workspace make_workspace(Index batch) const {
    const Index rows = 2 * batch;
    return {{rows, inputs()},      {rows, inputs()},    {rows, inputs()}, {rows, chain_width()},
            {rows, chain_width()}, {inputs(), units()}, {1, slabs()}};
  }

  Index units() const { return options().hidden; }
  Index chain_width() const { return units() + slabs(); }
  double dense_work() const { return 5 * double(inputs()) * double(chain_width()); }
  double highest_rate() const { return std::min(Rule::highest_rate / 10, 0.01); }

  void initialize(Random random) {
    // Small enough that the model can be normalised even with every spike on.
    fill_normal(weights_.view(), random,
                1 / (std::sqrt(double(inputs())) + std::sqrt(double(slabs()))));
    detail::fill(log_alpha_.view(), 2);
    detail::fill(log_phi_.view(), std::max(T(std::log(0.25 / double(units()))), log_phi_bounds[0]));
    detail::fill(spike_bias_.view(), -1);
    detail::fill(mu_.view(), 1);  // at 0, symmetry would keep it there
    this->restart_chains();
  }

  void for_each_parameter(auto&& visit) {
    visit("weights", weights_, {inputs(), slabs()});
    visit("spike_bias", spike_bias_, {units()});
    visit("mu", mu_, {slabs()});
    visit("log_alpha", log_alpha_, {slabs()});
    visit("log_lambda", log_lambda_, {inputs()});
    visit("log_phi", log_phi_, {inputs(), units()});
  }

  void prepare(Step<T>& step, Workspace& work) const {
    const auto exponentiate = [&](Block<const T> from, Block<T> to, T sign) {
      step.on_units(to, [=](auto at) { at.store(to, math::exp(at(from) * sign)); });
    };
    exponentiate(log_phi_.view(), work.phi.view(), 1);
    for (Index k = 0; k < options().pool; ++k) {
      exponentiate(of_slab(log_alpha_.view(), k), of_slab(work.variance.view(), k), -1);
    }
  }

  static auto visible_store(Workspace& work, Range rows) {
    return [visible = work.visible.view().row_range(rows),
            squares = work.squares.view().row_range(rows)](Cells<T> at, V v) {
      at.store(visible, v);
      at.store(squares, v * v * T{0.5});
    };
  }

  void infer(Step<T>& step, Workspace& work, Range rows) const {
    const auto z = spikes_of(work.hidden.view().row_range(rows));
    step.up(work.squares.view().row_range(rows), work.phi.view(), z);
    step.on_units(
        z, [=, bias = spike_bias_.view()](auto at) { at.store(z, at.column(bias) - at(z)); });
    for (Index k = 0; k < options().pool; ++k) {
      const auto s = slab(work, k, rows);
      step.up(work.visible.view().row_range(rows), of_slab(weights_.view(), k), s.drive);
      step.on_units(z, [=](auto at) {
        at.store(z, at(z) + at(s.drive) * (at.column(s.mu) + s.mean(at)) * T{0.5});
      });
    }
  }

  /// Samples the spikes with the slabs marginalised out, then the slabs given the spikes.
  void sample_hidden(Step<T>& step, Workspace& work, Range rows, Block<T> chain) const {
    const auto h = spikes_of(chain);
    step.on_units(h, [=, z = work.hidden.view().row_range(rows), random = step.random()](auto at) {
      const V u = draw_at(at, random, h.cols).uniform();
      at.store(h, math::select(u < math::sigmoid(at(z)), V(1), V(0)));
    });
    for (Index k = 0; k < options().pool; ++k) {
      step.on_units(h, [=, s = slab(work, k, rows), to = of_slab(slabs_of(chain), k),
                        random = step.random()](auto at) {
        const V noise = draw_at(at, random, h.cols).normal() * math::sqrt(at.column(s.variance));
        at.store(to, at(h) * (s.mean(at) + noise));
      });
    }
  }

  void sample_visible(Step<T>& step, Workspace& work, Block<T> chain, Range rows) const {
    to_visible(step, work, chain, rows, 1);
  }

  void expect_visible(Step<T>& step, Workspace& work, Range rows, Range into) const {
    const auto means = work.means.top(rows.size());
    store_means(step, work, rows, means, [](Cells<T>) { return T{1}; });
    to_visible(step, work, means, into, 0);
  }

  void record_max_slopes(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    const auto z = spikes_of(work.hidden.top(step.rows()));
    step.on_units(z, [=](auto at) {
      at.store(largest_slopes.data, math::max(at.column(largest_slopes), math::sigmoid(at(z))));
    });
  }

  void free_energies(Workspace& work, Block<T> out) const {
    const auto log_two_pi = static_cast<T>(std::log(2 * std::numbers::pi));
    detail::fill(out,
                 T(sum_cells<T>({0, 1}, {0, slabs()}, [=, log_alpha = log_alpha_.view()](auto at) {
                   return (at(log_alpha) - log_two_pi) * T{0.5};
                 })));
    Base::add_row_sums(out, inputs(),
                       [half = work.squares.view(), log_lambda = log_lambda_.view()](auto at) {
                         return at(half) * math::exp(at.column(log_lambda));
                       });
    Base::add_row_sums(out, units(),
                       [z = work.hidden.view()](auto at) { return -math::softplus(at(z)); });
  }

  void descend(Step<T>& step, Workspace& work, const Update<T>& update) {
    this->draw_fantasies(step, work, true);
    apply_contrastive_gradient(step, work, update);
    clip(step, log_phi_.view(), log_phi_bounds);
    clip(step, log_lambda_.view(), log_lambda_bounds);
    for (Index k = 0; k < options().pool; ++k)
      clip(step, of_slab(log_alpha_.view(), k), log_alpha_bounds);
  }

  void apply_contrastive_gradient(Step<T>& step, Workspace& work, const Update<T>& update) {
    const Index batch = step.rows();
    const Index pool = options().pool;
    const Range both{0, 2 * batch};
    const auto half_squares = work.squares.top(both.end);
    const auto side = [=](Cells<T> at) { return Base::side(at, batch); };

    // E[h], then E[h s], negated for data rows.
    const auto means = work.means.top(both.end);
    store_means(step, work, both, means, side);
    const auto p = spikes_of(means);
    const auto a = slabs_of(work.hidden.view());
    const auto spike_at = [p, width = units()](Cells<T> at) {
      return Cells<T>{at.row, at.col % width, at.count}(p);
    };
    update.product(weights_, work.visible.top(both.end), slabs_of(means), 0, pool);
    update.product(log_phi_, half_squares, p, [phi = work.phi.view()](Cells<T> at, V gradient, V) {
      return -gradient * at(phi);
    });
    update.sum(spike_bias_, p);
    update.sum(mu_, both.end, [=](Cells<T> at) { return spike_at(at) * at(a); }, pool);
    update.sum(
        log_alpha_, both.end,
        [=, variance = work.variance.view()](Cells<T> at) {
          return spike_at(at) * at(a) * at(a) * at.column(variance) * T{-0.5};
        },
        pool);
    update.sum(log_lambda_, both.end, [=, log_lambda = log_lambda_.view()](Cells<T> at) {
      return at(half_squares) * math::exp(at.column(log_lambda)) * -side(at);
    });
  }

 private:
  // The model is not guaranteed to be normalisable. Within these bounds a diverging chain stays
  // finite, and its gradient shrinks the responsible filters.
  using Bounds = std::array<T, 2>;
  static constexpr Bounds log_alpha_bounds{0, T(4.605)};        // 1 to 100
  static constexpr Bounds log_lambda_bounds{0, T(4.615)};       // 1 to 101
  static constexpr Bounds log_phi_bounds{T(-11.51), T(2.302)};  // 1e-5 to 10
  static constexpr T chain_bound = 30;

  struct Slab {
    Block<T> logits, drive;
    Block<const T> mu, variance;

    V mean(Cells<T> at) const { return at.column(mu) + at(drive) * at.column(variance); }
  };

  bool gives_spikes() const { return options().features == SpikeSlabFeatures::spikes; }
  Index slabs() const { return units() * options().pool; }
  Block<T> spikes_of(Block<T> block) const { return block.col_range({0, units()}); }
  Block<T> slabs_of(Block<T> block) const { return block.col_range({units(), chain_width()}); }

  template <class U>
  Block<U> of_slab(Block<U> block, Index k) const {
    return block.col_range({k * units(), (k + 1) * units()});
  }

  Slab slab(Workspace& work, Index k, Range rows) const {
    const auto hidden = work.hidden.view().row_range(rows);
    return {spikes_of(hidden), of_slab(slabs_of(hidden), k), of_slab(mu_.view(), k),
            of_slab(work.variance.view(), k)};
  }

  static void clip(Step<T>& step, Block<T> values, Bounds bounds) {
    step.on_units(values, [=](auto at) {
      at.store(values, math::clamp(at(values), V(bounds[0]), V(bounds[1])));
    });
  }

  void store_means(Step<T>& step, Workspace& work, Range rows, Block<T> means, auto sign) const {
    const auto p = spikes_of(means);
    step.on_units(p, [=, z = work.hidden.view().row_range(rows)](auto at) {
      at.store(p, math::sigmoid(at(z)) * sign(at));
    });
    for (Index k = 0; k < options().pool; ++k) {
      step.on_units(p, [=, s = slab(work, k, rows), to = of_slab(slabs_of(means), k)](auto at) {
        at.store(to, at(p) * s.mean(at));
      });
    }
  }

  // Stores the visible mean given `hidden`, plus Gaussian noise of `noise` standard deviations.
  void to_visible(Step<T>& step, Workspace& work, Block<T> hidden, Range rows, T noise) const {
    const auto v = work.visible.view().row_range(rows);
    const auto added = work.precision.top(v.rows);
    step.down(spikes_of(hidden), work.phi.view(), added);
    step.down(slabs_of(hidden), weights_.view(), v, options().pool);
    step.on_rows(v, [=, log_lambda = log_lambda_.view(), store = visible_store(work, rows),
                     random = step.random()](auto at) {
      const V variance = V(1) / (math::exp(at.column(log_lambda)) + at(added));
      const V spread = draw_at(at, random, v.cols).normal() * math::sqrt(variance) * noise;
      store(at, math::clamp(at(v) * variance + spread, V(-chain_bound), V(chain_bound)));
    });
  }

  Parameter<T> weights_, spike_bias_, mu_, log_alpha_, log_lambda_, log_phi_;
};

/// A spike-and-slab RBM. `Policies` may name an update rule (Adam by default), and `double`.
template <RuleOrPrecision... Policies>
using SpikeSlabRBM =
    BasicSpikeSlabRBM<detail::RuleAmong<Policies...>, detail::RealAmong<Policies...>>;

LAYERWISE_LAYER_INSTANCE(SpikeSlabRBM<>);

}  // namespace layerwise::inline LAYERWISE_ABI
