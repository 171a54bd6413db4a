#pragma once

#include <memory>

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/kernels/linalg/zero_skipping.hpp"

#ifdef LAYERWISE_ONEDNN
#include "layerwise/backend/cpu/onednn.hpp"
#endif

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

class OnednnProducts;

// Dispatches one thread's matrix products in training to dense GEMM, the zero-skipping kernel, or
// oneDNN in bfloat16.
template <Real T>
class GemmDispatcher {
  using Skipping = ZeroSkipping<T>;

 public:
  void round_to_bfloat16() {
#ifdef LAYERWISE_ONEDNN
    rounded_ = std::make_shared<OnednnProducts>();
#endif
  }

  bool rounds() const { return rounded_ != nullptr; }

  // As `multiply`, always in full precision.
  void unrounded(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, Blend blend = {}) {
    skipping_.product(out, a, b, blend);
  }

  // As `multiply`, where `slice` is this thread's slice of a weight matrix, whose bfloat16 copy may
  // be cached.
  void by_weights(Block<T> out, GemmOperand<T> a, GemmOperand<T> slice, Blend blend = {}) {
    if (!rounds() || out.rows * out.cols * a.cols() == 0) return unrounded(out, a, slice, blend);
    if_rounding([&](auto& rounded) { rounded.by_weights(out, a, slice, blend); });
  }

  // Calls `change(rows, cols, tile)` on each tile of scale * a * b while it is in cache. `change`
  // may modify the same rectangle of `slice`.
  void update(Block<const T> slice, GemmOperand<T> a, GemmOperand<T> b, double scale,
              TileVisit<T> change) {
    if (rounds()) {
      return if_rounding([&](auto& rounded) { rounded.update(slice, a, b, scale, change); });
    }
    if (const auto side = Skipping::worthwhile(a, b)) {
      return skipping_.by_tile(*side, slice, a, b, scale, change);
    }
    const Index height = std::max<Index>(65'536 / slice.cols / 24 * 24, 24);
    for_each_chunk({0, slice.rows}, height, [&](Range rows) {
      const auto tile = tile_.resize(rows.size(), slice.cols);
      multiply(tile, a.part(rows, {0, a.cols()}), b, {.scale = scale});
      change(rows, Range{0, slice.cols}, tile);
    });
  }

  // Invalidates cached bfloat16 copies. Call it for weights that are modified outside `update`.
  void forget(Block<const T> changed) {
    if_rounding([&](auto& rounded) { rounded.weights().forget(changed); });
  }

  void forget_all() {
    if_rounding([](auto& rounded) { rounded.weights().forget_all(); });
  }

 private:
  // Instantiates `job` only in builds with oneDNN, and for float.
  void if_rounding([[maybe_unused]] const auto& job) {
#ifdef LAYERWISE_ONEDNN
    if constexpr (std::same_as<T, float>) {
      if (rounds()) job(*rounded_);
    }
#endif
  }

  std::shared_ptr<OnednnProducts> rounded_;  // unique_ptr would need the type complete
  Skipping skipping_;
  Buffer<T> tile_;
};

}  // namespace detail
}  // namespace layerwise::inline LAYERWISE_ABI
