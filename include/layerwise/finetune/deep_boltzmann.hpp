#pragma once

#include <string>
#include <vector>

#include "layerwise/finetune/pretrained.hpp"
#include "layerwise/layers/energy/rbm.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <UpdateRule Rule>
struct DeepBoltzmannOptions {
  Index mean_field = 10;  // mean-field iterations after the initial bottom-up pass
  Index sweeps = 1;       // Gibbs sweeps per update
  double weight_decay = 0;
  Training training{};
  Rule optimizer{};

  void describe(Fields& fields) {
    fields.option("mean_field", mean_field, at_least(1).at_most(10'000));
    fields.option("sweeps", sweeps, at_least(1));
    fields.option("weight_decay", weight_decay, at_least(0));
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

/// A deep Boltzmann machine of binary units (Salakhutdinov and Hinton 2009), initialised from a
/// fitted Stack of RBMs. Its features are the mean-field expectations of the top level, and
/// `free_energy` is the variational bound on F.
///
/// Level 0 is visible. Odd levels are conditionally independent given the even ones and vice versa,
/// so block Gibbs sampling alternates between the two groups.
template <class S, UpdateRule Rule = Adam>
class DeepBoltzmannMachine
    : public BoltzmannLayer<DeepBoltzmannMachine<S, Rule>, DeepBoltzmannOptions<Rule>,
                            typename S::value_type> {
  using T = S::value_type;
  using V = Pack<T>;
  using Base = BoltzmannLayer<DeepBoltzmannMachine, DeepBoltzmannOptions<Rule>, T>;
  static constexpr Index top = S::size;

 public:
  using Base::options;

  DeepBoltzmannMachine() = default;
  explicit DeepBoltzmannMachine(S stack, const DeepBoltzmannOptions<Rule>& config = {})
      : Base(config), pretrained_(std::move(stack)) {}

  static std::string name() {
    return text("DeepBoltzmannMachine<", S().name(), detail::unless_default<Rule, Adam>(), '>');
  }

  const S& pretrained() const { return pretrained_.stack(); }
  Index outputs() const { return pretrained().outputs(); }

  void encode(Block<const T> in, Block<T> out) const {
    detail::copy(this->inferred(in).level(top, {0, in.rows}), out);
  }

  // Internal interface, called by the base classes and the training loop.

  static constexpr Domain domain = Domain::unit_interval;
  // The initial RBMs reconstruct better than the trained model, although its likelihood is higher.
  static constexpr double loss_slack = 1;

  struct Workspace {
    Buffer<T> visible, from_visible;  // `from_visible` caches level 1's input from level 0
    std::array<Buffer<T>, top> hidden;

    Block<T> level(Index l, Range rows) {
      return (l == 0 ? visible : hidden[l - 1]).view().row_range(rows);
    }
  };

  Workspace make_workspace(Index batch) const {
    Workspace work{{2 * batch, width(0)}, {2 * batch, width(1)}, {}};
    for (Index l = 1; l <= top; ++l) work.hidden[l - 1] = {2 * batch, width(l), 0};
    return work;
  }

  Index units() const { return width(1); }
  Index chain_width() const { return chain_start(top + 1); }
  double dense_work() const { return 10 * double(width(0)) * double(width(1)); }
  double highest_rate() const { return Rule::highest_rate / 30; }

  void calibrate(const Rows<T>& x) {
    update_widths();
    Base::calibrate(x);
    this->set_input_map(pretrained_.stack().template layer<0>().wiring().input);
    for (Index l = 1; l < top; ++l) {
      const auto mean = column_statistics(pretrained().apply(x, l)).mean;
      prior_[l] = detail::row_of<T>(width(l), [&](Index c) { return detail::log_odds(mean[c]); });
    }
  }

  // A middle level sums the biases of two RBMs. Both include its prior, so that is subtracted once.
  void initialize(Random /*random*/) {
    detail::for_layers<0, top>(pretrained_.stack(), [&](auto& layer, Index l) {
      static_assert(
          requires { Wiring<Binary, Binary, domain, T>(layer.wiring()); },
          "a deep Boltzmann machine starts from a Stack of RBM<Binary, Binary> alone");
      const auto wiring = layer.wiring();
      detail::copy(wiring.weights, weights_[l].view());
      detail::copy(wiring.hidden_bias, biases_[l + 1].view());
      for (Index c = 0; c < width(l); ++c) {
        biases_[l].value(0, c) += wiring.visible_bias(0, c) - (l > 0 ? prior_[l](0, c) : 0);
      }
    });
    this->restart_chains();
  }

  void for_each_parameter(auto&& visit) {
    for (Index l = 0; l <= top; ++l) {
      if (l < top) visit(text("weights.", l).c_str(), weights_[l], {width(l), width(l + 1)});
      visit(text("bias.", l).c_str(), biases_[l], {width(l)});
    }
  }

  void describe_options(Fields& fields) {
    Base::describe_options(fields);
    pretrained_.describe(fields);
  }

  void describe_fixed(Fields& fields) {
    if (fields.loads()) update_widths();
    Base::describe_fixed(fields);
  }

  void prepare(Step<T>& /*step*/, Workspace& /*work*/) const {}

  static auto visible_store(Workspace& work, Range rows) {
    return [to = work.level(0, rows)](Cells<T> at, V v) { at.store(to, v); };
  }

  /// Mean-field inference. The initial pass doubles the bottom-up input, to replace the unknown
  /// top-down one.
  void explain(Step<T>& step, Workspace& work, Range rows) const {
    step.up(work.level(0, rows), weights_[0].view(), work.from_visible.view().row_range(rows));
    for (Index l = 1; l <= top; ++l) {
      const T gain = l < top ? 2 : 1;
      update_level(step, work, l, rows, work.level(l - 1, rows), {}, gain);
    }
    for (Index pass = 0; pass < options().mean_field && top > 1; ++pass) {
      for (Index l = 1; l <= top; ++l) update_level(step, work, l, rows);
    }
  }

  void infer(Step<T>& step, Workspace& work, Range rows) const {
    step.up(work.level(0, rows), weights_[0].view(), work.from_visible.view().row_range(rows));
    for (Index l = 1; l <= top; l += 2) update_level(step, work, l, rows);
  }

  void sample_hidden(Step<T>& step, Workspace& work, Range rows, Block<T> chains) const {
    for (Index l = 1; l <= top; l += 2) draw(step, work.level(l, rows), in_chains(chains, l));
  }

  void sample_visible(Step<T>& step, Workspace& work, Block<T> chains, Range rows) const {
    for (Index l = 0; l <= top; l += 2) {
      update_level(step, work, l, rows, in_chains(chains, l - 1), in_chains(chains, l + 1));
      draw(step, work.level(l, rows), work.level(l, rows));
    }
  }

  void expect_visible(Step<T>& step, Workspace& work, Range rows, Range into) const {
    update_level(step, work, 0, into, {}, work.level(1, rows));
  }

  void record_max_slopes(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    const auto h = work.level(1, {0, step.rows()});
    step.on_units(h, [=](Cells<T> at) {
      at.store(largest_slopes.data,
               math::max(at.column(largest_slopes), Sigmoid::slope(V(0), at(h))));
    });
  }

  // The expected energy under the mean-field distribution, minus its entropy.
  void free_energies(Workspace& work, Block<T> out) const {
    const Range rows{0, out.rows};
    const auto p_log_p = [](V p) { return math::select(p > V(0), p * math::log(p), V(0)); };
    detail::fill(out, 0);
    for (Index l = 0; l <= top; ++l) {
      Buffer<T> drive(out.rows, width(l), 0);
      if (l > 0) multiply(drive.view(), work.level(l - 1, rows), weights_[l - 1].view());
      Base::add_row_sums(
          out, width(l),
          [=, h = work.level(l, rows), a = drive.view(), b = biases_[l].view()](auto at) {
            const V energy = -at(h) * (at(a) + at.column(b));
            return l == 0 ? energy : energy + p_log_p(at(h)) + p_log_p(V(1) - at(h));
          });
    }
  }

  void descend(Step<T>& step, Workspace& work, const Update<T>& update) {
    this->draw_fantasies(step, work, /*persistent=*/true);
    explain(step, work, {0, step.rows()});
    apply_contrastive_gradient(step, work, update);
  }

  // Proceeds top-down, since a level is negated in place only after the level above has used it.
  void apply_contrastive_gradient(Step<T>& step, Workspace& work, const Update<T>& update) {
    const Index batch = step.rows();
    const Range both{0, 2 * batch};
    for (Index l = top; l >= 0; --l) {
      const auto h = work.level(l, both);
      step.on_units(h, [=](Cells<T> at) { at.store(h, at(h) * Base::side(at, batch)); });
      update.sum(biases_[l], h);
      if (l == 0) break;
      update.product(weights_[l - 1], work.level(l - 1, both), h, options().weight_decay);
    }
  }

 private:
  Index width(Index level) const { return widths_[level]; }

  void update_widths() {
    pretrained_.require(name(), this->inputs());
    widths_[0] = this->inputs();
    pretrained().for_each_layer(
        [&](const auto& layer, Index l) { widths_[l + 1] = layer.outputs(); });
  }

  // Returns the first column of `level` in the chains, which concatenate the odd levels.
  Index chain_start(Index level) const {
    Index start = 0;
    for (Index l = 1; l < level; l += 2) start += width(l);
    return start;
  }

  Block<T> in_chains(Block<T> chains, Index level) const {
    if (level < 1 || level > top) return {};
    return chains.col_range({chain_start(level), chain_start(level) + width(level)});
  }

  static void draw(Step<T>& step, Block<T> means, Block<T> to) {
    step.on_units(to, [=, random = step.random()](Cells<T> at) {
      at.store(to, math::select(draw_at(at, random, to.cols).uniform() < at(means), V(1), V(0)));
    });
  }

  void update_level(Step<T>& step, Workspace& work, Index l, Range rows) const {
    update_level(step, work, l, rows, work.level(l - 1, rows),
                 l < top ? work.level(l + 1, rows) : Block<T>{});
  }

  // Sets level `l` to its conditional means given the adjacent levels. An empty block means no such
  // level.
  void update_level(Step<T>& step, Workspace& work, Index l, Range rows, Block<T> below,
                    Block<T> above, T gain = 1) const {
    const auto out = work.level(l, rows);
    if (above.data != nullptr) {
      step.down(above, weights_[l].view(), out);
    } else {
      step.on_units(out, [=](Cells<T> at) { at.store(out, V(0)); });
    }
    if (l > 1) step.up(below, weights_[l - 1].view(), out, {.scale = gain, .keep = 1});
    step.on_units(out, [=, bottom_up = work.from_visible.view().row_range(rows),
                        bias = biases_[l].view()](Cells<T> at) {
      const V sum = at(out) + at.column(bias);
      at.store(out, math::sigmoid(l == 1 ? sum + at(bottom_up) * gain : sum));
    });
  }

  detail::Pretrained<S> pretrained_;
  std::array<Index, top + 1> widths_{};
  std::array<Buffer<T>, top> prior_;  // the log-odds of each middle level's mean, during fit
  std::array<Parameter<T>, top> weights_;
  std::array<Parameter<T>, top + 1> biases_;
};

template <class S>
DeepBoltzmannMachine(S, DeepBoltzmannOptions<Adam> = {}) -> DeepBoltzmannMachine<S>;

}  // namespace layerwise::inline LAYERWISE_ABI
