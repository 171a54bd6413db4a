#pragma once

#include "layerwise/layers/networks/network_input.hpp"
#include "layerwise/layers/networks/network_owner.hpp"
#include "layerwise/policies/choice.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct BackboneOptions {
  std::optional<ImageShape> image{};  // unset for tabular rows
  std::int64_t seed = 0;              // of the initial weights

  void describe(Fields& fields) {
    detail::describe_image(fields, image);
    fields.option("seed", seed);
  }
};

namespace detail {

template <class Net>
struct BackboneSetup : BackboneOptions {
  Net network{};

  void describe(Fields& fields) {
    BackboneOptions::describe(fields);
    fields.part("network", network);
  }
};

}  // namespace detail

/// A Network as a layer, with no objective. `fit` only estimates the input scaling and draws random
/// weights, for a supervised model to train. After `load_weights` it is fitted, and `fit` changes
/// nothing.
template <NetworkPart Net, Real T = float>
class Backbone : public detail::NetworkOwner<
                     LayerWithOptions<Backbone<Net, T>, detail::BackboneSetup<Net>, T>> {
  using Base = detail::NetworkOwner<LayerWithOptions<Backbone, detail::BackboneSetup<Net>, T>>;

 public:
  using Base::Base;
  using Base::options;

  Backbone() = default;
  explicit Backbone(const Net& network, const BackboneOptions& config = {})
      : Base(detail::BackboneSetup<Net>{config, network}) {}

  static std::string name() {
    return text("Backbone<", Net::name(), detail::unless_default<T, float>(), '>');
  }

  Index outputs() const { return output_shape().size(); }

  /// Returns the shape of the features as an image, in CHW order.
  ImageShape output_shape() const { return state_.chain.shape(state_.chain.size()); }

  // Internal interface, called by the base classes and `load_weights`.

  bool ignores_offsets() const { return !options().image && !is_loaded_; }

  void learn(const Rows<T>& x) {
    if (is_loaded_) return this->check_loaded_width(state_.chain);
    build_chain();
    for (auto& array : state_.chain.arrays())
      array.parameter.value.resize(array.shape.size() == 2 ? array.shape[0] : 1,
                                   array.shape.back());
    state_.chain.initialize(Random(options().seed));
    state_.input_map = detail::NetworkInput<T>(x, state_.chain.shape(0)).map();
    state_.batches_seen = 0;
  }

  void encode(Block<const T> in, Block<T> out) const {
    detail::run_inference(state_.chain, state_.input_map, {0, state_.chain.size()}, in, out);
  }

  void describe(Fields& fields) {
    if (fields.loads()) build_chain();
    fields.learned("is_loaded", is_loaded_);
    fields.learned("batches_seen", state_.batches_seen, at_least(0).at_most(1e18));
    state_.input_map.describe(fields, "input", this->inputs());
    for (auto& array : state_.chain.arrays())
      fields.parameter(array.name, array.parameter.value, array.shape);
  }

  void describe_options(Fields& fields) {
    Base::describe_options(fields);
    if (fields.loads()) is_loaded_ = false;
  }

  detail::NetworkView<T> get_network() {
    return {state_.chain, state_.chain.size(), state_.input_map, state_.batches_seen};
  }

  void set_initial_weights(detail::NetworkWeights<T> weights) {
    state_ = std::move(weights);
    is_loaded_ = true;
    const Buffer<T> row(1, state_.chain.shape(0).size(), 0);
    this->fit_rows(Rows<T>(row.view()), Run{});
  }

 private:
  void build_chain() {
    try {
      state_.chain = detail::ModuleChain<T>(detail::get_input_shape(options(), this->inputs()));
      state_.chain.add("network", options().network);
    } catch (const InvalidInput& error) {
      throw InvalidInput("Backbone: ", error.what());
    }
  }

  detail::NetworkWeights<T> state_;
  bool is_loaded_ = false;
};

template <class Net>
Backbone(Net, BackboneOptions = {}) -> Backbone<Net>;

}  // namespace layerwise::inline LAYERWISE_ABI
