#pragma once

#include <utility>
#include <vector>

#include "layerwise/layers/side_by_side.hpp"
#include "layerwise/model/any_layer.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// A SideBySide whose parts are chosen at run time, with the same name and saved format.
class AnySideBySide : public FeatureUnion<AnySideBySide, float> {
 public:
  static constexpr bool is_continuable() { return true; }

  // `weights` has one element per part. By default, each is 1.
  explicit AnySideBySide(std::vector<AnyLayer> parts, std::vector<double> weights = {})
      : parts_(std::move(parts)), weights_(std::move(weights)) {
    weights_.resize(parts_.size(), 1);
    check_weights();
  }

 private:
  friend FeatureUnion<AnySideBySide, float>;

  void for_each_part(this auto& self, const auto& visit) {
    for (Index index = 0; index < std::ssize(self.parts_); ++index) {
      visit(self.parts_[index], index);
    }
  }

  std::vector<AnyLayer> parts_;
  std::vector<double> weights_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
