#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "layerwise/selection/journal.hpp"
#include "layerwise/selection/search_options.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Runs `job` on up to `at_once` threads. Each is limited to one thread internally, so that a
// trial's result is bitwise independent of the other trials.
inline void run_concurrently(Index tasks, std::optional<Index> at_once,
                             const std::function<void()>& job) {
  if (at_once == 1) return job();
  run_team(team_size(HUGE_VAL, std::min(tasks, at_once.value_or(tasks))), [&](const Worker&) {
    const ThreadLimit single_thread(1);
    job();
  });
}

// Schedules trials over threads and MPI ranks, and stores their results. Rank 0 writes the journal.
class TrialScheduler {
 public:
  using TrialOf = std::function<Trial(Index)>;

  TrialScheduler(const SearchOptions& options, const std::function<nlohmann::json()>& identity)
      : options_(options) {
    const bool is_root = options.ranks == nullptr || options.ranks->rank() == 0;
    if (options.ranks != nullptr) {
      const auto local_identity = json_line(identity());
      if (options.ranks->broadcast(local_identity) != local_identity) {
        throw InvalidInput("the search's rows or options are not those of rank 0");
      }
    }
    if (options.journal.empty() || !is_root) return;
    for (const auto& trial : journal_.emplace(options.journal, identity()).trials()) {
      trials_.emplace(trial.number, trial);
    }
  }

  const Trial& operator[](Index number) const { return trials_.at(number); }

  // Runs the trials in `numbers` that are not yet recorded, and broadcasts the results. `planned`
  // describes a trial without running it.
  void complete(Range numbers, const TrialOf& planned, const TrialOf& run) {
    if (numbers.size() == 0) return;
    pending_.clear();
    for (Index number = numbers.end - 1; number >= numbers.begin; --number) {
      trials_.contains(number) ? check_same(trials_[number], planned(number))
                               : pending_.push_back(number);
    }
    const auto work = [&](const Communicator::TaskSource& next) {
      run_concurrently(numbers.size(), options_.at_once, [&] {
        for (Index number = next(""); number >= 0;) number = next(trial_line(run(number)));
      });
    };
    const Communicator::TaskSource task_source = [this](const std::string& line) {
      return exchange(line);
    };
    if (options_.ranks == nullptr) return work(task_source);
    options_.ranks->schedule_tasks(task_source, work);
    broadcast_trials(numbers);
  }

 private:
  Index exchange(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    // Moved out, so that no further trial starts if recording this one throws.
    auto pending = std::exchange(pending_, {});
    if (!line.empty()) {
      if (journal_) journal_->append(line);
      const auto trial = parse_trial(line);
      trials_[trial.number] = trial;
      if (options_.on_trial) options_.on_trial(trial);
    }
    if (pending.empty()) return -1;
    const Index next = pending.back();
    pending.pop_back();
    pending_ = std::move(pending);
    return next;
  }

  void broadcast_trials(Range numbers) {
    std::string lines;
    for (auto at = trials_.lower_bound(numbers.begin); at != trials_.lower_bound(numbers.end);
         ++at) {
      lines += trial_line(at->second);
    }
    std::istringstream in(options_.ranks->broadcast(std::move(lines)));
    for (std::string line; std::getline(in, line);) {
      const auto trial = parse_trial(line);
      trials_[trial.number] = trial;
    }
  }

  void check_same(const Trial& recorded, const Trial& planned) const {
    if (!journal_ || (recorded.stack == planned.stack && recorded.options == planned.options &&
                      recorded.parent == planned.parent)) {
      return;
    }
    journal_->throw_identity_mismatch(
        text("its trial ", recorded.number, " has other layers or options"));
  }

  const SearchOptions& options_;
  std::optional<SearchJournal> journal_;
  std::map<Index, Trial> trials_;
  std::vector<Index> pending_;  // a stack: the next trial is last
  std::mutex mutex_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
