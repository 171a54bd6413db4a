#pragma once

// Stacking (Wolpert 1992). The probabilities are the softmax of a weighted sum of terms: each
// member's scores, and the log frequencies of the labels. So the weights also calibrate them.

#include "layerwise/labelling/base_classifiers.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

inline constexpr std::size_t frequency_term = member_count;
inline constexpr std::size_t term_count = member_count + 1;
using Weights = std::array<double, term_count>;
using WeightMatrix = std::array<Weights, term_count>;
using Scores = std::array<Buffer<float>, term_count>;  // each has a column for each class

inline void add_weighted(Block<const float> scores, double weight, Block<float> sums) {
  for_cells(sums, [=](auto at) { at.store(sums, at(sums) + at(scores) * float(weight)); });
}

// Subtracts the class prior from the forests' scores, so that `frequency_term` alone controls it.
inline void remove_forest_priors(Scores& scores) {
  for (const Member member : {uniform_forest, screened_forest}) {
    add_weighted(scores[frequency_term].view(), -forest_score_scale, scores[member].view());
  }
}

// Returns the weight of the log frequencies beside scores that have not had that subtraction.
inline double compute_net_frequency_weight(const Weights& weights) {
  return weights[frequency_term] -
         forest_score_scale * (weights[uniform_forest] + weights[screened_forest]);
}

inline Buffer<float> compute_logits(const Weights& weights, const Scores& scores) {
  Buffer<float> logits(scores[0].rows(), scores[0].cols(), 0);
  for (std::size_t t = 0; t < term_count; ++t)
    add_weighted(scores[t].view(), weights[t], logits.view());
  return logits;
}

inline Buffer<float> compute_probabilities(const Weights& weights, const Scores& scores) {
  auto probabilities = compute_logits(weights, scores);
  softmax_rows(probabilities.view());
  return probabilities;
}

// Finds the non-negative maximum a posteriori weights, given held-out scores.
class WeightFitter {
 public:
  // `scores` and `classes` must outlive it. The prior is Gaussian about `prior_mean`, with extra
  // variance along a common factor on the members' weights.
  WeightFitter(const Weights& prior_mean, const Scores& scores, std::span<const Index> classes)
      : prior_mean_(prior_mean), scores_(scores), classes_(classes) {
    constexpr double factor_deviation = 0.2;
    Weights scaled_direction{};
    double denominator = 1;  // of the Sherman-Morrison formula
    for (std::size_t t = 0; t < member_count; ++t) {
      const double precision = prior_precision_[t][t] =
          1 / (0.4 * 0.4 + std::pow(0.7 * prior_mean[t], 2));
      scaled_direction[t] = precision * factor_deviation * prior_mean[t];
      denominator += scaled_direction[t] * factor_deviation * prior_mean[t];
    }
    prior_precision_[frequency_term][frequency_term] = 1 / (0.3 * 0.3);
    for (std::size_t a = 0; a < member_count; ++a) {
      for (std::size_t b = 0; b < member_count; ++b) {
        prior_precision_[a][b] -= scaled_direction[a] * scaled_direction[b] / denominator;
      }
    }
  }

  // Newton's method with step halving, on `rows` of the scores.
  Weights fit(std::span<const Index> rows) const {
    Weights weights = prior_mean_;
    auto probabilities = compute_probabilities(weights, scores_);
    double loss = compute_loss(weights, probabilities.view(), rows);
    for (int step = 0; step < 12; ++step) {
      Weights next = solve_newton_step(weights, probabilities.view(), rows);
      double next_loss = 0;
      for (int halvings = 0;; ++halvings) {
        probabilities = compute_probabilities(next, scores_);
        next_loss = compute_loss(next, probabilities.view(), rows);
        if (next_loss <= loss) break;
        if (halvings == 8) return weights;
        for (std::size_t t = 0; t < term_count; ++t) next[t] = (next[t] + weights[t]) / 2;
      }
      weights = next;
      if (std::exchange(loss, next_loss) - next_loss < 0.02) break;
    }
    return weights;
  }

 private:
  double compute_loss(const Weights& weights, Block<const float> probabilities,
                      std::span<const Index> rows) const {
    double loss = 0;
    for (const Index r : rows) loss -= std::log(probabilities(r, classes_[r]) + 1e-30);
    for (std::size_t a = 0; a < term_count; ++a) {
      for (std::size_t b = 0; b < term_count; ++b) {
        loss += prior_precision_[a][b] * (weights[a] - prior_mean_[a]) *
                (weights[b] - prior_mean_[b]) / 2;
      }
    }
    return loss;
  }

  // Minimises the quadratic approximation at `weights` by projected coordinate descent.
  Weights solve_newton_step(const Weights& weights, Block<const float> probabilities,
                            std::span<const Index> rows) const {
    Weights gradient{};
    WeightMatrix hessian{};
    for (const Index r : rows) {
      const auto compute_mean = [&](const auto& term) {
        return sum_cells<float>({r, r + 1}, {0, probabilities.cols},
                                [=](auto at) { return at(probabilities) * term(at); });
      };
      std::array<float, term_count> means{};
      for (std::size_t a = 0; a < term_count; ++a) {
        const auto first = scores_[a].view();
        means[a] = float(compute_mean([=](auto at) { return at(first); }));
        gradient[a] += means[a] - first(r, classes_[r]);
        for (std::size_t b = 0; b <= a; ++b) {
          hessian[b][a] = hessian[a][b] += compute_mean([=, second = scores_[b].view()](auto at) {
            return (at(first) - means[a]) * (at(second) - means[b]);
          });
        }
      }
    }
    Weights next = weights;
    for (std::size_t iteration = 0; iteration < 300 * term_count; ++iteration) {
      const std::size_t a = iteration % term_count;
      double derivative = gradient[a];
      for (std::size_t b = 0; b < term_count; ++b) {
        derivative += hessian[a][b] * (next[b] - weights[b]) +
                      prior_precision_[a][b] * (next[b] - prior_mean_[b]);
      }
      next[a] = std::max(next[a] - derivative / (hessian[a][a] + prior_precision_[a][a]), 0.0);
    }
    return next;
  }

  Weights prior_mean_;
  WeightMatrix prior_precision_{};
  const Scores& scores_;
  std::span<const Index> classes_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
