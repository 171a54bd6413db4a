#pragma once

#include <cmath>
#include <string>

#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct TfIdfOptions {
  bool sublinear = false;  // a count above 1 becomes 1 + log(count)
  bool unit_length = true;
  double offset = 1;  // the weight of a term that occurs in every row

  void describe(Fields& fields) {
    fields.option("sublinear", sublinear);
    fields.option("unit_length", unit_length);
    fields.option("offset", offset, at_least(0));
  }
};

/// TF-IDF: multiplies each count by offset + log((1 + rows) / (1 + document frequency)).
///
/// Unlike scikit-learn's TfidfTransformer, it ignores stored zeros, and `sublinear` leaves values
/// in [-1, 1] unchanged and keeps the sign of the rest. `parameters()` has `idf`.
template <Real T>
class BasicTfIdf : public LayerWithOptions<BasicTfIdf<T>, TfIdfOptions, T> {
 public:
  using LayerWithOptions<BasicTfIdf, TfIdfOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("TfIdf"); }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    const auto counts = detail::non_zero_counts(x, {0, x.rows()});
    idf_ = detail::row_of<T>(x.cols(), [&](Index c) {
      return this->options().offset + std::log(double(1 + x.rows()) / double(1 + counts[c]));
    });
  }

  void encode(Block<const T> in, Block<T> out) const {
    for_cells(out, [=, counts = frequencies(in, out), idf = idf_.view()](Cells<T> at) {
      at.store(out, at(counts) * at.column(idf));
    });
    finish(out);
  }

  BasicSparseMatrix<T> encode(const BasicSparseMatrix<T>& x) const {
    return detail::map_rows(x,
                            [this](const std::int32_t* columns, Block<const T> in, Block<T> out) {
                              const T* counts = frequencies(in, out).data;
                              for (Index i = 0; i < in.cols; ++i)
                                out.data[i] = counts[i] * idf_(0, columns[i]);
                              finish(out);
                            });
  }

  void describe(Fields& fields) { fields.parameter("idf", idf_, {this->inputs()}); }

 private:
  // Values in [-1, 1] are unchanged: their logarithm would flip the sign or be unbounded.
  Block<const T> frequencies(Block<const T> in, Block<T> scratch) const {
    using V = Pack<T>;
    if (!this->options().sublinear) return in;
    for_cells(scratch, [=](Cells<T> at) {
      const V size = math::abs(at(in));
      const V damped = math::min(size, V(1)) + math::log(math::max(size, V(1)));
      at.store(scratch, math::select(at(in) < V(0), -damped, damped));
    });
    return scratch;
  }

  void finish(Block<T> rows) const {
    if (this->options().unit_length) detail::normalize_rows(rows, RowNorm::l2, rows);
  }

  Buffer<T> idf_;
};

using TfIdf = BasicTfIdf<float>;

LAYERWISE_LAYER_INSTANCE(TfIdf);

}  // namespace layerwise::inline LAYERWISE_ABI
