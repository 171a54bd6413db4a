#pragma once

#include <atomic>
#include <mutex>

#include "layerwise/labelling/class_proportions.hpp"
#include "layerwise/labelling/prior_weights.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

// The base classifiers, with a weight for each and a bias for each class.
class StackedEnsemble {
 public:
  // The out-of-fold prediction for one example.
  struct HeldOutPrediction {
    Index example = 0;
    Index predicted = 0;
    float probability = 0;        // of the predicted class
    float given_probability = 0;  // of the example's label
  };

  struct FitReport {
    std::vector<HeldOutPrediction> held_out;
    std::vector<double> class_proportions;
  };

  // Call it once. `unlabelled` is a random sample of the other rows, and may be empty.
  FitReport fit(const ReferenceSet& reference, const Examples& examples,
                const EncodedRows& unlabelled, FunctionRef<void(Index, Index)> on_step) {
    // With too few unlabelled rows, the examples represent the data distribution better.
    const bool has_population = unlabelled.rows() >= std::min<Index>(examples.rows(), 200);
    const EncodedRows& source = has_population ? unlabelled : examples.encoded;
    const auto sample_source = [&](Index count) {
      return source.select_rows(sample_row_indices(source.rows(), count, Random()));
    };
    const BaseClassifiers::Context context{
        reference,
        {reference.get_graph(0).make_walk(), reference.get_graph(1).make_walk()},
        sample_source(500)};
    const auto folds = make_folds(examples);
    const Scores held_out_scores = fit_members(context, examples, folds, on_step);

    const EncodedRows sample = sample_source(2048);
    Scores sample_scores = allocate_scores(sample.rows(), examples);
    parallel_ranges(sample.rows(), 1e6, [&](Range rows) {
      for (std::size_t m = 0; m < member_count; ++m) {
        members_.score(m, sample, rows, sample_scores[m].view().row_range(rows));
      }
    });
    remove_forest_priors(sample_scores);
    weights_ = compute_prior_weights(context, examples, sample, sample_scores);

    FitReport report;
    std::vector<Index> classes;
    for (const Index example : folds | std::views::join) {
      report.held_out.push_back({.example = example});
      classes.push_back(examples.classes[example]);
    }
    const auto held_out_logits = fit_weights(held_out_scores, classes, folds);

    const auto sizes = examples.count_class_sizes();
    const auto probabilities = compute_probabilities(weights_, sample_scores);
    auto estimate =
        estimate_proportions(sizes, probabilities.view().top(has_population ? sample.rows() : 0));
    biases_.resize(1, examples.class_count);
    for (Index c = 0; c < examples.class_count; ++c) {
      biases_(0, c) =
          float(compute_net_frequency_weight(weights_) * sample_scores[frequency_term](0, c) +
                estimate.logit_shifts[c]);
    }
    predict_held_out(held_out_logits, estimate.logit_shifts, classes, report.held_out);
    report.class_proportions = std::move(estimate.proportions);
    return report;
  }

  // Writes class probabilities to `out`. Out-of-distribution rows are interpolated toward uniform.
  void predict(const EncodedRows& encoded, Block<float> out) const {
    parallel_ranges(encoded.rows(), 1e6, [&](Range local_range) {
      Buffer<float> scores;
      for_each_chunk(local_range, 512, [&](Range rows) {
        const auto logits = out.row_range(rows);
        for_cells(logits,
                  [=, biases = biases_.view()](auto at) { at.store(logits, at.column(biases)); });
        for (std::size_t m = 0; m < member_count; ++m) {
          if (weights_[m] == 0) continue;
          members_.score(m, encoded, rows, scores.resize(rows.size(), out.cols));
          add_weighted(scores.view(), weights_[m], logits);
        }
        softmax_rows(logits);
        for_cells(logits, [=, weights = block_of(encoded.inlier_weights).row_range(rows)](auto at) {
          const float share = std::max(weights(at.row, 0), 1e-3F);  // above 0, to keep the ranking
          at.store(logits, at(logits) * share + (1 - share) / float(logits.cols));
        });
      });
    });
  }

  // A member of weight 0 is not saved.
  void describe(Fields& fields, const ReferenceSet& reference, Index class_count) {
    if (fields.loads()) members_ = BaseClassifiers(reference.kind());
    for (std::size_t m = 0; m < member_count; ++m) {
      if (!fields.has(text("weight.", m), weights_[m] > 0)) continue;
      fields.learned(text("weight.", m), weights_[m], at_least(0).at_most(1e9));
      members_.describe(fields, m, reference, class_count);
    }
    if (fields.loads()) biases_ = Buffer<float>(1, class_count, 0);
    if (fields.has("biases", true)) fields.state("biases", biases_, {class_count});
  }

 private:
  using Folds = std::vector<std::vector<Index>>;

  // Five stratified folds of the examples, or of a sample where there are 10,000 or more. A class's
  // only example is in none.
  static Folds make_folds(const Examples& examples) {
    const Index stride = std::max<Index>(examples.rows() / 5000, 1) * 5;
    const auto sizes = examples.count_class_sizes();
    auto order = Random().permutation(examples.rows());
    std::ranges::stable_sort(order, {}, [&](Index r) { return examples.classes[r]; });
    std::erase_if(order, [&](Index r) { return sizes[examples.classes[r]] == 1; });
    Folds folds(std::min<Index>(std::ssize(order), 5));
    for (Index i = 0; i < std::ssize(order); ++i) {
      if (i % stride < 5) folds[i % stride].push_back(order[i]);
    }
    return folds;
  }

  // The members' scores are left unset.
  static Scores allocate_scores(Index row_count, const Examples& examples) {
    Scores scores;
    for (auto& term : scores) term.resize(row_count, examples.class_count);
    const auto sizes = examples.count_class_sizes();
    std::vector<float> log_frequencies;
    for (const Index size : sizes)
      log_frequencies.push_back(std::log(float(size) / float(examples.rows())));
    for (Index r = 0; r < row_count; ++r)
      std::ranges::copy(log_frequencies, &scores[frequency_term](r, 0));
    return scores;
  }

  // Fits `members_`. Returns the scores of each fold in turn, by members fitted without it.
  Scores fit_members(const BaseClassifiers::Context& context, const Examples& examples,
                     const Folds& folds, FunctionRef<void(Index, Index)> on_step) {
    constexpr Index tree_count = 96;
    Scores scores = allocate_scores(std::ranges::distance(folds | std::views::join), examples);
    std::vector<Index> offsets{0};
    for (const auto& fold : folds) offsets.push_back(offsets.back() + std::ssize(fold));
    const auto score_fold = [&](Index f) {
      const BaseClassifiers members(
          context, examples.select_rows(list_other_indices(folds[f], examples.rows())),
          tree_count / 3);
      const auto held_out = examples.encoded.select_rows(folds[f]);
      for (std::size_t m = 0; m < member_count; ++m) {
        members.score(m, held_out, {0, held_out.rows()},
                      scores[m].view().row_range({offsets[f], offsets[f + 1]}));
      }
    };
    const Index job_count = std::ssize(folds) + 1;
    std::atomic<Index> next_job = 0;
    Index finished_count = 0;
    std::mutex mutex;
    run_team(team_size(1e10, job_count), [&](const Worker& /*worker*/) {
      [[maybe_unused]] const FlushDenormals flush;
      for (Index job = next_job++; job < job_count; job = next_job++) {
        if (job == 0) members_ = {context, examples, tree_count};  // the longest
        if (job > 0) score_fold(job - 1);
        const std::scoped_lock lock(mutex);
        on_step(++finished_count, job_count);
      }
    });
    remove_forest_priors(scores);
    return scores;
  }

  // Updates `weights_`, and returns the held-out logits. With few examples the weights overfit, so
  // each fold's logits then come from weights that are fitted on the other folds.
  Buffer<float> fit_weights(const Scores& scores, std::span<const Index> classes,
                            const Folds& folds) {
    constexpr Index max_nested_rows = 300;
    const Index row_count = std::ssize(classes);
    const WeightFitter fitter(weights_, scores, classes);
    if (row_count > 0) weights_ = fitter.fit(list_indices({0, row_count}));
    auto logits = compute_logits(weights_, scores);
    if (row_count > max_nested_rows) return logits;
    Range rows{0, 0};
    for (const auto& fold : folds) {
      rows = {rows.end, rows.end + std::ssize(fold)};
      const auto weights = fitter.fit(list_other_indices(list_indices(rows), row_count));
      copy(compute_logits(weights, scores).view().row_range(rows), logits.view().row_range(rows));
    }
    return logits;
  }

  static void predict_held_out(Buffer<float> logits, std::span<const double> shifts,
                               std::span<const Index> classes, std::span<HeldOutPrediction> out) {
    for (Index r = 0; r < logits.rows(); ++r) {
      for (Index c = 0; c < logits.cols(); ++c) logits(r, c) += float(shifts[c]);
      softmax_rows(logits.view().row_range({r, r + 1}));
      const Index best = find_argmax(logits.view(), r);
      out[r] = {out[r].example, best, logits(r, best), logits(r, classes[r])};
    }
  }

  static std::vector<Index> list_other_indices(std::span<const Index> excluded, Index count) {
    auto indices = list_indices({0, count});
    for (const Index index : excluded) indices[index] = -1;
    std::erase(indices, -1);
    return indices;
  }

  BaseClassifiers members_;
  Weights weights_{};
  Buffer<float> biases_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
