#pragma once

#include <memory>
#include <string>
#include <vector>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A module's output shape, parameters and requirements, which its `plan` sets from the input
/// shape.
struct ModulePlan {
  struct Array {
    std::string name;
    Fields::Shape shape;
    double start = 0;
    double deviation = 0;  // standard deviation of the noise added to `start`
    bool is_average = false;
  };

  ImageShape rows;      // input shape of the whole network; a table's columns are channels
  ImageShape in;        // input shape of this module
  ImageShape out = in;  // output shape of this module
  Index notes = 0;      // values per row that `forward` saves for `backward`
  Index sums = 0;       // values that `gather` and `gather_back` sum over the batch
  double work = 0;      // multiply-adds per row
  bool backward_reads_input = true;
  // Whether the module is element-wise. After a Dense it then receives strided column slices, and
  // its two gradients alias. It must have no arrays or notes.
  bool is_cellwise = false;
  std::vector<Array> arrays{};

  /// Declares a trainable matrix of shape (inputs, outputs), initialised from N(0, 1 / inputs).
  void add_weights(std::string name, Index inputs, Index outputs) {
    arrays.push_back({std::move(name), {inputs, outputs}, 0, 1 / std::sqrt(double(inputs))});
  }

  /// Declares a trainable vector, initialised to `start`.
  void add_vector(std::string name, Index size, double start = 0) {
    arrays.push_back({std::move(name), {size}, start});
  }

  /// Declares a running average: an untrained vector that tracks the per-row mean, over recent
  /// batches, of what `backward` adds to its gradient.
  void add_average(std::string name, Index size, double start = 0) {
    arrays.push_back({std::move(name), {size}, start, 0, true});
  }

  /// Whether the input is a 1-D signal (an image of height 1), whose height windows and upsampling
  /// preserve.
  bool is_signal() const { return rows.height == 1 && rows.width > 1 && in.height == 1; }
};

/// The arguments of one module's forward or backward call on a micro-batch. Each block is
/// contiguous, with one image per row in channels-last (HWC) order.
template <Real T>
struct Pass {
  ModulePlan plan;
  Block<const T> in{};
  Block<T> out{};                 // `forward` fills it
  Block<const T> out_gradient{};  // of the loss
  Block<T> in_gradient{};         // `backward` fills it
  Block<T> notes{};               // saved for `backward`; in training only

  std::vector<Block<const T>> arrays{};  // in the order of the plan
  std::vector<Block<T>> gradients{};     // `backward` adds the sum over its rows
  /// `gather` accumulates; later calls see the batch totals.
  std::vector<double> sums{};
  std::vector<double> back_sums{};  // the same for `gather_back`

  bool training = false;
  bool keeps_averages = false;    // in fine-tuning: use the frozen running averages
  bool bfloat16 = false;          // whether products may use bfloat16 operands
  bool wants_in_gradient = true;  // if false, `backward` may skip `in_gradient`
  Index version = 0;              // changes whenever the arrays may have changed
  Index batch_rows = 0;
  Index first_row = 0;     // index of the first row in the batch
  Index first_column = 0;  // 0, unless the module is cellwise
  Random batch_noise{};
  std::shared_ptr<void> kept{};

  /// Returns the random stream of `row`. It is the same in both passes and on every thread.
  Random noise(Index row) const { return batch_noise.fork(first_row + row); }

  /// Returns this thread's `State` for the module, constructed from `arguments` on first use.
  template <class State, class... Arguments>
  State& keep(const Arguments&... arguments) {
    if (!kept) kept = std::make_shared<State>(arguments...);
    return *static_cast<State*>(kept.get());
  }
};

/// Views contiguous channels-last images as a block of shape (pixels, channels).
template <class T>
Block<T> by_pixel(Block<T> images, Index channels) {
  return {images.data, images.rows * (images.cols / channels), channels, channels};
}

/// A building block of a Network. It holds only options, which it lists in `describe`; the network
/// owns its parameters. A module that needs batch statistics also defines `gather(pass)` and
/// `gather_back(pass)`, which run on every row before `forward` and `backward` run on any.
template <class M, class T = float>
concept Module = requires(const M& module, ModulePlan& plan, Pass<T>& pass) {
  { M::name() } -> std::convertible_to<std::string>;
  module.plan(plan);
  module.forward(pass);
  module.backward(pass);
};

}  // namespace layerwise::inline LAYERWISE_ABI
