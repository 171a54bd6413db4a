#pragma once

#include <string>
#include <vector>

#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct SelectActiveOptions {
  Index min_rows = 1;

  void describe(Fields& fields) { fields.option("min_rows", min_rows, at_least(1)); }
};

/// Keeps the columns that are non-zero in at least `min_rows` rows of every set that it learns
/// from.
///
/// `fit` throws InvalidInput if there is no such column. `inverse_transform` fills the dropped
/// columns with zeros. If columns far outnumber non-zeros, as with hashed features, time and memory
/// depend only on the non-zeros.
template <Real T>
class BasicSelectActive : public LayerWithOptions<BasicSelectActive<T>, SelectActiveOptions, T> {
 public:
  using LayerWithOptions<BasicSelectActive, SelectActiveOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("SelectActive"); }
  Index outputs() const { return std::ssize(kept_); }

  /// Returns the input column of each output feature, in ascending order.
  const std::vector<Index>& kept_columns() const {
    this->require_fitted();
    return kept_;
  }

  void learn(const Rows<T>& x) {
    const Index min_rows = this->options().min_rows;
    const auto sets = x.sets();
    kept_ = detail::active_columns(x, sets[0], min_rows);
    for (const Range set : std::span(sets).subspan(1)) {
      const auto active = detail::active_columns(x, set, min_rows);
      std::erase_if(kept_,
                    [&](Index c) { return !std::binary_search(active.begin(), active.end(), c); });
    }
    check_not_empty();
    output_indices_ = filled_vector<Index>(detail::is_hypersparse(x) ? 0 : x.cols(), dropped);
    for (Index k = 0; k < outputs() && has_output_indices(); ++k) output_indices_[kept_[k]] = k;
  }

  void encode(Block<const T> in, Block<T> out) const {
    if (out.cols == in.cols) return for_cells(out, [=](Cells<T> at) { at.store(out, at(in)); });
    for (Index r = 0; r < in.rows; ++r) {
      for (Index k = 0; k < out.cols; ++k) out(r, k) = in(r, kept_[k]);
    }
  }

  BasicSparseMatrix<T> encode(const BasicSparseMatrix<T>& x) const {
    if (has_output_indices()) {
      return detail::move_non_zeros(
          x, outputs(),
          [output_indices = output_indices_.data()](Index c) { return output_indices[c]; });
    }
    return detail::move_non_zeros(x, outputs(), [this](Index c) -> Index {
      const auto found = std::lower_bound(kept_.begin(), kept_.end(), c);
      return found != kept_.end() && *found == c ? found - kept_.begin() : dropped;
    });
  }

  void decode(Block<const T> in, Block<T> out) const {
    detail::fill(out, 0);
    for (Index r = 0; r < in.rows; ++r) {
      for (Index k = 0; k < in.cols; ++k) out(r, kept_[k]) = in(r, k);
    }
  }

  void describe(Fields& fields) {
    if (!fields.has("places", has_output_indices())) return describe_kept(fields);
    fields.state("places", output_indices_, {this->inputs()});
    if (!fields.loads()) return;
    kept_.clear();
    for (Index c = 0; c < this->inputs(); ++c) {
      if (output_indices_[c] == dropped) continue;
      output_indices_[c] = outputs();
      kept_.push_back(c);
    }
    check_not_empty();
  }

 private:
  static constexpr Index dropped = -1;

  bool has_output_indices() const { return output_indices_.size() > 0; }

  void describe_kept(Fields& fields) {
    Index count = outputs();
    fields.learned("outputs", count, at_least(1).at_most(double(this->inputs())));
    auto kept = filled_vector<Index>(outputs(), 0);
    std::copy(kept_.begin(), kept_.end(), kept.begin());
    fields.state("kept", kept, {count});
    if (!fields.loads()) return;
    kept_.assign(kept.begin(), kept.end());
    output_indices_ = filled_vector<Index>(0, 0);
    const bool is_ascending =
        std::adjacent_find(kept_.begin(), kept_.end(), std::greater_equal<>()) == kept_.end();
    if (is_ascending && kept_[0] >= 0 && kept_.back() < this->inputs()) return;
    throw InvalidInput("tensor 'kept' must be strictly increasing within [0, ", this->inputs(),
                       ")");
  }

  void check_not_empty() const {
    if (!kept_.empty()) return;
    throw InvalidInput(name(), ": none of the ", this->inputs(),
                       " columns is non-zero in min_rows = ", this->options().min_rows,
                       " rows of every set; at least one must be");
  }

  Vector<Index> output_indices_;  // output index per input column; empty for hypersparse input
  std::vector<Index> kept_;
};

using SelectActive = BasicSelectActive<float>;

LAYERWISE_LAYER_INSTANCE(SelectActive);

}  // namespace layerwise::inline LAYERWISE_ABI
