#pragma once

#include <cmath>
#include <numeric>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/neighbours/equal_rows.hpp"
#include "layerwise/kernels/neighbours/k_means.hpp"
#include "layerwise/kernels/neighbours/tiles.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct NeighbourOptions {
  /// The search is exact for up to five times this many rows. Beyond that it uses an inverted file
  /// index, and compares each query with about this many rows: more for over 24 neighbours or over
  /// 40,000 rows.
  Index candidates = 1700;
  bool exact = false;  // force brute-force search at any size
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.option("candidates", candidates, at_least(1).at_most(1e9));
    fields.option("exact", exact);
    fields.option("seed", seed);
  }
};

/// Search results of shape (queries, count), nearest first. Ties go to the lower row index.
template <Real T>
struct Neighbours {
  Matrix<Index> rows;
  Matrix<T> distances;  // Euclidean; exactly 0 for a duplicate
};

/// A k-nearest-neighbour index over a dense copy of finite rows. Building is deterministic, and a
/// query's result is independent of the other queries and the thread count.
///
/// Values over 1e14 times the typical magnitude are clamped.
template <Real T>
class NeighbourIndex {
  using Tiles = std::vector<detail::RowTile<T>>;
  using Lists = detail::TopKBuffers<T>;
  using Scratch = detail::RowTile<T>::Scratch;

 public:
  NeighbourIndex() = default;

  explicit NeighbourIndex(const Rows<T>& x, const NeighbourOptions& options = {})
      : options_(checked_options("neighbours", options)), rows_(x.rows()), cols_(x.cols()) {
    if (rows_ < 1 || rows_ > std::numeric_limits<std::int32_t>::max()) {
      throw InvalidInput("neighbours: there are ", rows_, " rows; allowed: 1 to 2147483647");
    }
    const auto statistics = detail::compute_inlier_statistics(x);
    const double largest = std::max(-statistics.lowest(), statistics.highest());
    if (largest >= std::numeric_limits<T>::min()) scale_ = std::ldexp(T{1}, -std::ilogb(largest));
    const auto indexed = scaled(x);
    if (options.exact || rows_ <= 5 * options.candidates) {
      tiles_ = tiles_of(block_of(indexed));
    } else {
      group_into_cells(block_of(indexed));
    }
  }

  Index rows() const { return rows_; }
  bool is_exact() const { return centres_.empty(); }

  /// Returns the `count` indexed rows nearest to each of `queries`. Throws InvalidInput if the
  /// widths differ, or `count` is outside [1, rows()].
  Neighbours<T> nearest(const Rows<T>& queries, Index count) const {
    if (queries.cols() != cols_) {
      throw InvalidInput("neighbours: the queries have ", queries.cols(),
                         " columns, but the indexed rows have ", cols_);
    }
    check_count(count, rows_);
    const auto all = scaled(queries);
    const Index distinct = is_exact() ? count : std::min(count, equal_.sets());
    auto found = search(block_of(all), distinct, tiles_, probes_for(distinct));
    if (!is_exact() && equal_.sets() < rows_) found = expand_duplicates(found, count);
    for (T& distance : found.distances) distance = std::sqrt(distance) / scale_;
    return found;
  }

  /// As `nearest`, where `indexed` are this index's own rows: each row is excluded from its own
  /// result.
  Neighbours<T> nearest_others(const Rows<T>& indexed, Index count) const {
    check_count(count, rows_ - 1);
    const auto found = nearest(indexed, count + 1);
    Neighbours<T> others{empty_matrix<Index>(indexed.rows(), count),
                         empty_matrix<T>(indexed.rows(), count)};
    for (Index r = 0; r < indexed.rows(); ++r) {
      for (Index to = 0, from = 0; to < count; ++to, ++from) {
        if (found.rows(r, from) == r) ++from;
        others.rows(r, to) = found.rows(r, from);
        others.distances(r, to) = found.distances(r, from);
      }
    }
    return others;
  }

 private:
  static void check_count(Index count, Index max_count) {
    if (count >= 1 && count <= max_count) return;
    throw InvalidInput("neighbours: count is ", count, "; allowed: 1 to ", max_count);
  }

  static std::vector<Index> make_indices(Index count) {
    std::vector<Index> numbers(count);
    std::ranges::iota(numbers, Index{0});
    return numbers;
  }

  // Scales by a power of two, which is exact, so that squares do not underflow. Outliers are
  // clamped so that they do not overflow.
  Matrix<T> scaled(const Rows<T>& x) const {
    auto result = materialize(x);
    for_cells(block_of(result), [to = block_of(result), by = scale_](auto at) {
      const Pack<T> limit(std::ldexp(T{1}, std::numeric_limits<T>::max_exponent / 2 - 16));
      at.store(to, math::clamp(at(to) * by, -limit, limit));
    });
    return result;
  }

  static void add_tiles(Tiles& tiles, Block<const T> x, std::span<const Index> numbers) {
    const Index size = std::ssize(numbers);
    if (size == 0) return;
    const Index even =
        detail::divide_up(size, detail::divide_up(size, detail::RowTile<T>::max_rows));
    detail::for_each_chunk({0, size}, detail::round_up(even, 16), [&](Range chunk) {
      tiles.emplace_back(x, numbers.subspan(chunk.begin, chunk.size()));
    });
  }

  static Tiles tiles_of(Block<const T> x) {
    Tiles tiles;
    add_tiles(tiles, x, make_indices(x.rows));
    return tiles;
  }

  // Builds the inverted lists. They hold only distinct rows, since duplicates would use up a
  // query's candidates. The centroids come from a few k-means iterations on a sample.
  void group_into_cells(Block<const T> x) {
    constexpr Index rounds = 4;
    equal_ = detail::EqualRows(x);
    const auto firsts = equal_.firsts();
    set_of_.resize(rows_);
    for (Index set = 0; set < equal_.sets(); ++set) set_of_[firsts[set]] = set;
    const auto cells = static_cast<Index>(1.25 * std::sqrt(double(equal_.sets())));
    const Random random(options_.seed);
    const auto sample = detail::random_rows(detail::subset(Rows<T>(x), firsts), 32 * cells, random);
    const auto centres = detail::Centres<T>(sample, {{0, cells}}, rounds, random.fork(0),
                                            detail::KMeansStart::random)
                             .positions();
    const auto nearest_centre = search(x, 1, tiles_of(block_of(centres)), 0).rows;
    std::vector<std::vector<Index>> members(cells);
    for (const Index r : firsts) members[nearest_centre(r, 0)].push_back(r);
    std::vector<Index> cell_of_tile;
    for (Index cell = 0; cell < cells; ++cell) {
      add_tiles(tiles_, x, members[cell]);
      cell_of_tile.resize(tiles_.size(), cell);
    }
    Buffer<T> scratch;
    centres_ = tiles_of(Rows<T>(block_of(centres)).block(Selection(cell_of_tile), scratch));
  }

  // Expands each distinct row in `found` to its duplicates, up to `count` rows per query.
  Neighbours<T> expand_duplicates(const Neighbours<T>& found, Index count) const {
    const auto firsts = block_of(found.rows);
    Neighbours<T> all{empty_matrix<Index>(firsts.rows, count), empty_matrix<T>(firsts.rows, count)};
    detail::parallel_ranges(firsts.rows, detail::pass_cost * double(count), [&](Range local_range) {
      Lists lists(local_range.size(), count);
      for (Index q = local_range.begin; q < local_range.end; ++q) {
        for (Index i = 0; i < firsts.cols; ++i) {
          for (const Index r : equal_.set(set_of_[firsts(q, i)])) {
            if (!lists.offer(q - local_range.begin, {std::uint32_t(r), found.distances(q, i)}))
              break;
          }
        }
      }
      write(lists, local_range, all);
    });
    return all;
  }

  static void write(const Lists& lists, Range queries, Neighbours<T>& found) {
    for (Index q = queries.begin; q < queries.end; ++q) {
      Index i = 0;
      for (const auto& entry : lists.of(q - queries.begin)) {
        found.rows(q, i) = entry.row;
        found.distances(q, i++) = entry.distance;
      }
    }
  }

  // Returns the number of tiles that a query probes, or 0 for all. Even the smallest tiles must
  // total `count` rows.
  Index probes_for(Index count) const {
    if (is_exact()) return 0;
    const double candidates =
        double(options_.candidates) *
        std::sqrt(std::max(1.0, double(count) / 25) * std::max(1.0, double(rows_) / 40'000));
    std::vector<Index> sizes;
    for (const auto& tile : tiles_) sizes.push_back(tile.size());
    std::sort(sizes.begin(), sizes.end());
    std::partial_sum(sizes.begin(), sizes.end(), sizes.begin());
    const Index min_probes =
        std::lower_bound(sizes.begin(), sizes.end(), count) - sizes.begin() + 1;
    const auto default_probes =
        static_cast<Index>(std::ceil(candidates * double(sizes.size()) / double(sizes.back())));
    return std::min<Index>(std::max(min_probes, default_probes), std::ssize(sizes));
  }

  static Lists search_all(Block<const T> queries, Index count, const Tiles& tiles,
                          Scratch& scratch) {
    Lists lists(queries.rows, count);
    const auto all = make_indices(queries.rows);
    for (const auto& tile : tiles) tile.search(queries, all, lists, scratch);
    return lists;
  }

  Lists search_cells(Block<const T> queries, Index count, Index probes, Scratch& scratch) const {
    const auto cells = search_all(queries, probes, centres_, scratch);
    Lists lists(queries.rows, count);
    // Probing the nearest cell first prunes nearly all rows of the others.
    for (const Range ranks : {Range{0, 1}, Range{1, probes}}) {
      std::vector<std::vector<Index>> queries_by_tile(tiles_.size());
      for (Index q = 0; q < queries.rows; ++q) {
        for (Index i = ranks.begin; i < ranks.end; ++i)
          queries_by_tile[cells.of(q)[i].row].push_back(q);
      }
      for (std::size_t t = 0; t < tiles_.size(); ++t)
        tiles_[t].search(queries, queries_by_tile[t], lists, scratch);
    }
    return lists;
  }

  // Returns squared distances.
  Neighbours<T> search(Block<const T> queries, Index count, const Tiles& tiles,
                       Index probes) const {
    Neighbours<T> found{empty_matrix<Index>(queries.rows, count),
                        empty_matrix<T>(queries.rows, count)};
    const Index visited = probes > 0 ? probes : std::ssize(tiles);
    const double cost =
        double(visited) * double(tiles[0].size()) * (double(cols_) + detail::pass_cost);
    detail::parallel_ranges(queries.rows, cost, [&](Range local_range) {
      Scratch scratch;
      detail::for_each_chunk(
          local_range, probes > 0 ? 16 * std::ssize(tiles) : 768, [&](Range chunk) {
            const auto query_block = queries.row_range(chunk);
            const auto lists = probes > 0 ? search_cells(query_block, count, probes, scratch)
                                          : search_all(query_block, count, tiles, scratch);
            write(lists, chunk, found);
          });
    });
    return found;
  }

  NeighbourOptions options_;
  Index rows_ = 0;
  Index cols_ = 0;
  T scale_ = 1;
  Tiles tiles_;
  Tiles centres_;  // one centroid per tile, if the search is approximate
  detail::EqualRows equal_;
  std::vector<Index> set_of_;  // duplicate set of each first occurrence
};

/// Returns the `count` nearest other rows of each row of `x`. Throws InvalidInput unless 1 <= count
/// < x.rows().
template <Real T>
Neighbours<T> nearest_neighbours(const Rows<T>& x, Index count,
                                 const NeighbourOptions& options = {}) {
  return NeighbourIndex<T>(x, options).nearest_others(x, count);
}

}  // namespace layerwise::inline LAYERWISE_ABI
