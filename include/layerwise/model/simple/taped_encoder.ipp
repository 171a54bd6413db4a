#pragma once

#include "layerwise/model/simple/taped_encoder.hpp"
#include "layerwise/policies/update_rules.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

template <Real T>
class TapedEncoder<T>::Function final : public RowFunction<T> {
  using Call = RowFunction<T>::Call;

 public:
  // `tuned_indices` are the function's arrays among the layer's parameters.
  Function(const TapedEncoder& encoder, std::vector<std::size_t> tuned_indices)
      : layer_(encoder.copy_layer()), tuned_indices_(std::move(tuned_indices)) {
    slice_.step = &step_;
    slice_.update = &update_;
    slice_.position = {encoder.steps_trained, encoder.steps_trained};
    slice_.keeps_averages = true;
    for (const auto& parameter : layer_.listed.parameters)
      parameter.state->is_frozen = parameter.state->has_gradient = false;
  }

  // Whether `backward` has given the layer's parameter `index` a gradient.
  bool has_gradient(std::size_t index) const { return get_array(index).state->has_gradient; }

  void set_arrays(std::span<const Block<const T>> arrays) override {
    for (std::size_t a = 0; a < arrays.size(); ++a)
      copy(arrays[a], get_array(tuned_indices_[a]).values);
  }

  void forward(const Call& call, Block<T> out) override {
    const SerialBlas serial;
    const Variable features = record(call).second;
    copy(slice_.get_tape().evaluate(features), out);
  }

  void backward(const Call& call, Block<const T> out_gradient, Block<T> in_gradient,
                std::span<const Block<T>> gradients) override {
    const SerialBlas serial;
    const std::size_t parameter_count = layer_.listed.parameters.size();
    for (std::size_t p = 0; p < parameter_count; ++p) {
      if (get_array(p).trains()) get_array(p).defer();
    }
    const auto [x, features] = record(call);
    Tape<T>& tape = slice_.get_tape();
    if (call.needs_in_gradient) slice_.variables.emplace_back(x);
    std::vector<Variable> results;
    const auto found =
        slice_.differentiate_parameters(features, tape.view_block(out_gradient), &results);
    for (const auto& gradient : found) {
      if (gradient) results.push_back(*gradient);
    }
    tape.evaluate_all(results);
    if (call.needs_in_gradient)
      found.back() ? copy(tape.evaluate(*found.back()), in_gradient) : fill(in_gradient, 0);
    for (std::size_t p = 0; p < parameter_count; ++p) {
      if (found[p]) update_.reduce(get_array(p), std::array{tape.evaluate(*found[p])});
    }
    for (std::size_t a = 0; a < gradients.size(); ++a) {
      const auto recorded = get_array(tuned_indices_[a]).gradient();
      for_cells(recorded, [=, total = gradients[a]](Cells<T> at) {
        at.store(total, at(total) + at(recorded));
      });
      fill(recorded, 0);
    }
  }

 private:
  TrainedArray<T> get_array(std::size_t index) const {
    const auto& parameter = layer_.listed.parameters[index];
    return {parameter.values(), *parameter.state};
  }

  // Records `encode` on the tape. Returns its input and its output.
  std::pair<Variable, Variable> record(const Call& call) {
    // A Subnetwork's call from inference has no buffers for the backward pass.
    if (std::exchange(slice_.is_training, call.is_training) != call.is_training)
      slice_.calls.clear();
    slice_.restart(call.in.rows, call.noise);
    std::ranges::iota(slice_.noise.batch_indices, call.first_row);
    Batch<T> batch(slice_);
    const Variable x =
        slice_.get_tape().view_block(call.in, /*is_parameter=*/false, call.needs_in_gradient);
    return {x, layer_.encode(x, batch)};
  }

  LayerCopy layer_;
  std::vector<std::size_t> tuned_indices_;
  BatchSlice<T> slice_{layer_.listed};
  Backend<T> backend_;
  Rows<T> no_rows_{Block<const T>{}};
  // It has one row, so that Update records sums and not means.
  Step<T> step_{backend_, no_rows_, Range{0, 1}, Random()};
  Update<T, SGD> update_{step_, SGD{}, {.only_records = true}};
};

template <Real T>
RowFunction<T>::Plan TapedEncoder<T>::make_plan(const ListedLayer<T>& source) const {
  constexpr Index probe_rows = 2;
  Function probe(*this, {});
  const Buffer<T> in(probe_rows, inputs, 0);
  const Buffer<T> out_gradient(probe_rows, outputs, 0);
  probe.backward({.in = in.view(), .is_training = true}, out_gradient.view(), {}, {});

  typename RowFunction<T>::Plan plan{.create = {}, .outputs = outputs};
  std::vector<std::size_t> tuned_indices;
  for (std::size_t p = 0; p < source.parameters.size(); ++p) {
    if (!probe.has_gradient(p)) continue;
    const auto& parameter = source.parameters[p];
    tuned_indices.push_back(p);
    plan.arrays.push_back({parameter.name, parameter.shape, parameter.values()});
    plan.work += parameter.work / 3;
  }
  plan.create = [encoder = *this, tuned_indices] {
    return std::make_unique<Function>(encoder, tuned_indices);
  };
  return plan;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
