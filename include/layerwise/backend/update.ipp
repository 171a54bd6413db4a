#pragma once

#include <cmath>

#include "layerwise/backend/update.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <Real T>
bool Update<T>::start_submission(Array parameter) const {
  parameter.state->has_gradient = true;
  return parameter.trains();
}

template <Real T>
void Update<T>::product(Array parameter, ConstBlock<T> left, ConstBlock<T> right, double decay,
                        Index groups) const {
  if (!updates_in_place(parameter)) {
    return for_each_tile(parameter, left, right, groups,
                         [&](const Worker&, Range rows, Range cols, Block<const T> tile) {
                           apply_tile({parameter, rows, cols, tile, 1, T(decay)});
                         });
  }
  start_submission(parameter);
  const Blend blend{.scale = -settings_.rate / double(step_.rows()),
                    .keep = get_keep_factor(parameter) - settings_.rate * decay};
  backend().run_tasks([&](const Worker& worker) {
    detail::Backend<T>::for_each_group(worker, right.cols, groups, [&](Range cols) {
      backend().gemm_in_task(worker, parameter.values.col_range(cols), transposed(left),
                             right.col_range(cols), blend);
    });
  });
}

template <Real T>
void Update<T>::product(Array parameter, ConstBlock<T> left, ConstBlock<T> right,
                        ConstBlock<T> decays) const {
  if (!updates_in_place(parameter)) {
    return product(parameter, left, right, [=](Cells<T> at, V gradient, V weight) {
      return gradient + weight * at.column(decays);
    });
  }
  start_submission(parameter);
  const auto weights = parameter.values;
  const auto shrink = [=, keep = T(get_keep_factor(parameter)),
                       rate = T(settings_.rate)](Cells<T> at) {
    at.store(weights, at(weights) * (V(keep) - at.column(decays) * rate));
  };
  backend().map(weights.rows, weights.cols, detail::Partition::columns,
                [&](const Worker& worker, Range all_rows, Range cols) {
                  // Blocked by rows, so that the product finds the weights in cache.
                  detail::for_each_chunk(all_rows, 264, [&](Range rows) {
                    for_cells<T>(rows, cols, shrink);
                    backend().gemm_in_task(
                        worker, weights.row_range(rows).col_range(cols),
                        transposed(left.col_range(rows)), right.col_range(cols),
                        {.scale = -settings_.rate / double(step_.rows()), .keep = 1});
                  });
                  return 0.0;
                });
}

template <Real T>
void Update<T>::for_each_tile(Array parameter, Block<const T> left, Block<const T> right,
                              Index groups, TileTask task) const {
  if (!start_submission(parameter)) return;
  backend().run_tasks([&](const Worker& worker) {
    detail::Backend<T>::for_each_group(worker, right.cols, groups, [&](Range local_cols) {
      backend().gemm_by_tile(
          worker, parameter.values.col_range(local_cols), transposed(left),
          right.col_range(local_cols), 1 / double(step_.rows()),
          [&](Range rows, Range cols, Block<const T> tile) {
            task(worker, rows, {local_cols.begin + cols.begin, local_cols.begin + cols.end}, tile);
          });
    });
  });
}

template <Real T>
void Update<T>::submit_row(Array parameter, Index groups,
                           FunctionRef<void(Range, Block<T>)> write_sums) const {
  if (!start_submission(parameter)) return;
  backend().invalidate(parameter.values);
  backend().run_tasks([&](const Worker& worker) {
    const auto sums = backend().get_scratch(worker, 1, parameter.values.cols);
    detail::Backend<T>::for_each_group(worker, sums.cols, groups, [&](Range cols) {
      write_sums(cols, sums);
      apply_tile({parameter, {0, 1}, cols, sums.col_range(cols), 1 / T(step_.rows())});
    });
  });
}

template <Real T>
void Update<T>::sum(Array parameter, ConstBlock<T> deltas) const {
  sum(parameter, deltas.rows, [=](Cells<T> at) { return at(deltas); });
}

template <Real T>
void Update<T>::reduce(Array parameter, std::span<const Block<const T>> terms, double decay) const {
  if (terms.empty() || !start_submission(parameter)) return;
  const auto values = parameter.values;
  backend().invalidate(values);
  const auto partition = values.rows > 1 ? detail::Partition::rows : detail::Partition::columns;
  backend().map(
      values.rows, values.cols, partition, [&](const Worker& worker, Range rows, Range cols) {
        detail::for_each_chunk(rows, detail::divide_up(2048, cols.size()), [&](Range chunk) {
          Block<const T> total = terms[0].row_range(chunk).col_range(cols);
          if (terms.size() > 1) {
            const auto scratch = backend().get_scratch(worker, chunk.size(), cols.size());
            detail::Backend<T>::reduce(terms, chunk, cols, scratch);
            total = scratch;
          }
          apply_tile({parameter, chunk, cols, total, 1 / T(step_.rows()), T(decay)});
        });
        return 0.0;
      });
}

template <Real T>
void Update<T>::apply_tile(const Tile& tile) const {
  if (!tile.parameter.is_deferred()) return apply_rule(tile, T(get_keep_factor(tile.parameter)));
  const auto total = tile.parameter.gradient().row_range(tile.rows).col_range(tile.cols);
  const auto share = T(step_.part().share);
  for_cells(
      total,
      [total, gradient = tile.gradient, scale = tile.scale * share, decay = tile.decay * share,
       weights = tile.parameter.values.row_range(tile.rows).col_range(tile.cols)](Cells<T> at) {
        at.store(total, at(total) + at(gradient) * scale + at(weights) * decay);
      });
}

template <Real T>
void Update<T>::apply_deferred(std::span<const Array> arrays) const {
  if (settings_.only_records) return;
  double squared_norm = 0;
  for (const Array& array : arrays) {
    if (!array.is_deferred()) continue;
    if (const auto* communicator = step_.part().communicator)
      communicator->sum(array.state->gradient);
    if (!settings_.max_gradient_norm) continue;
    const auto gradient = array.gradient();
    squared_norm += backend().map(
        gradient.rows, gradient.cols, detail::Partition::rows,
        [=](const Worker&, Range rows, Range cols) {
          return sum_cells<T>(rows, cols, [=](Cells<T> at) { return at(gradient) * at(gradient); });
        });
  }
  const double norm = std::sqrt(squared_norm);
  const double max_norm = settings_.max_gradient_norm.value_or(HUGE_VAL);
  const auto scale = T(norm > max_norm ? max_norm / norm : 1);
  for (const Array& array : arrays) {
    if (!array.is_deferred()) continue;
    backend().invalidate(array.values);
    backend().map_rows(array.values.rows, [&](Range rows) {
      const auto gradient = array.gradient().row_range(rows);
      apply_rule({array, rows, {0, gradient.cols}, gradient, scale}, T(get_keep_factor(array)));
      detail::fill(gradient, 0);
    });
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI
