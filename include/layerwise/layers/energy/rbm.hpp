#pragma once

#include <string>

#include "layerwise/layers/energy/annealing.hpp"
#include "layerwise/layers/energy/boltzmann.hpp"
#include "layerwise/layers/wiring.hpp"
#include "layerwise/policies/choice.hpp"
#include "layerwise/policies/units.hpp"
#include "layerwise/policies/update_rules.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// Returns `Rule` with reduced momentum: the chains lag behind the weights, so high momentum
// oscillates.
template <UpdateRule Rule>
Rule with_little_momentum() {
  Rule rule{};
  if constexpr (std::same_as<Rule, Adam>) rule.beta1 = 0.5;
  return rule;
}

}  // namespace detail

template <UpdateRule Rule>
struct RbmOptions {
  Index hidden = 256;
  Index sweeps = 1;         // the k of CD-k and PCD-k
  bool persistent = false;  // PCD instead of CD
  double weight_decay = 0;
  /// Whether to scale the input of unbounded visible units to unit variance.
  bool rescale = true;
  Training training{};
  Rule optimizer = detail::with_little_momentum<Rule>();

  void describe(Fields& fields) {
    fields.option("hidden", hidden, any_width);
    fields.option("sweeps", sweeps, at_least(1));
    fields.option("persistent", persistent);
    fields.option("weight_decay", weight_decay, at_least(0));
    fields.option("rescale", rescale);
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

/// A restricted Boltzmann machine, trained by contrastive divergence (Hinton 2002) or its
/// persistent form (Tieleman 2008). Its features are the hidden units' expectations.
///
/// Input is mapped into [0, 1] for Binary visible units, to zero mean and unit mean variance for
/// Gaussian ones, and to start at 0 with unit mean variance for NoisyRectified ones. An outlier has
/// the likelihood of its clamped value.
template <VisibleUnit Visible, HiddenUnit Hidden, UpdateRule Rule, Real T>
class BasicRBM : public BoltzmannLayer<BasicRBM<Visible, Hidden, Rule, T>, RbmOptions<Rule>, T> {
  using Base = BoltzmannLayer<BasicRBM, RbmOptions<Rule>, T>;
  using V = Pack<T>;

 public:
  using Base::Base;
  using Base::inputs;
  using Base::options;

  static std::string name() {
    return text("RBM<", Visible::name(), ", ", Hidden::name(), detail::unless_default<Rule, Adam>(),
                detail::unless_default<T, float>(), '>');
  }

  Index outputs() const { return options().hidden; }

  void encode(Block<const T> in, Block<T> out) const {
    this->input_map().template times<domain>(in, weights_.view(), out);
    for_cells(out, [=, bias = hidden_bias_.view()](auto at) {
      at.store(out, Hidden::mean(at(out) + at.column(bias)));
    });
  }

  void decode(Block<const T> in, Block<T> out) const {
    multiply(out, in, transposed(weights_.view()));
    for_cells(out, [=, bias = visible_bias_.view(), map = this->input_map().view()](auto at) {
      at.store(out, map.inverse(at, Visible::mean(at(out) + at.column(bias))));
    });
  }

  /// Returns the mean over rows of sum_i log p(x_i given the other inputs). With `bits`, it is
  /// estimated from that many random inputs per row. Throws InvalidOption if `bits` < 1.
  template <Input X, std::same_as<Binary> = Visible>
  double pseudo_likelihood(const X& x, std::optional<Index> bits = {}) const {
    if (bits && *bits < 1)
      throw InvalidOption(name(), ": bits is ", *bits, "; allowed: at least 1");
    const auto rows = this->fitting_input(x);
    const Index count = bits.value_or(inputs());
    return detail::mean_over_rows(
        rows,
        [&](Range range, auto block) {
          auto work = this->inferred(block);
          double sum = 0;
          for (Index r = 0; r < range.size(); ++r) {
            const auto random = Random().fork(range.begin + r);
            for (Index i = 0; i < count; ++i) {
              sum -= math::softplus(gain_by_flip(work, r, bits ? random.below(inputs(), i) : i));
            }
          }
          return sum * double(inputs()) / double(count);
        },
        detail::pass_cost * double(count * units()) / double(inputs()));
  }

  /// Estimates log Z by annealed importance sampling (Salakhutdinov and Murray 2008).
  template <ExactUnit = Visible, ExactUnit = Hidden>
  Estimate log_partition(const AnnealingOptions& annealing = {}) const {
    this->require_fitted();
    const auto base = base_bias_.view();
    auto estimate = detail::anneal(
        *this, checked_options(name(), annealing),
        [&](Step<T>& step, Workspace& work, T from, T to, Block<T> by_input, Block<T> by_unit) {
          step.on_units(by_unit, [=, a = work.drive.view()](auto at) {
            const V gain = Hidden::log_partition(at(a) * to) - Hidden::log_partition(at(a) * from);
            at.store(by_unit, at(by_unit) + gain);
          });
          step.on_rows(by_input,
                       [=, v = work.visible.view(), bias = visible_bias_.view()](auto at) {
                         const V gain = Visible::energy(at(v), at.column(base)) -
                                        Visible::energy(at(v), at.column(bias));
                         at.store(by_input, at(by_input) + gain * (to - from));
                       });
        });
    estimate.value += double(units()) * Hidden::log_partition(0.0);
    for (Index c = 0; c < inputs(); ++c) {
      const double bias = base(0, c);
      estimate.value += Visible::log_partition(bias) - Visible::energy(0.0, bias);
    }
    return estimate;
  }

  /// Estimates the mean log-likelihood per row; for real inputs, a log density in the input's
  /// units. The standard error is that of log Z.
  template <Input X, ExactUnit = Visible, ExactUnit = Hidden>
  Estimate log_likelihood(const X& x, const AnnealingOptions& annealing = {}) const {
    const auto energies = this->free_energy(x);
    const auto log_z = log_partition(annealing);
    double value =
        -std::accumulate(energies.begin(), energies.end(), 0.0) / double(energies.size());
    for (Index c = 0; c < inputs() && domain == Domain::real; ++c) {
      value += std::log(double(this->input_map().scale(c)));
    }
    return {value - log_z.value, log_z.error};
  }

  Wiring<Hidden, Visible, Visible::domain, T> wiring() {
    return {this->input_map(),   this->input_map(), weights_.view(),
            hidden_bias_.view(), weights_.view(),   visible_bias_.view()};
  }

  // Internal interface, called by the base classes and the training loop.

  static constexpr Domain domain = Visible::domain;

  struct Workspace {
    Buffer<T> visible, drive;  // `drive` is the hidden pre-activation
  };

  Workspace make_workspace(Index batch) const {
    return {{2 * batch, inputs()}, {2 * batch, units()}};
  }
  Index units() const { return outputs(); }
  Index chain_width() const { return outputs(); }
  double dense_work() const { return 5 * double(inputs()) * double(units()); }

  void initialize(Random random) {
    // Large enough to break symmetry quickly, and smaller where unbounded units could diverge.
    const bool bounded = domain == Domain::unit_interval && std::same_as<Hidden, Binary>;
    fill_normal(weights_.view(), random,
                (bounded ? 2 : 0.5) / (std::sqrt(double(inputs())) + std::sqrt(double(units()))));
    base_bias_ = detail::row_of<T>(
        inputs(), [&](Index c) { return Visible::initial_bias(this->input_mean(c)); });
    visible_bias_.value = base_bias_;
    this->restart_chains();
  }

  void for_each_parameter(auto&& visit) {
    visit("weights", weights_, {inputs(), units()});
    visit("hidden_bias", hidden_bias_, {units()});
    visit("visible_bias", visible_bias_, {inputs()});
  }

  void prepare(Step<T>& /*step*/, Workspace& /*work*/) const {}

  static auto visible_store(Workspace& work, Range rows) {
    return [to = work.visible.view().row_range(rows)](Cells<T> at, V v) { at.store(to, v); };
  }

  void infer(Step<T>& step, Workspace& work, Range rows) const {
    const auto a = work.drive.view().row_range(rows);
    step.up(work.visible.view().row_range(rows), weights_.view(), a);
    step.on_units(
        a, [=, bias = hidden_bias_.view()](auto at) { at.store(a, at(a) + at.column(bias)); });
  }

  /// `t` is the inverse temperature of annealing: 0 is the base model with no weights, 1 this
  /// model.
  void sample_hidden(Step<T>& step, Workspace& work, Range rows, Block<T> hidden, T t = 1) const {
    step.on_units(hidden,
                  [=, a = work.drive.view().row_range(rows), random = step.random()](auto at) {
                    at.store(hidden, Hidden::sample(at(a) * t, draw_at(at, random, hidden.cols)));
                  });
  }

  void sample_visible(Step<T>& step, Workspace& work, Block<T> hidden, Range rows, T t = 1) const {
    const auto v = work.visible.view().row_range(rows);
    step.down(hidden, weights_.view(), v);
    step.on_rows(v, [=, bias = visible_bias_.view(), base = base_bias_.view(),
                     random = step.random()](auto at) {
      const V a = (at(v) + at.column(bias)) * t + at.column(base) * (1 - t);
      at.store(v, Visible::sample(a, draw_at(at, random, v.cols)));
    });
  }

  void expect_visible(Step<T>& step, Workspace& work, Range rows, Range into) const {
    const auto h = work.drive.view().row_range(into);
    const auto v = work.visible.view().row_range(into);
    step.on_units(h, [=, a = work.drive.view().row_range(rows)](auto at) {
      at.store(h, Hidden::mean(at(a)));
    });
    step.down(h, weights_.view(), v);
    step.on_rows(v, [=, bias = visible_bias_.view()](auto at) {
      at.store(v, Visible::mean(at(v) + at.column(bias)));
    });
  }

  void record_max_slopes(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    const auto a = work.drive.top(step.rows());
    step.on_units(a, [=](auto at) {
      const V slope = Hidden::mean(at(a) + T{0.5}) - Hidden::mean(at(a) - T{0.5});
      at.store(largest_slopes.data, math::max(at.column(largest_slopes), slope));
    });
  }

  void free_energies(Workspace& work, Block<T> out) const {
    detail::fill(out, 0);
    Base::add_row_sums(out, inputs(),
                       [v = work.visible.view(), bias = visible_bias_.view()](auto at) {
                         return Visible::energy(at(v), at.column(bias));
                       });
    Base::add_row_sums(out, units(),
                       [a = work.drive.view()](auto at) { return -Hidden::log_partition(at(a)); });
  }

  void describe_fixed(Fields& fields) {
    Base::describe_fixed(fields);
    fields.state("base_bias", base_bias_, {inputs()});
  }

  void descend(Step<T>& step, Workspace& work, const Update<T>& update) {
    this->draw_fantasies(step, work, options().persistent);
    apply_contrastive_gradient(step, work, update);
  }

  /// Submits the gradient of mean F(data) - mean F(negative samples), once both are inferred.
  void apply_contrastive_gradient(Step<T>& step, Workspace& work, const Update<T>& update) {
    const Index batch = step.rows();
    const auto v = work.visible.top(2 * batch);
    const auto h = work.drive.top(2 * batch);
    step.on_units(h, [=](auto at) { at.store(h, Hidden::mean(at(h)) * Base::side(at, batch)); });
    update.product(weights_, v, h, options().weight_decay);
    update.sum(hidden_bias_, h);
    update.sum(visible_bias_, v.rows, [=](Cells<T> at) { return at(v) * Base::side(at, batch); });
  }

 private:
  // F(v) - F(v with one input flipped).
  double gain_by_flip(Workspace& work, Index row, Index input) const {
    const T change = 1 - 2 * work.visible(row, input);
    const auto term = [=, a = work.drive.view().row(row), w = weights_.view().row(input)](auto at) {
      return Hidden::log_partition(at.load(a) + at.load(w) * change) -
             Hidden::log_partition(at.load(a));
    };
    return change * visible_bias_.value(0, input) + sum_cells<T>({0, 1}, {0, units()}, term);
  }

  Parameter<T> weights_, hidden_bias_, visible_bias_;
  Buffer<T> base_bias_;  // visible bias of the base model, fitted to the data's means
};

/// A restricted Boltzmann machine. `Policies` may name an update rule (Adam by default), and
/// `double`.
template <VisibleUnit Visible = Binary, HiddenUnit Hidden = Binary, RuleOrPrecision... Policies>
using RBM =
    BasicRBM<Visible, Hidden, detail::RuleAmong<Policies...>, detail::RealAmong<Policies...>>;

LAYERWISE_LAYER_INSTANCE(RBM<>);

}  // namespace layerwise::inline LAYERWISE_ABI
