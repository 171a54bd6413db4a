#pragma once

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/stats/centred_rows.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// features = (x - mean) forward, and x = features backward + mean.
template <Real T>
struct CentredMap {
  Buffer<T> mean;
  Buffer<T> forward;
  Buffer<T> backward;

  /// Returns the projection onto the columns of `axes`, each divided by `deviation(k)`. An axis of
  /// deviation 0 is dropped in both directions.
  template <std::invocable<Index> Deviation>
  static CentredMap whitening(const ColumnStatistics& statistics, Block<const T> axes,
                              Deviation deviation) {
    CentredMap map{row_of<T>(statistics.mean), Buffer<T>(axes.rows, axes.cols),
                   Buffer<T>(axes.cols, axes.rows)};
    const auto scale_axes = [&](const Buffer<T>& factors) {
      for_cells(map.forward.view(), [=, to = map.forward.view(), by = factors.view()](Cells<T> at) {
        at.store(to, at(axes) * at.column(by));
      });
    };
    scale_axes(row_of<T>(axes.cols, deviation));
    copy_transposed(map.forward.view(), map.backward.view());
    scale_axes(row_of<T>(axes.cols, [&](Index k) { return inverse_or_zero<T>(deviation(k)); }));
    return map;
  }

  /// Returns this map followed by multiplication by `rotation`, whose rows are orthonormal.
  CentredMap rotated(GemmOperand<T> rotation) const {
    CentredMap map{mean, Buffer<T>(mean.cols(), rotation.cols()),
                   Buffer<T>(rotation.cols(), mean.cols())};
    multiply_in_parallel(map.forward.view(), forward.view(), rotation);
    multiply_in_parallel(map.backward.view(), rotation.transpose(), backward.view());
    return map;
  }

  /// Converts a map of x * factors into the equivalent map of x.
  void absorb_input_scaling(std::span<const T> factors) {
    for (Index c = 0; c < mean.cols(); ++c) {
      mean(0, c) /= factors[c];
      for (Index k = 0; k < forward.cols(); ++k) {
        forward(c, k) *= factors[c];
        backward(k, c) /= factors[c];
      }
    }
  }

  void apply(Block<const T> in, Block<T> out) const {
    Buffer<T> centred(in.rows, in.cols);
    shift_and_scale(in, mean.view(), 1, centred.view());
    multiply(out, centred.view(), forward.view());
  }

  void apply(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    Buffer<T> shift(1, out.cols);
    multiply(shift.view(), mean.view(), forward.view());
    // Centring after the product cancels digits, so it is used only if the projected mean is small.
    if (!is_mostly_zeros(x) || detail::row_peak(&shift(0, 0), out.cols) > 256) {
      const Rows<T> all(x);
      Buffer<T> scratch;
      return for_each_chunk({0, rows.size()}, all.block_rows(), [&](Range chunk) {
        apply(all.block(rows.part(chunk), scratch), out.row_range(chunk));
      });
    }
    multiply(out, x, rows, forward.view());
    shift_and_scale(out, shift.view(), 1, out);
  }

  void invert(Block<const T> in, Block<T> out) const {
    multiply(out, in, backward.view());
    for_cells(out, [=, by = mean.view()](Cells<T> at) { at.store(out, at(out) + at.column(by)); });
  }

  void describe(Fields& fields, Index inputs, Index outputs) {
    fields.parameter("mean", mean, {inputs});
    fields.parameter("forward", forward, {inputs, outputs});
    fields.parameter("backward", backward, {outputs, inputs});
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
