#pragma once

#include <bit>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "layerwise/kernels/parallel/threads.hpp"
#include "layerwise/network/convolution/window.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// One thread's convolutions through oneDNN, in float32 or bfloat16. The weights are the pass's
// first array.
class OnednnConvolution {
  using Memory = dnnl::memory;
  using Type = Memory::data_type;

 public:
  explicit OnednnConvolution(const Window& window) : window_(window) {}

  static bool suits(const Window& window, const Pass<float>& pass) {
    // Unsupported by oneDNN's fast kernels.
    if (window.margin_left >= window.width) return false;
    return !window.is_one_pixel() || rounds(window, pass);
  }

  void forward(const Pass<float>& pass) {
    const ThreadLimit single_thread(1);  // oneDNN takes its thread count from OpenMP
    run(with_weights(Job::forward, pass), prepare_operand(pass, pass.in, rounded_in_),
        pass.out.data);
  }

  void backward(const Pass<float>& pass) {
    const ThreadLimit single_thread(1);
    void* from = prepare_operand(pass, pass.out_gradient, rounded_out_);
    Kernel& kernel = kernel_for(Job::weight_gradient, pass);
    run(kernel, prepare_operand(pass, pass.in, rounded_in_), from);
    kernel.plain.set_data_handle(pass.gradients[0].data);
    kernel.reorder.execute(stream_, kernel.packed, kernel.plain);
    if (!pass.wants_in_gradient) return;
    run(with_weights(Job::in_gradient, pass), pass.in_gradient.data, from);
  }

 private:
  enum class Job { forward, in_gradient, weight_gradient };

  // A primitive for one operation and batch size. `packed` holds the weights, or their gradient, in
  // oneDNN's layout.
  struct Kernel {
    dnnl::primitive primitive;
    dnnl::reorder reorder;
    Memory in, out, plain, packed;
    std::unordered_map<int, Memory> arguments;
    Index version = -1;
  };

  // With few channels, converting to bfloat16 costs more than it saves.
  static bool rounds(const Window& window, const Pass<float>& pass) {
    return pass.bfloat16 && window.in.channels >= 8;
  }

  // Returns `images`, converted to bfloat16 (round to nearest even) in `scratch` if that is
  // enabled.
  void* prepare_operand(const Pass<float>& pass, Block<const float> images,
                        Buffer<std::uint16_t>& scratch) const {
    if (!rounds(window_, pass)) return const_cast<float*>(images.data);
    const Index count = images.rows * images.cols;
    std::uint16_t* rounded = scratch.resize(1, count).data;
#pragma omp simd
    for (Index i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<std::uint32_t>(images.data[i]);
      rounded[i] = std::uint16_t((bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U);
    }
    return rounded;
  }

  void run(const Kernel& kernel, void* in, void* out) {
    kernel.in.set_data_handle(in);
    kernel.out.set_data_handle(out);
    kernel.primitive.execute(stream_, kernel.arguments);
  }

  Kernel& with_weights(Job job, const Pass<float>& pass) {
    Kernel& kernel = kernel_for(job, pass);
    if (std::exchange(kernel.version, pass.version) != pass.version) {
      kernel.plain.set_data_handle(const_cast<float*>(pass.arrays[0].data));
      kernel.reorder.execute(stream_, kernel.plain, kernel.packed);
    }
    return kernel;
  }

  Kernel& kernel_for(Job job, const Pass<float>& pass) {
    const std::pair key{job, pass.in.rows};
    if (!kernels_.contains(key)) kernels_.emplace(key, compiled(job, pass));
    return kernels_.at(key);
  }

  // Returns the descriptors of the input, the weights and the output.
  std::array<Memory::desc, 3> layouts(Job job, const Pass<float>& pass) const {
    const auto type = [&](Job result_of) {
      return rounds(window_, pass) && job != result_of ? Type::bf16 : Type::f32;
    };
    const auto images = [&](ImageShape shape, Type number) {
      Memory::dims sizes{pass.in.rows, shape.channels, shape.height, shape.width};
      if (window_.is_one_pixel()) sizes = {1, sizes[1], 1, sizes[0] * sizes[2] * sizes[3]};
      return Memory::desc(sizes, number, Memory::format_tag::nhwc);
    };
    const Index channels = pass.arrays[0].cols;
    return {
        images(window_.in, type(Job::in_gradient)),
        Memory::desc(weight_sizes(channels), type(Job::weight_gradient), Memory::format_tag::any),
        images({channels, window_.lines(), window_.across()}, type(Job::forward))};
  }

  Memory::dims weight_sizes(Index channels) const {
    return {channels, window_.in.channels, window_.height, window_.width};
  }

  template <class Primitive, class... Hint>
  Primitive::primitive_desc planned(const std::array<Memory::desc, 3>& arrays,
                                    const Hint&... hint) const {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // or threads would share one
    const Memory::dims strides{window_.stride, window_.stride};
    const Memory::dims margins{window_.margin_above, window_.margin_left};
    const auto build = [&](auto... kind) -> Primitive::primitive_desc {
      constexpr auto direct = dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
      return {engine_, kind..., direct,  arrays[0], arrays[1], arrays[2],
              strides, margins, margins, hint...,   attributes};
#else
      return {typename Primitive::desc(kind..., direct, arrays[0], arrays[1], arrays[2], strides,
                                       margins, margins),
              attributes, engine_, hint...};
#endif
    };
    if constexpr (sizeof...(Hint) == 0) {
      return build(dnnl::prop_kind::forward_training);
    } else {
      return build();
    }
  }

  Kernel compiled(Job job, const Pass<float>& pass) const {
    const auto arrays = layouts(job, pass);
    const auto forward = planned<dnnl::convolution_forward>(layouts(Job::forward, pass));
    Kernel kernel;
    kernel.in = Memory(arrays[0], engine_, nullptr);
    kernel.out = Memory(arrays[2], engine_, nullptr);
    const auto use = [&](const dnnl::primitive_desc& plan, const Memory::desc& weights,
                         std::array<int, 3> names) {
      kernel.primitive = dnnl::primitive(plan);
      kernel.packed = Memory(weights, engine_);
      kernel.arguments = {{names[0], kernel.in},
                          {names[1], kernel.packed},
                          {names[2], kernel.out},
                          {DNNL_ARG_SCRATCHPAD, Memory(plan.scratchpad_desc(), engine_)}};
    };
    if (job == Job::forward) {
      use(forward, forward.weights_desc(), {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
    } else if (job == Job::in_gradient) {
      const auto plan = planned<dnnl::convolution_backward_data>(arrays, forward);
      use(plan, plan.weights_desc(), {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST});
    } else {
      const auto plan = planned<dnnl::convolution_backward_weights>(arrays, forward);
      use(plan, plan.diff_weights_desc(), {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST});
    }
    add_reorder(job, pass.arrays[0], kernel);
    return kernel;
  }

  void add_reorder(Job job, Block<const float> weights, Kernel& kernel) const {
    const Index pixel = window_.in.channels * weights.stride;
    const Memory::dims strides{1, weights.stride, window_.width * pixel, pixel};
    kernel.plain = Memory({weight_sizes(weights.cols), Type::f32, strides}, engine_, nullptr);
    if (job != Job::weight_gradient) {
      kernel.reorder = dnnl::reorder(kernel.plain, kernel.packed);
      return;
    }
    dnnl::post_ops add;
    add.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(add);
    kernel.reorder = dnnl::reorder(kernel.packed, kernel.plain, attributes);
  }

  Window window_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<std::pair<Job, Index>, Kernel> kernels_;
  Buffer<std::uint16_t> rounded_in_, rounded_out_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
