#pragma once

#include <atomic>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/finetune/classes.hpp"
#include "layerwise/finetune/linear_solver.hpp"
#include "layerwise/finetune/robust_column_scaler.hpp"
#include "layerwise/kernels/train/training.hpp"
#include "layerwise/model/base.hpp"
#include "layerwise/policies/choice.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct LinearClassifierOptions {
  std::optional<double> penalty{};  // L2 weight; by default chosen by cross-validation
  Index folds = 5;
  Training training{};  // `epochs` limits the solver's iterations, and `seed` assigns the folds

  void describe(Fields& fields) {
    fields.option("penalty", penalty, at_least(0));
    fields.option("folds", folds, at_least(2).at_most(100));
    fields.part("training", training);
  }
};

/// A one-vs-rest linear classifier on dense or sparse rows. It minimises the mean loss plus penalty
/// / 2 times the squared weights, on rows scaled to a total variance of 1: by one factor, or per
/// column if that cross-validates better.
template <MarginLoss L = SquaredHinge, Real T = float>
class LinearClassifier
    : public LayerWithOptions<LinearClassifier<L, T>, LinearClassifierOptions, T> {
  using Base = LayerWithOptions<LinearClassifier, LinearClassifierOptions, T>;
  using Problems = std::vector<detail::LinearProblem>;

 public:
  using Base::Base;
  using Base::options;

  static std::string name() {
    return text("LinearClassifier<", L::name(), detail::unless_default<T, float>(), '>');
  }

  bool ignores_offsets() const { return true; }

  /// `transform` returns one score per class.
  Index outputs() const { return classes_.size(); }

  const Vector<Index>& classes() const {
    this->require_fitted();
    return classes_.ids();
  }

  /// Returns the L2 penalty, whether given or chosen by cross-validation.
  double penalty() const {
    this->require_fitted();
    return penalty_;
  }

  /// Trains on the labelled rows of `x`. `labels` has one class id per row, or -1. Throws
  /// InvalidInput for invalid rows or labels; the model is then unchanged.
  template <Input X, Labels Y>
  LinearClassifier& fit(const X& x, const Y& labels) {
    const auto rows = this->checked_input(x, "the input");
    const detail::SingleLabels given(labels, rows.rows());
    detail::RollbackLog::run_transaction([&](detail::RollbackLog& rollback_log) {
      rollback_log.move_to_backup(*this);
      classes_ = {name(), given.ids};
      targets_ = classes_.positions(name(), given.ids);
      this->fit_rows(detail::subset(rows, given.rows), Run{});
    });
    return *this;
  }

  /// Returns the class id with the highest score for each row.
  template <Input X>
  Vector<Index> predict(const X& x) const {
    const Matrix<T> scores = this->transform(x);
    return classes_.best(block_of(scores));
  }

  /// Returns the one-vs-rest probabilities, normalised to sum to 1, with shape (rows, classes).
  template <Input X, std::same_as<Logistic> = L>
  Matrix<T> predict_probabilities(const X& x) const {
    Matrix<T> result = this->transform(x);
    const auto p = block_of(result);
    for_cells(p, [=](Cells<T> at) { at.store(p, -math::softplus(-at(p))); });
    detail::softmax_rows(p);
    return result;
  }

  // Internal interface, called by the base classes.

  void learn(const Rows<T>& given) {
    detail::require_labels(name(), targets_, given.rows());
    // Lazy rows would be recomputed for each statistic.
    const auto x = given.is_on_demand() ? Rows<T>(materialize(given)) : given;
    const auto folds = assign_folds();
    const auto uniform_scaling = make_uniform_scaling(x);
    // Centring densifies, so sparse rows are centred only if at least a tenth of their values are
    // non-zero.
    const bool centred = !x.is_sparse() || x.cols() <= 10 * (x.sparse().non_zeros() / x.rows());
    const detail::RobustColumnScaler<T> scaler(x, targets_, centred);
    const bool needs_comparison =
        std::isfinite(uniform_scaling.view().limit) || scaler.is_dominated_by(uniform_scaling);
    Scaling best{{x, uniform_scaling}, Buffer<T>(x.cols() + 1, std::ssize(problems_for(-1)), 0)};
    if (needs_comparison || !options().penalty) cross_validate(best, folds);
    if (needs_comparison) {
      Scaling other{{x, scaler.map(1)}, best.weights};
      cross_validate(other, folds);
      if (other.loss < best.loss) best = std::move(other);
    }
    penalty_ = options().penalty.value_or(best.penalty);
    auto problems = problems_for(-1);
    for (auto& problem : problems) problem.penalty = penalty_;
    solve(best.rows, folds, problems, best.weights.view(), final_tolerance);
    store_scores(best.rows.scores_of(best.weights.view()));
    targets_ = {};
  }

  void encode(Block<const T> in, Block<T> out) const { scores_.compute(out, in); }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    scores_.compute(out, x, rows);
  }

  void describe(Fields& fields) {
    classes_.describe(fields);
    fields.learned("chosen_penalty", penalty_, at_least(0));
    scores_.map.describe(fields, "input", this->inputs());
    fields.parameter("weights", scores_.weights, {this->inputs(), outputs()});
    fields.parameter("bias", scores_.bias, {outputs()});
  }

 private:
  static constexpr Index group_size = 32;
  static constexpr double tolerance_on_folds = 3e-3;  // enough to rank the penalties
  static constexpr double final_tolerance = 1e-6;

  // One candidate scaling of the rows, with the results of its best penalty.
  struct Scaling {
    detail::LinearRows<T> rows;
    Buffer<T> weights;
    double penalty = 0;
    double loss = HUGE_VAL;  // on held-out rows
  };

  static detail::ColumnMap<T> make_uniform_scaling(const Rows<T>& x) {
    const auto s = detail::compute_inlier_statistics(x);
    const double spread = std::sqrt(s.total_variance());
    detail::ColumnMap<T> map(
        x.cols(), [&](Index c) { return x.is_sparse() ? 0 : s.mean[c]; },
        [&](Index) { return spread > 0 ? detail::inverse_or_zero<T>(spread) : 1; });
    map.clamp_outliers(s);
    return map;
  }

  double candidate(Index i) const {
    return options().penalty.value_or(std::pow(10.0, -0.5 * double(i + 1)));
  }

  bool is_binary() const { return outputs() == 2; }
  Index fold_count() const { return std::min<Index>(options().folds, std::ssize(targets_)); }

  // Returns each row's fold, stratified by class.
  std::vector<Index> assign_folds() const {
    auto order = detail::random_for(options().training, detail::Stream::held_out)
                     .permutation(std::ssize(targets_));
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return targets_[a] < targets_[b]; });
    std::vector<Index> folds(order.size());
    for (Index i = 0; i < std::ssize(order); ++i) folds[order[i]] = i % fold_count();
    return folds;
  }

  // Returns the one-vs-rest problems of `fold`. Two classes need only one.
  Problems problems_for(Index fold) const {
    Problems problems;
    for (Index k = is_binary() ? 1 : 0; k < outputs(); ++k) problems.push_back({k, fold});
    return problems;
  }

  // Omits problems whose class has no training row in that fold, since they have no minimum.
  Problems fold_problems(const std::vector<Index>& folds) const {
    Problems all;
    for (Index fold = 0; fold < fold_count(); ++fold) {
      std::vector<bool> is_present(outputs());
      for (std::size_t r = 0; r < folds.size(); ++r) {
        if (folds[r] != fold) is_present[targets_[r]] = true;
      }
      for (const auto& problem : problems_for(fold)) {
        if (is_present[problem.positive] && (is_present[0] || !is_binary())) all.push_back(problem);
      }
    }
    return all;
  }

  // Optimises the columns of `weights` in place, and returns their held-out losses. Problems are
  // solved in small groups, so few wait for the slowest. With many groups, each thread solves whole
  // groups.
  detail::ProblemValues solve(const detail::LinearRows<T>& rows, const std::vector<Index>& folds,
                              std::span<const detail::LinearProblem> problems, Block<T> weights,
                              double tolerance) const {
    const Index groups = detail::divide_up(weights.cols, group_size);
    const int threads = groups >= 2 * detail::available_threads() ? detail::available_threads() : 1;
    detail::ProblemValues losses(weights.cols);
    std::atomic<Index> next = 0;
    detail::run_team(threads, [&](const Worker& /*worker*/) {
      for (Index first = 0; (first = group_size * next++) < weights.cols;) {
        const Index count = std::min(group_size, weights.cols - first);
        detail::LinearSolver<L, T> solver(rows, {targets_, folds}, problems.subspan(first, count),
                                          weights.col_range({first, first + count}));
        solver.solve(tolerance, options().training.epochs.value_or(1000));
        losses[std::slice(first, count, 1)] = solver.held_out_losses();
      }
    });
    return losses;
  }

  // Follows the regularisation path with warm starts, until the held-out loss has risen twice. If
  // there are few problems, several penalties are solved at once.
  void cross_validate(Scaling& scaled, const std::vector<Index>& folds) const {
    const Problems each = fold_problems(folds);
    const Index count = std::ssize(each);
    const Index candidates = options().penalty ? 1 : 12;
    const Index at_once = std::clamp<Index>(16 / std::max<Index>(count, 1), 1, candidates);
    Buffer<T> weights(scaled.rows.cols(), at_once * count, 0);
    const auto of_penalty = [&](Index i) {
      return weights.view().col_range({i * count, (i + 1) * count});
    };
    scaled.penalty = candidate(0);
    for (Index first = 0, best = 0; count > 0 && first < std::min(candidates, best + 3);
         first += at_once) {
      Problems problems;
      for (Index i = 0; i < at_once; ++i) {
        if (i + 1 < at_once) detail::copy(of_penalty(at_once - 1), of_penalty(i));
        for (const auto& problem : each) {
          problems.push_back({problem.positive, problem.fold, candidate(first + i)});
        }
      }
      const auto losses = solve(scaled.rows, folds, problems, weights.view(), tolerance_on_folds);
      for (Index i = 0; i < std::min(at_once, candidates - first); ++i) {
        const double loss = detail::ProblemValues(losses[std::slice(i * count, count, 1)]).sum();
        if (loss >= scaled.loss) continue;
        best = first + i;
        scaled.penalty = candidate(best);
        scaled.loss = loss;
        average_folds(each, of_penalty(i), scaled.weights.view());
      }
    }
  }

  void average_folds(const Problems& problems, Block<const T> weights, Block<T> means) const {
    detail::fill(means, 0);
    for (Index r = 0; r < weights.rows; ++r) {
      for (Index c = 0; c < weights.cols; ++c) {
        means(r, is_binary() ? 0 : problems[c].positive) += weights(r, c) / T(fold_count());
      }
    }
  }

  // Stores the solution. With two classes, the first one's score is minus the second's.
  void store_scores(const detail::LinearScores<T>& solved) {
    const auto by_class = [&](const Buffer<T>& columns) {
      if (!is_binary()) return columns;
      Buffer<T> both(columns.rows(), 2);
      for (Index r = 0; r < columns.rows(); ++r) {
        both(r, 0) = -columns(r, 0);
        both(r, 1) = columns(r, 0);
      }
      return both;
    };
    scores_.map = solved.map;
    scores_.weights = by_class(solved.weights);
    scores_.bias = by_class(solved.bias);
  }

  detail::ClassList classes_;
  std::vector<Index> targets_;  // during fit
  double penalty_ = 0;
  detail::LinearScores<T> scores_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
