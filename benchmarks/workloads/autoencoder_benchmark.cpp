#include "layerwise/layers/autoencoder.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

constexpr double image_product = 12'800.0 * 784 * 1024;

void image_dae(benchmark::State& state, Precision precision, Index batch) {
  DAE<Rectifier, CrossEntropy, SGD> layer{
      {.hidden = 1024,
       .tied = true,
       .training = {.batch = batch, .rate = 0.01, .precision = precision}}};
  time_epochs(state, layer, pixels());
  count_work(state, 5 * image_product);
}

void narrow_dae(benchmark::State& state, Precision precision) {
  DAE<Sigmoid, SquaredError, SGD> layer{
      {.hidden = 600,
       .noise = {.level = 0.3},
       .tied = true,
       .training = {.batch = 20, .rate = 0.003, .precision = precision}}};
  time_epochs(state, layer, whitened(75));
}

void image_cae(benchmark::State& state, Precision precision) {
  CAE<Sigmoid, CrossEntropy, SGD> layer{
      {.hidden = 1024,
       .penalty = {.weight = 0.1},
       .training = {.batch = 128, .rate = 0.01, .precision = precision}}};
  time_epochs(state, layer, pixels());
  count_work(state, 5 * image_product);
}

void tiny_cae(benchmark::State& state) {
  CAE<Sigmoid, SquaredError, SGD> layer{
      {.hidden = 6, .penalty = {.weight = 0.2}, .training = {.batch = 20, .rate = 0.01}}};
  time_epochs(state, layer, whitened(8));
}

void default_dae(benchmark::State& state, Precision precision) {
  DAE<Rectifier, CrossEntropy> layer{{.hidden = 1024, .training = {.precision = precision}}};
  time_epochs(state, layer, pixels());
  count_work(state, 5 * image_product);
}

void one_row(benchmark::State& state) {
  const auto x = whitened(75, 1000);
  DAE<Sigmoid, SquaredError, SGD> layer{{.hidden = 600, .training = {.epochs = 1}}};
  layer.fit(x);
  std::vector<Matrix<float>> rows;
  for (Index r = 0; r < 1000; ++r) rows.push_back(to_matrix(block_of(x).row_range({r, r + 1})));
  for ([[maybe_unused]] auto _ : state) {
    for (const auto& row : rows) benchmark::DoNotOptimize(layer.transform(row));
  }
}

void many_rows(benchmark::State& state) {
  DAE<> layer{{.hidden = 1024, .training = {.epochs = 1, .rate = 1e-3}}};
  layer.fit(pixels(1000));
  const auto x = pixels(60'000);
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(layer.transform(x));
  count_work(state, 60'000.0 * 784 * 1024);
}

const bool added =
    add_in_both_precisions("dae_784x1024_b128",
                           [](auto& state, auto p) { image_dae(state, p, 128); }) &&
    add_in_both_precisions("dae_784x1024_b20",
                           [](auto& state, auto p) { image_dae(state, p, 20); }) &&
    add_in_both_precisions("dae_75x600_b20", narrow_dae) &&
    add_in_both_precisions("cae_784x1024_b128", image_cae) && add("cae_8x6_b20", tiny_cae) &&
    add_in_both_precisions("adam_untied_784x1024_b128", default_dae) &&
    add("transform_60000x784x1024", many_rows) && add("transform_one_row_75x600", one_row);

}  // namespace
