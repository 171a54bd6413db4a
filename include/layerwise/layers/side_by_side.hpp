#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "layerwise/model/composite.hpp"
#include "layerwise/model/join_columns.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// The members of SideBySide that do not depend on how its parts are stored. `Derived` has
// `weights_`, and `for_each_part(visit)`, which calls visit(part, index).
template <class Derived, Real T>
class FeatureUnion : public CompositeLayer<Derived, T> {
 public:
  std::string name() const {
    std::string names;
    self().for_each_part([&](const auto& part, Index) { names += ", " + part.name(); });
    return "SideBySide<" + names.substr(2) + '>';
  }

  Index outputs() const {
    Index width = 0;
    self().for_each_used([&](const auto& part, Index) { width += part.outputs(); });
    return width;
  }

  Rows<T> apply(const Rows<T>& x) const {
    this->check_width(x);
    const auto on_block = [this](Block<const T> in, Block<T> out) {
      joined_parts(Rows<T>(in)).read(Range{0, in.rows}, out);
    };
    // Evaluate lazy rows once per block, not once per part, unless a part may need the precision
    // that evaluating them would lose.
    const bool reads_once = x.is_on_demand() && !x.is_rounded();
    auto features = reads_once ? this->by_block(x, outputs(), on_block) : joined_parts(x);
    features.copy_sets(x);
    return features;
  }

  void describe_options(Fields& fields) {
    auto& weights = self().weights_;
    for (Index index = 0; index < std::ssize(weights); ++index) {
      fields.option(text("weight", index), weights[index], at_least(0).at_most(1e9));
    }
    if (std::ranges::max(weights) == 0) {
      throw InvalidOption("every weight is 0; one must be above 0");
    }
  }

  void for_each_inner(this auto& layer, const auto& visit) {
    layer.for_each_used([&](auto& part, Index index) { visit(part, name_of(index)); });
  }

  void fit_inner_layers(ParallelPass<T>& parts) {
    self().for_each_used([&](auto& part, Index index) { parts.fit_next(part, weight_of(index)); });
  }

  void for_each_used(this auto& layer, const auto& visit) {
    layer.for_each_part([&](auto& part, Index index) {
      if (layer.weight_of(index) > 0) visit(part, index);
    });
  }

  static std::string name_of(Index part) { return text("part", part); }
  double weight_of(Index part) const { return self().weights_[part]; }

 protected:
  using CompositeLayer<Derived, T>::self;

  void check_weights() {
    struct Weights {
      FeatureUnion* layer;
      void describe(Fields& fields) const { layer->describe_options(fields); }
    };
    checked_options("SideBySide", Weights{this});
  }

 private:
  Rows<T> joined_parts(const Rows<T>& x) const {
    std::vector<std::pair<Rows<T>, T>> views;
    self().for_each_used([&](const auto& part, Index index) {
      views.emplace_back(part.apply(x), T(weight_of(index)));
    });
    return join_weighted(views);
  }
};

}  // namespace detail

/// Feature union: trains each part, a layer or a stack, on the same rows, and concatenates their
/// weighted outputs. A part with weight 0 is neither trained nor output.
template <Layer First, Layer... Others>
class SideBySide
    : public detail::FeatureUnion<SideBySide<First, Others...>, detail::NumberOf<First>> {
  using T = detail::NumberOf<First>;
  static_assert((std::same_as<T, detail::NumberOf<Others>> && ...),
                "the parts of a SideBySide must all compute in float, or all in double");

 public:
  static constexpr Index size = 1 + sizeof...(Others);
  static constexpr bool is_continuable() {
    return (Continuable<First> || ... || Continuable<Others>);
  }

  SideBySide() = default;
  explicit SideBySide(First first, Others... others)
      : parts_(std::move(first), std::move(others)...) {}

  /// Returns an unfitted copy with one weight per part. Throws InvalidOption if a weight is
  /// negative, or all are 0.
  template <std::convertible_to<double>... Numbers>
    requires(sizeof...(Numbers) == size)
  [[nodiscard]] SideBySide weighted(Numbers... weights) const {
    auto result = *this;
    result.forget();
    result.weights_ = {static_cast<double>(weights)...};
    result.check_weights();
    return result;
  }

  template <Index I>
    requires(0 <= I && I < size)
  const auto& part() const {
    return std::get<I>(parts_);
  }

 private:
  friend detail::FeatureUnion<SideBySide, T>;

  void for_each_part(this auto& layer, const auto& visit) {
    Index index = 0;
    std::apply([&](auto&... part) { (visit(part, index++), ...); }, layer.parts_);
  }

  std::tuple<First, Others...> parts_;
  std::array<double, size> weights_{1, (void(sizeof(Others)), 1)...};
};

}  // namespace layerwise::inline LAYERWISE_ABI
