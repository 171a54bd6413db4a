#pragma once

#include "layerwise/backend/step.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// A model that supports block Gibbs sampling. Its workspace has rows for the data and for the
/// negative samples (fantasy particles); `hidden` is the state of the chains.
///
///   infer(step, work, rows): computes p(hidden given visible) for `rows`
///   sample_hidden(step, work, rows, hidden): samples from it
///   sample_visible(step, work, hidden, rows): samples the visible units into `rows`
template <class M, class T = M::value_type>
concept BlockGibbs =
    requires(const M& model, Step<T>& step, M::Workspace& work, Range rows, Block<T> hidden) {
      model.infer(step, work, rows);
      model.sample_hidden(step, work, rows, hidden);
      model.sample_visible(step, work, hidden, rows);
    };

/// Runs `sweeps` sweeps of block Gibbs sampling from `hidden`, ending with a visible sample.
template <BlockGibbs M, Real T>
void run_gibbs_chains(const M& model, Step<T>& step, typename M::Workspace& work, Block<T> hidden,
                      Range rows, Index sweeps) {
  for (Index sweep = 0; sweep < sweeps; ++sweep) {
    if (sweep > 0) {
      model.infer(step, work, rows);
      model.sample_hidden(step, work, rows, hidden);
    }
    model.sample_visible(step, work, hidden, rows);
  }
}

/// The sampling of contrastive divergence (Hinton 2002). With a batch in the first rows of `work`,
/// draws as many negative samples below it, and infers the hidden units of both. Persistent chains
/// (Tieleman 2008) continue from `hidden`; others start at the data.
template <BlockGibbs M, Real T>
void draw_gibbs_fantasies(const M& model, Step<T>& step, typename M::Workspace& work,
                          Block<T> hidden, Index sweeps, bool persistent) {
  const Range data{0, step.rows()};
  const Range fantasies{data.end, 2 * data.end};
  if (!persistent) {
    model.infer(step, work, data);
    model.sample_hidden(step, work, data, hidden);
  }
  run_gibbs_chains(model, step, work, hidden, fantasies, sweeps);
  model.infer(step, work, persistent ? Range{0, fantasies.end} : fantasies);
  if (persistent) model.sample_hidden(step, work, fantasies, hidden);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
