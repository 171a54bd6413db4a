#pragma once

#include <utility>

#include "layerwise/alc.hpp"
#include "layerwise/alc/draw_scorer.hpp"
#include "layerwise/selection/criterion.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// Every trial uses the same labelled samples, so that scores differ only through the features.
inline void add_alc_fold(Criterion& criterion, Rows<float> source, Rows<float> target,
                         Membership labels, const AlcOptions& options) {
  checked_options(criterion.name, options);
  binary_tasks(labels);  // throws now if no trial could be scored
  auto& settings = criterion.settings;
  settings.insert(settings.end(), {double(options.repeats.value_or(0)), double(options.seed),
                                   double(options.per_class)});
  settings.append_range(options.draws);
  for (const auto& members : labels.classes) {
    for (const Index member : members) settings.push_back(double(labels.rows[member]));
    settings.push_back(-1);
  }
  if (options.kernel)
    throw InvalidOption(criterion.name,
                        ": AlcOptions.kernel must be false, since a stack outputs features");
  criterion.add_fold(
      {std::move(source), std::move(target), [options, labels = std::move(labels)](Stage& stage) {
         check_rows(stage.features(), "the matrix of features");
         return learning_curve(as_rows<double>(stage.features()), labels, options).score;
       }});
}

}  // namespace detail

/// Returns a criterion that fits a stack on `source`, adapts it to `validation`, and scores its ALC
/// against `labels`.
template <Input Source, Input Validation, Labels Y>
Criterion validation_alc(Source&& source, Validation&& validation, const Y& labels,
                         const AlcOptions& options = {}) {
  Criterion criterion{"validation ALC"};
  const auto target = criterion.take(std::forward<Validation>(validation), "the validation set");
  detail::add_alc_fold(criterion, criterion.take(std::forward<Source>(source), "the source"),
                       target, detail::membership(labels, target.rows()), options);
  return criterion;
}

/// Returns a criterion that scores the ALC of distinguishing `first` from `second`, after adapting
/// to both. It replaces labels when the two sets contain different classes.
template <Input Source, Input First, Input Second>
Criterion separation_alc(Source&& source, First&& first, Second&& second,
                         const AlcOptions& options = {}) {
  Criterion criterion{"ALC of one set against another"};
  const auto one = criterion.take(std::forward<First>(first), "the first set");
  const auto both =
      join<float>({one, criterion.take(std::forward<Second>(second), "the second set")});
  std::vector<int> sides(both.rows(), 1);
  std::fill_n(sides.begin(), one.rows(), 0);
  detail::add_alc_fold(criterion, criterion.take(std::forward<Source>(source), "the source"), both,
                       detail::membership(sides, both.rows()), options);
  return criterion;
}

/// Returns a criterion that calls `score(stack)` on a stack fitted on `source` and adapted to
/// `target`.
template <Input Source, Input Target, std::invocable<const AnyStack&> Score>
Criterion scored_by(Source&& source, Target&& target, Score score) {
  Criterion criterion{"score"};
  criterion.add_fold({criterion.take(std::forward<Source>(source), "the source"),
                      criterion.take(std::forward<Target>(target), "the target"),
                      [score](Stage& stage) -> double { return score(stage.stack()); }});
  return criterion;
}

/// Returns a criterion that scores the negated loss of the top layer on `held_out`.
template <Input Source, Input HeldOut>
Criterion held_out_loss(Source&& source, HeldOut&& held_out) {
  Criterion criterion{"minus the held-out loss"};
  const auto rows = criterion.take(std::forward<Source>(source), "the source");
  const auto unseen = criterion.take(std::forward<HeldOut>(held_out), "the held-out set");
  criterion.add_fold({rows, unseen, [unseen](Stage& stage) {
                        const auto stack = stage.stack();
                        stack.for_each_layer([](const AnyLayer& layer, Index) {
                          constexpr auto fixed = detail::InputState::fixed;
                          const auto plan = layer.plan_training(fixed);
                          if (plan.output == fixed && !plan.uses_fit_targets) return;
                          throw InvalidOption(layer.name(), " would train on the held-out set");
                        });
                        const Index top = stack.size() - 1;
                        return -stack.layer(top).loss(stack.apply(unseen, top));
                      }});
  return criterion;
}

}  // namespace layerwise::inline LAYERWISE_ABI
