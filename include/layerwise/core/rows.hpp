#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "layerwise/core/shard.hpp"
#include "layerwise/core/simd.hpp"
#include "layerwise/core/sparse.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A set of row indices: a range, or a view of a list that the caller keeps alive.
class Selection {
 public:
  // NOLINTBEGIN(google-explicit-constructor): either is a Selection
  Selection(Range range) : first_(range.begin), size_(range.size()) {}
  Selection(std::span<const Index> list) : size_(std::ssize(list)), list_(list.data()) {}
  // NOLINTEND(google-explicit-constructor)

  Index size() const { return size_; }
  bool is_range() const { return list_ == nullptr; }
  Index operator[](Index i) const { return is_range() ? first_ + i : list_[first_ + i]; }

  Selection part(Range range) const {
    Selection result = *this;
    result.first_ += range.begin;
    result.size_ = range.size();
    return result;
  }

 private:
  Index first_ = 0;
  Index size_ = 0;
  const Index* list_ = nullptr;
};

/// The input type of every layer: a matrix that is dense in memory, sparse, or computed lazily
/// (from another numeric type, a memory-mapped file, or a lower layer). Every kind can be read as
/// dense blocks, concurrently. Copies are cheap and share the data.
template <Real T>
class Rows {
 public:
  using value_type = T;
  using Reader = std::function<void(Selection, Block<T>)>;
  using Shifter = std::function<Rows(const std::vector<double>&)>;

  /// `owner`, if any, keeps the block alive.
  explicit Rows(Block<const T> dense, std::shared_ptr<const void> owner = {})
      : rows_(dense.rows), cols_(dense.cols), dense_(dense), owner_(std::move(owner)) {}

  [[gnu::noinline]] explicit Rows(Matrix<T>&& dense)
      : Rows(std::make_shared<const Matrix<T>>(std::move(dense))) {}

  explicit Rows(BasicSparseMatrix<T> sparse)
      : rows_(sparse.rows()), cols_(sparse.cols()), sparse_(std::move(sparse)) {}

  /// Lazy rows, which `reader` computes. `widest` is its maximum intermediate width per row.
  [[gnu::noinline]] Rows(Index rows, Index cols, Reader reader, Index widest = 0)
      : rows_(rows), cols_(cols), widest_(widest), reader_(std::move(reader)) {}

  // Out of line, to save compile time: every lambda that captures one has its own copy of these.
  [[gnu::noinline]] Rows(const Rows&) = default;
  [[gnu::noinline]] Rows(Rows&&) noexcept = default;
  [[gnu::noinline]] Rows& operator=(const Rows&) = default;
  [[gnu::noinline]] Rows& operator=(Rows&&) noexcept = default;
  [[gnu::noinline]] ~Rows() = default;

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index widest() const { return std::max({cols_, widest_, Index{1}}); }
  bool is_sparse() const { return sparse_.has_value(); }
  bool is_on_demand() const { return static_cast<bool>(reader_); }
  const BasicSparseMatrix<T>& sparse() const { return sparse_.value(); }

  /// Returns the rows per block: enough for efficient matrix products, with bounded memory use.
  Index block_rows() const { return std::clamp<Index>((Index{1} << 21) / widest(), 1, 256); }

  /// Copies the selected rows to `out`.
  [[gnu::noinline]] void read(Selection selection, Block<T> out) const {
    if (reader_) return reader_(selection, out);
    for (Index i = 0; i < selection.size(); ++i) {
      if (sparse_) {
        sparse_->expand_row(selection[i], out.row(i));
      } else if (cols_ <= Index(Pack<T>::size)) {
        // Avoiding a memcpy call per row lets the loads of many narrow rows overlap.
        detail::store_first(out.row(i), cols_, detail::load_first(dense_.row(selection[i]), cols_));
      } else {
        std::copy_n(dense_.row(selection[i]), cols_, out.row(i));
      }
    }
  }

  /// Returns a view of the selected rows if they are dense and consecutive, or else a copy in
  /// `scratch`.
  Block<const T> block(Selection selection, Buffer<T>& scratch) const {
    if (dense_.data != nullptr && selection.is_range()) {
      return dense_.row_range({selection[0], selection[0] + selection.size()});
    }
    read(selection, scratch.resize(selection.size(), cols_));
    return scratch.view();
  }

  /// Whether the underlying data has more precision than `T`.
  bool is_rounded() const { return static_cast<bool>(shifter_); }

  /// Marks the data as more precise than `T`. `shifter` implements `less` at full precision.
  [[gnu::noinline]] void set_shifter(Shifter shifter) { shifter_ = std::move(shifter); }

  /// Returns these rows minus one offset per column, subtracted before rounding to `T`.
  [[gnu::noinline]] Rows less(const std::vector<double>& offsets) const {
    const auto read_less = [x = *this, offsets](Selection selection, Block<T> out) {
      x.read(selection, out);
      for (Index r = 0; r < out.rows; ++r) {
        for (Index c = 0; c < out.cols; ++c) out(r, c) = static_cast<T>(out(r, c) - offsets[c]);
      }
    };
    Rows result = shifter_ ? shifter_(offsets) : Rows(rows_, cols_, read_less, widest_);
    result.owner_ = owner_;
    result.sets_ = sets_;
    result.shard_ = shard_;
    return result;
  }

  /// Keeps `owner` alive for as long as any copy of these rows.
  [[gnu::noinline]] void keep_alive(std::shared_ptr<const void> owner) {
    owner_ = std::make_shared<const std::array<std::shared_ptr<const void>, 2>>(
        std::array{std::move(owner_), std::move(owner)});
  }

  /// Returns the row range of each set that `join` concatenated, or one range for a single set.
  std::vector<Range> sets() const { return sets_.empty() ? std::vector{Range{0, rows_}} : sets_; }

  void set_sets(std::vector<Range> sets) { sets_ = std::move(sets); }
  [[gnu::noinline]] void copy_sets(const Rows& other) { sets_ = other.sets_; }

  /// In distributed training, describes which part of the whole set these rows are.
  const detail::Shard& shard() const { return shard_; }
  void set_shard(const detail::Shard& shard) { shard_ = shard; }
  Index all_rows() const { return shard_.communicator != nullptr ? shard_.total : rows_; }

 private:
  explicit Rows(const std::shared_ptr<const Matrix<T>>& owned) : Rows(block_of(*owned), owned) {}

  Index rows_ = 0;
  Index cols_ = 0;
  Index widest_ = 0;
  Block<const T> dense_;
  std::shared_ptr<const void> owner_;
  std::optional<BasicSparseMatrix<T>> sparse_;
  Reader reader_;
  Shifter shifter_;
  std::vector<Range> sets_;
  detail::Shard shard_;
};

LAYERWISE_INSTANCE(class Rows<float>);
LAYERWISE_INSTANCE(class Rows<double>);

namespace detail {

/// Returns the stored values of row `r`. The column indices are null unless `x` is sparse.
template <Real T>
SparseRow<T> stored_values(const Rows<T>& x, Index r, Buffer<T>& scratch) {
  if (x.is_sparse()) return x.sparse().row(r);
  return {nullptr, x.block(Range{r, r + 1}, scratch).data, x.cols()};
}

template <Real T>
Rows<T> join_sparse(const std::vector<Rows<T>>& sets) {
  SparseBuilder<T> builder;
  for (const auto& set : sets) {
    for (Index r = 0; r < set.rows(); ++r) builder.add_row(set.sparse().row(r));
  }
  return Rows<T>(std::move(builder).finish(sets[0].cols()));
}

template <Real T>
Rows<T> join_on_demand(const std::vector<Rows<T>>& sets, const std::vector<Range>& ranges) {
  const auto read = [sets, ranges](Selection selection, Block<T> out) {
    // One read per set, since lazy rows are much faster to compute in blocks.
    std::vector<Index> source_indices;
    std::vector<Index> output_indices;
    Buffer<T> scratch;
    for (std::size_t s = 0; s < sets.size(); ++s) {
      source_indices.clear();
      output_indices.clear();
      for (Index i = 0; i < selection.size(); ++i) {
        if (selection[i] < ranges[s].begin || selection[i] >= ranges[s].end) continue;
        source_indices.push_back(selection[i] - ranges[s].begin);
        output_indices.push_back(i);
      }
      if (source_indices.empty()) continue;
      const auto block = sets[s].block(Selection(source_indices), scratch);
      for (Index i = 0; i < block.rows; ++i) {
        std::copy_n(block.row(i), block.cols, out.row(output_indices[i]));
      }
    }
  };
  Index widest = 0;
  for (const auto& set : sets) widest = std::max(widest, set.widest());
  Rows<T> joined(ranges.back().end, sets[0].cols(), read, widest);
  if (std::any_of(sets.begin(), sets.end(), [](const auto& set) { return set.is_rounded(); })) {
    joined.set_shifter([sets, ranges](const std::vector<double>& offsets) {
      auto shifted = sets;
      for (auto& set : shifted) set = set.less(offsets);
      return join_on_demand(shifted, ranges);
    });
  }
  return joined;
}

}  // namespace detail

/// Concatenates `sets` vertically, without copying dense data. Throws InvalidInput if `sets` is
/// empty or their column counts differ.
template <Real T>
Rows<T> join(const std::vector<Rows<T>>& sets) {
  if (sets.empty()) throw InvalidInput("there are no sets of rows to join");
  if (sets.size() == 1) return sets[0];
  std::vector<Range> ranges;
  bool sparse = true;
  for (const auto& set : sets) {
    if (set.cols() != sets[0].cols()) {
      throw InvalidInput("set ", ranges.size(), " has ", set.cols(), " columns, but set 0 has ",
                         sets[0].cols());
    }
    const Index begin = ranges.empty() ? 0 : ranges.back().end;
    ranges.push_back({begin, begin + set.rows()});
    sparse = sparse && set.is_sparse();
  }
  auto joined = sparse ? detail::join_sparse(sets) : detail::join_on_demand(sets, ranges);
  joined.set_sets(std::move(ranges));
  return joined;
}

LAYERWISE_INSTANCE(Rows<float> join(const std::vector<Rows<float>>&));
LAYERWISE_INSTANCE(Rows<double> join(const std::vector<Rows<double>>&));

}  // namespace layerwise::inline LAYERWISE_ABI
