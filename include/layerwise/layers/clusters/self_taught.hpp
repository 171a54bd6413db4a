#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "layerwise/core/labels.hpp"
#include "layerwise/layers/clusters/k_means.hpp"
#include "layerwise/layers/side_by_side.hpp"
#include "layerwise/model/marks.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// There are at least 10 clusters, if the rows allow it. `seed` is for the sample and for k-means.
struct SelfTaughtOptions {
  Index cluster_rows = 30;  // mean rows per cluster
  Index max_rows = 16'384;  // larger sets are subsampled for the student
  double weight = 1;        // of the student's features
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.option("cluster_rows", cluster_rows, at_least(2));
    fields.option("max_rows", max_rows, at_least(2));
    fields.option("weight", weight, above(0).at_most(1e9));
    fields.option("seed", seed);
  }
};

/// Pseudo-labelling: clusters the target by the teacher's features, and trains the student on the
/// same rows with the clusters as SourceLabels. The output is the teacher's features, then the
/// student's.
template <Layer Teacher, Layer Student>
class SelfTaught
    : public detail::CompositeLayer<SelfTaught<Teacher, Student>, detail::NumberOf<Teacher>> {
  using T = detail::NumberOf<Teacher>;

 public:
  SelfTaught() = default;
  SelfTaught(Teacher teacher, Student student, const SelfTaughtOptions& options = {})
      : options_(checked_options("SelfTaught", options)),
        teacher_(std::move(teacher)),
        student_(std::move(student)) {}

  const SelfTaughtOptions& options() const { return options_; }
  const Teacher& teacher() const { return teacher_; }
  const Student& student() const { return student_; }

  std::string name() const {
    return text("SelfTaught<", teacher_.name(), ", ", student().name(), '>');
  }
  Index outputs() const { return teacher_.outputs() + student_.outputs(); }

  Rows<T> apply(const Rows<T>& x) const {
    this->check_width(x);
    auto features = detail::join_weighted<T>(
        {{teacher_.apply(x), T{1}}, {student_.apply(x), T(options_.weight)}});
    features.copy_sets(x);
    return features;
  }

  // Internal interface, called by the base class.

  void describe_options(Fields& fields) { options_.describe(fields); }

  void for_each_inner(this auto& self, const auto& visit) {
    visit(self.teacher_, "teacher");
    visit(self.student_, "student");
  }

  void fit_inner_layers(detail::ParallelPass<T>& parts) {
    parts.fit_next(teacher_);
    if (parts.get_pass() == detail::TrainingPass::source) return parts.fit_next(student_);
    auto sample = parts.get_request();
    if (sample.rows.rows() < 2) throw InvalidInput("SelfTaught requires at least 2 rows; got 1");
    const auto sample_from = [&](const Rows<T>& x) {
      return detail::random_rows(x, options_.max_rows, Random(options_.seed));
    };
    sample.rows = sample_from(sample.rows);
    const auto teacher_output = parts.get_output();
    const SourceLabels labels(clusters_of(
        materialize(teacher_output ? sample_from(*teacher_output) : teacher_.apply(sample.rows))));
    sample.run.labels = &labels;
    parts.fit_next(student_, options_.weight, &sample);
  }

 private:
  std::vector<Index> clusters_of(const Matrix<T>& features) const {
    const Index rows = block_of(features).rows;
    const Index count = std::min(std::max<Index>(rows / options_.cluster_rows, 10), rows / 2);
    const auto one_hot =
        BasicKMeans<T>{{.clusters = count, .code = KMeansCode::nearest, .seed = options_.seed}}
            .fit_transform(features);
    std::vector<Index> clusters(rows);
    for (Index r = 0; r < rows; ++r) {
      const T* row = block_of(one_hot).row(r);
      clusters[r] = std::max_element(row, row + count) - row;
    }
    return clusters;
  }

  SelfTaughtOptions options_;
  Teacher teacher_;
  Transductive<Student> student_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
