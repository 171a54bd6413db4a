#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "layerwise/core/labels.hpp"
#include "layerwise/layers/networks/network_input.hpp"
#include "layerwise/layers/networks/network_owner.hpp"
#include "layerwise/layers/networks/network_step.hpp"
#include "layerwise/model/trained.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Base of a layer that trains a Network with a task head. `Options` has `image`, `network` and
// `distortions`. Besides `evaluate` and `descend`, `Derived` defines:
//
//   views_per_row: the number of augmented views of each row in a batch
//   add_head(chain): appends the modules that follow the network in training
template <class Derived, class Options, Real T>
class NetworkLayer : public NetworkOwner<TrainedLayer<Derived, Options, T>> {
  using Base = NetworkOwner<TrainedLayer<Derived, Options, T>>;

 public:
  using Base::Base;
  using Base::options;

  Index outputs() const { return output_shape().size(); }

  // Returns the shape of the features as an image, in CHW order.
  ImageShape output_shape() const { return chain_.shape(code_); }

  void encode(Block<const T> in, Block<T> out) const { infer({0, code_}, in, out); }

  // Internal interface, called by the base classes and the training loop.

  static constexpr bool fits_shards = true;
  static constexpr bool shares_batches = true;

  NetworkView<T> get_network() { return {chain_, code_, input_.map(), batches_seen_}; }

  bool ignores_offsets() const { return !options().image && !this->has_initial_weights(); }

  void calibrate(const Rows<T>& x) {
    build_chain();
    input_ = NetworkInput<T>(x, chain_.shape(0), this->get_initial_input_map());
  }

  void describe_fixed(Fields& fields) {
    if (fields.loads()) build_chain();
    input_.describe(fields, this->inputs());
    fields.learned("batches_seen", batches_seen_, at_least(0).at_most(1e18));
  }

  void for_each_parameter(auto&& visit) {
    for (auto& array : chain_.arrays()) visit(array.name.c_str(), array.parameter, array.shape);
  }

  void initialize(Random random) {
    chain_.initialize(random);
    batches_seen_ = this->copy_initial_weights(chain_);
  }

  Index units() const { return outputs(); }
  double highest_rate() const { return Base::highest_rate() / 3; }
  double work_per_row(const Rows<T>& /*x*/) const {
    return 3 * Derived::views_per_row * chain_.work();
  }

  static Index get_max_threads(Index batch) {
    return threads_for_rows(Derived::views_per_row * batch);
  }

 protected:
  using Base::self;

  const ModuleChain<T>& chain() const { return chain_; }
  const NetworkInput<T>& input() const { return input_; }
  Index code() const { return code_; }

  NetworkStep<T> network_step() const {
    const auto distort = [this](Block<const T> rows, Index row, Random random,
                                AugmentationBuffer<T>& augmentation_buffer, T* view) {
      options().distortions.apply(rows, row, input_.extremes(), random.fork(row),
                                  random.fork(-1 - row / Derived::views_per_row),
                                  augmentation_buffer, view);
    };
    return {chain_, code_, input_, distort};
  }

  void learn_from(Step<T>& step, NetworkStep<T>& work, const Update<T>& update) {
    work.backward(step, update, chain_, batches_seen_++);
  }

  // The next two use global row indices; `x` may be a shard.

  // Returns each row's class, or -1. The result may be empty if there are no labels.
  static std::vector<Index> source_classes(const Rows<T>& x, const Run& run) {
    if (run.labels != nullptr) run.labels->check_rows(x.rows());
    const Shard& shard = x.shard();
    if (shard.communicator == nullptr && run.labels == nullptr) return {};
    std::vector<double> ids(x.all_rows());  // id + 1, so that other processes contribute 0
    for (Index r = 0; run.labels != nullptr && r < x.rows(); ++r) {
      ids[shard.first + r] = double(run.labels->id_of(r) + 1);
    }
    if (shard.communicator != nullptr) shard.communicator->sum(ids);
    std::vector<Index> classes(ids.size());
    std::transform(ids.begin(), ids.end(), classes.begin(),
                   [](double id) { return Index(id) - 1; });
    return classes;
  }

  // Returns the head's output for `rows`.
  Matrix<T> outputs_of(const Rows<T>& x, Selection rows) const {
    const Range all{0, chain_.size()};
    auto outputs = this->by_block(x, chain_.shape(all.end).size(),
                                  [this, all](auto in, auto out) { infer(all, in, out); });
    outputs.set_shard(x.shard());
    auto result = empty_matrix<T>(rows.size(), outputs.cols());
    parallel_ranges(rows.size(), chain_.work(), [&](Range local_range) {
      read_local_rows(outputs, rows.part(local_range), block_of(result).row_range(local_range));
    });
    x.shard().sum(block_of(result));
    return result;
  }

  // Runs `stages` in inference mode. `in` and `out` are in CHW order.
  void infer(Range stages, Block<const T> in, Block<T> out) const {
    run_inference(chain_, input_.map(), stages, in, out);
  }

 private:
  void build_chain() {
    try {
      chain_ = ModuleChain<T>(get_input_shape(options(), this->inputs()));
      chain_.add("network", options().network);
      code_ = chain_.size();
      if (code_ == 0) throw InvalidInput("the network has no modules");
      self().add_head(chain_);
    } catch (const InvalidInput& error) {
      throw InvalidInput(Derived::kind, ": ", error.what());
    }
  }

  ModuleChain<T> chain_;
  Index code_ = 0;  // index of the value between the network and the head
  NetworkInput<T> input_;
  Index batches_seen_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
