#pragma once

#include <valarray>

#include "layerwise/finetune/linear_scores.hpp"
#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/kernels/stats/principal_axes.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// One value per optimisation problem.
using ProblemValues = std::valarray<double>;

// The design matrix Z that all the linear problems share: scaled, centred as in CentredRows, and
// with a constant last column. A problem's weights are one column, whose last element determines
// the bias.
template <Real T>
class LinearRows {
 public:
  // For sparse `x`, `map` should preserve zeros.
  LinearRows(const Rows<T>& x, const ColumnMap<T>& map)
      : LinearRows(mapped(x, map), map, x.cols()) {}

  Index rows() const { return z_.rows(); }
  Index cols() const { return z_.cols() + 1; }

  // Converts a penalty on the mean loss of the scaled rows to one on the summed loss of Z.
  double in_own_units(double penalty) const {
    return penalty * double(rows()) * z_.scale() * z_.scale();
  }

  // out = Z in.
  void times(Block<const T> in, Block<T> out) const {
    z_.times(in.top(z_.cols()), out);
    for_cells(out, [=, bias = in.row(z_.cols()), by = constant_](Cells<T> at) {
      at.store(out, at(out) + at.load(bias) * by);
    });
  }

  // out = Z' in.
  void transposed_times(Block<const T> in, Block<T> out) const {
    z_.transposed_times(in, out.top(z_.cols()));
    sum_columns<T>({0, in.rows}, {0, in.cols}, out.row_range({z_.cols(), cols()}),
                   [=, by = constant_](Cells<T> at) { return at(in) * by; });
  }

  // Multiplies each column by the inverse of curvature * Z'Z + penalty * I, with Z'Z approximated
  // by its leading eigenpairs.
  void precondition(Block<const T> in, const ProblemValues& curvature, const ProblemValues& penalty,
                    Block<T> out) const {
    const auto inverse = [&](double variance, Index c) {
      return 1 / (curvature[c] * variance + penalty[c]);
    };
    const auto rest = row_of<T>(in.cols, [&](Index c) { return inverse(rest_, c); });
    for_cells(out, [=, by = rest.view()](Cells<T> at) { at.store(out, at(in) * at.column(by)); });
    for (Index c = 0; c < in.cols; ++c) out(z_.cols(), c) = T(in(z_.cols(), c) / curvature[c]);
    if (axes_.values.empty()) return;
    Buffer<T> along(axes_.vectors.cols(), in.cols);
    multiply_in_parallel(along.view(), transposed(axes_.vectors.view()), in.top(z_.cols()));
    for (Index k = 0; k < along.rows(); ++k) {
      for (Index c = 0; c < in.cols; ++c)
        along(k, c) *= T(inverse(axes_.values[k], c)) - rest(0, c);
    }
    multiply_in_parallel(out.top(z_.cols()), axes_.vectors.view(), along.view(), {.keep = 1});
  }

  LinearScores<T> scores_of(Block<const T> weights) const {
    LinearScores<T> result{map_, Buffer<T>(z_.cols(), weights.cols), {}};
    for_cells(result.weights.view(), [=, to = result.weights.view(), by = z_.scale()](auto at) {
      at.store(to, at(weights) * by);
    });
    result.bias = row_of<T>(weights.cols, [&](Index c) { return weights(z_.cols(), c); });
    multiply(result.bias.view(), z_.mean(), result.weights.view(),
             {.scale = -1, .keep = constant_});
    return result;
  }

 private:
  struct Mapped {
    Rows<T> rows;
    ColumnStatistics statistics = column_statistics(rows);
  };

  static Mapped mapped(const Rows<T>& x, const ColumnMap<T>& map) {
    if (x.is_sparse() && map.keeps_zeros()) {
      return {Rows<T>(map_rows(x.sparse(), [&](const std::int32_t* columns, auto in, auto out) {
        for (Index i = 0; i < in.cols; ++i) out(0, i) = map.above_zero(columns[i], in(0, i));
      }))};
    }
    const auto read = [&](Selection selection, Block<T> out) {
      x.read(selection, out);
      map.apply(out, out);
    };
    return {Rows<T>(materialize(Rows<T>(x.rows(), x.cols(), read, x.widest())))};
  }

  LinearRows(const Mapped& x, const ColumnMap<T>& map, Index inputs)
      : map_(map), z_(x.rows, x.statistics), rest_(1 / double(std::min(rows(), inputs))) {
    // More axes would cost more than the rows themselves.
    const Index axes = std::min({inputs, rows() / 4, Index{1024}});
    if (x.rows.is_sparse() || axes == 0 || x.statistics.total_variance() == 0) return;
    axes_ = principal_axes(x.rows, x.statistics, axes);
    // Floor the eigenvalues: a small one is inaccurate, and a long step along it would disturb the
    // others.
    const double min_eigenvalue = 1e-5 * axes_.values[0];
    for (double& value : axes_.values) value = std::max(value, min_eigenvalue) / z_.to_variance();
    rest_ = axes_.values.back();
  }

  ColumnMap<T> map_;
  CentredRows<T> z_;
  T constant_ = 1 / std::sqrt(T(z_.rows()));
  EigenPairs<T> axes_;  // of Z'Z
  double rest_;         // approximates its remaining eigenvalues
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
