#pragma once

#include "layerwise/layers/networks/self_supervised.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// VICReg (Bardes et al. 2022): two views' embeddings should agree, and their dimensions should
/// have unit variance and no covariance. It logs the three terms.
struct VICReg {
  double invariance = 25;
  double variance = 25;
  double covariance = 1;

  static constexpr Index view_count = 2;
  static std::string name() { return "VICReg"; }

  void describe(Fields& fields) {
    fields.option("invariance", invariance, at_least(0));
    fields.option("variance", variance, at_least(0));
    fields.option("covariance", covariance, at_least(0));
  }

  template <Real T>
  Variable compute_loss(ViewBatch<T>& batch) const {
    if (batch.rows() < 2) throw InvalidInput("VICReg got a batch of 1 row; allowed: at least 2");
    const auto rows = double(batch.rows());
    const auto weigh = [&](const char* term_name, double weight, const Variable& term) {
      batch.log_term(term_name, rows * term);
      return weight * rows * term;
    };
    Variable loss = weigh("invariance", invariance,
                          mean(square(batch.get_embedding(0) - batch.get_embedding(1))));
    for (const Index view : {0, 1}) {
      const Variable z = batch.get_embedding(view) - mean(batch.get_embedding(view), 0);
      const Variable variances = sum(square(z), 0) / (rows - 1);
      // Both Gram matrices have the same Frobenius norm, so the smaller one serves.
      const Variable gram = z.rows() < z.cols() ? matmul(z, transpose(z)) : matmul(transpose(z), z);
      const Variable off_diagonal = sum(square(gram / (rows - 1))) - sum(square(variances));
      loss += weigh("variance", variance, mean(relu(1 - sqrt(variances + 1e-4))) / 2);
      loss += weigh("covariance", covariance, off_diagonal / double(z.cols()));
    }
    return loss;
  }
};

/// A variational autoencoder (Kingma and Welling 2014) with a unit-variance Gaussian likelihood.
/// The encoder's outputs are the latent means, which are the features, and then their log
/// variances. The head is the decoder. It logs "reconstruction" and "kl".
struct VariationalAutoencoder {
  double beta = 1;  // the weight of the KL divergence

  static constexpr Index view_count = 1;
  static std::string name() { return "VariationalAutoencoder"; }
  void describe(Fields& fields) { fields.option("beta", beta, at_least(0)); }

  static Index get_feature_count(Index code_size) {
    if (code_size % 2 == 0) return code_size / 2;
    throw InvalidInput(name(), ": the encoder has ", code_size,
                       " outputs; expected an even number: means, then log variances");
  }

  template <Real T>
  Variable compute_loss(ViewBatch<T>& batch) const {
    const Variable code = batch.apply_encoder(batch.get_view(0));
    const Variable means = slice_cols(code, {0, code.cols() / 2});
    const Variable log_variances = slice_cols(code, {code.cols() / 2, code.cols()});
    const Variable z = means + exp(0.5 * log_variances) * batch.sample_normal(means.shape());
    const Variable reconstruction = 0.5 * sum(square(batch.apply_head(z) - batch.get_input()));
    const Variable kl = 0.5 * sum(square(means) + exp(log_variances) - log_variances - 1);
    batch.log_term("reconstruction", reconstruction);
    batch.log_term("kl", kl);
    return reconstruction + beta * kl;
  }
};

/// A masked autoencoder (He et al. 2022): the head reconstructs hidden patches of a view from the
/// others. Hidden patches are zeroed, as in SimMIM (Xie et al. 2022), so any encoder serves.
struct MaskedAutoencoder {
  double mask_fraction = 0.6;
  Index patch_size = 4;  // the side of a patch; a table's columns are masked one by one

  static constexpr Index view_count = 1;
  static std::string name() { return "MaskedAutoencoder"; }

  void describe(Fields& fields) {
    fields.option("mask_fraction", mask_fraction, above(0).below(1));
    fields.option("patch_size", patch_size, any_width);
  }

  template <Real T>
  Variable compute_loss(ViewBatch<T>& batch) const {
    const Variable x = batch.get_view(0);
    const Variable mask = batch.make_variable(sample_mask(batch));
    return 0.5 * sum(mask * square(batch.apply_head(batch.apply_encoder(x * (1 - mask))) - x));
  }

 private:
  // Returns 1 for each hidden value, and 0 for the others.
  template <Real T>
  Matrix<T> sample_mask(ViewBatch<T>& batch) const {
    const ImageShape image = batch.image();
    const bool is_table = image.size() == image.channels;
    const Index across = detail::divide_up(image.width, patch_size);
    const Matrix<T> draws = batch.uniform(
        is_table ? image.size() : across * detail::divide_up(image.height, patch_size));
    auto mask = empty_matrix<T>(batch.rows(), image.size());
    for (Index c = 0; c < image.size(); ++c) {
      const Index patch = is_table ? c
                                   : c / image.width % image.height / patch_size * across +
                                         c % image.width / patch_size;
      for (Index r = 0; r < batch.rows(); ++r)
        block_of(mask)(r, c) = T(block_of(draws)(r, patch) < mask_fraction);
    }
    return mask;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
