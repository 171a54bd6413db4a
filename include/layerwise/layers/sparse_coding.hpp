#pragma once

#include <cmath>
#include <string>

#include "layerwise/model/simple/layer.hpp"
#include "layerwise/model/simple/linalg.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct SparseCodingOptions {
  Index hidden = 256;
  double sparsity = 1;     // the weight of the code's L1 norm
  Index iterations = 100;  // of FISTA, per row
  bool rescale = true;     // whether to centre the input and scale it to unit variance
  Training training{};
  Adam optimizer{};

  void describe(Fields& fields) {
    fields.option("hidden", hidden, any_width);
    fields.option("sparsity", sparsity, at_least(0));
    fields.option("iterations", iterations, at_least(1));
    fields.option("rescale", rescale);
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

/// Sparse coding (Olshausen and Field 1996): the features of x are the code h that minimises |x - h
/// W'|^2 / 2 + sparsity |h|_1.
template <Real T>
class BasicSparseCoding : public SimpleLayer<BasicSparseCoding<T>, SparseCodingOptions, T> {
  using Base = SimpleLayer<BasicSparseCoding, SparseCodingOptions, T>;

 public:
  using Base::Base;
  using Base::inputs;
  using Base::options;

  static std::string name() { return name_in<T>("SparseCoding"); }
  Index outputs() const { return options().hidden; }

  InputScale input_scale() const {
    return options().rescale ? InputScale::standard : InputScale::as_given;
  }

  double work_per_row(const Rows<T>& x) const {
    return Base::work_per_row(x) * (1 + double(options().iterations) / 4);
  }

  void list_parameters(ParameterList<T>& list) {
    list.add_unit_columns("weights", weights_, {inputs(), outputs()});
  }

  /// FISTA (Beck and Teboulle 2009), with a fixed iteration count so that rows are independent.
  Matrix<T> encode(MatrixView<T> x) const {
    using xt::linalg::dot;
    const bool by_gram = outputs() < 2 * inputs();  // then one product is cheaper than two
    const Matrix<T> gram =
        by_gram ? Matrix<T>(dot(xt::transpose(weights_), weights_)) : Matrix<T>();
    const auto apply_gram = [&](const Matrix<T>& h) -> Matrix<T> {
      return by_gram ? dot(h, gram) : dot(reconstruction(h), weights_);
    };
    const T step = 1 / largest_eigenvalue(apply_gram);
    const auto descend_and_shrink = [step, threshold = step * T(options().sparsity)](
                                        auto h, auto gram_product, auto correlation) {
      const auto moved = h + (correlation - gram_product) * step;
      return moved - math::clamp(moved, decltype(h)(-threshold), decltype(h)(threshold));
    };

    const Matrix<T> correlations = dot(x, weights_);
    Matrix<T> code = xt::zeros_like(correlations);
    Matrix<T> extrapolated = code;
    for (Index i = 0; i < options().iterations; ++i) {
      Matrix<T> next =
          elementwise(descend_and_shrink, extrapolated, apply_gram(extrapolated), correlations);
      extrapolated = elementwise(
          [momentum = T(i) / T(i + 3)](auto h, auto last) { return h + (h - last) * momentum; },
          next, code);
      code = std::move(next);
    }
    return code;
  }

  Matrix<T> decode(MatrixView<T> code) const { return reconstruction(code); }

  // The code minimises the loss, so by the envelope theorem it is treated as a constant.
  double loss_and_gradients(MatrixView<T> x, Batch<T>& batch) const {
    const Matrix<T> code = encode(x);
    const Matrix<T> error = reconstruction(code) - x;
    batch.add_gradient(weights_, xt::linalg::dot(xt::transpose(error), code));
    return sum_of(error * error) / 2 + options().sparsity * sum_of(xt::abs(code));
  }

 private:
  Matrix<T> reconstruction(const auto& code) const {
    return xt::linalg::dot(code, xt::transpose(weights_));
  }

  // Power iteration, which slightly underestimates. FISTA stays stable with a step up to a third
  // too long.
  T largest_eigenvalue(const auto& apply_gram) const {
    auto direction = empty_matrix<T>(1, outputs());
    fill_normal(block_of(direction), Random(), 1);
    T length = 1;
    for (int round = 0; round < 30; ++round) {
      direction = apply_gram(direction);
      length = T(std::sqrt(sum_of(direction * direction)));
      direction = elementwise([=](auto value) { return value / length; }, direction);
    }
    return length;
  }

  Matrix<T> weights_;
};

using SparseCoding = BasicSparseCoding<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
