#pragma once

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/stats/softmax.hpp"
#include "layerwise/labelling/metric.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

// The noise variance of an example in a kernel regression.
struct KernelNoise {
  double variance = 0;
  double residual_share = 1;  // adds this share of the variance that the basis cannot represent
};

// A classifier on one view. Its scores are linear in the row, or in the row's Laplacian kernel with
// a basis of points. Each `fit_` function takes the examples in that view as `x`, and a map from
// `learn_metric`.
class Head {
 public:
  // Linear discriminant analysis with equal priors.
  static Head fit_discriminant(Block<const float> x, const Examples& examples,
                               Block<const float> map) {
    Head head;
    const auto means = compute_mapped_means(x, examples, map);
    multiply(head.weights_.resize(examples.class_count, x.cols), means.view(), map);
    head.biases_.resize(1, examples.class_count);
    for (Index c = 0; c < examples.class_count; ++c) {
      head.biases_(0, c) = -squared_length(means.view().row(c), x.cols, 1) / 2;
    }
    return head;
  }

  // Scores are projections on each class's prototype. That starts as the class mean, and soft
  // k-means on the unlabelled `population` refines it (Ren et al. 2018).
  static Head fit_prototypes(Block<const float> x, const Examples& examples, Block<const float> map,
                             Block<const float> population) {
    constexpr int step_count = 2;
    constexpr float pseudo_label_count = 4;  // the weight of a class's unlabelled rows, in labels
    const auto means = compute_mapped_means(x, examples, map);
    const auto rows = apply_map(population, map);
    const auto sizes = examples.count_class_sizes();
    Buffer<float> prototypes = means;
    normalize_prototypes(prototypes.view());
    for (int step = 0; step < step_count; ++step) {
      const auto assignments = assign_softly(rows.view(), prototypes.view());
      multiply(prototypes.view(), transposed(assignments.view()), rows.view());
      for (Index c = 0; c < examples.class_count; ++c) {
        float count = 2;  // shrinks the mean of few rows toward 0
        for (Index r = 0; r < rows.rows(); ++r) count += assignments(r, c);
        const float factor = pseudo_label_count / (count * float(sizes[c]));
        for (Index i = 0; i < x.cols; ++i)
          prototypes(c, i) = means(c, i) + factor * prototypes(c, i);
      }
      normalize_prototypes(prototypes.view());
    }
    Head head;
    multiply(head.weights_.resize(examples.class_count, x.cols), prototypes.view(), map);
    return head;
  }

  // Kernel ridge regression of the centred one-hot classes, with `basis` as inducing points: the
  // FITC approximation (Snelson and Ghahramani 2006). The model keeps no example.
  static Head fit_kernel(Block<const float> x, const Examples& examples, Block<const float> map,
                         Block<const float> basis, KernelNoise noise) {
    Head head;
    copy(map, head.map_.resize(map.rows, map.cols));
    head.basis_ = apply_map(basis, map);
    const auto whitening = head.compute_basis_whitening();
    const auto coefficients = head.solve_ridge(x, examples, whitening.view(), noise);
    multiply(head.weights_.resize(examples.class_count, basis.rows), coefficients.view(),
             whitening.view());
    return head;
  }

  void score(Block<const float> x, Block<float> out) const {
    if (basis_.rows() > 0) {
      return multiply(out, compute_kernel(apply_map(x, map_.view()).view()).view(),
                      transposed(weights_.view()));
    }
    multiply(out, x, transposed(weights_.view()));
    if (biases_.rows() == 0) return;
    for_cells(
        out, [=, biases = biases_.view()](auto at) { at.store(out, at(out) + at.column(biases)); });
  }

  void describe(Fields& fields, Index width, Index class_count) {
    Index input_count = width;
    if (fields.has("examples", basis_.rows() > 0)) {
      input_count = basis_.rows();
      fields.learned("examples", input_count, any_width);
      fields.state("map", map_, {width, width});
      fields.state("basis", basis_, {input_count, width});
    }
    fields.state("weights", weights_, {class_count, input_count});
    if (fields.has("biases", biases_.rows() > 0)) fields.state("biases", biases_, {class_count});
  }

 private:
  static Buffer<float> compute_mapped_means(Block<const float> x, const Examples& examples,
                                            Block<const float> map) {
    Buffer<float> means(examples.class_count, x.cols);
    copy(compute_class_means(x, examples).view(), means.view());
    return apply_map(means.view(), map);
  }

  static void normalize_prototypes(Block<float> prototypes) {
    for (Index c = 0; c < prototypes.rows; ++c) {
      const float length = std::sqrt(squared_length(prototypes.row(c), prototypes.cols, 1)) + 1e-6F;
      for (float& value : std::span(prototypes.row(c), prototypes.cols)) value /= length;
    }
  }

  // Returns the softmax of each row's projections, scaled to a fixed standard deviation.
  static Buffer<float> assign_softly(Block<const float> rows, Block<const float> prototypes) {
    constexpr double logit_deviation = 4;
    auto projections = apply_map(rows, prototypes);
    const auto logits = projections.view();
    double variance = 1e-12;
    for (Index r = 0; r < logits.rows; ++r) {
      const std::span row(logits.row(r), logits.cols);
      const float mean = std::reduce(row.begin(), row.end()) / float(logits.cols);
      for (float& value : row) value -= mean;
      variance += squared_length(row.data(), logits.cols, 1) / double(logits.rows * logits.cols);
    }
    for_cells(logits, [=, factor = float(logit_deviation / std::sqrt(variance))](auto at) {
      at.store(logits, at(logits) * factor);
    });
    softmax_rows(logits);
    return projections;
  }

  Buffer<float> compute_kernel(Block<const float> mapped_rows) const {
    Buffer<float> kernel(mapped_rows.rows, basis_.rows());
    const auto out = kernel.view();
    compute_squared_distances(mapped_rows, basis_.view(), out);
    for_cells(out, [=](auto at) { at.store(out, math::exp(-math::sqrt(at(out)))); });
    return kernel;
  }

  // Returns the inverse Cholesky factor of the basis's kernel matrix.
  Buffer<float> compute_basis_whitening() const {
    auto matrix = compute_kernel(basis_.view());
    for (Index r = 0; r < matrix.rows(); ++r) {
      matrix(r, r) = 1.01F;
      std::fill(&matrix(r, r) + 1, &matrix(r, 0) + matrix.cols(), 0.0F);
    }
    if (invert_root(matrix.view())) return matrix;
    throw Diverged("Labeller: the kernel matrix of the basis is not positive definite");
  }

  // Returns a row of coefficients for each class, on the whitened kernel values.
  Buffer<float> solve_ridge(Block<const float> x, const Examples& examples,
                            Block<const float> whitening, KernelNoise noise) const {
    const Index size = basis_.rows();
    Buffer<double> system(size, size, 0);
    Buffer<double> sides(examples.class_count, size, 0);
    std::vector<double> total(size);
    Buffer<float> gram(size, size);
    for_each_chunk({0, x.rows}, 1024, [&](Range rows) {
      auto inputs = apply_map(
          compute_kernel(apply_map(x.row_range(rows), map_.view()).view()).view(), whitening);
      for (Index r = 0; r < rows.size(); ++r) {
        const Index c = examples.classes[rows.begin + r];
        const double residual = std::max(1.0 - squared_length(&inputs(r, 0), size, 1), 0.0);
        const double precision = 1 / (noise.variance + noise.residual_share * residual);
        const auto root = float(std::sqrt(precision));
        for (Index i = 0; i < size; ++i) {
          sides(c, i) += precision * inputs(r, i);
          total[i] += precision * inputs(r, i);
          inputs(r, i) *= root;
        }
      }
      lower_gram(gram.view(), inputs.view());
      for (Index r = 0; r < size; ++r) {
        for (Index i = 0; i <= r; ++i) system(r, i) += gram(r, i);
      }
    });
    const auto sizes = examples.count_class_sizes();
    for (Index c = 0; c < examples.class_count; ++c) {
      const double frequency = double(sizes[c]) / double(x.rows);
      for (Index i = 0; i < size; ++i) sides(c, i) -= frequency * total[i];
    }
    for (Index i = 0; i < size; ++i) system(i, i) += 1;
    if (!solve_positive_definite(system.view(), sides.view())) {
      throw Diverged("Labeller: the regression on the labelled rows has no solution");
    }
    Buffer<float> coefficients(sides.rows(), size);
    copy(sides.view(), coefficients.view());
    return coefficients;
  }

  Buffer<float> map_, basis_;  // empty if it is linear
  Buffer<float> weights_;      // a row for each class
  Buffer<float> biases_;       // empty, or one row
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
