#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/layers/energy/gibbs.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// An estimate and its standard error.
struct Estimate {
  double value = 0;
  double error = 0;
};

/// Options of annealed importance sampling (AIS), which estimates a log partition function.
struct AnnealingOptions {
  Index chains = 128;
  Index temperatures = 5000;
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.option("chains", chains, at_least(2).at_most(1 << 20));
    fields.option("temperatures", temperatures, at_least(1));
  }
};

namespace detail {

// Returns the log of the mean importance weight, given the log weights `logs`.
inline Estimate log_mean_weight(const std::vector<double>& logs) {
  const double top = *std::max_element(logs.begin(), logs.end());
  const auto count = static_cast<double>(logs.size());
  double mean = 0;
  for (const double value : logs) mean += std::exp(value - top) / count;
  double squares = 0;
  for (const double value : logs) squares += std::pow(std::exp(value - top) - mean, 2);
  return {top + std::log(mean), std::sqrt(squares / (count - 1) / count) / mean};
}

/// Annealed importance sampling (Neal 2001). Estimates log(Z(1) / Z(0)). The model's two samplers
/// take the inverse temperature t last; at t = 0 the visible sampler must be exact for any hidden
/// state. `reweigh(step, work, from, to, visible_gain, hidden_gain)` accumulates, per element, the
/// change in log p*(v) between two values of t.
template <BlockGibbs M, Real T = M::value_type>
Estimate anneal(const M& model, const AnnealingOptions& options, auto&& reweigh) {
  const Range rows{0, options.chains};
  auto work = model.make_workspace(divide_up(options.chains, 2));
  Buffer<T> hidden(options.chains, model.chain_width(), 0);
  std::array<Buffer<T>, 2> gains{Buffer<T>(options.chains, model.inputs(), 0),
                                 Buffer<T>(options.chains, model.units(), 0)};
  run_one_step<T>(
      options.chains, model.units(), model.dense_work(), Random(options.seed), [&](Step<T>& step) {
        const auto t = [&](Index i) { return T(double(i) / double(options.temperatures)); };
        model.prepare(step, work);
        for (Index i = 0; i < options.temperatures; ++i) {
          model.sample_visible(step, work, hidden.view(), rows, t(i));
          model.infer(step, work, rows);
          reweigh(step, work, t(i), t(i + 1), gains[0].view(), gains[1].view());
          model.sample_hidden(step, work, rows, hidden.view(), t(i + 1));
        }
      });
  std::vector<double> logs(options.chains);
  for (const auto& gain : gains) {
    for (Index r = 0; r < rows.end; ++r) {
      logs[r] = std::accumulate(&gain(r, 0), &gain(r, 0) + gain.cols(), logs[r]);
    }
  }
  return detail::log_mean_weight(logs);
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
