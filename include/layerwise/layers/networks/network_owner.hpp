#pragma once

#include <memory>
#include <string>

#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/model/base.hpp"
#include "layerwise/network/channel_order.hpp"
#include "layerwise/network/executor.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Runs `stages` of `chain` in inference mode. `in` and `out` are in CHW order, and `input_map`
// precedes stage 0.
template <Real T>
void run_inference(const ModuleChain<T>& chain, const ColumnMap<T>& input_map, Range stages,
                   Block<const T> in, Block<T> out) {
  NetworkExecutor<T> executor(chain, false, {stages.begin, stages.end});
  Buffer<T> scaled;
  for_each_chunk({0, in.rows}, 128, [&](Range rows) {
    Block<const T> from = in.row_range(rows);
    if (stages.begin == 0) {
      input_map.apply(from, scaled.resize(from.rows, from.cols));
      from = scaled.view();
    }
    executor.start(from.rows);
    to_channels_last(from, chain.shape(stages.begin), executor.value(stages.begin));
    executor.forward(stages);
    to_channels_first<T>(executor.value(stages.end), chain.shape(stages.end), out.row_range(rows));
  });
}

// A fitted layer's network: the first `stages` of `chain`, without any head.
template <Real T>
struct NetworkView {
  ModuleChain<T>& chain;
  Index stages;
  const ColumnMap<T>& input_map;
  Index& batches_seen;

  // Returns the index of the value that the module `path` outputs. Throws InvalidInput if there is
  // no such module.
  Index find_output(const std::string& path) const {
    std::string known;
    for (Index i = stages - 1; i >= 0; --i) {
      if ((chain[i].path + '.').starts_with(path + '.')) return i + 1;
      known.insert(0, text(i > 0 ? ", " : "", chain[i].path));
    }
    throw InvalidInput("no module has the path '", path, "'; the paths are: ", known);
  }
};

// A network with its values, as `load_weights` reads them.
template <Real T>
struct NetworkWeights {
  ModuleChain<T> chain{};
  ColumnMap<T> input_map{};
  Index batches_seen = 0;
};

// Adds to `Base` the members of a layer whose features are a network's first outputs. The layer
// defines `get_network()`, which returns a NetworkView.
template <class Base, Real T = Base::value_type>
class NetworkOwner : public Base {
 public:
  using Base::Base;

  /// Returns the output of the network's module `path`, such as "network.2", for `x`, with one
  /// image per row in CHW order. Throws as `transform` does, and InvalidInput for an unknown path.
  template <Input X>
  Matrix<T> transform_to(const std::string& path, const X& x) const {
    const auto rows = this->fitting_input(x);
    const NetworkView<T> network = this->mutable_self().get_network();
    const Index end = network.find_output(path);
    return this->materialize_finite(
        this->by_block(rows, network.chain.shape(end).size(), [&](Block<const T> in, Block<T> out) {
          run_inference(network.chain, network.input_map, {0, end}, in, out);
        }));
  }

  // Internal interface, called by fine-tuning and `load_weights`.

  void append_modules(ModuleSink<T>& sink) {
    const NetworkView<T> network = this->self().get_network();
    sink.begin_layer(&network.input_map);
    sink.add_network(network.chain, network.stages, network.batches_seen);
    if (this->self().outputs() == network.chain.shape(network.stages).size()) return;
    sink.add_affine(this->self().outputs(), [](Block<const T> in, Block<T> out) {
      copy(in.col_range({0, out.cols}), out);
    });
  }

  void set_initial_weights(NetworkWeights<T> weights) {
    initial_weights_ = std::make_shared<const NetworkWeights<T>>(std::move(weights));
    this->forget();
  }

 protected:
  bool has_initial_weights() const { return initial_weights_ != nullptr; }

  // Returns the input scaling that the initial weights need, or null if there are none. Throws
  // InvalidInput if they are for another input width.
  const ColumnMap<T>* get_initial_input_map() const {
    if (!initial_weights_) return nullptr;
    check_loaded_width(initial_weights_->chain);
    return &initial_weights_->input_map;
  }

  void check_loaded_width(const ModuleChain<T>& loaded) const {
    if (loaded.shape(0).size() == this->inputs()) return;
    throw InvalidInput(this->self().name(), ": the input has ", this->inputs(),
                       " columns, but the loaded weights take ", loaded.shape(0).size());
  }

  // Copies any initial weights to the first arrays of `chain`. Returns their `batches_seen`.
  Index copy_initial_weights(ModuleChain<T>& chain) const {
    if (!initial_weights_) return 0;
    auto to = chain.arrays().begin();
    for (const auto& array : initial_weights_->chain.arrays())
      copy(array.parameter.view(), to++->parameter.view());
    return initial_weights_->batches_seen;
  }

 private:
  std::shared_ptr<const NetworkWeights<T>> initial_weights_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
