#pragma once

#include <string>
#include <tuple>

#include "layerwise/core/fields.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// A tuple of modules or distortions. Each one's fields are listed under its index.
template <class... Part>
class Parts {
 public:
  Parts() = default;
  explicit Parts(const Part&... parts)
    requires(sizeof...(Part) > 0)
      : parts_(parts...) {}

  void describe(Fields& fields) {
    [[maybe_unused]] Index number = 0;
    std::apply([&](auto&... part) { (fields.part(text(number++), part), ...); }, parts_);
  }

  // Calls visit(number, part) on each.
  void for_each([[maybe_unused]] const auto& visit) const {
    [[maybe_unused]] Index number = 0;
    std::apply([&](const auto&... part) { (visit(number++, part), ...); }, parts_);
  }

 protected:
  static std::string name_as(const char* kind) {
    std::string list;
    ((list += (list.empty() ? "" : ", ") + std::string(Part::name())), ...);
    return text(kind, '<', list, '>');
  }

 private:
  std::tuple<Part...> parts_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
