#pragma once

#include <string>
#include <vector>

#include "layerwise/model/simple/simple_step.hpp"
#include "layerwise/model/simple/taped_encoder.hpp"
#include "layerwise/model/trained.hpp"
#include "layerwise/model/views.hpp"
#include "layerwise/policies/update_rules.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Default options of a SimpleLayer.
struct SimpleOptions {
  Index hidden = 256;
  Training training{};
  Adam optimizer{};

  void describe(Fields& fields) {
    fields.option("hidden", hidden, any_width);
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

namespace detail {

template <class L>
concept ComputesLoss = requires(const L& layer, const Variable& x, Batch<NumberOf<L>>& batch) {
  { layer.compute_loss(x, batch) } -> std::convertible_to<Variable>;
};

}  // namespace detail

/// Base of a trained layer whose gradients are derived automatically. Besides `name` and `outputs`,
/// `Derived` defines the members below; docs/autodiff.md lists the optional ones.
///
///   void list_parameters(ParameterList<T>& list)
///   Variable encode(const Variable& x, Batch<T>& batch) const
///   Variable compute_loss(const Variable& x, Batch<T>& batch) const
///
/// The loss is a sum over the rows of `x`. Either of the last two may instead be written with
/// xtensor:
///
///   Matrix<T> encode(MatrixView<T> x) const
///   double loss_and_gradients(MatrixView<T> x, Batch<T>& batch) const
template <class Derived, class Options = SimpleOptions, Real T = float>
class SimpleLayer : public TrainedLayer<Derived, Options, T> {
  using Base = TrainedLayer<Derived, Options, T>;

 public:
  using Base::Base;
  using Base::inputs;
  using Base::options;

  // Defaults that `Derived` may override.

  /// Whether a row's loss depends on other rows, so that a batch cannot be split across processes
  /// or, with hand-written gradients, across threads.
  static constexpr bool needs_whole_batch = false;

  InputScale input_scale() const { return InputScale::standard; }
  Index carried_width() const { return 0; }
  void initialize(Random /*random*/) {}
  void constrain() {}

  double work_per_row(const Rows<T>& /*x*/) const {
    double work = 0;
    for (const auto& parameter : get_listed().parameters) work += parameter.work;
    return work;
  }

  // Internal interface, called by the base classes and the training loop.

  static constexpr bool shares_batches =
      Derived::needs_whole_batch && detail::ComputesLoss<Derived>;
  static constexpr bool fits_shards = !Derived::needs_whole_batch || detail::ComputesLoss<Derived>;
  bool ignores_offsets() const { return self().input_scale() == InputScale::standard; }

  detail::ColumnMap<T> fit_input_map(const Rows<T>& x) {
    return detail::SimpleInput<T>::fit_map(x, self().input_scale());
  }

  void learn(const Rows<T>& x, const Run& run) {
    check_derived_members();
    build();
    input_ = self().fit_input_map(x);
    carried_rows_ = 0;
    resize_carried_state(x);
    Base::learn(x, run);
  }

  void learn_more(const Rows<T>& x, const Run& run) {
    resize_carried_state(x);
    Base::learn_more(x, run);
  }

  void encode_block(Block<const T> in, Block<T> out) const {
    const auto rows = scaled(in);
    encode_scaled(block_of(rows), out);
  }

  void decode_block(Block<const T> in, Block<T> out) const {
    if constexpr (detail::DecodesVariables<Derived>) {
      map_variables("decode", in, out,
                    [&](const Variable& x, Batch<T>& batch) { return self().decode(x, batch); });
    } else {
      Base::decode_block(in, out);
    }
    unscale(out);
  }

  void append_modules(detail::ModuleSink<T>& sink)
    requires detail::EncodesVariables<Derived>
  {
    const auto copy_layer = [original = std::make_shared<const Derived>(self())] {
      const auto layer = std::make_shared<Derived>(*original);
      return typename detail::TapedEncoder<T>::LayerCopy{
          layer->get_listed(), [layer](const Variable& x, Batch<T>& batch) {
            return std::as_const(*layer).encode(x, batch);
          }};
    };
    const detail::TapedEncoder<T> encoder{copy_layer, inputs(), self().outputs(),
                                          this->steps_trained()};
    const bool is_bounded = self().input_scale() == InputScale::unit_interval;
    sink.begin_layer(&input_, is_bounded ? Domain::unit_interval : Domain::real);
    sink.add_function(encoder.make_plan(get_listed()));
  }

  void describe(Fields& fields) {
    if (fields.loads()) build();
    input_.describe(fields, "input", inputs());
    if (self().carried_width() > 0) {
      fields.learned("carried_rows", carried_rows_, any_width);
      fields.state("carried", carried_, {carried_rows_, self().carried_width()});
    }
    Base::describe(fields);
  }

  void for_each_array(auto&& visit) {
    for (const auto& parameter : get_listed().parameters) {
      std::visit(
          [&](auto* array) {
            visit(parameter.name.c_str(), *array, *parameter.state, parameter.shape);
          },
          parameter.array);
    }
  }

  void start_parameters(Random random) {
    const auto listed = get_listed();
    detail::initialize_parameters(listed, random);
    detail::fill(carried_.view(), 0);
    self().initialize(random.fork(0));
    detail::check_parameter_shapes(listed, "initialize");
    for (const auto& parameter : listed.parameters) {
      if (parameter.has_unit_columns) detail::scale_columns_to_unit_length(parameter.values());
    }
    self().constrain();
    detail::check_parameter_shapes(listed, "constrain");
  }

  using Workspace = detail::SimpleStep<T>;

  Workspace workspace(const Rows<T>& /*x*/, Index /*batch*/) const {
    typename Workspace::Loss loss;
    if constexpr (detail::ComputesLoss<Derived>) {
      loss.as_variable = [this](const Variable& x, Batch<T>& batch) {
        return self().compute_loss(x, batch);
      };
    } else {
      loss.with_gradients = [this](const Matrix<T>& x, Batch<T>& batch) {
        return detail::call_member(self(), "loss_and_gradients", block_of(x),
                                   [&] { return self().loss_and_gradients(view_of(x), batch); });
      };
    }
    return {get_listed(), get_input(), std::move(loss), shares_batches};
  }

  Index units() const { return self().outputs(); }

  // With hand-written gradients each thread computes full-size ones, which needs about 16 rows to
  // amortise.
  static Index get_max_threads(Index batch) {
    if (detail::ComputesLoss<Derived>) return batch / 8;
    return Derived::needs_whole_batch ? 1 : batch / 16;
  }

  void evaluate(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    work.run(step, nullptr, carried_.view());
    work.record_feature_ranges(step, largest_slopes,
                               [&](Block<const T> in, Block<T> out) { encode_scaled(in, out); });
    if (!Derived::needs_whole_batch && this->rate() == 0) work.check_loss_is_a_sum(step);
  }

  void descend(Step<T>& step, Workspace& work, const Update<T>& update) {
    work.run(step, &update, carried_.view());
  }

  void finish_step(Step<T>& step, Workspace& work) {
    work.finish(step, carried_.view());
    if constexpr (!std::same_as<decltype(&Derived::constrain), void (SimpleLayer::*)()>) {
      const detail::SerialBlas serial;
      self().constrain();
      detail::check_parameter_shapes(work.layer(), "constrain");
      for (const auto& parameter : work.layer().parameters)
        step.backend().invalidate(parameter.values());
    }
  }

 protected:
  using Base::self;
  using VariableMap = FunctionRef<Variable(const Variable&, Batch<T>&)>;

  const detail::ColumnMap<T>& input_map() const { return input_; }

  /// Returns `in` with the input scaling applied.
  Matrix<T> scaled(Block<const T> in) const {
    auto rows = empty_matrix<T>(in.rows, in.cols);
    get_input().apply(in, block_of(rows));
    return rows;
  }

  void unscale(Block<T> rows) const {
    for_cells(rows,
              [=, map = input_.view()](auto at) { at.store(rows, map.inverse(at, at(rows))); });
  }

  detail::ListedLayer<T> get_listed(bool is_building = false) const {
    detail::ListedLayer<T> listed{self().name(), {}};
    ParameterList<T> list(listed.parameters, is_building);
    this->mutable_self().list_parameters(list);
    auto& states = const_cast<std::vector<ParameterState<T>>&>(states_);
    if (is_building) states.resize(listed.parameters.size());
    for (std::size_t p = 0; p < listed.parameters.size(); ++p) {
      if (listed.parameters[p].state == nullptr) listed.parameters[p].state = &states.at(p);
    }
    return listed;
  }

  /// Writes `map(in)` to `out`, on this thread. Throws Error, naming `member`, on a shape mismatch.
  void map_variables(const char* member, Block<const T> in, Block<T> out, VariableMap map) const {
    const auto listed = get_listed();
    detail::BatchSlice<T> slice(listed);
    slice.restart(in.rows, Random());
    slice.position = {this->steps_trained(), this->steps_trained()};
    Batch<T> batch(slice);
    const detail::SerialBlas serial;
    const Variable result = map(slice.get_tape().view_block(in), batch);
    if (result.shape() != MatrixShape{out.rows, out.cols}) {
      slice.get_tape().throw_error(member, "the result has shape ", result.shape(), "; expected ",
                                   MatrixShape{out.rows, out.cols});
    }
    detail::copy(slice.get_tape().evaluate(result), out);
  }

 private:
  static void check_derived_members() {
    static_assert(std::constructible_from<Derived, Options>,
                  "a SimpleLayer needs `using SimpleLayer::SimpleLayer;`");
    static_assert(
        requires(Derived& layer, ParameterList<T>& list) { layer.list_parameters(list); },
        "a SimpleLayer needs void list_parameters(ParameterList<T>&)");
    static_assert(
        detail::ComputesLoss<Derived> ||
            requires(const Derived& layer, MatrixView<T> x, Batch<T>& batch) {
              { layer.loss_and_gradients(x, batch) } -> std::convertible_to<double>;
            },
        "a SimpleLayer needs Variable compute_loss(const Variable&, Batch<T>&) const");
    Derived plain;
    const auto shown = detail::options_text([&](Fields& fields) { plain.describe_all(fields); });
    if (shown.contains("training.batch")) return;
    throw Error(Derived::name(),
                R"(: its options' describe lacks fields.part("training", training))");
  }

  // Builds the subnetworks, and allocates the parameters' states.
  void build() { get_listed(/*is_building=*/true); }

  detail::SimpleInput<T> get_input() const { return {input_, self().input_scale()}; }

  void encode_scaled(Block<const T> in, Block<T> out) const {
    if constexpr (detail::EncodesVariables<Derived>) {
      map_variables("encode", in, out,
                    [&](const Variable& x, Batch<T>& batch) { return self().encode(x, batch); });
    } else {
      Base::encode_block(in, out);
    }
  }

  void resize_carried_state(const Rows<T>& x) {
    const Index needed = std::min(options().training.batch, x.all_rows());
    if (needed <= carried_rows_ || self().carried_width() == 0) return;
    Buffer<T> resized(needed, self().carried_width(), 0);
    detail::copy(carried_.top(carried_rows_), resized.top(carried_rows_));
    carried_ = std::move(resized);
    carried_rows_ = needed;
  }

  detail::ColumnMap<T> input_;
  std::vector<ParameterState<T>> states_;  // of the members that are xtensors
  Index carried_rows_ = 0;
  Buffer<T> carried_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
