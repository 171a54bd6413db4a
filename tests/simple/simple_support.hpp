#pragma once

#include "layerwise/simple.hpp"
#include "support.hpp"

namespace simple_support {

using namespace layerwise;
using namespace support;

/// A tied denoising autoencoder, which has a matrix, two vectors and noise.
template <class Derived, Real T>
struct DenoiserBase : SimpleLayer<Derived, SimpleOptions, T> {
  using SimpleLayer<Derived, SimpleOptions, T>::SimpleLayer;

  Matrix<T> w;
  Vector<T> b, c;

  static std::string name() { return "Denoiser"; }
  Index outputs() const { return this->options().hidden; }

  void list_parameters(ParameterList<T>& list) {
    list.add("weights", w, {this->inputs(), outputs()});
    list.add("hidden_bias", b, {outputs()});
    list.add("visible_bias", c, {this->inputs()});
  }

  Matrix<T> encode(MatrixView<T> x) const {
    return elementwise([](auto a, auto bias) { return Tanh::value(a + bias); },
                       xt::linalg::dot(x, w), b);
  }

  Matrix<T> decode(MatrixView<T> h) const {
    return elementwise(std::plus{}, xt::linalg::dot(h, xt::transpose(w)), c);
  }

  double loss_and_gradients(MatrixView<T> x, Batch<T>& batch) const {
    using xt::linalg::dot;
    const Matrix<T> noisy = x + T(0.1) * batch.normal(this->inputs());
    const Matrix<T> h = encode(view_of(noisy));
    const Matrix<T> error = decode(view_of(h)) - x;
    const Matrix<T> delta = dot(error, w) * (T{1} - h * h);
    batch.add_gradient(w, dot(xt::transpose(noisy), delta));
    batch.add_gradient(w, dot(xt::transpose(error), h));
    batch.add_gradient(b, delta);
    batch.add_gradient(c, error);
    return sum_of(error * error) / 2;
  }
};

template <Real T>
struct Denoiser : DenoiserBase<Denoiser<T>, T> {
  using DenoiserBase<Denoiser, T>::DenoiserBase;
};

}  // namespace simple_support
