#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/selection/stage.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A source to fit a stack on, a target to adapt it to, and a scoring function. Higher is better.
struct Fold {
  Rows<float> source;
  Rows<float> target;
  std::function<double(Stage&)> score;  // called from several threads at once
};

/// The objective of a search: the mean score of its folds, minus `spread` standard deviations.
struct Criterion {
  std::string name;
  std::vector<Fold> folds{};
  double spread = 0;
  /// Other values that affect the score, so that a journal can identify its search.
  std::vector<double> settings{};
  std::vector<std::shared_ptr<const void>> owned{};

  double combine(const std::vector<double>& scores) const {
    const auto count = static_cast<double>(scores.size());
    const double mean = std::accumulate(scores.begin(), scores.end(), 0.0) / count;
    double squares = 0;
    for (const double score : scores) squares += (score - mean) * (score - mean);
    return count > 1 ? mean - spread * std::sqrt(squares / (count - 1)) : mean;
  }

  /// Validates `x` and returns its rows. A temporary is moved into the criterion; an lvalue is
  /// referenced.
  template <class X>
  Rows<float> take(X&& x, std::string_view what) {
    if constexpr (std::is_lvalue_reference_v<X>) {
      auto rows = as_rows<float>(x);
      check_rows(rows, what);
      return rows;
    } else {
      const auto held = std::make_shared<const X>(std::forward<X>(x));
      owned.push_back(held);
      return take(*held, what);
    }
  }

  void add_fold(Fold fold) {
    if (fold.target.cols() != fold.source.cols()) {
      throw InvalidInput(name, ": the target has ", fold.target.cols(),
                         " columns, but the source has ", fold.source.cols());
    }
    folds.push_back(std::move(fold));
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
