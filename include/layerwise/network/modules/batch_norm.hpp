#pragma once

#include "layerwise/network/module.hpp"
#include "layerwise/policies/activations.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Batch normalisation (Ioffe and Szegedy 2015) per channel, fused with the activation `A`.
/// Training uses batch statistics, and inference their running averages.
template <Activation A = Linear>
struct BatchNorm {
  A activation{};
  double epsilon = 1e-5;

  static std::string name() { return "BatchNorm<" + std::string(A::name()) + '>'; }

  void describe(Fields& fields) {
    fields.part("activation", activation);
    fields.option("epsilon", epsilon, at_least(1e-30));
  }

  static void plan(ModulePlan& plan) {
    plan.add_vector("gain", plan.in.channels, 1);
    plan.add_vector("bias", plan.in.channels);
    plan.add_average("mean", plan.in.channels);
    plan.add_average("variance", plan.in.channels, 1);
    plan.sums = 2 * plan.in.channels;
  }

  template <Real T>
  void gather(Pass<T>& pass) const {
    if (pass.keeps_averages) return;
    if (count(pass) < 2) {
      throw InvalidInput(name(), " got a batch of 1 row of ", pass.plan.in,
                         ", which has no variance; allowed: batches of at least 2 rows");
    }
    add_sums(pass, pass.sums, [in = pixels(pass, pass.in)](Cells<T> at) {
      return std::pair{at(in), at(in) * at(in)};
    });
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    const auto out = pixels(pass, pass.out);
    for_cells(out, [=, f = activation, in = pixels(pass, pass.in), map = map_for(pass)](auto at) {
      at.store(out, f.value(map.before_activation(at, at(in))));
    });
  }

  template <Real T>
  void gather_back(Pass<T>& pass) const {
    add_sums(pass, pass.back_sums,
             [f = activation, in = pixels(pass, pass.in), from = pixels(pass, pass.out_gradient),
              map = map_for(pass)](Cells<T> at) {
               const auto a = map.before_activation(at, at(in));
               const auto delta = at(from) * f.slope(a, f.value(a));
               return std::pair{delta, delta * (at(in) - at.load(map.mean))};
             });
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    const Index channels = pass.plan.in.channels;
    const auto map = map_for(pass);
    const auto corrections = pass.template keep<Scratch<T>>().corrections.resize(2, channels);
    const auto rows = double(pass.in.rows);
    const double share = rows / double(pass.batch_rows);
    // Weight of one value in the moments.
    const double sample_weight = pass.keeps_averages ? 0 : 1 / count(pass);
    for (Index c = 0; c < channels; ++c) {
      const auto [mean, variance] = moments(pass, c);
      const double along = pass.back_sums[channels + c];
      corrections(0, c) = T(pass.back_sums[c] * sample_weight);
      corrections(1, c) = T(along / (variance + epsilon) * sample_weight);
      pass.gradients[0](0, c) += T(share * along / std::sqrt(variance + epsilon));
      pass.gradients[1](0, c) += T(share * pass.back_sums[c]);
      pass.gradients[2](0, c) += T(rows * mean);
      pass.gradients[3](0, c) += T(rows * variance / (1 - sample_weight));  // unbiased
    }
    const auto to = pixels(pass, pass.in_gradient);
    for_cells(to, [=, f = activation, in = pixels(pass, pass.in),
                   from = pixels(pass, pass.out_gradient)](Cells<T> at) {
      const auto a = map.before_activation(at, at(in));
      const auto correction =
          at.load(corrections.row(0)) + (at(in) - at.load(map.mean)) * at.load(corrections.row(1));
      at.store(to, (at(from) * f.slope(a, f.value(a)) - correction) * at.load(map.scale));
    });
  }

 private:
  template <Real T>
  struct Map {
    const T* mean;
    const T* scale;
    const T* bias;

    Pack<T> before_activation(Cells<T> at, Pack<T> x) const {
      return (x - at.load(mean)) * at.load(scale) + at.load(bias);
    }
  };

  template <Real T>
  struct Scratch {
    Buffer<T> map;
    Buffer<T> corrections;
    Index version = -1;
  };

  template <Real T, class Number>
  static Block<Number> pixels(const Pass<T>& pass, Block<Number> images) {
    return by_pixel(images, pass.plan.in.channels);
  }

  template <Real T>
  static double count(const Pass<T>& pass) {
    return double(pass.batch_rows) * double(pass.plan.in.height * pass.plan.in.width);
  }

  template <Real T>
  static std::pair<double, double> moments(const Pass<T>& pass, Index c) {
    if (!pass.training || pass.keeps_averages) return {pass.arrays[2](0, c), pass.arrays[3](0, c)};
    const double mean = pass.sums[c] / count(pass);
    const double square = pass.sums[pass.plan.in.channels + c] / count(pass);
    return {mean, math::max(square - mean * mean, 0.0)};
  }

  template <Real T>
  Map<T> map_for(Pass<T>& pass) const {
    auto& scratch = pass.template keep<Scratch<T>>();
    if (std::exchange(scratch.version, pass.version) != pass.version) {
      const auto map = scratch.map.resize(2, pass.plan.in.channels);
      for (Index c = 0; c < map.cols; ++c) {
        const auto [mean, variance] = moments(pass, c);
        map(0, c) = T(mean);
        map(1, c) = T(pass.arrays[0](0, c) / std::sqrt(variance + epsilon));
      }
    }
    return {scratch.map.view().row(0), scratch.map.view().row(1), pass.arrays[1].data};
  }

  // Sums two terms per channel, accumulating short runs in T and their totals in double.
  template <Real T, class Terms>
  static void add_sums(const Pass<T>& pass, std::vector<double>& sums, Terms terms) {
    const auto in = pixels(pass, pass.in);
    detail::for_each_chunk({0, in.rows}, 64, [&](Range run) {
      for_cells<T>({0, 1}, {0, in.cols}, [&, terms](Cells<T> at) {
        Pack<T> first(0);
        Pack<T> second(0);
        for (Index r = run.begin; r < run.end; ++r) {
          const auto term = terms(Cells<T>{r, at.col, at.count});
          first += term.first;
          second += term.second;
        }
        std::array<std::array<T, Pack<T>::size>, 2> lanes;
        first.store_unaligned(lanes[0].data());
        second.store_unaligned(lanes[1].data());
        for (Index i = 0; i < at.count; ++i) sums[at.col + i] += lanes[0][i];
        for (Index i = 0; i < at.count; ++i) sums[in.cols + at.col + i] += lanes[1][i];
      });
    });
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
