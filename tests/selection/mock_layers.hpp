#pragma once

#include <atomic>

#include "layerwise/model/base.hpp"

namespace mock {

using namespace layerwise;

/// Doubles its input, and keeps sparse rows sparse. It has no inverse.
struct Doubler : LayerBase<Doubler> {
  static std::string name() { return "Doubler"; }
  Index outputs() const { return inputs(); }
  void learn(const Rows<float>& /*x*/) {}

  static void encode(Block<const float> in, Block<float> out) {
    for_cells(out, [=](auto at) { at.store(out, at(in) + at(in)); });
  }

  static SparseMatrix encode(const SparseMatrix& x) {
    std::vector<float> values(x.values().begin(), x.values().end());
    for (float& value : values) value *= 2;
    return x.with_values(std::move(values));
  }
};

struct Counts {
  std::atomic<Index> fits = 0;
  std::atomic<Index> rows_encoded = 0;
};

struct ShiftOptions {
  double by = 0;
  Counts* counts = nullptr;

  void describe(Fields& fields) { fields.option("by", by); }
};

/// Adds a number to its input, and counts its work.
struct Shift : LayerWithOptions<Shift, ShiftOptions> {
  using LayerWithOptions::LayerWithOptions;

  static std::string name() { return "Shift"; }
  Index outputs() const { return inputs(); }

  void learn(const Rows<float>& /*x*/) {
    if (options().counts != nullptr) ++options().counts->fits;
  }

  void encode(Block<const float> in, Block<float> out) const {
    if (options().counts != nullptr) options().counts->rows_encoded += in.rows;
    for_cells(out, [=, by = float(options().by)](auto at) { at.store(out, at(in) + by); });
  }
};

}  // namespace mock
