#pragma once

#include <span>
#include <vector>

#include "layerwise/finetune/linear_rows.hpp"
#include "layerwise/finetune/margin_losses.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// One binary one-vs-rest problem, trained on the rows outside `fold`.
struct LinearProblem {
  Index positive = 0;
  Index fold = -1;  // -1 to train on all rows
  double penalty = 0;
};

// The class and the fold of each row.
struct LinearLabels {
  std::span<const Index> classes, folds;
};

// A line search: finds the root of an increasing derivative that is negative at step 0.
class LineSearch {
 public:
  explicit LineSearch(double slope) : first_(slope), low_slope_(slope), done_(!(slope < 0)) {}

  bool done() const { return done_; }
  double safe_step() const { return low_; }

  // Given the derivative `slope` at `step`, returns the next step by the secant method.
  double next(double step, double slope) {
    done_ = std::abs(slope) <= -0.3 * first_;
    (slope < 0 ? low_ : high_) = step;
    (slope < 0 ? low_slope_ : high_slope_) = slope;
    if (high_ == 0) return step / std::max(1 - slope / first_, 0.125);
    const double share = low_slope_ / (low_slope_ - high_slope_);
    return std::lerp(low_, high_, done_ ? share : std::clamp(share, 0.1, 0.9));
  }

 private:
  double first_, low_ = 0, low_slope_, high_ = 0, high_slope_ = 0;
  bool done_;
};

// Preconditioned nonlinear conjugate gradients on several problems at once, so that a pass over the
// rows is a matrix product. The scores along each direction are cached, so the line search needs no
// such pass.
template <MarginLoss L, Real T>
class LinearSolver {
  using V = Pack<T>;

 public:
  // `weights` has one column per problem. It is the starting point, and is updated in place.
  LinearSolver(const LinearRows<T>& z, LinearLabels labels, std::span<const LinearProblem> problems,
               Block<T> weights)
      : z_(z),
        labels_(labels),
        count_(weights.cols),
        penalty_(count_),
        weights_(weights),
        gradient_(z.cols(), count_, 0),
        direction_(z.cols(), count_, 0),
        scores_(z.rows(), count_),
        score_changes_(z.rows(), count_),
        positive_(row_of<T>(count_, [&](Index c) { return problems[c].positive; })),
        fold_(row_of<T>(count_, [&](Index c) { return problems[c].fold; })) {
    const ProblemValues kept = over_rows([](auto, auto, auto) { return V(1); });
    for (Index c = 0; c < count_; ++c) {
      penalty_[c] = z.in_own_units(problems[c].penalty) * kept[c] / double(z.rows());
    }
    z.times(weights, scores_.view());
  }

  // Iterates until three consecutive steps gain less than `tolerance` times the objective.
  void solve(double tolerance, Index max_steps) {
    const ProblemValues losses =
        over_rows([](auto, V score, V target) { return L::terms(score, target).value; });
    double objective = (losses + penalty_ * dot(weights_, weights_, false) / 2.0).sum();
    std::array<double, 3> gains{objective, objective, objective};
    for (Index step = 0; step < max_steps; ++step) {
      if ((step & (step - 1)) == 0) measure_curvature();
      const ProblemValues slopes = update_direction(step == 0);
      z_.times(direction_.view(), score_changes_.view());
      search_steps(slopes);
      add_scaled(direction_.view(), weights_);
      add_scaled(score_changes_.view(), scores_.view());
      objective -= gains[step % 3] = -(slopes * steps_).sum() / 2;
      if (!(gains[0] + gains[1] + gains[2] > tolerance * std::max(objective, 1e-3))) break;
    }
  }

  // Each problem's loss, summed over the rows of its fold.
  ProblemValues held_out_losses() const {
    return over_rows<true>([](auto, V score, V target) { return L::terms(score, target).value; });
  }

 private:
  // Sums `term` per column, accumulating short runs in T and their totals in double.
  ProblemValues sum_by_column(Index rows, const auto& term) const {
    const int threads = team_size(pass_cost * double(rows * round_up(count_, V::size)), rows / 64);
    std::vector<ProblemValues> sums(threads, ProblemValues(count_));
    run_team(threads, [&](const Worker& worker) {
      Buffer<T> part(1, count_);
      for_each_chunk(worker.share(rows), 256, [&](Range run) {
        sum_columns<T>(run, {0, count_}, part.view(), term);
        for (Index c = 0; c < count_; ++c) sums[worker.rank()][c] += part(0, c);
      });
    });
    for (int t = 1; t < threads; ++t) sums[0] += sums[t];
    return sums[0];
  }

  // `term(cells, score, target)` on the rows that each problem trains on, and 0 on the others.
  template <bool HeldOut = false>
  auto on_rows(auto term) const {
    return [term, labels = labels_, scores = scores_.view(), positive = positive_.view(),
            fold = fold_.view()](Cells<T> at) {
      const auto is_positive = at.column(positive) == V(T(labels.classes[at.row]));
      const auto is_held = at.column(fold) == V(T(labels.folds[at.row]));
      const V value = term(at, at(scores), math::select(is_positive, V(1), V(0)));
      return HeldOut ? math::select(is_held, value, V(0)) : math::select(is_held, V(0), value);
    };
  }

  template <bool HeldOut = false>
  ProblemValues over_rows(auto term) const {
    return sum_by_column(z_.rows(), on_rows<HeldOut>(term));
  }

  ProblemValues dot(Block<const T> a, Block<const T> b, bool with_bias = true) const {
    return sum_by_column(a.rows - Index(!with_bias), [=](Cells<T> at) { return at(a) * at(b); });
  }

  void for_all_cells(Block<T> block, auto value) const {
    parallel_ranges(block.rows, pass_cost * double(round_up(count_, V::size)), [&](Range rows) {
      for_cells<T>(rows, {0, count_}, [=](Cells<T> at) { at.store(block, value(at)); });
    });
  }

  void add_scaled(Block<const T> from, Block<T> to) const {
    const auto steps = row_of<T>(steps_);
    for_all_cells(to,
                  [=, by = steps.view()](auto at) { return at(to) + at(from) * at.column(by); });
  }

  // Estimates the mean second derivative by finite differences, since a loss provides only the
  // first.
  void measure_curvature() {
    curvature_ = over_rows([](auto, V score, V target) {
      return L::terms(score + T(0.5), target).slope - L::terms(score - T(0.5), target).slope;
    });
    curvature_ = (curvature_ + 0.1) / double(z_.rows());
  }

  // Computes the next Polak-Ribiere direction, and returns the directional derivatives.
  ProblemValues update_direction(bool is_first_step) {
    for_all_cells(score_changes_.view(),
                  on_rows([](auto, V score, V target) { return L::terms(score, target).slope; }));
    std::swap(gradient_, last_gradient_);
    const auto gradient = gradient_.resize(z_.cols(), count_);
    const auto preconditioned = preconditioned_.resize(z_.cols(), count_);
    z_.transposed_times(score_changes_.view(), gradient);
    const auto penalty = row_of<T>(penalty_);
    for_all_cells(gradient.top(gradient.rows - 1), [=, w = weights_, by = penalty.view()](auto at) {
      return at(gradient) + at(w) * at.column(by);
    });
    z_.precondition(gradient, curvature_, penalty_, preconditioned);

    const ProblemValues size = dot(preconditioned, gradient);
    const ProblemValues along = dot(direction_.view(), gradient);
    ProblemValues kept(count_);
    if (!is_first_step) kept = (size - dot(preconditioned, last_gradient_.view())) / last_size_;
    for (Index c = 0; c < count_; ++c) {
      const bool descends = kept[c] > 0 && kept[c] < 1e6 && kept[c] * along[c] < size[c] / 2;
      kept[c] = descends ? kept[c] : 0;
    }
    last_size_ = size;
    const auto shares = row_of<T>(kept);
    for_all_cells(direction_.view(), [=, last = direction_.view(), by = shares.view()](auto at) {
      return at(last) * at.column(by) - at(preconditioned);
    });
    return kept * along - size;
  }

  void search_steps(const ProblemValues& first_slopes) {
    const ProblemValues penalty_slope = penalty_ * dot(weights_, direction_.view(), false);
    const ProblemValues penalty_curvature =
        penalty_ * dot(direction_.view(), direction_.view(), false);
    std::vector<LineSearch> searches(std::begin(first_slopes), std::end(first_slopes));
    for (Index c = 0; c < count_; ++c) {
      steps_[c] = searches[c].done() ? 0 : std::clamp(steps_[c], 0.01, 10.0);
    }
    for (int tries = 0; tries < 12 && !std::ranges::all_of(searches, &LineSearch::done); ++tries) {
      const auto steps = row_of<T>(steps_);
      const ProblemValues slopes = over_rows([score_changes = score_changes_.view(),
                                              by = steps.view()](Cells<T> at, V score, V target) {
        return L::terms(score + at(score_changes) * at.column(by), target).slope *
               at(score_changes);
      });
      for (Index c = 0; c < count_; ++c) {
        if (searches[c].done()) continue;
        steps_[c] = searches[c].next(
            steps_[c], slopes[c] + penalty_slope[c] + steps_[c] * penalty_curvature[c]);
      }
    }
    for (Index c = 0; c < count_; ++c) {
      if (!searches[c].done()) steps_[c] = searches[c].safe_step();
    }
  }

  const LinearRows<T>& z_;
  LinearLabels labels_;
  Index count_;
  ProblemValues penalty_, curvature_, last_size_;
  ProblemValues steps_ = ProblemValues(1.0, count_);
  Block<T> weights_;
  Buffer<T> gradient_, last_gradient_, preconditioned_, direction_;
  Buffer<T> scores_, score_changes_;  // one row per data row
  Buffer<T> positive_, fold_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
