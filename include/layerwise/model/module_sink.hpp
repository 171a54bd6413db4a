#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/function_ref.hpp"
#include "layerwise/core/random.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class RowNorm;

namespace detail {

template <Real T>
class ColumnMap;
template <Real T>
struct AnyActivation;
template <Real T>
class ModuleChain;

// A function of rows that computes its own gradients. Each thread has its own instance.
template <Real T>
class RowFunction {
 public:
  // The rows and the settings of one call. See Pass.
  struct Call {
    Block<const T> in;
    Random noise{};
    Index first_row = 0;
    bool is_training = false;
    bool needs_in_gradient = false;
  };

  // A trainable array, and its storage in the layer.
  struct Array {
    std::string name;
    Fields::Shape shape;
    Block<T> values;
  };

  struct Plan {
    std::function<std::unique_ptr<RowFunction>()> create;
    Index outputs = 0;
    double work = 0;  // multiply-adds per row
    std::vector<Array> arrays{};
  };

  virtual ~RowFunction() = default;

  // `arrays`, and `gradients` below, are in the order of the plan.
  virtual void set_arrays(std::span<const Block<const T>> arrays) = 0;
  virtual void forward(const Call& call, Block<T> out) = 0;

  // Fills `in_gradient` if it is needed, and adds to `gradients`.
  virtual void backward(const Call& call, Block<const T> out_gradient, Block<T> in_gradient,
                        std::span<const Block<T>> gradients) = 0;
};

// Receives the modules that compute a fitted layer's features, for fine-tuning. The layer calls
// `begin_layer`, and then the others in order. Weights are passed as views of the layer's own
// storage, into which the tuned values are later copied.
template <Real T>
class ModuleSink {
 public:
  virtual ~ModuleSink() = default;

  // `input_map` is the layer's input scaling, or null. Its result is clamped into `domain`.
  virtual void begin_layer(const ColumnMap<T>* input_map, Domain domain) = 0;
  void begin_layer(const ColumnMap<T>* input_map = nullptr) {
    begin_layer(input_map, Domain::real);
  }

  // Fixed modules.
  virtual void add_affine(Index outputs, FunctionRef<void(Block<const T>, Block<T>)> map) = 0;
  virtual void add_column_map(const ColumnMap<T>& map) = 0;
  virtual void add_row_norm(RowNorm norm) = 0;

  // Trainable modules. `batches_seen` counts the batches that the first `stages` of `network` have
  // trained on.
  virtual void add_dense(Block<T> weights, Block<T> bias, const AnyActivation<T>& activation) = 0;
  virtual void add_network(ModuleChain<T>& network, Index stages, Index& batches_seen) = 0;
  virtual void add_function(const RowFunction<T>::Plan& function) = 0;
};

// A layer that gradients pass through.
template <class L>
concept Differentiable =
    requires(L& layer, ModuleSink<typename L::value_type>& sink) { layer.append_modules(sink); };

// A layer with weights to tune. One without any declares `append_modules` const.
template <class L>
concept Tunable = Differentiable<L> && !Differentiable<const L>;

// LayerBase derives `append_modules` from either of these two.

template <class L>
concept Wired = requires(L& layer, ModuleSink<typename L::value_type>& sink) {
  layer.wiring().append_encoder(sink);
};

template <class L>
concept IsAffine = requires { requires L::is_affine; };

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
