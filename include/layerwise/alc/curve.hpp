#pragma once

#include <cmath>
#include <iomanip>
#include <ostream>
#include <span>
#include <vector>

#include "layerwise/core/error.hpp"
#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct CurvePoint {
  Index size = 0;     // labelled rows
  double auc = 0;     // the mean over tasks and draws
  double error = 0;   // its standard error over the draws
  Index repeats = 0;  // maximum draws used by any task
};

/// The result of `alc`: the normalised area, its standard error, and the learning curve.
struct AlcResult {
  double score = 0;  // 0 at chance level, 1 at best
  double error = 0;
  std::vector<CurvePoint> curve;

  friend std::ostream& operator<<(std::ostream& out, const AlcResult& result) {
    out << "labels     AUC   error\n";
    for (const auto& point : result.curve) {
      out << text(std::fixed, std::setprecision(4), std::setw(6), point.size, std::setw(8),
                  point.auc, std::setw(8), point.error, '\n');
    }
    return out << text(std::fixed, std::setprecision(4), "   ALC", std::setw(8), result.score,
                       std::setw(8), result.error);
  }
};

namespace detail {

// The AUCs of one size and task, by repeat; NaN where a draw was skipped.
struct AucSample {
  std::vector<double> values;
  Index count = 0;
  double sum = 0;
  double squares = 0;

  void add(double auc) {
    values.push_back(auc);
    if (std::isnan(auc)) return;
    ++count;
    sum += auc;
    squares += auc * auc;
  }

  double mean() const { return sum / double(count); }

  double standard_error() const {
    return std::sqrt(std::max(squares - sum * mean(), 0.0) / double(count - 1) / double(count));
  }
};

// Sizes and tasks share their draws and so are correlated: errors are summed per draw, not in
// quadrature.
inline double error_of(const std::vector<double>& influence_by_draw) {
  const auto draws = static_cast<double>(influence_by_draw.size());
  double squares = 0;
  for (const double influence : influence_by_draw) squares += influence * influence;
  return draws > 1 ? std::sqrt(squares * draws / (draws - 1)) : 0;
}

inline AlcResult summarize(const std::vector<AucSample>& samples, const std::vector<Index>& sizes) {
  const std::size_t tasks = samples.size() / sizes.size();
  AlcResult result;
  std::vector<std::vector<double>> influences;
  for (std::size_t s = 0; s < sizes.size(); ++s) {
    const auto of_size = std::span(samples).subspan(s * tasks, tasks);
    const auto scored = static_cast<double>(
        std::count_if(of_size.begin(), of_size.end(), [](auto& cell) { return cell.count > 0; }));
    if (scored == 0) break;
    CurvePoint point{.size = sizes[s]};
    auto& influence = influences.emplace_back();
    for (const auto& cell : of_size) {
      if (cell.count == 0) continue;
      point.auc += cell.mean() / scored;
      point.repeats = std::max(point.repeats, cell.count);
      influence.resize(std::max(influence.size(), cell.values.size()));
      for (std::size_t r = 0; r < cell.values.size(); ++r) {
        if (std::isnan(cell.values[r])) continue;
        influence[r] += (cell.values[r] - cell.mean()) / double(cell.count) / scored;
      }
    }
    point.error = error_of(influence);
    result.curve.push_back(point);
  }
  if (result.curve.empty()) {
    throw InvalidInput("there are too few labelled rows: no draw has both classes in its test set");
  }

  // The trapezoid rule over log size, scaled so that chance gives 0.
  const std::size_t last = result.curve.size() - 1;
  std::vector<double> total;
  result.score = -1;
  for (std::size_t s = 0; s <= last; ++s) {
    const double weight = last == 0 ? 2 : (s == 0 || s == last ? 1 : 2) / double(last);
    result.score += weight * result.curve[s].auc;
    total.resize(std::max(total.size(), influences[s].size()));
    for (std::size_t r = 0; r < influences[s].size(); ++r) total[r] += weight * influences[s][r];
  }
  result.error = error_of(total);
  return result;
}

}  // namespace detail
}  // namespace layerwise::inline LAYERWISE_ABI
