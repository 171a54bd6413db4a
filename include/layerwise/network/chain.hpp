#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>

#include "layerwise/backend/parameter.hpp"
#include "layerwise/network/modules/dense.hpp"
#include "layerwise/network/modules/pointwise.hpp"
#include "layerwise/network/network.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// A flat, type-erased list of modules and their parameters, for one input shape. Value i is the
// input of stage i. Code that executes a chain is compiled once, whatever the module types.
template <Real T>
class ModuleChain {
 public:
  // A skip connection: adds `columns` of the earlier value `value` to the first columns of a
  // stage's output.
  struct Skip {
    Index value = 0;
    Range columns{};
    bool alone = false;  // whether the stage ignores its own input
  };

  struct Stage {
    using Call = std::function<void(Pass<T>&)>;

    ModulePlan plan;
    Index first_array = 0;
    Call forward{}, backward{}, gather{}, gather_back{};
    bool is_dense = false;
    std::optional<Skip> skip{};
    std::string path{};
    std::string name{};           // of the module
    bool keeps_averages = false;  // see Pass
  };

  struct Array : ModulePlan::Array {
    Parameter<T> parameter{};
    bool trains = true;
    bool is_constant = false;  // a running average that is not updated
  };

  ModuleChain() = default;
  explicit ModuleChain(ImageShape rows) : rows_(rows) {}

  // Appends `part`. `path` prefixes its parameter names and error messages.
  template <NetworkPart Part>
  void add(const std::string& path, const Part& part) {
    if constexpr (Activation<Part>) {
      add_module(path, Activate<T>{AnyActivation<T>(part)});
    } else if constexpr (Module<Part>) {
      add_module(path, part);
    } else if constexpr (AutodiffModule<Part>) {
      add_module(path, TapedModule<Part, T>{part});
    } else {
      const Index start = size();
      part.for_each([&](Index number, const auto& inner) { add(text(path, '.', number), inner); });
      if (Part::adds_input) join(path, start);
    }
  }

  template <Module<T> M>
  void add_module(const std::string& path, const M& part, std::optional<Skip> skip = {}) {
    Stage stage{.plan = {.rows = rows_, .in = shape(size())},
                .forward = [part = part](Pass<T>& pass) { part.forward(pass); },
                .backward = [part = part](Pass<T>& pass) { part.backward(pass); },
                .is_dense = std::same_as<M, Dense>,
                .skip = skip};
    if constexpr (requires(Pass<T>& pass) { part.gather(pass); }) {
      stage.gather = [part](Pass<T>& pass) { part.gather(pass); };
      stage.gather_back = [part](Pass<T>& pass) { part.gather_back(pass); };
    }
    append(path, M::name(), std::move(stage), [&](ModulePlan& plan) { part.plan(plan); });
  }

  // Appends the first `count` stages of `other`, with unallocated parameters.
  void add_stages(const std::string& path, const ModuleChain& other, Index count,
                  bool keeps_averages) {
    const Index below = size();
    for (Index i = 0; i < count; ++i) {
      auto& stage = stages_.emplace_back(other[i]);
      stage.first_array += std::ssize(arrays_);
      stage.keeps_averages = keeps_averages;
      if (stage.skip) stage.skip->value += below;
    }
    for (const ModulePlan::Array& array :
         std::span(other.arrays_).first(other.first_array(count))) {
      arrays_.push_back({array});
      arrays_.back().name = text(path, '.', array.name);
      arrays_.back().parameter.is_buffer = array.is_average;
      arrays_.back().is_constant = array.is_average && keeps_averages;
    }
  }

  Index size() const { return std::ssize(stages_); }
  const Stage& operator[](Index i) const { return stages_[i]; }
  ImageShape shape(Index value) const { return value == 0 ? rows_ : stages_[value - 1].plan.out; }
  std::vector<Array>& arrays() { return arrays_; }
  const std::vector<Array>& arrays() const { return arrays_; }

  Index first_array(Index stage) const {
    return stage < size() ? stages_[stage].first_array : std::ssize(arrays_);
  }

  // Whether threads partition stage `i` by unit instead of by row. Skip connections need
  // partitioning by row.
  bool splits_units(Index i) const {
    const auto skips_from_here = [i](const Stage& stage) {
      return stage.skip && stage.skip->value == i;
    };
    if (stages_[i].skip || std::any_of(stages_.begin(), stages_.end(), skips_from_here)) {
      return false;
    }
    return stages_[i].is_dense || (stages_[i].plan.is_cellwise && i > 0 && splits_units(i - 1));
  }

  // Returns, for each value, whether its gradient is needed: whether a trainable array precedes it.
  std::vector<bool> slopes_needed(bool needs_input_gradient) const {
    std::vector<bool> needed{needs_input_gradient};
    for (Index i = 0; i < size(); ++i) {
      const auto& skip = stages_[i].skip;
      needed.push_back((needed[i] && !(skip && skip->alone)) || (skip && needed[skip->value]) ||
                       std::any_of(arrays_.begin() + first_array(i),
                                   arrays_.begin() + first_array(i + 1),
                                   [](const Array& array) { return array.trains; }));
    }
    return needed;
  }

  bool has_trainable_arrays() const { return std::ranges::any_of(arrays_, &Array::trains); }

  // Returns the forward cost in multiply-adds per row.
  double work() const {
    double total = 0;
    for (const auto& stage : stages_) total += stage.plan.work + 8 * double(stage.plan.out.size());
    return total;
  }

  // Initialises the parameters, which must already be allocated.
  void initialize(Random random) {
    Index branch = 0;
    for (auto& array : arrays_) {
      const auto values = array.parameter.view();
      fill_normal(values, random.fork(branch++), array.deviation);
      for_cells(values,
                [=, start = T(array.start)](auto at) { at.store(values, at(values) + start); });
    }
  }

 private:
  [[gnu::noinline]] void append(const std::string& path, const std::string& name, Stage stage,
                                const std::function<void(ModulePlan&)>& plan) {
    try {
      plan(stage.plan);
      checked_options("its output", stage.plan.out);
    } catch (const Error& error) {
      throw InvalidInput("module ", path, ", ", name, ": ", error.what());
    }
    stage.first_array = std::ssize(arrays_);
    for (const auto& array : stage.plan.arrays) {
      arrays_.push_back({array});
      arrays_.back().name = text(path, '.', array.name);
      arrays_.back().parameter.is_buffer = array.is_average;
    }
    stage.path = path;
    stage.name = name;
    stages_.push_back(std::move(stage));
  }

  void join(const std::string& path, Index start) {
    if (shape(start) != shape(size())) {
      throw InvalidInput("module ", path, ", Residual: it takes ", shape(start),
                         ", but its modules give ", shape(size()), "; they must keep the shape");
    }
    add_module(path, Reshape{shape(start)}, Skip{start, {0, shape(start).size()}});
  }

  ImageShape rows_;
  std::vector<Stage> stages_;
  std::vector<Array> arrays_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
