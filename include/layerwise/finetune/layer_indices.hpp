#pragma once

#include <optional>
#include <set>
#include <sstream>
#include <string>

#include "layerwise/core/fields.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A set of layer indices in a stack.
struct LayerIndices : std::set<Index> {
  using std::set<Index>::set;

  void describe_as(std::string_view name, Fields& fields) {
    std::optional<std::string> serialized;
    for (const Index index : *this)
      serialized = serialized ? text(*serialized, ' ', index) : text(index);
    fields.option(name, serialized);
    if (!fields.loads()) return;
    clear();
    std::istringstream in(serialized.value_or(""));
    for (Index index = 0; in >> index;) insert(index);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
