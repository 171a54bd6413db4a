#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "layerwise/kernels/linalg/cholesky.hpp"
#include "layerwise/kernels/stats/covariance.hpp"
#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct MarginalizedDaeOptions {
  double noise = 0.5;   // masking probability
  double ridge = 1e-5;  // as a fraction of each column's mean square
  bool rescale = true;  // whether to divide by the non-zeros' RMS before the tanh

  void describe(Fields& fields) {
    fields.option("noise", noise, above(0).below(1));
    fields.option("ridge", ridge, at_least(0));
    fields.option("rescale", rescale);
  }
};

/// Marginalised denoising autoencoder (Chen et al. 2012): the linear denoiser x W + b that
/// minimises the expected error over all masks, in closed form. The features are tanh(gain (x W +
/// b)).
///
/// With q = 1 - noise, the covariance C, and the diagonal matrix D of the columns' mean squares:
///
///   W = q (q^2 C + (q (1 - q) + ridge) D)^-1 C
///   b = mean - q mean W
///
/// Fitting costs one covariance and one Cholesky inverse. `parameters()` has `weights` and `bias`.
template <Real T>
class BasicMarginalizedDAE
    : public LayerWithOptions<BasicMarginalizedDAE<T>, MarginalizedDaeOptions, T> {
 public:
  using LayerWithOptions<BasicMarginalizedDAE, MarginalizedDaeOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("MarginalizedDAE"); }
  Index outputs() const { return this->inputs(); }

  /// Returns the linear denoiser's squared error per row of `x`, in expectation over masks.
  template <Input X>
  double loss(const X& x) const {
    const auto rows = this->fitting_input(x);
    const double q = keep_probability();
    // The error of the mean reconstruction, plus the variance that masking each input adds.
    const auto errors = [&](Range range, Block<const T> clean) {
      Buffer<T> product(clean.rows, clean.cols);
      rows.is_sparse() ? multiply(product.view(), rows.sparse(), range, weights_.view())
                       : multiply(product.view(), clean, weights_.view());
      return sum_of_squares(
          clean.rows, [=, p = product.view(), b = bias_.view(), gain = T(gain_)](Cells<T> at) {
            return (at(clean) - at(p) * T(q) - at.column(b)) * gain;
          });
    };
    double total =
        detail::mean_over_rows(rows, errors, detail::pass_cost + double(outputs())) / gain_ / gain_;
    const auto squares = detail::mean_squares(column_statistics(rows));
    for (Index i = 0; i < outputs(); ++i) {
      const T* row = weights_.view().row(i);
      total +=
          q * (1 - q) * squares[i] * sum_of_squares(1, [=](Cells<T> at) { return at.load(row); });
    }
    return total;
  }

  // With C the covariance, D the diagonal of mean squares and q = 1 - noise, the normal equations
  // are q^2 (C + lambda D) W = q C. So q W = I - lambda (C + lambda D)^-1 D, which needs one
  // inverse and no product. Scaling by sqrt(D) first keeps it well conditioned.
  void learn(const Rows<T>& x) {
    detail::require_covariance(name(), x, 32'000);
    const auto& config = this->options();
    const double q = keep_probability();
    const double lambda = (q * (1 - q) + config.ridge) / (q * q);
    const auto statistics = column_statistics(x);
    auto size = detail::mean_squares(statistics);
    auto unit = size;
    for (Index c = 0; c < x.cols(); ++c) {
      size[c] = std::sqrt(size[c]);
      unit[c] = detail::inverse_or_zero<T>(size[c]);
    }
    weights_ = detail::scaled_covariance(x, statistics, unit);
    for (Index c = 0; c < x.cols(); ++c) weights_(c, c) += static_cast<T>(lambda);
    if (!detail::invert_positive_definite(weights_.view())) {
      throw Diverged(name(), ": noise ", config.noise, " and ridge ", config.ridge,
                     " are too small for collinear columns; increase either");
    }
    detail::parallel_ranges(x.cols(), detail::pass_cost * double(x.cols()), [&](Range local_range) {
      for (Index r = local_range.begin; r < local_range.end; ++r) {
        T* row = weights_.view().row(r);
        const double factor = -lambda * unit[r] / q;
        const double diagonal = unit[r] == 0 ? 0 : (1 - lambda * row[r]) / q;
#pragma omp simd
        for (Index c = 0; c < x.cols(); ++c) row[c] = static_cast<T>(factor * row[c] * size[c]);
        row[r] = static_cast<T>(diagonal);
      }
    });
    const auto mean = detail::row_of<T>(statistics.mean);
    bias_ = mean;
    detail::multiply_in_parallel(bias_.view(), mean.view(), weights_.view(),
                                 {.scale = -q, .keep = 1});
    const double gain = config.rescale ? detail::inverse_or_zero<T>(detail::non_zero_size(
                                             statistics, detail::count_non_zeros(x)))
                                       : 0;
    gain_ = gain > 0 ? gain : 1;
  }

  void encode(Block<const T> in, Block<T> out) const {
    multiply(out, in, weights_.view());
    activate(out);
  }

  void encode(const BasicSparseMatrix<T>& x, Selection rows, Block<T> out) const {
    // Blocked by weight columns, so that the rows reuse them from the cache.
    detail::for_each_chunk({0, out.cols}, 256, [&](Range strip) {
      multiply(out.col_range(strip), x, rows, weights_.view().col_range(strip));
    });
    activate(out);
  }

  void describe(Fields& fields) {
    fields.learned("gain", gain_, above(0));
    fields.parameter("weights", weights_, {this->inputs(), outputs()});
    fields.parameter("bias", bias_, {outputs()});
  }

 private:
  double keep_probability() const { return 1 - this->options().noise; }

  template <std::invocable<Cells<T>> Term>
  double sum_of_squares(Index rows, Term term) const {
    return sum_cells<T>({0, rows}, {0, outputs()},
                        [=](Cells<T> at) { return term(at) * term(at); });
  }

  void activate(Block<T> out) const {
    for_cells(out, [=, bias = bias_.view(), gain = static_cast<T>(gain_)](Cells<T> at) {
      at.store(out, math::tanh((at(out) + at.column(bias)) * gain));
    });
  }

  Buffer<T> weights_;
  Buffer<T> bias_;
  double gain_ = 1;
};

using MarginalizedDAE = BasicMarginalizedDAE<float>;

LAYERWISE_LAYER_INSTANCE(MarginalizedDAE);

}  // namespace layerwise::inline LAYERWISE_ABI
