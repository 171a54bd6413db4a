#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include "layerwise/model/source_state.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

template <class L, TrainsOn Where>
using MarkedBase = std::conditional_t<Where == TrainsOn::source_then_target, WithSourceState<L>, L>;

inline std::string get_marker_name(TrainsOn marker) {
  switch (marker) {
    case TrainsOn::source_and_target: return "SourceAndTarget";
    case TrainsOn::source_then_target: return "SourceThenTarget";
    case TrainsOn::target_then_source: return "TargetThenSource";
    case TrainsOn::each_set: return "EachSet";
    default: return "Transductive";
  }
}

[[gnu::noinline]] inline std::string get_marked_name(TrainsOn marker, const std::string& name) {
  return get_marker_name(marker) + '<' + name + '>';
}

[[gnu::noinline]] inline std::string get_marked_summary(TrainsOn marker, const std::string& name,
                                                        const std::string& summary) {
  return summary.starts_with(name) ? get_marked_name(marker, name) + summary.substr(name.size())
                                   : get_marker_name(marker) + ' ' + summary;
}

}  // namespace detail

/// Wraps `L` to choose the data set that a stack trains it on. Use the aliases below.
template <Layer L, TrainsOn Where>
class Marked : public detail::MarkedBase<L, Where> {
  using Base = detail::MarkedBase<L, Where>;
  static_assert((Where != TrainsOn::source_then_target && Where != TrainsOn::target_then_source) ||
                    Continuable<L>,
                "a layer without partial_fit cannot train on one set and then on another");

 public:
  static constexpr bool is_marked = true;

  using Base::Base;
  Marked() = default;

  // A template, so that a braced initialiser always selects the options constructor.
  template <std::same_as<L> Same>
  explicit Marked(Same layer) : Base(std::move(layer)) {}

  TrainsOn trains_on() const { return Where; }
  std::string name() const { return detail::get_marked_name(Where, L::name()); }
  std::string summary() const { return detail::get_marked_summary(Where, L::name(), L::summary()); }

  template <class... Arguments>
  Marked& fit(Arguments&&... arguments) {
    Base::fit(std::forward<Arguments>(arguments)...);
    return *this;
  }

  template <class... Arguments, Continuable = L>
  Marked& partial_fit(Arguments&&... arguments) {
    Base::partial_fit(std::forward<Arguments>(arguments)...);
    return *this;
  }

  // Internal interface. The plan has no parts, so this marker overrides any nested ones.
  detail::TrainingPlan plan_training(detail::InputState input) const {
    return detail::plan_marked_layer(Where, input, name(), this->fitted());
  }

  friend std::ostream& operator<<(std::ostream& out, const Marked& layer) {
    return out << layer.summary();
  }
};

/// Trains `L` on the target, at `adapt`. Unmarked layers above it also train on the target.
template <Layer L>
using Transductive = Marked<L, TrainsOn::target>;

/// Trains `L` on the concatenation of all the sets passed to `fit(source, target...)`.
template <Layer L>
using SourceAndTarget = Marked<L, TrainsOn::source_and_target>;

/// Trains `L` on the source at `fit`, and fine-tunes it on the target at each `adapt`.
template <Layer L>
using SourceThenTarget = Marked<L, TrainsOn::source_then_target>;

/// Trains `L` on the source at `fit`, and refits it on each target without retraining the layers
/// above. Use it for per-domain normalisation.
template <Layer L>
using EachSet = Marked<L, TrainsOn::each_set>;

/// Trains `L` on the targets passed to `fit(source, target...)`, then fine-tunes it on the source.
template <Layer L>
using TargetThenSource = Marked<L, TrainsOn::target_then_source>;

}  // namespace layerwise::inline LAYERWISE_ABI
