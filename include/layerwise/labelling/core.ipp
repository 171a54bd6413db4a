#pragma once

#include "layerwise/labelling/core.hpp"
#include "layerwise/labelling/stacked_ensemble.hpp"
#include "layerwise/labelling/suggestions.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

inline constexpr Index max_sample_size = 8192;
inline constexpr Index max_class_count = 4096;
inline constexpr Index max_suggestion_count = 10'000;

inline std::vector<int> list_class_ids(const Core::Labels& labels) {
  auto classes = labels;
  std::erase(classes, -1);
  std::ranges::sort(classes);
  classes.erase(std::ranges::unique(classes).begin(), classes.end());
  return classes;
}

inline std::vector<Index> find_rows(const Core::Labels& labels, bool is_labelled) {
  std::vector<Index> rows;
  for (Index r = 0; r < std::ssize(labels); ++r) {
    if ((labels[r] >= 0) == is_labelled) rows.push_back(r);
  }
  return rows;
}

LAYERWISE_ONCE void Core::learn_rows(const Rows<float>& x, DataKind kind, Index topic_count,
                                     Features features) {
  const auto sample =
      subset(x, sample_sorted(list_indices({0, x.rows()}), max_sample_size, Random()));
  Core next;
  next.reference_ = std::make_shared<ReferenceSet>();
  next.cache_ = std::make_shared<EncodingCache>(
      next.reference_->fit(sample, kind, topic_count, features), hash_rows(sample));
  *this = std::move(next);
}

LAYERWISE_ONCE void Core::check_classes(const Labels& labels) {
  const Index count = std::ssize(list_class_ids(labels));
  if (count >= 2 && count <= max_class_count) return;
  throw InvalidInput(count == 0   ? "no row has a label"
                     : count == 1 ? "the labels name only one class"
                                  : text("the labels name ", count, " classes"),
                     "; allowed: 2 to ", max_class_count, " classes");
}

LAYERWISE_ONCE void Core::learn_classes(const Rows<float>& x, const Labels& labels,
                                        Features features, StepCallback on_step) {
  check_classes(labels);
  check_input(x);
  Core next = *this;
  next.forget_classes();
  const auto& class_ids = next.classes_ = list_class_ids(labels);
  auto rows = find_rows(labels, true);
  const Range labelled{0, std::ssize(rows)};
  rows.append_range(sample_sorted(find_rows(labels, false), max_sample_size, Random()));
  const auto inputs = subset(x, rows);
  auto encoded = encode(inputs, features);
  Examples examples{encoded.select_rows(list_indices(labelled)), {}, std::ssize(class_ids)};
  for (Index i = 0; i < labelled.end; ++i) {
    examples.classes.push_back(std::ranges::lower_bound(class_ids, labels[rows[i]]) -
                               class_ids.begin());
  }
  const auto unlabelled = encoded.select_rows(
      sample_sorted(list_indices({labelled.end, encoded.rows()}), max_sample_size / 4, Random()));
  next.ensemble_ = std::make_shared<StackedEnsemble>();
  const auto report = next.ensemble_->fit(*reference_, examples, unlabelled, on_step);

  std::vector<ClassRecall> recalls;
  for (const int id : class_ids) recalls.push_back({.class_id = id});
  for (const auto& [example, predicted, probability, given_probability] : report.held_out) {
    ClassRecall& recall = recalls[examples.classes[example]];
    ++recall.held_out_count;
    recall.correct_count += Index(class_ids[predicted] == recall.class_id);
    if (probability < 0.5 || given_probability > probability / 8) continue;
    next.doubts_.push_back({rows[example], recall.class_id, class_ids[predicted], probability});
  }
  std::ranges::stable_sort(next.doubts_, std::greater(), &Doubt::chance);
  next.validation_ = summarize_recalls(recalls, report.class_proportions);
  next.labelled_hashes_ = hash_rows(*examples.encoded.inputs);
  std::ranges::sort(next.labelled_hashes_.storage());
  const auto hashes = hash_rows(inputs);
  if (encoded.rows() <= max_cached_rows && !(cache_ && cache_->contains_all(hashes))) {
    next.cache_ = std::make_shared<EncodingCache>(std::move(encoded), hashes);
  }
  *this = std::move(next);
}

LAYERWISE_ONCE void Core::check_input(const Rows<float>& x) const {
  if (!reference_) throw NotFitted("Labeller is not fitted: call fit first");
  if (x.cols() == reference_->input_count()) return;
  throw InvalidInput("Labeller: the input has ", x.cols(), " columns, but it had ",
                     reference_->input_count(), " at fit");
}

LAYERWISE_ONCE EncodedRows Core::encode(const Rows<float>& x, Features features) const {
  const auto encode_misses = [&](const Rows<float>& rows) {
    return reference_->encode(rows, features);
  };
  return cache_ ? cache_->encode(x, encode_misses) : encode_misses(x);
}

LAYERWISE_ONCE bool Core::cache_rows(const Rows<float>& x, Features features) {
  check_input(x);
  const auto hashes = hash_rows(x);
  if (cache_ && cache_->contains_all(hashes)) return false;
  cache_ = std::make_shared<EncodingCache>(encode(x, features), hashes);
  return true;
}

LAYERWISE_ONCE void Core::describe_cache(Fields& fields) {
  auto cache = fields.loads() ? std::make_shared<EncodingCache>() : cache_;
  cache->describe(fields);
  cache_ = std::move(cache);
}

LAYERWISE_ONCE void Core::describe_reference(Fields& fields, Index feature_count) {
  if (!reference_) throw NotFitted("Labeller is not fitted: call fit first");
  fields.group("atlas", [&] { reference_->describe(fields, feature_count); });
}

LAYERWISE_ONCE void Core::predict_in_batches(
    const Rows<float>& x, Features features,
    FunctionRef<void(Range, Block<const float>)> visit) const {
  check_input(x);
  if (!ensemble_) throw NotFitted("Labeller has no classes: give it some labels first");
  Buffer<float> batch;
  for_each_chunk({0, x.rows()}, 16'384, [&](Range rows) {
    ensemble_->predict(encode(subset(x, list_indices(rows)), features),
                       batch.resize(rows.size(), std::ssize(classes_)));
    visit(rows, batch.view());
  });
}

LAYERWISE_ONCE Matrix<float> Core::probabilities(const Rows<float>& x, Features features) const {
  auto result = empty_matrix<float>(x.rows(), std::ssize(classes_));
  predict_in_batches(x, features, [&](Range rows, Block<const float> batch) {
    copy(batch, block_of(result).row_range(rows));
  });
  return result;
}

LAYERWISE_ONCE void Core::write_prediction(Range rows, Block<const float> batch,
                                           const Labels& labels, Prediction& out) const {
  for (Index r = rows.begin; r < rows.end; ++r) {
    const bool is_given = !labels.empty() && labels[r] >= 0;
    const Index best = find_argmax(batch, r - rows.begin);
    out.classes(r) = is_given ? labels[r] : classes_[best];
    out.confidences(r) = is_given ? 1 : std::min(batch(r - rows.begin, best), 0.999F);
  }
}

inline Prediction allocate_prediction(Index row_count) {
  return {filled_vector(row_count, 0), filled_vector(row_count, 0.0F)};
}

LAYERWISE_ONCE Prediction Core::predict(const Rows<float>& x, const Labels& labels,
                                        Features features) const {
  auto result = allocate_prediction(x.rows());
  predict_in_batches(x, features, [&](Range rows, Block<const float> batch) {
    write_prediction(rows, batch, labels, result);
  });
  return result;
}

LAYERWISE_ONCE Prediction Core::select_classes(Block<const float> probabilities,
                                               const Labels& labels) const {
  if (!ensemble_) throw NotFitted("Labeller has no classes: give it some labels first");
  if (probabilities.cols != std::ssize(classes_)) {
    throw InvalidInput("Labeller: the probabilities have ", probabilities.cols,
                       " columns, but there are ", classes_.size(), " classes");
  }
  auto result = allocate_prediction(probabilities.rows);
  write_prediction({0, probabilities.rows}, probabilities, labels, result);
  return result;
}

LAYERWISE_ONCE std::vector<Index> Core::suggest(const Rows<float>& x, const Labels& labels,
                                                Index count, const std::vector<Index>& excluded,
                                                Features features) const {
  if (count < 0 || count > max_suggestion_count) {
    throw InvalidOption(count, " suggestions were requested; allowed: 0 to ", max_suggestion_count);
  }
  check_input(x);
  for (const Index row : excluded) {
    if (row >= 0 && row < x.rows()) continue;
    throw InvalidInput("Labeller: excluded row ", row, " is outside [0, ", x.rows(), ")");
  }
  if (count == 0) return {};
  const auto hashes = hash_rows(x);
  std::unordered_set<Index> blocked(labelled_hashes_.begin(), labelled_hashes_.end());
  for (const Index row : find_rows(labels, true)) blocked.insert(hashes(row));
  std::vector<Index> labelled_rows;
  for (Index row = 0; row < x.rows(); ++row) {
    if (blocked.contains(hashes(row))) labelled_rows.push_back(row);
  }
  for (const Index row : excluded) blocked.insert(hashes(row));
  auto [pool, weights] = sample_distinct_rows(hashes, blocked, std::max<Index>(4096, count));
  if (pool.empty()) return {};
  const EncodedRows encoded = encode(subset(x, pool), features);
  if (ensemble_) {
    Buffer<float> batch(encoded.rows(), std::ssize(classes_));
    ensemble_->predict(encoded, batch.view());
    // A cluster without labels may be predicted confidently, so no weight falls to 0.
    for (Index r = 0; r < encoded.rows(); ++r) {
      weights[r] *= 1.05F - batch(r, find_argmax(batch.view(), r));
    }
  }
  const auto given = sample_sorted(std::move(labelled_rows), 20'000, Random());
  const auto labelled =
      given.empty() ? empty_matrix<float>(0, 0) : embed(subset(x, given), features);
  auto picked = select_covering_rows(block_of(encoded.views[learned]), weights, block_of(labelled),
                                     std::min(count, encoded.rows()));
  for (Index& row : picked) row = pool[row];
  return picked;
}

LAYERWISE_ONCE Index Core::count_omitted_labels(const Rows<float>& x, const Labels& labels) const {
  const auto hashes = hash_rows(x);
  std::unordered_set<Index> omitted;
  for (const Index hash : hashes) {
    if (std::ranges::binary_search(labelled_hashes_.storage(), hash)) omitted.insert(hash);
  }
  for (const Index row : find_rows(labels, true)) omitted.erase(hashes(row));
  return std::ssize(omitted);
}

LAYERWISE_ONCE Matrix<float> Core::embed(const Rows<float>& x, Features features) const {
  check_input(x);
  return std::move(encode(x, features).views[learned]);
}

LAYERWISE_ONCE void Core::describe(Fields& fields, Index feature_count) {
  bool has_rows = knows_rows();
  Index class_count = std::ssize(classes_);
  fields.learned("has_rows", has_rows);
  fields.learned("class_count", class_count, at_least(0).at_most(max_class_count));
  if (fields.loads()) *this = Core();
  if (!has_rows) return;
  if (fields.loads()) reference_ = std::make_shared<ReferenceSet>();
  describe_reference(fields, feature_count);
  if (class_count == 0) return;
  auto ids = filled_vector<Index>(std::ssize(classes_), 0);
  std::ranges::copy(classes_, ids.data());
  Index example_count = label_count();
  fields.state("classes", ids, {class_count});
  fields.learned("examples", example_count, at_least(2));
  fields.state("labelled", labelled_hashes_, {example_count});
  if (fields.loads()) {
    for (const Index id : ids.storage()) {
      if (id < 0 || !std::in_range<int>(id)) throw InvalidInput("a class has the id ", id);
      classes_.push_back(int(id));
    }
    ensemble_ = std::make_shared<StackedEnsemble>();
  }
  fields.group("jury", [&] { ensemble_->describe(fields, *reference_, class_count); });
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
