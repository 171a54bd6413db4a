#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <vector>

#include "layerwise/selection/candidate.hpp"
#include "layerwise/selection/identity.hpp"
#include "layerwise/selection/trial_scheduler.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// Greedy layer-wise hyperparameter search, one depth at a time. A trial is determined by its index
// and by completed rounds, so results are independent of the order in which trials finish.
class Search {
 public:
  Search(const Criterion& criterion, const std::vector<Space>& depths, const SearchOptions& options)
      : criterion_(criterion),
        depths_(depths),
        options_(checked_options("the search", options)),
        trials_(options_, [&] { return search_identity(criterion, options, depths.size() > 1); }) {
    auto& bottom = bases_.emplace_back();
    for (const auto& fold : criterion.folds) {
      bottom.stages.emplace_back(fold.source, fold.target).set_memory_budget(options.memory_budget);
    }
  }

  SearchResult run() && {
    SearchResult result;
    for (Index depth = 0; depth < std::ssize(depths_); ++depth) {
      const Range numbers{depth * options_.trials, (depth + 1) * options_.trials};
      complete(numbers);
      for (Index n = numbers.begin; n < numbers.end; ++n) result.trials.push_back(trials_[n]);
      const auto ranking = ranked(numbers);
      if (ranking.empty()) {
        throw Error("all ", numbers.size(), " trials", depth > 0 ? text(" at depth ", depth) : "",
                    " failed; the first: ", trials_[numbers.begin].error);
      }
      if (trials_[ranking[0]].score > result.winner.score) {
        result.winner = trials_[ranking[0]];
        const auto plan = plan_at_best_epoch(ranking[0]);
        result.best = AnyStack(plan.base->layers, plan.candidate.layers());
      }
      if (depth + 1 < std::ssize(depths_)) build_on(ranking);
    }
    return result;
  }

 private:
  // A fitted prefix of layers that trials extend.
  struct Base {
    std::optional<Index> trial{};
    AnyStack layers{};            // not fitted
    std::vector<Stage> stages{};  // one per fold
  };

  struct Plan {
    const Base* base;
    Candidate candidate;
  };

  Index seed_of(Index number) const {
    return 1 + Random(options_.seed).below(Index{1} << 30, number);
  }

  Plan plan_of(Index number) const {
    const Index depth = number / options_.trials;
    Sampler draw(Random(options_.seed).fork(depth), number % options_.trials, options_.sampling);
    const Base& base = bases_[depth > 0 ? draw.integer(0, std::ssize(bases_) - 1) : 0];
    auto own = depths_[depth](draw);
    return {&base, {std::move(own), options_.top(draw), seed_of(number), options_.snapshots}};
  }

  Plan plan_at_best_epoch(Index number) const {
    auto plan = plan_of(number);
    plan.candidate.stop_at(trials_[number].epochs);
    return plan;
  }

  // If `thresholds` is null, only describes the trial without running it.
  Trial run_trial(Index number, const std::vector<double>* thresholds) const {
    const auto start = std::chrono::steady_clock::now();
    Trial trial{.number = number, .depth = number / options_.trials, .seed = seed_of(number)};
    const auto fail = [&](const char* why) {
      trial.status = Trial::Status::failed;
      trial.score.reset();
      trial.epochs.reset();
      trial.error = why;
    };
    try {
      const auto plan = plan_of(number);
      AnyStack whole(plan.base->layers, plan.candidate.layers());
      trial.parent = plan.base->trial;
      trial.stack = whole.name();
      trial.options = options_of(whole);
      std::erase_if(trial.options, [](const auto& option) { return option.second.index() == 0; });
      if (thresholds != nullptr)
        plan.candidate.score(criterion_, plan.base->stages, *thresholds, trial);
    } catch (const std::exception& error) {
      fail(error.what());
    } catch (...) {
      fail("an exception not derived from std::exception");
    }
    trial.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return trial;
  }

  void complete(Range numbers) {
    std::vector<double> thresholds;
    const auto round = [&](Range trial_range) {
      trials_.complete(
          trial_range, [&](Index n) { return run_trial(n, nullptr); },
          [&](Index n) { return run_trial(n, &thresholds); });
    };
    if (!options_.drop_below || options_.snapshots.size() < 2) return round(numbers);
    const Range pilots{numbers.begin, numbers.begin + std::min(options_.pilots, numbers.size())};
    round(pilots);
    thresholds = drop_thresholds(pilots, *options_.drop_below);
    round({pilots.end, numbers.end});
  }

  // Returns, for each snapshot but the last, the score that the fraction `share` of the pilot
  // trials had reached.
  std::vector<double> drop_thresholds(Range pilots, double share) const {
    std::vector<double> thresholds;
    for (Index count = 1; count < std::ssize(options_.snapshots); ++count) {
      std::vector<double> reached;
      for (Index n = pilots.begin; n < pilots.end; ++n) {
        const auto& scores = trials_[n].scores;
        if (!trials_[n].epochs || std::ssize(scores) < count) continue;
        reached.push_back(*std::max_element(scores.begin(), scores.begin() + count));
      }
      if (reached.empty()) break;
      std::sort(reached.begin(), reached.end(), std::greater<>());
      thresholds.push_back(
          reached[static_cast<Index>(std::ceil(share * double(reached.size()))) - 1]);
    }
    return thresholds;
  }

  // Returns the scored trials by descending score, and then by index.
  std::vector<Index> ranked(Range numbers) const {
    std::vector<Index> ranking;
    for (Index n = numbers.begin; n < numbers.end; ++n) {
      if (trials_[n].score) ranking.push_back(n);
    }
    std::stable_sort(ranking.begin(), ranking.end(),
                     [&](Index a, Index b) { return trials_[a].score > trials_[b].score; });
    return ranking;
  }

  // Refits the new layers of the best distinct stacks, as bases for the next depth. Trials keep no
  // weights, since they may have run on another rank or before a restart.
  void build_on(const std::vector<Index>& ranking) {
    std::vector<Base> next;
    std::vector<AnyStack> additions;
    for (const Index number : ranking) {
      if (std::ssize(next) == options_.keep) break;
      const auto plan = plan_at_best_epoch(number);
      AnyStack layers(plan.base->layers, plan.candidate.own_layers());
      const auto same = [&](Base& other) {
        return other.layers.name() == layers.name() &&
               options_of(other.layers) == options_of(layers);
      };
      if (std::any_of(next.begin(), next.end(), same)) continue;
      next.push_back({number, layers, plan.base->stages});
      additions.push_back(plan.candidate.own_layers());
    }
    const auto folds = std::ssize(criterion_.folds);
    const Index tasks = std::ssize(next) * folds;
    std::atomic<Index> next_task = 0;
    run_concurrently(tasks, options_.at_once, [&] {
      for (Index task = next_task++; task < tasks; task = next_task++) {
        Stage& stage = next[task / folds].stages[task % folds];
        additions[task / folds].for_each_layer(
            [&](auto& layer, Index) { stage.fit_and_add(layer); });
        stage.keep_outputs();
      }
    });
    bases_ = std::move(next);
  }

  const Criterion& criterion_;
  const std::vector<Space>& depths_;
  SearchOptions options_;
  TrialScheduler trials_;
  std::vector<Base> bases_;
};

}  // namespace detail

/// Searches `spaces` one depth at a time, each on top of the `options.keep` best stacks so far.
/// Returns the best stack of any depth, and all trials. Throws InvalidOption if `spaces` or the
/// criterion is empty, and Error if all trials of a depth fail.
inline SearchResult greedy_search(const Criterion& criterion, const std::vector<Space>& spaces,
                                  const SearchOptions& options = {}) {
  if (spaces.empty()) throw InvalidOption("a search needs at least one space");
  if (criterion.folds.empty()) throw InvalidOption("the criterion has no fold");
  return detail::Search(criterion, spaces, options).run();
}

/// Samples whole stacks, with one part from each of `spaces`. Returns and throws as `greedy_search`
/// does.
inline SearchResult random_search(const Criterion& criterion, const std::vector<Space>& spaces,
                                  const SearchOptions& options = {}) {
  if (spaces.empty()) throw InvalidOption("a search needs at least one space");
  const Space whole = [&](Sampler& draw) {
    AnyStack stack;
    for (const auto& space : spaces) stack.add(space(draw));
    return stack;
  };
  return greedy_search(criterion, {whole}, options);
}

}  // namespace layerwise::inline LAYERWISE_ABI
