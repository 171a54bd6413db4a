#pragma once

#include <memory>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/function_ref.hpp"
#include "layerwise/core/labels.hpp"
#include "layerwise/labelling/validation.hpp"
#include "layerwise/recipes/kind.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Receives the finished and total step counts. It is called on one thread at a time.
using StepCallback = FunctionRef<void(Index, Index)>;

namespace detail::labelling {

struct EncodedRows;
class EncodingCache;
class ReferenceSet;
class StackedEnsemble;

inline constexpr Index max_cached_rows = 32'768;

// A Labeller without its features, which each call takes as a function. So it is compiled once.
class Core {
 public:
  using Features = FunctionRef<Rows<float>(const Rows<float>&)>;
  using Labels = std::vector<int>;  // a class id or -1 for each row, or empty

  LAYERWISE_ONCE void learn_rows(const Rows<float>& x, DataKind kind, Index topic_count,
                                 Features features);
  LAYERWISE_ONCE void learn_classes(const Rows<float>& x, const Labels& labels, Features features,
                                    StepCallback on_step);

  // Throws unless `learn_classes` accepts `labels`.
  LAYERWISE_ONCE static void check_classes(const Labels& labels);

  LAYERWISE_ONCE Matrix<float> probabilities(const Rows<float>& x, Features features) const;
  LAYERWISE_ONCE Prediction predict(const Rows<float>& x, const Labels& labels,
                                    Features features) const;
  LAYERWISE_ONCE Prediction select_classes(Block<const float> probabilities,
                                           const Labels& labels) const;
  LAYERWISE_ONCE std::vector<Index> suggest(const Rows<float>& x, const Labels& labels, Index count,
                                            const std::vector<Index>& excluded,
                                            Features features) const;
  LAYERWISE_ONCE Index count_omitted_labels(const Rows<float>& x, const Labels& labels) const;
  LAYERWISE_ONCE Matrix<float> embed(const Rows<float>& x, Features features) const;
  LAYERWISE_ONCE void describe(Fields& fields, Index feature_count);

  // Lists only the ReferenceSet.
  LAYERWISE_ONCE void describe_reference(Fields& fields, Index feature_count);

  // Encodes the rows of `x` that are not cached yet, and returns whether there were any.
  LAYERWISE_ONCE bool cache_rows(const Rows<float>& x, Features features);

  // A failed load leaves the cache as it was.
  LAYERWISE_ONCE void describe_cache(Fields& fields);

  void forget_classes() {
    Core cleared;
    cleared.reference_ = std::move(reference_);
    cleared.cache_ = std::move(cache_);
    *this = std::move(cleared);
  }

  Index label_count() const { return std::ssize(labelled_hashes_); }
  bool knows_rows() const { return reference_ != nullptr; }
  const std::vector<int>& classes() const { return classes_; }
  const std::vector<Doubt>& doubts() const { return doubts_; }
  const Validation& validation() const { return validation_; }

 private:
  // Throws unless it is fitted, on rows with the column count of `x`.
  LAYERWISE_ONCE void check_input(const Rows<float>& x) const;

  LAYERWISE_ONCE EncodedRows encode(const Rows<float>& x, Features features) const;

  // Calls visit(rows, probabilities) on batches of `x`, so that memory does not grow with it.
  LAYERWISE_ONCE void predict_in_batches(const Rows<float>& x, Features features,
                                         FunctionRef<void(Range, Block<const float>)> visit) const;

  // Writes `rows` of `out`. `batch` holds the probabilities of those rows.
  LAYERWISE_ONCE void write_prediction(Range rows, Block<const float> batch, const Labels& labels,
                                       Prediction& out) const;

  std::shared_ptr<ReferenceSet> reference_;  // neither changes once it is fitted
  std::shared_ptr<StackedEnsemble> ensemble_;
  std::vector<int> classes_;
  Vector<Index> labelled_hashes_ = filled_vector<Index>(0, 0);  // ascending

  // These are not saved.
  std::shared_ptr<EncodingCache> cache_;  // of the rows of the last fit
  std::vector<Doubt> doubts_;
  Validation validation_;
};

}  // namespace detail::labelling
}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/labelling/core.ipp"
#endif
