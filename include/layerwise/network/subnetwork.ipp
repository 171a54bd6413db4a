#pragma once

#include "layerwise/network/channel_order.hpp"
#include "layerwise/network/parallel_executor.hpp"
#include "layerwise/network/subnetwork.hpp"

namespace layerwise::inline LAYERWISE_ABI {

// One call of the network in a step, as a node of the tape.
template <Real T>
class Subnetwork<T>::Call final : public detail::ExternalOperation<T> {
 public:
  Call(detail::ModuleChain<T>& chain, bool needs_input_gradient, bool has_backward)
      : chain_(chain),
        needs_input_gradient_(needs_input_gradient),
        executor_(chain, {}, needs_input_gradient, has_backward) {}

  void start(detail::BatchSlice<T>& slice, Random noise) {
    slice_ = &slice;
    noise_ = noise;
  }

  void forward(Block<const T> in, Block<T> out) override {
    reorder(detail::to_channels_last<T>, in, chain_.shape(0), executor_.start(in.rows));
    // A shard's batch indices are scattered, so each process draws dropout from a range of its own.
    const auto& indices = slice_->noise.batch_indices;
    const Index first_row = indices.empty() ? 0 : indices[0] << (slice_->is_shard ? 32 : 0);
    executor_.forward(backend(),
                      {.rows = in.rows,
                       .noise = noise_,
                       .training = slice_->is_training,
                       .keeps_averages = slice_->keeps_averages},
                      first_row);
    reorder(detail::to_channels_first<T>, executor_.output(), chain_.shape(chain_.size()), out);
  }

  void backward(Block<const T> out_gradient, Block<T> in_gradient) override {
    reorder(detail::to_channels_last<T>, out_gradient, chain_.shape(chain_.size()),
            executor_.output_gradient());
    executor_.backward(*slice_->step, *slice_->update, chain_);
    if (chain_.has_trainable_arrays() && !slice_->keeps_averages)
      executor_.update_running_averages(backend(), chain_, slice_->position.index);
    if (needs_input_gradient_)
      reorder(detail::to_channels_first<T>, executor_.input_gradient(), chain_.shape(0),
              in_gradient);
  }

 private:
  detail::Backend<T>& backend() { return slice_->get_tape().backend(); }

  void reorder(void (*convert)(Block<const T>, ImageShape, Block<T>), Block<const T> from,
               ImageShape image, Block<T> to) {
    backend().map_rows(
        from.rows, [&](Range rows) { convert(from.row_range(rows), image, to.row_range(rows)); });
  }

  detail::ModuleChain<T>& chain_;
  bool needs_input_gradient_;
  detail::ParallelNetworkExecutor<T> executor_;
  detail::BatchSlice<T>* slice_ = nullptr;
  Random noise_;
};

template <Real T>
Variable Subnetwork<T>::forward(const Variable& x, Batch<T>& batch) const {
  detail::BatchSlice<T>& slice = batch.slice_;
  Tape<T>& tape = slice.get_tape();
  if (name_.empty()) tape.throw_error("forward", "list_parameters does not list this Subnetwork");
  if (x.cols() != input_shape().size()) {
    tape.throw_error(name_.c_str(), "the input has shape ", x.shape(), "; expected ",
                     MatrixShape{x.rows(), input_shape().size()});
  }
  if (chain_.size() == 0) return x;
  for (Index i = 0; slice.is_shard && i < chain_.size(); ++i) {
    if (!chain_[i].gather) continue;
    tape.throw_error(name_.c_str(), "module ", chain_[i].path,
                     " needs batch statistics, but the batch is sharded; declare "
                     "`static constexpr bool needs_whole_batch = true`");
  }
  const bool needs_input_gradient =
      slice.is_training && tape.get_node(tape.resolve(x)).requires_gradient;
  const bool trains = chain_.has_trainable_arrays();
  // The gradients of several calls are totalled before any is applied.
  const auto earlier_calls = std::span(slice.calls).first(slice.call_count);
  if (slice.update != nullptr &&
      std::ranges::contains(earlier_calls, this, &detail::BatchSlice<T>::CachedCall::network)) {
    for (auto& array : chain_.arrays()) {
      if (const detail::TrainedArray<T> trained(array.parameter); trained.trains()) trained.defer();
    }
  }
  if (slice.call_count == slice.calls.size()) slice.calls.emplace_back();
  auto& cached = slice.calls[slice.call_count++];
  if (cached.network != this || cached.needs_input_gradient != needs_input_gradient) {
    cached = {this, needs_input_gradient,
              std::make_unique<Call>(chain_, needs_input_gradient,
                                     slice.is_training && (trains || needs_input_gradient))};
  }
  auto& call = static_cast<Call&>(*cached.operation);
  call.start(slice, slice.noise.random.fork(-1 - Index(slice.call_count)));
  return tape.call(call, x, output_shape().size(), trains);
}

template <Real T>
void Subnetwork<T>::track(const Subnetwork& source, double decay) {
  const auto& sources = source.chain_.arrays();
  if (!std::ranges::equal(chain_.arrays(), sources,
                          [](const auto& a, const auto& b) { return a.shape == b.shape; })) {
    throw Error("track: the networks '", name_, "' and '", source.name_,
                "' have parameters of different shapes");
  }
  for (std::size_t a = 0; a < sources.size(); ++a) {
    const auto to = chain_.arrays()[a].parameter.view();
    for_cells(to, [to, from = sources[a].parameter.view(), keep = T(decay)](Cells<T> at) {
      at.store(to, at(from) + (at(to) - at(from)) * keep);
    });
  }
}

template <Real T>
void Subnetwork<T>::build(const std::string& name, ImageShape input,
                          FunctionRef<void(detail::ModuleChain<T>&)> add_modules) {
  detail::ModuleChain<T> chain(checked_options(name, input));
  add_modules(chain);
  for (auto& array : chain.arrays()) {
    if (has_gradients_) continue;
    array.trains = false;
    array.parameter.is_buffer = true;
  }
  name_ = name;
  chain_ =
      chain;  // copied, so that the parameters keep their addresses when a checkpoint is restored
}

template <Real T>
void Subnetwork<T>::list_arrays(ParameterList<T>& list) {
  double work = 3 * chain_.work();
  for (auto& array : chain_.arrays()) {
    list.append({.name = array.name,
                 .array = &array.parameter.value,
                 .shape = array.shape,
                 .start = array.start,
                 .deviation = array.deviation,
                 .work = std::exchange(work, 0),
                 .state = &array.parameter});
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI
