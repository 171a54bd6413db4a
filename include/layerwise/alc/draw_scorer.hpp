#pragma once

#include <cmath>
#include <vector>

#include "layerwise/alc/draws.hpp"
#include "layerwise/alc/ranking.hpp"
#include "layerwise/alc/similarity.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// One binary one-vs-rest task.
struct Task {
  std::vector<Index> order;     // the positive rows, then the negative ones
  std::vector<Index> position;  // each row's index in `order`
  Index positives = 0;

  bool is_positive(Index row) const { return position[row] < positives; }
};

inline std::vector<Task> binary_tasks(const Membership& labels) {
  const auto rows = std::ssize(labels.rows);
  if (rows == 0) throw InvalidInput("no row is labelled");
  std::vector<Task> tasks;
  for (const auto& members : labels.classes) {
    if (std::ssize(members) == rows) {
      throw InvalidInput("all ", rows, " labelled rows are of one class, ",
                         labels.ids[tasks.size()],
                         "; a score needs two (-1, or a row of zeros, means unlabelled)");
    }
    Task task{members, std::vector<Index>(rows, -1), std::ssize(members)};
    for (Index i = 0; i < task.positives; ++i) task.position[members[i]] = i;
    for (Index row = 0; row < rows; ++row) {
      if (task.position[row] >= 0) continue;
      task.position[row] = std::ssize(task.order);
      task.order.push_back(row);
    }
    tasks.push_back(std::move(task));
  }
  const bool complementary = tasks.size() == 2 && tasks[0].positives + tasks[1].positives == rows;
  if (complementary) tasks.pop_back();
  // A class with one row cannot be in both the training and the test set.
  const auto is_singleton = [](const Task& task) { return task.positives == 1; };
  if (!std::all_of(tasks.begin(), tasks.end(), is_singleton)) std::erase_if(tasks, is_singleton);
  return tasks;
}

// Computes the Hebbian classifier's AUC for each training size and task, on one draw at a time. A
// row's score is its mean similarity to the positive rows minus that to the negative ones; the sums
// are updated incrementally from one size to the next.
class DrawScorer {
 public:
  DrawScorer(const Similarity& similarity, const std::vector<Task>& tasks, const DrawSampler& draws)
      : similarity_(similarity),
        tasks_(tasks),
        draws_(draws),
        rows_(std::ssize(tasks[0].order)),
        sums_(std::ssize(tasks) + 1, rows_),
        scores_(rows_) {}

  /// `aucs` has one element per size and task. Those that are not `active` are left unchanged, and
  /// those that lack a test class get NaN.
  void score(Index repeat, const std::vector<bool>& active, double* aucs) {
    const auto drawn = draws_[repeat];
    fill(sums_.view(), 0);
    const auto tasks = std::ssize(tasks_);
    const Index last =
        std::distance(std::find(active.rbegin(), active.rend(), true), active.rend());
    const Index needed = draws_.rows_at(draws_.sizes()[(last - 1) / tasks]);
    Index cell = 0;
    for_each_chunk({0, needed}, 64, [&](Range chunk) {
      similarity_.compute(std::span(drawn).subspan(chunk.begin, chunk.size()),
                          block_.resize(chunk.size(), rows_), scratch_);
      for (Index i = chunk.begin; i < chunk.end; ++i) {
        add(drawn[i], block_.view().row(i - chunk.begin));
        if (i + 1 < draws_.rows_at(draws_.sizes()[cell / tasks])) continue;
        for (Index t = 0; t < tasks; ++t, ++cell) {
          if (active[cell]) aucs[cell] = auc(t, std::span(drawn).first(i + 1));
        }
      }
    });
  }

 private:
  // The last row of sums is for all drawn rows; the others for each task's positive ones.
  void add(Index row, const double* similarities) {
    for (Index t = 0; t < sums_.rows(); ++t) {
      if (t < std::ssize(tasks_) && !tasks_[t].is_positive(row)) continue;
      for_cells<double>({0, 1}, {0, rows_}, [=, sum = sums_.view().row(t)](auto at) {
        at.store(sum, at.load(sum) + at.load(similarities));
      });
    }
  }

  double auc(Index t, std::span<const Index> drawn) {
    const Task& task = tasks_[t];
    const auto positives =
        std::count_if(drawn.begin(), drawn.end(), [&](Index row) { return task.is_positive(row); });
    // Multiplied by both counts instead of divided, so that integer features give exact ties.
    const auto for_positive =
        static_cast<double>(std::max<Index>(std::ssize(drawn) - positives, 1));
    const auto for_negative = static_cast<double>(std::max<Index>(positives, 1));
    const double* positive = sums_.view().row(t);
    const double* all = sums_.view().row(sums_.rows() - 1);
    for (Index i = 0; i < rows_; ++i) {
      const Index row = task.order[i];
      scores_[i] = for_positive * positive[row] - for_negative * (all[row] - positive[row]);
    }

    // Removes the training rows from the test set, by swapping in the last row of the same class.
    positions_.clear();
    for (const Index row : drawn) positions_.push_back(task.position[row]);
    std::sort(positions_.begin(), positions_.end(), std::greater<>());
    positions_.erase(std::unique(positions_.begin(), positions_.end()), positions_.end());
    Index positive_end = task.positives;
    Index negative_end = rows_;
    for (const Index position : positions_) {
      scores_[position] = scores_[position < task.positives ? --positive_end : --negative_end];
    }
    if (positive_end == 0 || negative_end == task.positives) return NAN;
    return ranks_.share_above(std::span(scores_).first(positive_end),
                              std::span(scores_).first(negative_end).subspan(task.positives));
  }

  const Similarity& similarity_;
  const std::vector<Task>& tasks_;
  const DrawSampler& draws_;
  Index rows_;
  Buffer<double> sums_, block_, scratch_;
  std::vector<double> scores_;
  std::vector<Index> positions_;
  RankSum ranks_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
