#include "layerwise/io.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/scaling/tf_idf.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

SparseMatrix rows_of(const std::string& file, const std::function<bool(Index)>& is_selected) {
  const auto all = read_sparse(task_file(file));
  SparseBuilder<float> builder;
  for (Index r = 0; r < all.rows(); ++r) {
    if (is_selected(r)) builder.add_row(all.row(r));
  }
  return std::move(builder).finish(all.cols());
}

// The counter is the full loss, without noise, on other rows after the third epoch.
void sparse_dae(benchmark::State& state) {
  const auto x = rows_of("newswire/devel.npz", [](Index r) { return r < 1000; });
  DAE<Rectifier, CrossEntropy, SGD> layer{{.hidden = 1000,
                                           .noise = {.level = 0.5},
                                           .rescale = false,

                                           .training = {.batch = 20, .rate = 0.01}}};
  for (int epoch = 0; epoch < 3; ++epoch) layer.partial_fit(x);
  const auto held_out = to_dense(rows_of("newswire/valid.npz", [](Index r) { return r < 200; }));
  const auto guess = layer.reconstruct(held_out);
  double loss = 0;
  for (std::size_t i = 0; i < guess.size(); ++i) {
    const double target = held_out.data()[i];
    loss -= target * std::log(guess.data()[i]) + (1 - target) * std::log1p(-guess.data()[i]);
  }
  state.counters["loss"] = loss / 200;
  for ([[maybe_unused]] auto _ : state) layer.partial_fit(x);
}

// A whole fit of one epoch. The counter is the exact loss on a twelfth of the rows, held out.
void one_epoch(benchmark::State& state, bool sampled) {
  const auto x = rows_of("newswire/devel.npz", [](Index r) { return r % 12 != 0; });
  DAE<> layer{{.hidden = 500,
               .noise = {.level = 0.5},
               .sampled = sampled,
               .training = {.epochs = 1, .batch = 20, .rate = 0.003}}};
  for ([[maybe_unused]] auto _ : state) layer.fit(x);
  state.counters["loss"] =
      layer.loss(rows_of("newswire/devel.npz", [](Index r) { return r % 12 == 0; }));
}

void sparse_pca(benchmark::State& state) {
  const auto x = TfIdf({.sublinear = true}).fit_transform(read_sparse(task_file("news/devel.npz")));
  time_pca(state, PCA{{.components = 100}}, x);
}

const bool added = add("sparse_dae_47236x1000_b20", sparse_dae, 5) &&
                   add(
                       "newswire_sampled", [](auto& state) { one_epoch(state, true); }, 1) &&
                   add(
                       "newswire_full_decoder", [](auto& state) { one_epoch(state, false); }, 1) &&
                   add("sparse_pca_news_k100", sparse_pca);

}  // namespace
