#pragma once

#include "support.hpp"

namespace boltzmann_support {

using namespace support;
using Function = std::function<double(double)>;

/// Row s holds the bits of s, from the lowest.
inline Matrix<double> all_bits(Index count) {
  auto bits = layerwise::empty_matrix<double>(Index{1} << count, count);
  for (Index i = 0; i < Index(bits.size()); ++i)
    bits.flat(i) = double((i / count >> (i % count)) & 1);
  return bits;
}

/// By the midpoint rule, from -12 up to `end`.
inline double integral(const Function& f, double end = 12) {
  constexpr int steps = 600;
  const double width = (end + 12) / steps;
  double sum = 0;
  for (int i = 0; i < steps; ++i) sum += f(-12 + (i + 0.5) * width) * width;
  return sum;
}

/// Compares the distribution of one column of samples with an unnormalised density.
inline void check_samples(const Matrix<double>& samples, const Function& density) {
  const double total = integral(density);
  for (const double edge : {-2.0, -1.0, 0.0, 0.5, 1.5}) {
    const auto below =
        std::count_if(samples.begin(), samples.end(), [&](double v) { return v < edge; });
    CHECK(std::abs(double(below) / double(samples.size()) - integral(density, edge) / total) <
          0.015);
  }
}

template <class Layer>
void randomize(Layer& layer, const char* name, double deviation, Index seed) {
  Index position = 0;
  auto values = layer.parameters()[name];
  for (double& value : values)
    value = deviation * layerwise::Random(seed).normal<double>(position++);
}

template <class Layer>
double mean_energy(const Layer& layer, const Matrix<double>& x) {
  const auto energies = layer.free_energy(x);
  return std::accumulate(energies.begin(), energies.end(), 0.0) / double(energies.size());
}

template <class Layer>
double contrast_error(Layer& layer, const Matrix<double>& data, const Matrix<double>& fantasies) {
  return layerwise::gradient_error(layer, layer.gradient(data, fantasies), [&] {
    return mean_energy(layer, data) - mean_energy(layer, fantasies);
  });
}

template <class Layer>
double difference_across_thread_counts(Layer layer) {
  const auto x = clustered_matrix<double>(130, 70);
  const int before = omp_get_max_threads();
  omp_set_num_threads(1);
  const auto alone = layer.fit_transform(x);
  omp_set_num_threads(3);
  const auto together = layer.fit_transform(x);
  omp_set_num_threads(before);
  return largest_difference(alone, together);
}

}  // namespace boltzmann_support
