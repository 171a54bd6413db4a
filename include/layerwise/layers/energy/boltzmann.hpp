#pragma once

#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/layers/energy/gibbs.hpp"
#include "layerwise/layers/energy/sampling.hpp"
#include "layerwise/model/trained.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Base of the Boltzmann machines: input scaling, Gibbs chains, sampling, and the reconstruction
/// error that monitors training. `Derived` is BlockGibbs, its workspace has a buffer `visible` of
/// twice the batch size, and it defines:
///
///   domain, chain_width(), make_workspace(batch), dense_work()
///   prepare(step, work): precomputes values that depend only on the parameters
///   visible_store(work, rows): returns a function that writes visible values to `rows`
///   expect_visible(step, work, rows, into): the visible means, given the inferred hidden units
///   record_max_slopes(step, work, largest_slopes): for dead-unit detection
///   free_energies(work, out): of inferred rows
///   apply_contrastive_gradient(step, work, update)
template <class Derived, class Options, Real T>
class BoltzmannLayer : public TrainedLayer<Derived, Options, T> {
  using Base = TrainedLayer<Derived, Options, T>;
  using V = Pack<T>;

 public:
  using Base::Base;
  using Base::gradient;
  using Base::inputs;
  using Base::options;

  static constexpr bool loss_comes_with_gradient = false;
  // The reconstruction error is only a proxy for the likelihood, and drifts upward on unstructured
  // data.
  static constexpr double loss_slack = 0.05;

  bool ignores_offsets() const {
    if constexpr (Derived::domain == Domain::unit_interval) {
      return false;
    } else {
      return options().rescale;
    }
  }

  /// Returns the free energy F of each scaled row of `x`, where p(v) is proportional to exp(-F).
  template <Input X>
  Vector<T> free_energy(const X& x) const {
    return detail::only_column(
        Base::by_block(this->fitting_input(x), 1, [this](Block<const T> in, Block<T> out) {
          auto work = inferred(in);
          self().free_energies(work, out);
        }));
  }

  /// Returns the mean squared distance between a scaled row and its mean-field reconstruction.
  template <Input X>
  double reconstruction_error(const X& x) const {
    return this->loss(x);
  }

  /// Returns the final states of `count` independent Gibbs chains, with shape (count, inputs()), in
  /// the input's units. Throws InvalidOption if `count` < 1.
  Matrix<T> sample(Index count, const SamplingOptions& sampling = {}) const {
    this->require_fitted();
    sampling.check(self().name(), count);
    auto result = empty_matrix<T>(count, inputs());
    detail::for_each_chunk({0, count}, 256, [&](Range chunk) {
      auto work = self().make_workspace(chunk.size());
      Buffer<T> hidden(chunk.size(), self().chain_width(), 0);
      detail::run_one_step<T>(chunk.size(), self().units(), self().dense_work(),
                              Random(sampling.seed).fork(chunk.begin), [&](Step<T>& step) {
                                self().prepare(step, work);
                                detail::run_gibbs_chains(self(), step, work, hidden.view(),
                                                         {0, chunk.size()}, sampling.sweeps);
                              });
      const auto out = block_of(result).row_range(chunk);
      for_cells(out, [=, map = input_.view(), v = work.visible.view()](auto at) {
        at.store(out, map.inverse(at, at(v)));
      });
      this->origin().add_to(out);
    });
    return result;
  }

  /// Returns the gradient of mean F(data) - mean F(fantasies), keyed as in `parameters()`.
  /// `fantasies` are the negative samples. Throws InvalidInput if the row counts differ.
  template <Input X, Input Y>
  std::map<std::string, Matrix<T>> gradient(const X& data, const Y& fantasies) const {
    const auto both =
        materialize(join<T>({this->fitting_input(data), this->fitting_input(fantasies)}));
    const Index count = as_rows<T>(data).rows();
    if (block_of(both).rows != 2 * count) {
      throw InvalidInput(self().name(), ": got ", count, " rows of data and ",
                         block_of(both).rows - count, " fantasies; it needs as many of each");
    }
    Derived copy = self();
    const auto named = copy.get_named_arrays();
    named.start_recording();
    auto work = inferred(block_of(both));
    detail::run_one_step<T>(count, 1, 0, Random(), [&](Step<T>& step) {
      const Update<T, decltype(Options::optimizer)> update(step, options().optimizer,
                                                           {.only_records = true});
      copy.apply_contrastive_gradient(step, work, update);
    });
    return detail::collect_gradients(named);
  }

  // Internal interface, called by TrainedLayer and the training loop.

  auto workspace(const Rows<T>& /*x*/, Index batch) const { return self().make_workspace(batch); }
  double work_per_row(const Rows<T>& /*x*/) const { return self().dense_work(); }

  void calibrate(const Rows<T>& x) {
    const auto s = detail::compute_inlier_statistics(x);
    if constexpr (Derived::domain == Domain::unit_interval) {
      input_ = detail::ColumnMap<T>::into_unit_interval(s, x.is_sparse() && s.lowest() >= 0);
    } else if (options().rescale) {
      input_ = detail::ColumnMap<T>::to_unit_variance(s, Derived::domain == Domain::real);
      input_.clamp_outliers(s);
    } else {
      input_ = detail::ColumnMap<T>::identity(inputs());
      const double lowest = s.of_all_rows().lowest();
      if (Derived::domain == Domain::non_negative && lowest < 0) {
        throw InvalidInput(self().name(), ": the input goes down to ", lowest,
                           ", which these units cannot model; set rescale = true");
      }
    }
    input_mean_ = detail::row_of<T>(inputs(), [&](Index c) { return input_.at(c, s.mean[c]); });
    chain_count_ = std::min(options().training.batch, x.rows());
  }

  void learn_more(const Rows<T>& x, const Run& run) {
    const Index needed = std::min(options().training.batch, x.rows());
    if (needed > chain_count_) {
      Buffer<T> resized(needed, self().chain_width(), 0);
      detail::copy(chains_.view(), resized.top(chain_count_));
      chains_ = std::move(resized);
      chain_count_ = needed;
    }
    Base::learn_more(x, run);
  }

  void describe_fixed(Fields& fields) {
    input_.describe(fields, "input", inputs());
    fields.state("input_mean", input_mean_, {inputs()});
    fields.learned("chain_count", chain_count_, any_width);
    fields.state("chains", chains_, {chain_count_, self().chain_width()});
  }

  /// Infers all hidden layers from the visible units alone. With one hidden layer this is `infer`.
  template <class Workspace>
  void explain(Step<T>& step, Workspace& work, Range rows) const {
    self().infer(step, work, rows);
  }

  template <class Workspace>
  void evaluate(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    const Range data{0, step.rows()};
    const Range reconstructions{data.end, 2 * data.end};
    load(step, work);
    self().explain(step, work, data);
    self().record_max_slopes(step, work, largest_slopes);
    self().expect_visible(step, work, data, reconstructions);
    const auto v = work.visible.top(data.end);
    step.on_rows(v, [=, reconstruction = work.visible.view().row_range(reconstructions)](auto at) {
      return (at(v) - at(reconstruction)) * (at(v) - at(reconstruction));
    });
  }

 protected:
  using Base::self;

  void restart_chains() { detail::fill(chains_.resize(chain_count_, self().chain_width()), 0); }
  const detail::ColumnMap<T>& input_map() const { return input_; }
  void set_input_map(const detail::ColumnMap<T>& map) { input_ = map; }
  T input_mean(Index column) const { return input_mean_(0, column); }

  /// Loads the batch and draws its negative samples; see `draw_gibbs_fantasies`.
  template <class Workspace>
  void draw_fantasies(Step<T>& step, Workspace& work, bool persistent) {
    load(step, work);
    detail::draw_gibbs_fantasies(self(), step, work, chains_.top(step.rows()), options().sweeps,
                                 persistent);
  }

  /// Returns -1 for a data row and 1 for a negative sample: training lowers F on data, and raises
  /// it on samples.
  static T side(Cells<T> at, Index batch) { return at.row < batch ? T{-1} : T{1}; }

  /// Returns a workspace in which `in` is scaled and its hidden units are inferred.
  auto inferred(Block<const T> in) const {
    auto work = self().make_workspace(detail::divide_up(in.rows, 2));
    detail::run_one_step<T>(in.rows, 1, 0, Random(), [&](Step<T>& step) {
      self().prepare(step, work);
      map_input(step, in, work);
      self().explain(step, work, {0, in.rows});
    });
    return work;
  }

  /// Adds the sum of `term` over `cols` to each row of the one-column block `out`.
  static void add_row_sums(Block<T> out, Index cols, auto term) {
    for (Index r = 0; r < out.rows; ++r) out(r, 0) += T(sum_cells<T>({r, r + 1}, {0, cols}, term));
  }

 private:
  template <class Workspace>
  void map_input(Step<T>& step, Block<const T> in, Workspace& work) const {
    step.on_rows(in, [=, map = input_.view(), store = Derived::visible_store(work, {0, in.rows})](
                         auto at) { store(at, clamp_into<Derived::domain>(map(at, at(in)))); });
  }

  template <class Workspace>
  void load(Step<T>& step, Workspace& work) const {
    self().prepare(step, work);
    step.load(work.visible.top(step.rows()));
    map_input(step, work.visible.top(step.rows()), work);
  }

  detail::ColumnMap<T> input_;
  Buffer<T> input_mean_;
  Index chain_count_ = 0;
  Buffer<T> chains_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
