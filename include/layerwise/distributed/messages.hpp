#pragma once

#include <mpi.h>

#include <algorithm>
#include <span>
#include <string>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// MPI counts are `int`, so longer arrays are sent in chunks.
template <class Item>
void for_each_message(std::span<Item> items, const auto& send) {
  for_each_chunk({0, std::ssize(items)}, Index{1} << 28,
                 [&](Range chunk) { send(items.data() + chunk.begin, int(chunk.size())); });
}

template <Real T>
void reduce(std::span<T> values, MPI_Op operation, MPI_Comm comm) {
  for_each_message(values, [&](T* data, int count) {
    MPI_Allreduce(MPI_IN_PLACE, data, count, std::same_as<T, float> ? MPI_FLOAT : MPI_DOUBLE,
                  operation, comm);
  });
}

inline std::string broadcast(std::string bytes, int root, MPI_Comm comm) {
  Index size = std::ssize(bytes);
  MPI_Bcast(&size, 1, MPI_INT64_T, root, comm);
  bytes.resize(size);
  for_each_message(std::span(bytes),
                   [&](char* data, int count) { MPI_Bcast(data, count, MPI_CHAR, root, comm); });
  return bytes;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
