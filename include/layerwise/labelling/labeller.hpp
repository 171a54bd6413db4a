#pragma once

#include <limits>

#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/labelling/core.hpp"
#include "layerwise/recipes/recipe.hpp"

namespace layerwise::inline LAYERWISE_ABI {

class FeatureCache;

struct LabellerOptions {
  std::optional<DataKind> kind{};  // by default the recipe's, or else `kind_of` the rows
  Index max_rows = 16'384;         // the maximum sample size for learning the features

  void describe(Fields& fields) { fields.option("max_rows", max_rows, at_least(2)); }
};

/// Semi-supervised classifier. It fits `Features`, which may be any layer, stack or recipe, without
/// labels, and then an ensemble on the labelled rows. A label is a class id from 0, or -1 for none.
/// Every call has the strong exception guarantee.
template <Layer Features = Recipe>
  requires std::same_as<typename Features::value_type, float>
class Labeller {
  using Core = detail::labelling::Core;

 public:
  /// With a Recipe, `fit` selects the `auto` recipe for its input.
  Labeller() : chooses_recipe_(true) {}

  explicit Labeller(Features features, const LabellerOptions& options = {})
      : features_(std::move(features)), options_(checked_options("Labeller", options)) {}

  std::string name() const { return "Labeller<" + features_.name() + '>'; }
  const Features& features() const { return features_; }
  bool fitted() const { return core_.knows_rows(); }

  /// The ids of the labelled classes, ascending; empty before the classes are fitted.
  const std::vector<int>& classes() const { return core_.classes(); }

  /// The number of labels that the classes were learned from.
  Index label_count() const { return core_.label_count(); }

  /// The number of distinct rows of `x` that the classes were learned from, but that `labels`
  /// leaves unlabelled. `fit_classes(x, labels)` would discard their labels.
  template <Input X, Labels Y>
  Index count_omitted_labels(const X& x, const Y& labels) const {
    const auto rows = check_input(x);
    return core_.count_omitted_labels(rows, to_class_ids(labels, rows.rows()));
  }

  /// Suspected label errors of the last round, the most probable first. They are not saved.
  const std::vector<Doubt>& doubts() const { return core_.doubts(); }

  /// The cross-validated accuracy and recalls of the last `fit_classes`. They are not saved.
  const Validation& validation() const { return core_.validation(); }

  /// Throws InvalidInput unless `labels` has `rows` entries and at least two classes.
  template <Labels Y>
  static void check_labels(const Y& labels, Index rows) {
    Core::check_classes(to_class_ids(labels, rows));
  }

  /// Learns the features, and then the classes.
  template <Input X, Labels Y, Observer... Observers>
  Labeller& fit(const X& x, const Y& labels, Observers&&... observers) {
    check_labels(labels, as_rows<float>(x).rows());
    Labeller next = *this;
    return *this = std::move(next.fit_features(x, observers...).fit_classes(x, labels));
  }

  /// Fits the features without labels, and discards the classifier.
  template <Input X, Observer... Observers>
  Labeller& fit_features(const X& x, Observers&&... observers) {
    const auto rows = sample_training_rows(check_input(x));
    return learn(rows, rows, observers...);
  }

  /// As above, with other rows for the layers that train on a source.
  template <Input S, Input X, Observer... Observers>
  Labeller& fit_features(const S& source, const X& x, Observers&&... observers) {
    return learn(check_input(source), sample_training_rows(check_input(x)), observers...);
  }

  /// A new round: keeps the features, and learns the classes from these labels alone.
  template <Input X, Labels Y>
  Labeller& fit_classes(const X& x, const Y& labels, StepCallback on_step = [](Index, Index) {}) {
    const auto rows = check_input(x);
    core_.learn_classes(rows, to_class_ids(labels, rows.rows()), make_feature_function(), on_step);
    return *this;
  }

  /// Discards the classifier, and keeps the features.
  Labeller& forget_classes() {
    core_.forget_classes();
    return *this;
  }

  template <Input X>
  Prediction predict(const X& x) const {
    return core_.predict(check_input(x), {}, make_feature_function());
  }

  /// Rows that have a label keep it.
  template <Input X, Labels Y>
  Prediction predict(const X& x, const Y& labels) const {
    const auto rows = check_input(x);
    return core_.predict(rows, to_class_ids(labels, rows.rows()), make_feature_function());
  }

  /// A column for each of `classes()`.
  template <Input X>
  Matrix<float> probabilities(const X& x) const {
    return core_.probabilities(check_input(x), make_feature_function());
  }

  /// Returns what `predict(x, labels)` would, from the result of `probabilities(x)`.
  template <Labels Y>
  Prediction select_classes(const Matrix<float>& class_probabilities, const Y& labels) const {
    const auto values = block_of(class_probabilities);
    return core_.select_classes(values, to_class_ids(labels, values.rows));
  }

  /// The indices of the rows to label first, by descending usefulness.
  template <Input X>
  std::vector<Index> suggest(const X& x, Index count) const {
    return core_.suggest(check_input(x), {}, count, {}, make_feature_function());
  }

  /// The rows to label next. None equals another, a labelled row or a row whose index is in
  /// `excluded`, so there may be fewer than `count`. `labels` may name one class or none.
  template <Input X, Labels Y>
  std::vector<Index> suggest(const X& x, const Y& labels, Index count,
                             const std::vector<Index>& excluded = {}) const {
    const auto rows = check_input(x);
    return core_.suggest(rows, to_class_ids(labels, rows.rows()), count, excluded,
                         make_feature_function());
  }

  /// The features, centred and scaled to a mean squared length of 1.
  template <Input X>
  Matrix<float> transform(const X& x) const {
    return core_.embed(check_input(x), make_feature_function());
  }

  void describe_all(Fields& fields) {
    options_.describe(fields);
    fields.group("features", [&] { features_.describe_all(fields); });
    core_.describe(fields, features_.fitted() ? features_.outputs() : 0);
    if (fields.loads()) chooses_recipe_ = false;
  }

 private:
  friend FeatureCache;

  // Lists every field that determines a row's encoding.
  void describe_encoder(Fields& fields) {
    features_.describe_all(fields);
    core_.describe_reference(fields, features_.outputs());
  }

  template <Input X>
  static Rows<float> check_input(const X& x) {
    auto rows = as_rows<float>(x);
    check_rows(rows, "the input");
    return rows;
  }

  template <Labels Y>
  static std::vector<int> to_class_ids(const Y& labels, Index rows) {
    const auto found = detail::membership(labels, rows);
    std::vector<int> ids(rows, -1);
    for (std::size_t c = 0; c < found.ids.size(); ++c) {
      if (found.ids[c] > std::numeric_limits<int>::max()) {
        throw InvalidInput("a class has the id ", found.ids[c], "; allowed: under 2^31");
      }
      for (const Index member : found.classes[c]) {
        const Index row = found.rows[member];
        if (std::exchange(ids[row], int(found.ids[c])) < 0) continue;
        throw InvalidInput("row ", row, " has several classes; allowed: one at most");
      }
    }
    return ids;
  }

  Rows<float> sample_training_rows(const Rows<float>& x) const {
    if (x.rows() < 2) throw InvalidInput("Labeller: there is 1 row; allowed: at least 2");
    return detail::random_rows(x, options_.max_rows, Random());
  }

  auto make_feature_function() const {
    return [this](const Rows<float>& x) { return features_.apply(x); };
  }

  Labeller& learn(const Rows<float>& source, const Rows<float>& x, auto&... observers) {
    Labeller next = *this;
    auto kind = options_.kind;
    Index topic_count = 0;
    if constexpr (std::same_as<Features, Recipe>) {
      if (chooses_recipe_) next.features_ = make_recipe("auto", source);
      kind = kind.value_or(next.features_.kind());
      topic_count = next.features_.get_topic_count();
    }
    if constexpr (requires { features_.memory_budget(); }) {
      next.features_.fit(source, x, observers...);
    } else {
      next.features_.fit(source, observers...);
    }
    next.core_.learn_rows(x, kind ? *kind : kind_of(x), topic_count, next.make_feature_function());
    return *this = std::move(next);
  }

  Features features_{};
  LabellerOptions options_;
  bool chooses_recipe_ = false;
  Core core_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
