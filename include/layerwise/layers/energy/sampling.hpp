#pragma once

#include <string>

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Options of an energy-based layer's `sample`. `sweeps` is the length of each Markov chain.
struct SamplingOptions {
  Index sweeps = 1000;
  std::int64_t seed = 0;

  void describe(Fields& fields) { fields.option("sweeps", sweeps, at_least(1)); }

  /// Throws InvalidOption, naming `owner`, if `count` < 1 or an option is out of range.
  void check(const std::string& owner, Index count) const {
    checked_options(owner, *this);
    if (count < 1) throw InvalidOption(owner, ": count is ", count, "; allowed: at least 1");
  }
};

namespace detail {

template <Real T>
Vector<T> only_column(const Rows<T>& x) {
  const auto column = materialize(x);
  auto result = filled_vector(x.rows(), T{0});
  std::copy_n(column.data(), column.size(), result.data());
  return result;
}

}  // namespace detail
}  // namespace layerwise::inline LAYERWISE_ABI
