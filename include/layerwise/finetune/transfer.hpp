#pragma once

#include <cmath>
#include <vector>

#include "layerwise/finetune/classes.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// One domain's labelled rows, as indices into a matrix that holds all the domains.
struct DomainRows {
  std::vector<Index> train, test;
};

/// Returns the (domains, domains) matrix whose element (S, T) is the error rate on T's test rows of
/// `classifier` fitted on S's training rows. Throws InvalidInput if a domain's rows are empty or
/// out of range.
template <class C, Input X, Labels Y>
Matrix<double> domain_errors(C classifier, const X& features, const Y& labels,
                             const std::vector<DomainRows>& domains) {
  const auto x = as_rows<typename C::value_type>(features);
  const detail::SingleLabels given(labels, x.rows());
  std::vector<Index> ids(x.rows(), -1);
  for (std::size_t i = 0; i < given.rows.size(); ++i) ids[given.rows[i]] = given.ids[i];
  const auto labels_of = [&](const std::vector<Index>& rows, Index domain, const char* part) {
    if (rows.empty()) throw InvalidInput("domain ", domain, " has no ", part, " rows");
    std::vector<Index> result;
    for (const Index r : rows) {
      if (r < 0 || r >= x.rows()) {
        throw InvalidInput("domain ", domain, " has row ", r, "; allowed: 0 to ", x.rows() - 1);
      }
      result.push_back(ids[r]);
    }
    return result;
  };
  const Index count = std::ssize(domains);
  std::vector<std::vector<Index>> train;
  std::vector<std::vector<Index>> test;
  for (Index d = 0; d < count; ++d) {
    train.push_back(labels_of(domains[d].train, d, "training"));
    test.push_back(labels_of(domains[d].test, d, "test"));
  }
  auto errors = empty_matrix<double>(count, count);
  for (Index s = 0; s < count; ++s) {
    classifier.fit(detail::subset(x, domains[s].train), train[s]);
    for (Index t = 0; t < count; ++t) {
      errors(s, t) = 1 - accuracy(classifier.predict(detail::subset(x, domains[t].test)), test[t]);
    }
  }
  return errors;
}

/// The transfer metrics of Glorot, Bordes and Bengio (2011). All but the last are means over
/// ordered pairs of different domains S and T.
struct TransferScores {
  double error = 0;            // e(S, T)
  double loss = 0;             // e(S, T) - baseline(T)
  double ratio = 0;            // e(S, T) / baseline(T)
  double in_domain_ratio = 0;  // e(T, T) / baseline(T), over the domains
};

/// Summarises `errors` from `domain_errors`. `baseline` has each domain's in-domain error on raw
/// features. Throws InvalidInput if the shapes differ, or a baseline is outside (0, 1].
inline TransferScores transfer_scores(const Matrix<double>& errors,
                                      const std::vector<double>& baseline) {
  const auto e = block_of(errors);
  const Index count = std::ssize(baseline);
  if (count < 2 || e.rows != count || e.cols != count) {
    throw InvalidInput("there are ", e.rows, " x ", e.cols, " errors and ", count,
                       " baselines; allowed: n x n and n, for 2 or more domains");
  }
  TransferScores scores;
  const auto pairs = double(count * (count - 1));
  for (Index t = 0; t < count; ++t) {
    if (!above(0).at_most(1).contains(baseline[t])) {
      throw InvalidInput("the baseline error of domain ", t, " is ", baseline[t],
                         "; a ratio needs one above 0 and at most 1");
    }
    scores.in_domain_ratio += e(t, t) / baseline[t] / double(count);
    for (Index s = 0; s < count; ++s) {
      if (s == t) continue;
      scores.error += e(s, t) / pairs;
      scores.loss += (e(s, t) - baseline[t]) / pairs;
      scores.ratio += e(s, t) / baseline[t] / pairs;
    }
  }
  return scores;
}

/// Returns the diagonal of `errors`. On raw features, this is the baseline.
inline std::vector<double> in_domain_errors(const Matrix<double>& errors) {
  const auto e = block_of(errors);
  std::vector<double> diagonal(std::min(e.rows, e.cols));
  for (Index d = 0; d < std::ssize(diagonal); ++d) diagonal[d] = e(d, d);
  return diagonal;
}

}  // namespace layerwise::inline LAYERWISE_ABI
