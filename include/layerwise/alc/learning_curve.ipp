#pragma once

#include "layerwise/alc.hpp"
#include "layerwise/alc/draw_scorer.hpp"
#include "layerwise/alc/rescaled.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

LAYERWISE_ONCE AlcResult learning_curve(const Rows<double>& x, const Membership& labels,
                                        const AlcOptions& options) {
  constexpr Index min_repeats = 10;
  constexpr Index max_repeats = 500;
  constexpr double max_standard_error = 0.01;

  const auto tasks = binary_tasks(labels);
  const DrawSampler draws(labels, options);
  const Similarity similarity(rescaled(x, labels.rows), labels.rows, options.kernel);
  const auto cells = std::ssize(tasks) * std::ssize(draws.sizes());
  const auto fixed = draws.fixed_count();
  const Index repeats = fixed.value_or(max_repeats);
  const double cost = 64 * similarity.cost() + 300 * double(cells) * double(labels.rows.size());
  const int threads = team_size(cost * double(repeats), repeats);

  std::vector<AucSample> samples(cells);
  std::vector<bool> active(cells, true);
  std::vector<DrawScorer> scorers(threads, DrawScorer(similarity, tasks, draws));
  // Draws are scored in parallel rounds but accumulated in order, so the result is independent of
  // the thread count.
  for_each_chunk({0, repeats}, (fixed ? 256 : 8) * threads, [&](Range round) {
    if (!std::ranges::contains(active, true)) return;
    Buffer<double> aucs(round.size(), cells, NAN);
    run_team(threads, [&](const Worker& worker) {
      for (Index r = worker.rank(); r < round.size(); r += worker.size()) {
        scorers[worker.rank()].score(round.begin + r, active, aucs.view().row(r));
      }
    });
    for (Index cell = 0; cell < cells; ++cell) {
      auto& sample = samples[cell];
      for (Index r = 0; r < round.size() && active[cell]; ++r) {
        sample.add(aucs(r, cell));
        active[cell] =
            fixed || sample.count < min_repeats || sample.standard_error() > max_standard_error;
      }
    }
  });
  return summarize(samples, draws.sizes());
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
