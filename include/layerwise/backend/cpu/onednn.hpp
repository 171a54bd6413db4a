#pragma once

#include <array>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>

#include "layerwise/backend/cpu/rounded_weights.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

#if DNNL_CPU_RUNTIME != DNNL_RUNTIME_OMP && DNNL_CPU_RUNTIME != DNNL_RUNTIME_SEQ
#error "oneDNN must be built on OpenMP, or without threads: others would start threads of their own"
#endif

// A oneDNN matmul primitive for one shape. The operands and the result must be contiguous to get
// the kernel that neither repacks nor allocates.
class OnednnKernel {
 public:
  OnednnKernel(const dnnl::engine& engine, Tile shape) {
    using Type = dnnl::memory::data_type;
    using Layout = dnnl::memory::format_tag;
    const dnnl::memory::desc a({shape.rows, shape.depth}, Type::bf16, Layout::ab);
    const dnnl::memory::desc b({shape.depth, shape.cols}, Type::bf16, Layout::BA16a64b2a);
    const dnnl::memory::desc out({shape.rows, shape.cols}, Type::f32, Layout::ab);
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // or threads would share one
#if DNNL_VERSION_MAJOR >= 3
    const dnnl::matmul::primitive_desc plan(engine, a, b, out, attributes);
#else
    const dnnl::matmul::primitive_desc plan({a, b, out}, attributes, engine);
#endif
    product_ = dnnl::matmul(plan);
    memory_ = {dnnl::memory(a, engine, nullptr), dnnl::memory(b, engine, nullptr),
               dnnl::memory(out, engine, nullptr), dnnl::memory(plan.scratchpad_desc(), engine)};
  }

  void run(const dnnl::stream& stream, void* a, void* b, float* out) const {
    memory_[0].set_data_handle(a);
    memory_[1].set_data_handle(b);
    memory_[2].set_data_handle(out);
    const std::array<dnnl_exec_arg_t, 4> arguments{{{DNNL_ARG_SRC, memory_[0].get()},
                                                    {DNNL_ARG_WEIGHTS, memory_[1].get()},
                                                    {DNNL_ARG_DST, memory_[2].get()},
                                                    {DNNL_ARG_SCRATCHPAD, memory_[3].get()}}};
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(product_.get(), stream.get(), arguments.size(), arguments.data()),
        "oneDNN could not run a product");
  }

 private:
  dnnl::matmul product_;
  std::array<dnnl::memory, 4> memory_;
};

// One thread's matrix products with bfloat16 operands and float32 accumulation.
class OnednnProducts {
 public:
  static bool supported() {
    constexpr auto needed = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
  }

  // See GemmDispatcher for these two.

  void by_weights(Block<float> out, GemmOperand<float> a, GemmOperand<float> slice, Blend blend) {
    by_tile(a, slice, weights_.find(slice), blend.scale, blend_into(out, blend.keep));
  }

  void update(Block<const float> slice, GemmOperand<float> a, GemmOperand<float> b, double scale,
              const auto& change) {
    by_tile(a, b, {}, scale, [&](Range rows, Range cols, Block<const float> tile) {
      for (Index r = rows.begin; r < rows.end; ++r) {
        for (Index c = cols.begin; c < cols.end; c += 16) __builtin_prefetch(&slice(r, c), 1);
      }
      change(rows, cols, tile);
      weights_.renew(slice, rows, cols);
    });
  }

  RoundedWeights& weights() { return weights_; }

 private:
  // Tiles are one panel wide. With wider ones, hardware prefetching would read the next thread's
  // columns, and cause false sharing.
  static constexpr Index tile_rows = 3 * PackedBfloat16::panel;

  // `right` is the cached packed copy of `b`, if there is one.
  void by_tile(GemmOperand<float> a, GemmOperand<float> b, std::optional<PackedBfloat16> right,
               double scale, const auto& visit) {
    const PackedBfloat16 left = pack_left_operand(a, float(scale), left_);
    for_each_chunk({0, b.cols()}, PackedBfloat16::panel, [&](Range cols) {
      void* panel = right ? right->at(0, cols.begin) : round_panel(b.part({0, b.rows()}, cols));
      for_each_chunk({0, a.rows()}, tile_rows, [&](Range rows) {
        visit(rows, cols,
              tile({rows.size(), cols.size(), 2 * left.cols}, left.at(rows.begin, 0), panel));
      });
    });
  }

  void* round_panel(GemmOperand<float> panel) {
    const PackedBfloat16 packed = allocate_right_operand(panel, right_);
    pack_right_operand(panel, {0, panel.rows()}, {0, panel.cols()}, packed);
    return packed.data;
  }

  Block<const float> tile(Tile shape, void* a, void* b) {
    const ThreadLimit alone(1);  // oneDNN takes its thread count from OpenMP
    float* out = tile_.resize(1, shape.rows * shape.cols).data;
    kernels_.try_emplace({shape.rows, shape.cols, shape.depth}, engine_, shape)
        .first->second.run(stream_, a, b, out);
    return {out, shape.rows, shape.cols, shape.cols};
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<std::array<Index, 3>, OnednnKernel> kernels_;
  Buffer<std::uint32_t> left_, right_;
  Buffer<float> tile_;
  RoundedWeights weights_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
