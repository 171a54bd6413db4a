#pragma once

// The area under the learning curve (ALC), the score of the 2011 challenge. It depends on no layer.

#include <optional>
#include <vector>

#include "layerwise/alc/curve.hpp"
#include "layerwise/alc/draws.hpp"
#include "layerwise/alc/hebbian.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

LAYERWISE_ONCE AlcResult learning_curve(const Rows<double>& x, const Membership& labels,
                                        const AlcOptions& options);

}  // namespace detail

/// Returns the area under the learning curve of a one-vs-rest Hebbian classifier trained on 1, 2,
/// 4, ... 64 labelled rows. `features` has shape (rows, columns), and `labels` one entry per row.
/// The score is invariant to the features' scale, but not to their offset. Throws InvalidInput for
/// non-finite features or fewer than two classes.
///
/// Two complementary classes are one task, and a class of one row is none. A small set uses the
/// training sizes up to half its rows, and a draw that leaves a class untested is skipped. Repeat r
/// uses the same rows at every size and task. Features are rejected if their largest value is over
/// about 1e280 times that of the median row.
template <Input X, Labels Y>
AlcResult alc(const X& features, const Y& labels, const AlcOptions& options = {}) {
  const auto x = as_rows<double>(features);
  check_rows(x, "the matrix of features");
  if (options.kernel && x.rows() != x.cols()) {
    throw InvalidInput("a kernel matrix must be square; got ", x.rows(), " x ", x.cols());
  }
  return detail::learning_curve(x, detail::membership(labels, x.rows()),
                                checked_options("alc", options));
}

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/alc/learning_curve.ipp"
#endif
