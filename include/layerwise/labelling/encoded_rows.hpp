#pragma once

#include <array>
#include <optional>
#include <span>
#include <unordered_map>

#include "layerwise/kernels/linalg/sparse_product.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/kernels/stats/hash.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

enum View : std::size_t { learned, plain };

// For each row, the indices and weights of its nearest graph nodes.
struct Links {
  Matrix<Index> nodes;
  Matrix<float> weights;
};

// The inputs of the base classifiers, for some rows.
struct EncodedRows {
  std::array<Matrix<float>, 2> views;  // by View
  std::array<Links, 2> links;          // to the plain graph, and to the whitened one
  Matrix<float> inlier_weights;        // one column; under 1 for a row out of distribution
  std::optional<Rows<float>> inputs;   // the caller's rows, which this does not own

  Index rows() const { return block_of(inlier_weights).rows; }

  // Returns `row_count` uninitialised rows with as many columns as this.
  EncodedRows allocate_like(Index row_count) const {
    EncodedRows result;
    for_each_pair(*this, result, [&]<class T>(const Matrix<T>& from, Matrix<T>& to) {
      to = empty_matrix<T>(row_count, block_of(from).cols);
    });
    return result;
  }

  void set_row(Index row, const EncodedRows& source, Index source_row) {
    for_each_pair(source, *this, [&](const auto& from, auto& to) {
      std::copy_n(block_of(from).row(source_row), block_of(from).cols, block_of(to).row(row));
    });
  }

  EncodedRows select_rows(const std::vector<Index>& indices) const {
    EncodedRows result = allocate_like(std::ssize(indices));
    for (Index r = 0; r < result.rows(); ++r) result.set_row(r, *this, indices[r]);
    if (inputs) result.inputs = subset(*inputs, indices);
    return result;
  }

 private:
  static void for_each_pair(const EncodedRows& from, EncodedRows& to, const auto& visit) {
    for (std::size_t i = 0; i < 2; ++i) {
      visit(from.views[i], to.views[i]);
      visit(from.links[i].nodes, to.links[i].nodes);
      visit(from.links[i].weights, to.links[i].weights);
    }
    visit(from.inlier_weights, to.inlier_weights);
  }
};

// Rows with their class indices, which are consecutive from 0.
struct Examples {
  EncodedRows encoded;
  std::vector<Index> classes;
  Index class_count = 0;

  Index rows() const { return std::ssize(classes); }

  Examples select_rows(const std::vector<Index>& indices) const {
    Examples result{encoded.select_rows(indices), {}, class_count};
    for (const Index row : indices) result.classes.push_back(classes[row]);
    return result;
  }

  std::vector<Index> count_class_sizes() const {
    std::vector<Index> sizes(class_count);
    for (const Index c : classes) ++sizes[c];
    return sizes;
  }
};

inline Vector<Index> hash_rows(const Rows<float>& x) {
  auto hashes = filled_vector<Index>(x.rows(), 0);
  parallel_ranges(x.rows(), pass_cost * row_cost(x), [&](Range local_range) {
    Buffer<float> scratch;
    for (Index r = local_range.begin; r < local_range.end; ++r) {
      const auto row = stored_values(x, r, scratch);
      Hash hash;
      if (row.columns != nullptr) hash.add(row.columns, row.size);
      hash.add(row.values, row.size);
      hashes(r) = Index(hash.value() >> 1U);
    }
  });
  return hashes;
}

// Encoded rows, looked up by the hashes of their inputs.
class EncodingCache {
 public:
  using Encoder = FunctionRef<EncodedRows(const Rows<float>&)>;

  EncodingCache() = default;

  EncodingCache(EncodedRows encoded, Vector<Index> hashes)
      : encoded_(std::move(encoded)), hashes_(std::move(hashes)) {
    encoded_.inputs.reset();
    index_hashes();
  }

  const EncodedRows& get_rows() const { return encoded_; }

  bool contains_all(const Vector<Index>& hashes) const {
    return std::ranges::all_of(hashes.storage(),
                               [&](Index hash) { return row_by_hash_.contains(hash); });
  }

  void describe(Fields& fields) {
    Index row_count = std::ssize(hashes_);
    fields.learned("rows", row_count, at_least(1));
    fields.state("hashes", hashes_, {row_count});
    const auto describe_matrix = [&](const std::string& name, auto& matrix) {
      Index width = block_of(matrix).cols;
      fields.learned(name + "_width", width, at_least(0));
      fields.state(name, matrix, {row_count, width});
    };
    for (std::size_t i = 0; i < encoded_.views.size(); ++i) {
      describe_matrix(text("view.", i), encoded_.views[i]);
      describe_matrix(text("nodes.", i), encoded_.links[i].nodes);
      describe_matrix(text("weights.", i), encoded_.links[i].weights);
    }
    describe_matrix("inlier_weights", encoded_.inlier_weights);
    if (fields.loads()) index_hashes();
  }

  // Calls `encode_misses` only on the rows of `x` that are not cached.
  EncodedRows encode(const Rows<float>& x, Encoder encode_misses) const {
    if (row_by_hash_.empty()) return encode_misses(x);
    EncodedRows result = encoded_.allocate_like(x.rows());
    result.inputs = x;
    const auto hashes = hash_rows(x);
    std::vector<Index> misses;
    for (Index r = 0; r < x.rows(); ++r) {
      const auto hit = row_by_hash_.find(hashes(r));
      hit != row_by_hash_.end() ? result.set_row(r, encoded_, hit->second) : misses.push_back(r);
    }
    if (misses.empty()) return result;
    const EncodedRows computed = encode_misses(subset(x, misses));
    for (Index i = 0; i < computed.rows(); ++i) result.set_row(misses[i], computed, i);
    return result;
  }

 private:
  void index_hashes() {
    for (Index r = 0; r < std::ssize(hashes_); ++r) row_by_hash_.emplace(hashes_(r), r);
  }

  EncodedRows encoded_;
  Vector<Index> hashes_;
  std::unordered_map<Index, Index> row_by_hash_;
};

inline Index find_argmax(Block<const float> x, Index row) {
  return std::max_element(x.row(row), x.row(row) + x.cols) - x.row(row);
}

inline std::vector<Index> list_indices(Range range) {
  std::vector<Index> indices(range.size());
  std::ranges::iota(indices, range.begin);
  return indices;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
