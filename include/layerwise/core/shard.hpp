#pragma once

#include <vector>

#include "layerwise/core/communicator.hpp"
#include "layerwise/core/error.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

/// One process's part of a set that is partitioned across processes in rank order. With a null
/// `communicator` the rows are the whole set, and the reductions are no-ops.
struct Shard {
  const Communicator* communicator = nullptr;
  Index first = 0;
  Index total = 0;

  /// Collective. Throws InvalidInput unless every process passes the same `purpose`.
  static Shard among(const Communicator& communicator, Index rows, const std::string& purpose) {
    const auto expected = communicator.broadcast(purpose);
    if (purpose != expected) throw InvalidInput("got ", purpose, ", but rank 0 got ", expected);
    std::vector<double> counts(communicator.size());
    counts[communicator.rank()] = double(rows);
    communicator.sum(counts);
    Shard shard{&communicator};
    for (int rank = 0; rank < communicator.size(); ++rank) {
      if (rank == communicator.rank()) shard.first = shard.total;
      shard.total += static_cast<Index>(counts[rank]);
    }
    return shard;
  }

  double sum(double value) const {
    if (communicator != nullptr) communicator->sum(std::span(&value, 1));
    return value;
  }

  template <Real T>
  void sum(Block<T> block) const {
    if (communicator == nullptr) return;
    std::vector<T> packed(block.rows * block.cols);
    const Block<T> adjacent{packed.data(), block.rows, block.cols, block.cols};
    copy(block, adjacent);
    communicator->sum(packed);
    copy(adjacent, block);
  }

  /// All-reduce with max, or with min if `sign` is -1.
  void largest(auto&& values, double sign = 1) const {
    if (communicator == nullptr) return;
    std::vector<double> packed(values.begin(), values.end());
    for (double& value : packed) value *= sign;
    communicator->largest(packed);
    for (double& value : packed) value *= sign;
    std::copy(packed.begin(), packed.end(), values.begin());
  }
};

}  // namespace detail

/// A layer whose result on sharded rows is the same as on the whole set.
template <class L>
concept FitsShards = L::fits_shards;

}  // namespace layerwise::inline LAYERWISE_ABI
