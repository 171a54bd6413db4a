#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "layerwise/kernels/neighbours/bounded_search.hpp"
#include "layerwise/kernels/neighbours/k_means_start.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Lloyd's algorithm, for one or more runs on the same rows, which are sparse or in memory. The
// runs' centres are consecutive columns of one block, so that one product serves them all.
template <Real T>
class Lloyd {
  using V = Pack<T>;

 public:
  Lloyd(const Rows<T>& x, const std::vector<Range>& runs, Block<T> centres)
      : x_(x),
        runs_(runs),
        centres_(centres),
        lengths_(squared_lengths(x)),
        squares_(1, centres.cols),
        nearest_(Index(runs.size()), x.rows()),
        assignments_(Index(runs.size()), x.rows(), unassigned),
        sums_(centres.cols, x.cols(), 0),
        counts_(centres.cols),
        changes_(centres.cols) {
    if (x.is_sparse()) return;
    Buffer<T> unused;
    dense_ = x.block(Range{0, x.rows()}, unused);
    if (runs.size() == 1 && BoundedSearch<T>::suits(dense_, centres.cols)) {
      bounded_.emplace(dense_, &lengths_(0, 0), centres.cols);
    }
  }

  void iterate(Index max_iterations) {
    for (Index done = 0; done < max_iterations; ++done) {
      find_nearest();
      if (!reassign()) break;
      move_to_means();
      for (const Range run : runs_) reseed_empty_clusters(run);
    }
  }

 private:
  static constexpr T unassigned = -1;

  void find_nearest() {
    sum_columns<T>({0, centres_.rows}, {0, centres_.cols}, squares_.view(),
                   [all = centres_](Cells<T> at) { return at(all) * at(all); });
    if (bounded_) return bounded_->find(centres_, &squares_(0, 0), &nearest_(0, 0));
    const auto share = [&](Range local_range) {
      Buffer<T> by_centre;
      Buffer<T> scratch;
      for_each_chunk(local_range, rows_per_batch, [&](Range rows) {
        products_by_centre<T>(x_, rows, centres_, by_centre.resize(centres_.cols, rows.size()),
                              scratch);
        choose(rows, by_centre.view());
      });
    };
    parallel_ranges(x_.rows(), double(centres_.cols) * (row_cost(x_) + pass_cost), share,
                    Cells<T>::width);
  }

  void choose(Range rows, Block<const T> products) {
    const auto to = nearest_.view().col_range(rows);
    for_cells(to, [=, this, squares = &squares_(0, 0)](Cells<T> at) {
      const Range run = runs_[at.row];
      V minimum(std::numeric_limits<T>::infinity());
      V assignment(0);
      V centre_index(0);
      for (Index k = run.begin; k < run.end; ++k, centre_index += T{1}) {
        const V distance = squares[k] - T{2} * at.load(products.row(k));
        assignment = math::select(distance < minimum, centre_index, assignment);
        minimum = xsimd::min(distance, minimum);
      }
      at.store(to, assignment);
      const V lengths = at.load(&lengths_(0, rows.begin));
      if (xsimd::any(minimum + lengths < lengths * cancellation_threshold<T>))
        choose_exactly(at, rows, products);
    });
  }

  [[gnu::noinline]] void choose_exactly(Cells<T> at, Range rows, Block<const T> products) {
    const Range run = runs_[at.row];
    std::vector<Index> near;
    for (Index i = at.col; i < at.col + at.count && !x_.is_sparse(); ++i) {
      const Index r = rows.begin + i;
      const T limit = lengths_(0, r) * (2 * cancellation_threshold<T> - 1);
      near.clear();
      for (Index k = run.begin; k < run.end; ++k) {
        if (squares_(0, k) - 2 * products(k, i) < limit) near.push_back(k);
      }
      if (near.size() < 2) continue;
      T minimum = std::numeric_limits<T>::infinity();
      for (const Index k : near) {
        const T distance = exact_squared_distance<T>(dense_.row(r), centres_, k);
        if (distance < minimum) nearest_(at.row, r) = T(k - run.begin);
        minimum = std::min(minimum, distance);
      }
    }
  }

  void add_row(Index r, Index sign, Index centre) {
    counts_[centre] += sign;
    ++changes_[centre];
    double* sum = &sums_(centre, 0);
    const auto weight = static_cast<double>(sign);
    if (x_.is_sparse()) {
      const auto row = x_.sparse().row(r);
      for (Index i = 0; i < row.size; ++i) sum[row.columns[i]] += weight * row.values[i];
      return;
    }
    const T* row = dense_.row(r);
#pragma omp simd
    for (Index c = 0; c < dense_.cols; ++c) sum[c] += weight * row[c];
  }

  // Updates the cluster sums for the rows whose assignment changed. Returns whether any did.
  bool reassign() {
    std::fill(changes_.begin(), changes_.end(), 0);
    // Each thread updates a range of the centres.
    const auto reassign_rows = [&](Index run, Range rows, Range local_range) {
      auto changed = mask_of<T>([&](Index i) {
        const Cells<T> at{run, rows.begin + i, std::clamp<Index>(rows.size() - i, 0, V::size)};
        return at(assignments_.view()) != at(nearest_.view());
      });
      for (; changed != 0; changed &= changed - 1) {
        const Index r = rows.begin + std::countr_zero(changed);
        for (const auto& [centre_index, sign] :
             {std::pair{assignments_(run, r), -1}, {nearest_(run, r), 1}}) {
          const Index k = runs_[run].begin + Index(centre_index);
          if (centre_index != unassigned && k >= local_range.begin && k < local_range.end)
            add_row(r, sign, k);
        }
      }
    };
    const double cost = pass_cost * double(x_.rows() * assignments_.rows()) * row_cost(x_);
    parallel_ranges(
        centres_.cols, cost / double(centres_.cols),
        [&](Range local_range) {
          for_each_chunk({0, x_.rows()}, mask_size, [&](Range rows) {
            for (Index run = 0; run < assignments_.rows(); ++run) {
              if (runs_[run].begin < local_range.end && runs_[run].end > local_range.begin)
                reassign_rows(run, rows, local_range);
            }
          });
        },
        8);
    assignments_ = nearest_;
    return *std::max_element(changes_.begin(), changes_.end()) > 0;
  }

  void move_to_means() {
    parallel_ranges(centres_.rows, pass_cost * double(centres_.cols), [&](Range local_range) {
      for_each_chunk(local_range, 64, [&](Range cols) {
        for (Index k = 0; k < centres_.cols; ++k) {
          if (counts_[k] == 0 || changes_[k] == 0) continue;
          const double share = 1 / double(counts_[k]);
          for (Index c = cols.begin; c < cols.end; ++c) centres_(c, k) = T(sums_(k, c) * share);
        }
      });
    });
  }

  // Moves each empty cluster's centre to the row farthest from any centre.
  void reseed_empty_clusters(Range run) {
    std::optional<NearestDistances<T>> distances;
    for (Index k = run.begin; k < run.end; ++k) {
      if (counts_[k] > 0) continue;
      if (!distances) distances.emplace(x_).add_centres(centres_.col_range(run));
      const auto values = distances->values();
      const Index farthest = std::max_element(values.begin(), values.end()) - values.begin();
      if (values[farthest] <= 0) return;
      rows_to_centres(x_, Range{farthest, farthest + 1}, centres_.col_range({k, k + 1}));
      distances->add_centres(centres_.col_range({k, k + 1}));
    }
  }

  const Rows<T>& x_;
  Block<const T> dense_;  // the same rows, unless they are sparse
  const std::vector<Range>& runs_;
  Block<T> centres_;
  Buffer<T> lengths_;
  Buffer<T> squares_;
  // One row per run. Centre indices are stored as T, to share SIMD lanes with the distances.
  Buffer<T> nearest_;
  Buffer<T> assignments_;
  Buffer<double> sums_;  // one row per centre
  std::vector<Index> counts_;
  std::vector<Index> changes_;  // membership changes since the centres last moved
  std::optional<BoundedSearch<T>> bounded_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
