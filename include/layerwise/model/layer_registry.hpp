#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "layerwise/core/concepts.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Whether `name` has the form "template_name<...>".
inline bool is_instance_of(std::string_view name, std::string_view template_name) {
  return name.starts_with(template_name) && name.substr(template_name.size()).starts_with('<') &&
         name.ends_with('>');
}

// Returns the top-level arguments of a name of that form: "A" and "B<C, D>" for "X<A, B<C, D>>".
inline std::vector<std::string> split_template_arguments(std::string_view name) {
  std::vector<std::string> arguments;
  Index depth = 0;
  name.remove_prefix(name.find('<') + 1);
  name.remove_suffix(1);
  for (const char c : name) {
    if (arguments.empty()) arguments.emplace_back();
    depth += static_cast<Index>(c == '<') - static_cast<Index>(c == '>');
    if (c == ',' && depth == 0) {
      arguments.emplace_back();
    } else if (c != ' ' || !arguments.back().empty()) {
      arguments.back() += c;
    }
  }
  return arguments;
}

// Creates unfitted layers from the type names in a saved model. `Erased` is a BasicAnyLayer.
template <class Erased>
class LayerRegistry {
 public:
  using Parts = std::vector<Erased>;
  using CompositeFactory = Erased (*)(Parts);

  // `description` completes the error message "the layer X is not ...".
  explicit LayerRegistry(std::string description) : description_(std::move(description)) {}

  // Registers exactly these types.
  template <Layer... Kinds>
  void add() {
    (prototypes_.emplace_back(Kinds{}), ...);
  }

  // Registers "template_name<A, B, ...>" for any registered A, B, .... `factory` gets at least one.
  void add_composite(std::string template_name, CompositeFactory factory) {
    composites_.push_back({std::move(template_name), factory});
  }

  // Returns a layer with default options whose name() is `name`. Throws InvalidInput if `name` has
  // an unregistered type, is malformed, or exceeds a limit.
  Erased make_layer(const std::string& name) const {
    if (name.size() > max_name_length) {
      throw InvalidInput("a layer's type name has ", name.size(), " bytes; allowed: at most ",
                         max_name_length);
    }
    Index layer_count = 0;
    return make_nested_layer(name, 0, layer_count);
  }

 private:
  // These bound the memory and the recursion depth that a damaged file can cause.
  static constexpr std::size_t max_name_length = 100'000;
  static constexpr Index max_depth = 64;
  static constexpr Index max_layer_count = 1000;

  struct Composite {
    std::string template_name;
    CompositeFactory factory;
  };

  Erased make_nested_layer(const std::string& name, Index depth, Index& layer_count) const {
    if (depth > max_depth) throw InvalidInput("layers are nested over ", max_depth, " deep");
    if (++layer_count > max_layer_count) {
      throw InvalidInput("a layer contains over ", max_layer_count, " layers");
    }
    for (const Erased& prototype : prototypes_) {
      if (prototype.name() == name) return prototype;
    }
    for (const auto& [template_name, factory] : composites_) {
      if (!is_instance_of(name, template_name)) continue;
      Parts parts;
      for (const auto& argument : split_template_arguments(name)) {
        parts.push_back(make_nested_layer(argument, depth + 1, layer_count));
      }
      if (parts.empty()) break;
      Erased layer = factory(std::move(parts));
      if (layer.name() == name) return layer;  // else the factory takes other arguments
    }
    std::string excerpt = name.substr(0, 200);
    std::ranges::replace_if(excerpt, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    throw InvalidInput("the layer '", excerpt, "' is not ", description_);
  }

  std::string description_;
  std::vector<Erased> prototypes_;
  std::vector<Composite> composites_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
