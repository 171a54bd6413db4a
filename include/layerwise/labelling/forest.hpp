#pragma once

#include "layerwise/core/fields.hpp"
#include "layerwise/kernels/stats/non_zeros.hpp"
#include "layerwise/labelling/decision_tree.hpp"
#include "layerwise/labelling/encoded_rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

struct ForestOptions {
  Index tree_count = 1;
  Index threshold_trials = 1;
  Index min_leaf_size = 1;
  double row_share = 1;       // of the examples, for each tree
  double screened_share = 0;  // of the draws of a column, for columns that are informative alone
};

// Extremely randomised trees on the input's own columns. Its scores are the mean class frequencies
// of a row's leaves.
class Forest {
 public:
  Forest() = default;

  Forest(const ForestOptions& options, const Rows<float>& x, std::span<const Index> classes)
      : columns_(select_columns(x)) {
    index_columns(x.cols());
    const Index column_count = std::ssize(columns_);
    Buffer<float> transposed_rows(column_count, x.rows());
    Buffer<float> rows;
    for_each_chunk({0, x.rows()}, 256, [&](Range chunk) {
      gather_columns(x, chunk, rows);
      copy_transposed(std::as_const(rows).view(), transposed_rows.view().col_range(chunk));
    });
    TreeBuilder builder(transposed_rows.view(), classes);
    const auto sample_rows = [&](double share, Index seed) {
      const auto count = std::min(Index(std::ceil(share * double(x.rows()))), max_tree_rows);
      return sample_row_indices(x.rows(), count, Random(seed));
    };
    if (options.screened_share > 0) {
      builder.weight_columns(builder.score_columns(sample_rows(1, 0)), options.screened_share);
    }
    const TreeOptions tree_options{std::lround(std::sqrt(double(column_count))),
                                   options.threshold_trials, options.min_leaf_size};
    for (Index tree = 0; tree < options.tree_count && !is_full(); ++tree) {
      roots_.push_back(
          builder.grow_tree(sample_rows(options.row_share, tree), tree_options, trees_));
    }
  }

  void score(const Rows<float>& x, Range rows, Block<float> out) const {
    Buffer<float> values;
    fill(out, 0);
    const float tree_weight = 1 / float(roots_.size());
    // A chunk's values stay in the cache while all trees visit them.
    for_each_chunk(rows, std::max<Index>(32'768 / std::ssize(columns_), 16), [&](Range chunk) {
      gather_columns(x, chunk, values);
      for (const Index root : roots_) {
        for (Index r = 0; r < chunk.size(); ++r) {
          for (const auto& entry : trees_.find_leaf(root, &values(r, 0))) {
            out(chunk.begin - rows.begin + r, entry.class_index) += tree_weight * entry.frequency;
          }
        }
      }
    });
  }

  void describe(Fields& fields, Index input_count, Index class_count) {
    describe_list(fields, "columns", columns_, std::identity());
    describe_list(fields, "roots", roots_, std::identity());
    describe_list(fields, "node_columns", trees_.nodes, &TreeNodes::Node::column);
    describe_list(fields, "node_firsts", trees_.nodes, &TreeNodes::Node::first);
    describe_list(fields, "thresholds", trees_.nodes, &TreeNodes::Node::threshold);
    describe_list(fields, "leaf_classes", trees_.entries, &TreeNodes::LeafEntry::class_index);
    describe_list(fields, "leaf_frequencies", trees_.entries, &TreeNodes::LeafEntry::frequency);
    if (!fields.loads()) return;
    check_indices(input_count, class_count);
    index_columns(input_count);
  }

 private:
  static constexpr Index max_tree_rows = 32'768;

  // Large trees are grown in smaller numbers, to bound the model's size and loading time.
  bool is_full() const {
    return trees_.nodes.size() >= (roots_.size() < 48 ? 1U << 19U : 1U << 17U);
  }

  void index_columns(Index input_count) {
    position_by_input_.assign(input_count, -1);
    for (std::size_t i = 0; i < columns_.size(); ++i) position_by_input_[columns_[i]] = int(i);
  }

  // Keeps the columns with the most non-zeros, in ascending order, if there are too many.
  static std::vector<Index> select_columns(const Rows<float>& x) {
    auto columns = list_indices({0, x.cols()});
    const Index max_count = x.is_sparse() ? std::clamp<Index>((1 << 26) / x.rows(), 256, 2048)
                                          : std::max<Index>(2048, (1 << 24) / x.rows());
    if (x.cols() <= max_count) return columns;
    const auto counts = non_zero_counts(x, {0, x.rows()});
    std::ranges::stable_sort(columns, std::greater(), [&](Index c) { return counts[c]; });
    columns.resize(max_count);
    while (columns.size() > 1 && counts[columns.back()] == 0) columns.pop_back();
    std::ranges::sort(columns);
    return columns;
  }

  void gather_columns(const Rows<float>& x, Range rows, Buffer<float>& out) const {
    fill(out.resize(rows.size(), std::ssize(columns_)), 0);
    Buffer<float> scratch;
    for (Index r = 0; r < rows.size(); ++r) {
      const auto row = stored_values(x, rows.begin + r, scratch);
      if (!x.is_sparse()) {
        for (Index c = 0; c < out.cols(); ++c) out(r, c) = row.values[columns_[c]];
        continue;
      }
      for (Index i = 0; i < row.size; ++i) {
        const int position = position_by_input_[row.columns[i]];
        if (position >= 0) out(r, position) = row.values[i];
      }
    }
  }

  // Lists one member of every item as a tensor, after its length.
  template <class Item, class Member>
  static void describe_list(Fields& fields, std::string_view name, std::vector<Item>& items,
                            Member member) {
    using Value = std::remove_reference_t<std::invoke_result_t<Member, Item&>>;
    using Stored = std::conditional_t<std::integral<Value>, Index, Value>;
    Index count = std::ssize(items);
    fields.learned(text(name, "_count"), count, at_least(1).at_most(1e9));
    auto tensor = filled_vector<Stored>(std::ssize(items), 0);
    std::ranges::transform(items, tensor.data(), member);
    fields.state(name, tensor, {count});
    if (!fields.loads()) return;
    items.resize(count);
    for (Index i = 0; i < count; ++i) std::invoke(member, items[i]) = Value(tensor(i));
  }

  void check_indices(Index input_count, Index class_count) const {
    const auto check_range = [](std::string_view name, Index index, Index begin, Index end) {
      if (index >= begin && index < end) return;
      throw InvalidInput("a forest's ", name, " index ", index, " is outside [", begin, ", ", end,
                         ")");
    };
    const Index node_count = std::ssize(trees_.nodes);
    for (const Index column : columns_) check_range("input", column, 0, input_count);
    for (const Index root : roots_) check_range("root", root, 0, node_count);
    for (const auto& entry : trees_.entries)
      check_range("class", entry.class_index, 0, class_count);
    for (Index i = 0; i < node_count; ++i) {
      const auto& node = trees_.nodes[i];
      check_range("column", node.column, -class_count, std::ssize(columns_));
      node.column >= 0
          ? check_range("child", node.first, i + 1, node_count - 1)
          : check_range("leaf", node.first, 0, std::ssize(trees_.entries) + node.column + 1);
    }
  }

  std::vector<Index> columns_;          // of the input
  std::vector<int> position_by_input_;  // in `columns_`, or -1
  std::vector<Index> roots_;
  TreeNodes trees_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
