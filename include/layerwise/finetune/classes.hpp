#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/labels.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/kernels/stats/softmax.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The labelled rows and their class ids. Throws InvalidInput if there is none, or a row has several
// classes.
struct SingleLabels {
  std::vector<Index> rows, ids;

  template <Labels Y>
  SingleLabels(const Y& labels, Index count)
      : SingleLabels(layerwise::detail::membership(labels, count)) {}

  explicit SingleLabels(const Membership& members) : rows(members.rows), ids(rows.size(), -1) {
    if (rows.empty()) throw InvalidInput("no row is labelled");
    for (std::size_t k = 0; k < members.ids.size(); ++k) {
      for (const Index i : members.classes[k]) {
        if (ids[i] >= 0) {
          throw InvalidInput("row ", rows[i], " is in classes ", ids[i], " and ", members.ids[k],
                             "; allowed: one class per row");
        }
        ids[i] = members.ids[k];
      }
    }
  }
};

// The sorted class ids of a classifier, which is the order of its outputs.
class ClassList {
 public:
  static constexpr Index max_classes = 100'000;

  ClassList() = default;
  ClassList(const std::string& owner, std::vector<Index> ids) {
    std::sort(ids.begin(), ids.end());
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    if (ids.size() < 2 || std::ssize(ids) > max_classes) {
      throw InvalidInput(owner, ": the count of classes is ", ids.size(), "; allowed: 2 to ",
                         max_classes);
    }
    ids_ = filled_vector(std::ssize(ids), Index{0});
    std::copy(ids.begin(), ids.end(), ids_.data());
  }

  Index size() const { return std::ssize(ids_); }
  const Vector<Index>& ids() const { return ids_; }

  std::vector<Index> positions(const std::string& owner, std::vector<Index> ids) const {
    const Index* first = ids_.data();
    for (Index& id : ids) {
      const Index* found = std::lower_bound(first, first + size(), id);
      if (found == first + size() || *found != id) {
        throw InvalidInput(owner, ": class ", id, " is not among the ", size(), " seen at fit");
      }
      id = found - first;
    }
    return ids;
  }

  // Returns the class id with the highest score in each row.
  template <Real T>
  Vector<Index> best(Block<const T> scores) const {
    auto result = filled_vector(scores.rows, Index{0});
    for (Index r = 0; r < scores.rows; ++r) {
      result(r) = ids_(std::max_element(scores.row(r), scores.row(r) + size()) - scores.row(r));
    }
    return result;
  }

  void describe(Fields& fields) {
    Index count = size();
    fields.learned("class_count", count, at_least(2).at_most(max_classes));
    fields.state("classes", ids_, {count});
  }

 private:
  Vector<Index> ids_;
};

// Moves up to `count` rows from the end of `order` into the returned validation set, leaving each
// class at least 10 training rows. If `count` is under 10 per class, it would be too noisy, so the
// training rows are returned instead.
inline std::vector<Index> hold_out_by_class(std::vector<Index>& order, Index count,
                                            const std::vector<Index>& targets, Index classes) {
  constexpr Index min_per_class = 10;
  if (count < min_per_class * classes) return order;
  std::vector<Index> remaining_counts(classes);
  for (const Index row : order) ++remaining_counts[targets[row]];
  std::vector<Index> validation;
  std::vector<Index> training;
  std::reverse(order.begin(), order.end());
  for (const Index row : order) {
    const bool takes =
        std::ssize(validation) < count && remaining_counts[targets[row]]-- > min_per_class;
    (takes ? validation : training).push_back(row);
  }
  order.assign(training.rbegin(), training.rend());
  return validation.empty() ? order : validation;
}

// Throws InvalidInput if the labels are missing, as when a stack trains the classifier.
inline void require_labels(const std::string& owner, const std::vector<Index>& targets,
                           Index rows) {
  if (std::ssize(targets) == rows) return;
  throw InvalidInput(owner, " needs labels: call its own fit(x, labels)");
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail

namespace layerwise::inline LAYERWISE_ABI {

/// Returns the fraction of labelled rows for which `predicted` equals the label. Throws
/// InvalidInput if the lengths differ, or no row is labelled.
template <Labels Y>
double accuracy(const Vector<Index>& predicted, const Y& labels) {
  const detail::SingleLabels truth(labels, std::ssize(predicted));
  Index correct_count = 0;
  for (std::size_t i = 0; i < truth.rows.size(); ++i) {
    correct_count += Index(predicted(truth.rows[i]) == truth.ids[i]);
  }
  return double(correct_count) / double(truth.rows.size());
}

}  // namespace layerwise::inline LAYERWISE_ABI
