#pragma once

#include <optional>
#include <string>

#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct KeepColumnsOptions {
  Index first = 0;
  std::optional<Index> count{};  // by default, all the rest

  void describe(Fields& fields) {
    fields.option("first", first, at_least(0).below(max_width));
    fields.option("count", count, any_width);
  }
};

/// Selects a contiguous range of columns, such as one branch of a SideBySide.
template <Real T>
class BasicKeepColumns : public LayerWithOptions<BasicKeepColumns<T>, KeepColumnsOptions, T> {
 public:
  using LayerWithOptions<BasicKeepColumns, KeepColumnsOptions, T>::LayerWithOptions;

  static constexpr bool is_affine = true;

  static std::string name() { return name_in<T>("KeepColumns"); }
  Index outputs() const { return kept().size(); }
  void learn(const Rows<T>& /*x*/) { check_fit(); }
  void encode(Block<const T> in, Block<T> out) const { detail::copy(in.col_range(kept()), out); }
  void describe(Fields& /*fields*/) { check_fit(); }

 private:
  Range kept() const {
    const auto& [first, count] = this->options();
    return {first, count ? first + *count : std::max(this->inputs(), first + 1)};
  }

  void check_fit() const {
    if (kept().end <= this->inputs()) return;
    throw InvalidInput(name(), ": it keeps column ", kept().end - 1, ", but the input has ",
                       this->inputs(), " columns");
  }
};

using KeepColumns = BasicKeepColumns<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
