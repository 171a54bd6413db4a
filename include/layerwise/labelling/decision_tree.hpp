#pragma once

// Extremely randomised trees (Geurts, Ernst and Wehenkel 2006).

#include <algorithm>
#include <numeric>
#include <span>
#include <tuple>
#include <vector>

#include "layerwise/core/matrix.hpp"
#include "layerwise/core/random.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

struct TreeOptions {
  Index column_trials = 1;     // columns drawn at each node
  Index threshold_trials = 1;  // thresholds drawn for each of those columns
  Index min_leaf_size = 1;
};

// The nodes of any number of trees. A split sends a row to node `first` if its value in `column` is
// at most `threshold`, or else to `first + 1`. A leaf has a negative `column`, and owns `-column`
// entries from `first`.
struct TreeNodes {
  struct Node {
    std::int32_t column = 0;
    std::int32_t first = 0;
    float threshold = 0;
  };
  struct LeafEntry {
    std::int32_t class_index = 0;
    float frequency = 0;
  };

  std::vector<Node> nodes;
  std::vector<LeafEntry> entries;

  std::span<const LeafEntry> find_leaf(Index root, const float* row) const {
    const Node* node = &nodes[root];
    while (node->column >= 0)
      node = &nodes[node->first + Index(row[node->column] > node->threshold)];
    return std::span(entries).subspan(node->first, -node->column);
  }
};

// Grows trees by Gini impurity. A node's rows stay sorted by class, so the cost of a split does not
// depend on the number of classes.
class TreeBuilder {
 public:
  // `columns` has a row for each column of the data. Both it and `classes` must outlive the
  // builder.
  TreeBuilder(Block<const float> columns, std::span<const Index> classes)
      : columns_(columns), classes_(classes), column_slots_(columns.rows) {
    std::ranges::iota(column_slots_, Index{0});
  }

  // Returns, for each column, how far its best split of `rows` exceeds the best gain that as many
  // uninformative columns would reach, by the chi-squared bound of Laurent and Massart (2000).
  std::vector<double> score_columns(std::vector<Index> rows) {
    const Range range = set_rows(std::move(rows));
    find_class_runs(range);
    const double impurity = 1 - sum_of_squares_ / double(range.size() * range.size());
    const double tail =
        std::log(double(columns_.rows)) / std::max(double(run_ends_.size()) - 1, 1.0);
    const double chance_gain = impurity * (1 + 2 * std::sqrt(tail) + 2 * tail);
    std::vector<double> scores(columns_.rows);
    for (Index column = 0; column < columns_.rows; ++column) {
      Split split;
      try_column(column, range, {.threshold_trials = 16}, split);
      scores[column] = std::max(split.gain - chance_gain, 0.0);
    }
    return scores;
  }

  // Makes `share` of all draws of a column proportional to `scores`. The others stay uniform.
  void weight_columns(std::span<const double> scores, double share) {
    const double total = std::reduce(scores.begin(), scores.end());
    if (total <= 0) return;
    const auto slot_count = double(std::max<Index>(8 * columns_.rows, 256));
    column_slots_.clear();
    double cumulative = 0.5;
    for (Index column = 0; column < columns_.rows; ++column) {
      cumulative +=
          slot_count * ((1 - share) / double(columns_.rows) + share * scores[column] / total);
      column_slots_.resize(Index(cumulative), column);
    }
  }

  // Appends a tree on `rows` to `out`, and returns the index of its root.
  Index grow_tree(std::vector<Index> rows, const TreeOptions& options, TreeNodes& out) {
    const Index root = std::ssize(out.nodes);
    out.nodes.emplace_back();
    std::vector<std::pair<Index, Range>> pending{{root, set_rows(std::move(rows))}};
    while (!pending.empty()) {
      const auto [node, range] = pending.back();
      pending.pop_back();
      find_class_runs(range);
      const Split split = find_split(range, options);
      if (split.column < 0) {
        out.nodes[node] = add_leaf(range, out);
        continue;
      }
      const Index middle = partition_rows(range, split);
      const Index left = std::ssize(out.nodes);
      out.nodes[node] = {std::int32_t(split.column), std::int32_t(left), split.threshold};
      out.nodes.resize(left + 2);
      pending.push_back({left + 1, {middle, range.end}});
      pending.push_back({left, {range.begin, middle}});
    }
    return root;
  }

 private:
  struct Split {
    Index column = -1;
    float threshold = 0;
    double gain = 0;  // the decrease in Gini impurity, times the node's row count
  };

  Range set_rows(std::vector<Index> rows) {
    rows_ = std::move(rows);
    std::ranges::stable_sort(rows_, {}, [&](Index row) { return classes_[row]; });
    values_.resize(rows_.size());
    prefix_counts_.resize(rows_.size());
    right_rows_.resize(rows_.size());
    return {0, std::ssize(rows_)};
  }

  Index draw_index(Index bound) {
    return Index((random_.bits(draw_count_++) >> 32U) * bound >> 32U);
  }
  float draw_fraction() { return random_.uniform<float>(draw_count_++); }

  void find_class_runs(Range range) {
    run_ends_.clear();
    sum_of_squares_ = 0;
    for (Index i = range.begin, begin = range.begin; i < range.end; ++i) {
      if (i + 1 < range.end && classes_[rows_[i + 1]] == classes_[rows_[i]]) continue;
      run_ends_.push_back(i + 1 - range.begin);
      sum_of_squares_ += double((i + 1 - begin) * (i + 1 - begin));
      begin = i + 1;
    }
  }

  Split find_split(Range range, const TreeOptions& options) {
    Split best;
    if (run_ends_.size() == 1 || range.size() < 2 * options.min_leaf_size) return best;
    // A constant column does not count as a trial, but the draws are bounded.
    Index trials = 0;
    for (Index draw = 0; trials < options.column_trials && draw < 3 * options.column_trials + 16;
         ++draw) {
      const Index column = column_slots_[draw_index(std::ssize(column_slots_))];
      trials += Index(try_column(column, range, options, best));
      if (best.column >= 0 && std::ssize(run_ends_) == range.size()) break;  // all gains are equal
    }
    return best;
  }

  // Updates `best`. Returns false if the column is constant in `range`.
  bool try_column(Index column, Range range, const TreeOptions& options, Split& best) {
    const Index size = range.size();
    const float* source = columns_.row(column);
    float lowest = source[rows_[range.begin]];
    float highest = lowest;
#pragma omp simd reduction(min : lowest) reduction(max : highest)
    for (Index i = 0; i < size; ++i) {
      const float value = values_[i] = source[rows_[range.begin + i]];
      lowest = value < lowest ? value : lowest;
      highest = value > highest ? value : highest;
    }
    if (lowest == highest) return false;
    for (Index trial = 0; trial < options.threshold_trials; ++trial) {
      // Between two rows' values, a threshold ignores outliers. Between the extremes, it finds
      // tails.
      float low = values_[draw_index(size)];
      float high = values_[draw_index(size)];
      if (low == high || draw_index(3) == 0) std::tie(low, high) = std::pair(lowest, highest);
      const auto threshold = float(low + draw_fraction() * (double(high) - low));
      const double gain = compute_gain(threshold, size, options.min_leaf_size);
      if (gain > best.gain) best = {column, threshold, gain};
    }
    return true;
  }

  int count_left(Range range, float threshold) const {
    int count = 0;
#pragma omp simd reduction(+ : count)
    for (Index i = range.begin; i < range.end; ++i) count += int(values_[i] <= threshold);
    return count;
  }

  // Returns 0 only if a side has fewer than `min_leaf_size` rows.
  double compute_gain(float threshold, Index size, Index min_leaf_size) {
    Index left_size = 0;
    Index left_squares = 0;
    Index right_squares = 0;
    Index begin = 0;
    // A loop for each of many short runs would mispredict its end, so those use prefix sums.
    const bool has_short_runs = size < 32 * std::ssize(run_ends_);
    if (has_short_runs) {
      int sum = 0;
      for (Index i = 0; i < size; ++i) prefix_counts_[i] = sum += int(values_[i] <= threshold);
    }
    for (const Index end : run_ends_) {
      const Index count = has_short_runs ? prefix_counts_[end - 1] - left_size
                                         : count_left({begin, end}, threshold);
      left_size += count;
      left_squares += count * count;
      right_squares += (end - begin - count) * (end - begin - count);
      begin = end;
    }
    if (std::min(left_size, size - left_size) < min_leaf_size) return 0;
    return double(left_squares) / double(left_size) +
           double(right_squares) / double(size - left_size) - sum_of_squares_ / double(size) + 1e-9;
  }

  // A stable partition. Returns where the right side begins.
  Index partition_rows(Range range, const Split& split) {
    const float* source = columns_.row(split.column);
    Index left_end = range.begin;
    Index right_count = 0;
    for (Index i = range.begin; i < range.end; ++i) {
      const Index row = rows_[i];
      const bool is_left = source[row] <= split.threshold;
      rows_[left_end] = right_rows_[right_count] = row;
      left_end += Index(is_left);
      right_count += Index(!is_left);
    }
    std::copy_n(right_rows_.begin(), right_count, rows_.begin() + left_end);
    return left_end;
  }

  TreeNodes::Node add_leaf(Range range, TreeNodes& out) const {
    const TreeNodes::Node leaf{-std::int32_t(run_ends_.size()), std::int32_t(out.entries.size())};
    Index begin = 0;
    for (const Index end : run_ends_) {
      out.entries.push_back({std::int32_t(classes_[rows_[range.begin + begin]]),
                             float(end - begin) / float(range.size())});
      begin = end;
    }
    return leaf;
  }

  Block<const float> columns_;
  std::span<const Index> classes_;
  Random random_;
  Index draw_count_ = 0;
  std::vector<Index> column_slots_;  // each column, as often as its probability of being drawn
  std::vector<Index> rows_, right_rows_;
  std::vector<float> values_;       // of the current node, in one column
  std::vector<int> prefix_counts_;  // of those values that are at most a threshold
  std::vector<Index> run_ends_;     // of the current node's classes, from its first row
  double sum_of_squares_ = 0;       // of their row counts
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
