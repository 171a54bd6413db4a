#pragma once

#include <cmath>
#include <map>
#include <vector>

#include "layerwise/core/input.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A 1-D container of class ids, or a 0/1 matrix of shape (rows, classes).
template <class Y>
concept Labels = Expression<Y> || requires(const Y& y) {
  { *std::begin(y) } -> std::convertible_to<double>;
  std::size(y);
};

namespace detail {

/// The labelled rows, grouped by class. Empty classes are omitted.
struct Membership {
  std::vector<Index> rows;                  // indices of the labelled rows, ascending
  std::vector<std::vector<Index>> classes;  // for each class, indices into `rows`
  std::vector<Index> ids;                   // for each class, its id or column
};

template <Real T>
Membership membership(const std::vector<T>& values, Index rows, Index cols) {
  Membership result;
  std::map<Index, std::vector<Index>> members;
  for (Index r = 0; r < rows; ++r) {
    bool labelled = false;
    for (Index c = 0; c < cols; ++c) {
      const double value = values[r * cols + c];
      if (cols > 1 && value != 0 && value != 1) {
        throw InvalidInput("the label matrix has ", value, " at row ", r, ", column ", c,
                           "; allowed: 0 and 1");
      }
      if (!(value >= -1 && value < 0x1p53) || value != std::floor(value)) {
        throw InvalidInput("the label of row ", r, " is ", value,
                           "; allowed: a non-negative integer, or -1 for unlabelled");
      }
      if (value == (cols > 1 ? 0 : -1)) continue;
      members[cols > 1 ? c : static_cast<Index>(value)].push_back(std::ssize(result.rows));
      labelled = true;
    }
    if (labelled) result.rows.push_back(r);
  }
  for (auto& [id, positions] : members) {
    result.ids.push_back(id);
    result.classes.push_back(std::move(positions));
  }
  return result;
}

LAYERWISE_INSTANCE(Membership membership(const std::vector<double>&, Index, Index));

/// Groups `rows` labels by class. An id of -1, or a row of zeros, means unlabelled. A matrix of one
/// column holds ids. Throws InvalidInput for an invalid label or count.
template <Labels Y>
Membership membership(const Y& labels, Index rows) {
  std::vector<double> values;
  values.reserve(std::size(labels));
  for (const auto value : labels) values.push_back(static_cast<double>(value));
  Index count = std::ssize(values);
  if constexpr (Expression<Y>) {
    if (labels.dimension() != 1 && labels.dimension() != 2) {
      throw InvalidInput("the labels have ", labels.dimension(), " dimensions; allowed: 1 or 2");
    }
    count = static_cast<Index>(*labels.shape().begin());
  }
  if (count != rows) throw InvalidInput("there are ", count, " labels for ", rows, " rows");
  return detail::membership(values, rows, rows > 0 ? std::ssize(values) / rows : 1);
}

}  // namespace detail

/// The predicted class of each row, and the probability that it is correct.
struct Prediction {
  Vector<int> classes = filled_vector(0, 0);
  Vector<float> confidences = filled_vector(0, 0.0F);  // 1 only for a label that was given
};

/// A suspected label error: the other labels predict `likelier` for a row labelled `given`.
struct Doubt {
  Index row = 0;
  int given = 0;
  int likelier = 0;
  float chance = 0;  // probability of the class `likelier`
};

/// Class labels for some or all source rows. Pass it to `fit` with the observers; only layers that
/// train on the source alone receive it. The constructor throws InvalidInput unless some class has
/// at least 2 rows.
class SourceLabels {
 public:
  template <Labels Y>
  explicit SourceLabels(const Y& labels) {
    auto rows = static_cast<Index>(std::size(labels));
    if constexpr (Expression<Y>) rows = labels.dimension() > 0 ? Index(*labels.shape().begin()) : 0;
    const auto found = detail::membership(labels, rows);
    classes_.assign(rows, -1);
    ids_ = found.ids;
    bool has_pair = false;
    for (std::size_t c = 0; c < found.classes.size(); ++c) {
      for (const Index member : found.classes[c]) classes_[found.rows[member]] = Index(c);
      has_pair = has_pair || found.classes[c].size() > 1;
    }
    if (!has_pair) throw InvalidInput("SourceLabels: no class has at least 2 rows");
  }

  /// Returns each row's class index, or -1 if it is unlabelled. A multi-label row gets its last
  /// class.
  const std::vector<Index>& classes() const { return classes_; }

  /// Returns the original class id of `row`, or -1. Unlike `classes`, it is the same across shards.
  Index id_of(Index row) const { return classes_[row] < 0 ? -1 : ids_[classes_[row]]; }

  void check_rows(Index rows) const {
    if (std::ssize(classes_) == rows) return;
    throw InvalidInput("there are ", classes_.size(), " labels for the ", rows,
                       " rows of the source");
  }

 private:
  std::vector<Index> classes_;
  std::vector<Index> ids_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
