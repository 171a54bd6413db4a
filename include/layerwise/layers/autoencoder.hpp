#pragma once

#include <cmath>
#include <memory>
#include <string>

#include "layerwise/kernels/linalg/eigen.hpp"
#include "layerwise/layers/autoencoder/step.hpp"
#include "layerwise/layers/wiring.hpp"
#include "layerwise/model/trained.hpp"
#include "layerwise/policies/choice.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <Noise N, Penalty P, UpdateRule Rule, class ActivationOptions = std::monostate>
struct AutoencoderOptions {
  Index hidden = 512;
  N noise{};
  P penalty{};
  /// An untied decoder could grow to cancel the penalty.
  bool tied = !std::same_as<P, NoPenalty>;
  double weight_decay = 0;  // adds weight_decay / 2 times the squared weights to the loss
  bool rescale = true;      // whether to normalise the input's scale
  /// Sampled reconstruction of sparse rows; by default if under 3% are non-zero.
  std::optional<bool> sampled{};
  Training training{};
  Rule optimizer{};
  ActivationOptions activation{};

  void describe(Fields& fields) {
    fields.option("hidden", hidden, any_width);
    fields.part("noise", noise);
    fields.part("penalty", penalty);
    fields.option("tied", tied);
    fields.option("weight_decay", weight_decay, at_least(0));
    fields.option("rescale", rescale);
    fields.option("sampled", sampled);
    fields.part("training", training);
    fields.part("optimizer", optimizer);
    fields.part("activation", activation);
  }
};

namespace detail {

// Activations without options share one type of options.
template <Activation A, Noise N, Penalty P, UpdateRule Rule>
using AutoencoderOptionsFor =
    AutoencoderOptions<N, P, Rule, std::conditional_t<std::is_empty_v<A>, std::monostate, A>>;

}  // namespace detail

/// A one-layer autoencoder: h = A(corrupt(x) W + b), r = h D' + c, where D is W if tied. Use the
/// aliases Autoencoder, DAE and CAE below.
template <Activation A, Loss L, Noise N, Penalty P, UpdateRule Rule, Real T>
class BasicAutoencoder : public TrainedLayer<BasicAutoencoder<A, L, N, P, Rule, T>,
                                             detail::AutoencoderOptionsFor<A, N, P, Rule>, T> {
  using Base = TrainedLayer<BasicAutoencoder, detail::AutoencoderOptionsFor<A, N, P, Rule>, T>;
  using Maths = detail::AutoencoderStep<A, L, detail::AutoencoderOptionsFor<A, N, P, Rule>, T>;

 public:
  using Base::Base;
  using Base::inputs;
  using Base::options;

  /// A penalty on mean activity needs the whole batch in one process.
  static constexpr bool fits_shards = !requires { requires P::uses_mean_activity; };

  static std::string name() {
    using detail::unless_default;
    constexpr bool cae = std::same_as<P, Contractive>;
    constexpr bool dae = !cae && !std::same_as<N, NoNoise>;
    return text(cae ? "CAE" : (dae ? "DAE" : "Autoencoder"), '<', A::name(), ", ", L::name(),
                unless_default<N, std::conditional_t<dae, Masking, NoNoise>>(),
                unless_default<P, std::conditional_t<cae, Contractive, NoPenalty>>(),
                unless_default<Rule, Adam>(), unless_default<T, float>(), '>');
  }

  bool ignores_offsets() const { return options().rescale; }
  Index outputs() const { return options().hidden; }

  void encode(Block<const T> in, Block<T> out) const {
    learned_.input.times(in, learned_.weights.view(), out);
    activate(out);
  }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    learned_.input.times(x, rows, learned_.weights.view(), out);
    activate(out);
  }

  void decode(Block<const T> in, Block<T> out) const {
    multiply(out, in, transposed((options().tied ? learned_.weights : learned_.decoder).view()));
    for_cells(out, [=, bias = learned_.visible_bias.view(), map = learned_.target.view()](auto at) {
      at.store(out, map.inverse(at, L::output(at(out) + at.column(bias))));
    });
  }

  /// Returns the encoder's Jacobian at `point`, with shape (outputs(), inputs()). Throws
  /// InvalidInput unless `point` has exactly one row.
  template <Input X>
  Matrix<T> jacobian(const X& point) const {
    const auto x = materialize(this->fitting_input(point));
    if (block_of(x).rows != 1) {
      throw InvalidInput(name(), ": a Jacobian is taken at 1 row; got ", block_of(x).rows);
    }
    Buffer<T> product(1, units());
    learned_.input.times(block_of(x), learned_.weights.view(), product.view());
    auto result = empty_matrix<T>(units(), inputs());
    for (Index j = 0; j < units(); ++j) {
      const T a = product(0, j) + learned_.hidden_bias.value(0, j);
      const T slope = activation().slope(a, activation().value(a));
      for (Index c = 0; c < inputs(); ++c)
        result(j, c) = slope * learned_.weights.value(c, j) * learned_.input.scale(c);
    }
    return result;
  }

  /// Returns the Jacobian's singular values in descending order. The number of large ones estimates
  /// the local manifold dimension.
  template <Input X>
  Vector<double> jacobian_singular_values(const X& point) const {
    const auto matrix = jacobian(point);
    return detail::singular_values(block_of(matrix));
  }

  Wiring<A, L, Domain::real, T> wiring() {
    return {learned_.input,
            learned_.target,
            learned_.weights.view(),
            learned_.hidden_bias.view(),
            (options().tied ? learned_.weights : learned_.decoder).view(),
            learned_.visible_bias.view(),
            activation()};
  }

  // Internal interface, called by the base classes and the training loop.

  using Workspace = detail::AutoencoderWorkspace<T>;

  Workspace workspace(const Rows<T>& x, Index batch) const {
    return {batch, learned_.target_mean.view(), units(), uses_sampling(x)};
  }
  Index units() const { return outputs(); }

  double work_per_row(const Rows<T>& x) const {
    if (!uses_sampling(x)) return 5 * double(inputs()) * double(units());
    return 3 * detail::pass_cost * double(units()) *
           (1 + double(x.sparse().non_zeros()) / double(x.rows()));
  }

  void calibrate(const Rows<T>& x) {
    const auto s = detail::compute_inlier_statistics(x);
    const double lowest = s.of_all_rows().lowest();
    if (L::domain != Domain::real && x.is_sparse() && lowest < 0) {
      throw InvalidInput(name(), ": the sparse input has negative values, down to ", lowest,
                         ", which this loss cannot model; use SquaredError");
    }
    using Map = detail::ColumnMap<T>;
    learned_.input = options().rescale ? Map::to_ordinary_scale(s, x.is_sparse(),
                                                                L::domain == Domain::non_negative)
                                       : Map::identity(inputs());
    if (options().rescale) learned_.input.clamp_outliers(s);
    learned_.target = L::domain == Domain::unit_interval ? Map::into_unit_interval(s, x.is_sparse())
                                                         : learned_.input;
    learned_.low =
        detail::row_of<T>(inputs(), [&](Index c) { return learned_.input.at(c, s.low[c]); });
    learned_.high =
        detail::row_of<T>(inputs(), [&](Index c) { return learned_.input.at(c, s.high[c]); });
    learned_.target_mean =
        detail::row_of<T>(inputs(), [&](Index c) { return learned_.target.at(c, s.mean[c]); });
  }

  void initialize(Random random) {
    // Glorot and Bengio 2010.
    const double deviation = std::sqrt(2 / double(inputs() + units()));
    fill_normal(learned_.weights.view(), random.fork(0), deviation);
    if (!options().tied) fill_normal(learned_.decoder.view(), random.fork(1), deviation);
    if constexpr (requires { L::initial_bias(0.0); }) {
      learned_.visible_bias.value = detail::row_of<T>(
          inputs(), [&](Index c) { return L::initial_bias(learned_.target_mean(0, c)); });
    }
  }

  void for_each_parameter(auto&& visit) {
    visit("weights", learned_.weights, {inputs(), units()});
    if (!options().tied) visit("decoder", learned_.decoder, {inputs(), units()});
    visit("hidden_bias", learned_.hidden_bias, {units()});
    visit("visible_bias", learned_.visible_bias, {inputs()});
  }

  void describe_fixed(Fields& fields) {
    learned_.input.describe(fields, "input", inputs());
    learned_.target.describe(fields, "target", inputs());
    fields.state("input_low", learned_.low, {inputs()});
    fields.state("input_high", learned_.high, {inputs()});
    fields.state("target_mean", learned_.target_mean, {inputs()});
  }

  void evaluate(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    Maths(step, work, options()).evaluate(learned_, largest_slopes);
  }

  void descend(Step<T>& step, Workspace& work, const Update<T>& update) {
    Maths(step, work, options()).descend(learned_, update);
  }

  /// Sampled training changes few weight rows, so only those are saved for rollback.
  void prepare_rollback(const detail::FitRequest<T>& request) {
    const Run& run = request.run;
    if (detail::defers_updates(options().training, run.communicator, /*is_sparse=*/true) ||
        run.watches_start() || !uses_sampling(request.rows) ||
        request.rollback_log->has_backup(this)) {
      return Base::prepare_rollback(request);
    }
    const auto before = std::make_shared<BasicAutoencoder>();
    without_weights([&] { *before = *this; });
    const auto journals = std::make_shared<detail::OpenJournals<T>>(learned_);
    request.rollback_log->add([this, before, journals] {
      journals->roll_back();
      without_weights([&] { *this = *before; });
    });
  }

 private:
  // Runs `job` with the two weight matrices moved out, so that copying the layer is cheap.
  void without_weights(FunctionRef<void()> job) {
    struct WeightsGuard {
      detail::AutoencoderState<T>& state;
      Parameter<T> weights, decoder;

      ~WeightsGuard() {
        state.weights = std::move(weights);
        state.decoder = std::move(decoder);
      }
    } guard{learned_, std::exchange(learned_.weights, {}), std::exchange(learned_.decoder, {})};
    job();
  }

  bool uses_sampling(const Rows<T>& x) const {
    if (!Maths::can_sample || !x.is_sparse() || !learned_.input.keeps_zeros() ||
        !learned_.target.keeps_zeros())
      return false;
    const double cells = double(x.all_rows()) * double(x.cols());
    return options().sampled.value_or(x.shard().sum(double(x.sparse().non_zeros())) < 0.03 * cells);
  }

  A activation() const { return detail::activation_in<A>(options()); }

  void activate(Block<T> out) const {
    for_cells(out, [=, f = activation(), bias = learned_.hidden_bias.view()](auto at) {
      at.store(out, f.value(at(out) + at.column(bias)));
    });
  }

  detail::AutoencoderState<T> learned_;
};

namespace detail {

template <class X>
struct IsNoise : std::bool_constant<Noise<X>> {};
template <class X>
struct IsPenalty : std::bool_constant<Penalty<X>> {};

template <class X>
concept ActivationOrLoss = Activation<X> || Loss<X>;

// Reports swapped arguments as a static_assert, and substitutes valid ones to avoid further errors.
template <class A, class L>
struct OrderedPolicies {
  static constexpr bool is_ordered = Activation<A> && Loss<L>;
  static_assert(is_ordered,
                "an autoencoder takes its activation first and its loss second, as in "
                "DAE<Rectifier, CrossEntropy>");
  using First = std::conditional_t<Activation<A>, A, Rectifier>;
  using Second = std::conditional_t<Loss<L>, L, SquaredError>;
};

template <class A, class L, class DefaultNoise, class DefaultPenalty, class... Given>
using AutoencoderWith =
    BasicAutoencoder<typename OrderedPolicies<A, L>::First, typename OrderedPolicies<A, L>::Second,
                     typename Pick<IsNoise, DefaultNoise, Given...>::type,
                     typename Pick<IsPenalty, DefaultPenalty, Given...>::type, RuleAmong<Given...>,
                     RealAmong<Given...>>;

}  // namespace detail

/// The optional template arguments after the activation and the loss, in any order: a noise, a
/// penalty, an update rule (Adam by default), and `double`.
template <class X>
concept AutoencoderPolicy = Noise<X> || Penalty<X> || RuleOrPrecision<X>;

/// An autoencoder with no noise and no penalty by default.
template <detail::ActivationOrLoss A = Sigmoid, detail::ActivationOrLoss L = SquaredError,
          AutoencoderPolicy... Policies>
using Autoencoder = detail::AutoencoderWith<A, L, NoNoise, NoPenalty, Policies...>;

/// Denoising autoencoder (Vincent et al. 2008). The default noise is Masking.
template <detail::ActivationOrLoss A = Rectifier, detail::ActivationOrLoss L = CrossEntropy,
          AutoencoderPolicy... Policies>
using DAE = detail::AutoencoderWith<A, L, Masking, NoPenalty, Policies...>;

/// Contractive autoencoder (Rifai et al. 2011).
template <detail::ActivationOrLoss A = Sigmoid, detail::ActivationOrLoss L = SquaredError,
          AutoencoderPolicy... Policies>
using CAE = detail::AutoencoderWith<A, L, NoNoise, NoPenalty, Contractive, Policies...>;

LAYERWISE_LAYER_INSTANCE(DAE<>);
LAYERWISE_LAYER_INSTANCE(CAE<>);

}  // namespace layerwise::inline LAYERWISE_ABI
