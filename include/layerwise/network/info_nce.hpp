#pragma once

#include <span>

#include "layerwise/backend/backend.hpp"
#include "layerwise/kernels/linalg/product.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Writes `row` normalised to unit length, and returns the scale factor. A row of zeros is
// unchanged.
template <Real T>
T to_unit_length(Block<const T> row, Block<T> unit) {
  const double square =
      sum_cells<T>({0, 1}, {0, row.cols}, [=](Cells<T> at) { return at(row) * at(row); });
  const auto factor = T(1 / std::sqrt(square + 1e-12));
  for_cells(unit, [=](Cells<T> at) { at.store(unit, at(row) * factor); });
  return factor;
}

// The InfoNCE loss (van den Oord et al. 2018): the cross-entropy of identifying each view's partner
// in the batch by cosine similarity. Views 2i and 2i + 1 are partners. Other views of the same
// group are excluded from the negatives.
template <Real T>
class InfoNce {
  using V = Pack<T>;

 public:
  InfoNce(Index max_views, Index width, double temperature)
      : inverse_temperature_(T(1 / temperature)),
        units_(max_views, width),
        factors_(max_views),
        slopes_(max_views, max_views) {}

  // Returns half the sum of the views' losses, that is, a sum over pairs.
  double loss(Backend<T>& backend, Block<const T> codes, std::span<const T> groups) {
    const Index views = codes.rows;
    const auto units = units_.top(views);
    backend.map_rows(views, [&](Range rows) {
      for (Index r = rows.begin; r < rows.end; ++r) {
        factors_[r] = to_unit_length(codes.row_range({r, r + 1}), units.row_range({r, r + 1}));
      }
    });
    const auto scores = slopes_.top(views).col_range({0, views});
    return backend.map(views, views, Partition::rows, [&](const Worker&, Range rows, Range) {
      multiply(scores.row_range(rows), units.row_range(rows), transposed(units),
               {.scale = inverse_temperature_});
      double sum = 0;
      for (Index r = rows.begin; r < rows.end; ++r)
        sum += to_slopes(scores.row_range({r, r + 1}), r ^ 1, groups.data());
      return sum / 2;
    });
  }

  // After `loss`, writes its gradient with respect to the codes.
  void gradient(Backend<T>& backend, Block<T> out) {
    const auto slopes = slopes_.top(out.rows).col_range({0, out.rows});
    const auto units = units_.top(out.rows);
    backend.map_rows(out.rows, [&](Range rows) {
      multiply(out.row_range(rows), slopes.row_range(rows), units,
               {.scale = inverse_temperature_ / 2});
      multiply(out.row_range(rows), transposed(slopes.col_range(rows)), units,
               {.scale = inverse_temperature_ / 2, .keep = 1});
      for (Index r = rows.begin; r < rows.end; ++r) {
        const auto along = T(
            sum_cells<T>({r, r + 1}, {0, out.cols}, [=](auto at) { return at(out) * at(units); }));
        for_cells<T>({r, r + 1}, {0, out.cols}, [=, factor = factors_[r]](Cells<T> at) {
          at.store(out, (at(out) - at(units) * along) * factor);
        });
      }
    });
  }

 private:
  // Replaces one view's logits by the gradient of its loss, and returns that loss.
  static double to_slopes(Block<T> scores, Index partner, const T* groups) {
    const T positive_score = scores(0, partner);
    const V group(groups[partner]);
    T max_score = positive_score;
    for (Index c = 0; c < scores.cols; ++c) {
      max_score =
          groups[c] != groups[partner] && scores(0, c) > max_score ? scores(0, c) : max_score;
    }
    const T own = std::exp(positive_score - max_score);
    const double others = sum_cells<T>({0, 1}, {0, scores.cols}, [=](Cells<T> at) {
      const V weight =
          math::select(at.load(groups) == group, V(0), math::exp(at(scores) - max_score));
      at.store(scores, weight);
      return weight;
    });
    const double total = own + others;
    for_cells(scores, [=, share = T(1 / total)](auto at) { at.store(scores, at(scores) * share); });
    scores(0, partner) = T(-others / total);
    return std::log(total) + max_score - positive_score;
  }

  T inverse_temperature_;
  Buffer<T> units_;
  std::vector<T> factors_;
  Buffer<T> slopes_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
