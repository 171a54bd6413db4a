#pragma once

#include <string>
#include <utility>

#include "layerwise/model/base.hpp"
#include "layerwise/stack.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <Real T>
class BasicAnyStack;

}  // namespace layerwise::inline LAYERWISE_ABI

namespace layerwise::inline LAYERWISE_ABI::detail {

template <class S, Index I>
using LayerAt = std::remove_cvref_t<decltype(std::declval<S&>().template layer<I>())>;

// Calls `visit(layer, index)` on the layers in [From, To).
template <Index From, Index To, class S>
void for_layers(S& stack, auto&& visit) {
  if constexpr (From < To) {
    visit(stack.template layer<From>(), From);
    for_layers<From + 1, To>(stack, visit);
  }
}

// An AnyStack, whose layer types are known only at run time.
template <class S>
concept NamesItsLayers = std::same_as<S, BasicAnyStack<typename S::value_type>>;

// The fitted stack that initialises a model at each `fit`. It is saved with the model.
template <class S>
class Pretrained {
 public:
  using StackFactory = S (*)(const std::string&);

  Pretrained() = default;
  explicit Pretrained(S stack) : stack_(std::move(stack)) {}

  // Non-const, because `wiring` and `describe_all` are non-const even when they only read.
  S& stack() const { return const_cast<S&>(stack_); }

  void make_layers_with(StackFactory factory) { factory_ = factory; }

  void describe(Fields& fields) {
    fields.group("pretrained", [&] {
      if constexpr (NamesItsLayers<S>) describe_layers(fields);
      if (!fields.loads()) return stack_.describe_all(fields);
      // Loading a Recipe replaces its layers, but training that resumes from a checkpoint refers to
      // the old ones. Copy-assignment keeps their memory.
      S loaded = stack_;
      loaded.describe_all(fields);
      stack_ = loaded;
    });
  }

  void require(const std::string& owner, Index inputs) const {
    if (!stack_.fitted()) {
      throw NotFitted(owner, ": its stack is not fitted; pre-train the stack first");
    }
    if (stack_.inputs() != inputs) {
      throw InvalidInput(owner, ": the input has ", inputs, " columns, but the stack takes ",
                         stack_.inputs());
    }
  }

 private:
  void describe_layers(Fields& fields) {
    std::string layers = stack_.name();
    fields.learned("layers", layers);
    if (layers == stack_.name()) return;
    if (factory_ == nullptr) {
      throw InvalidInput("its stack is ", layers.substr(0, 1000), ", not ", stack_.name(),
                         "; pass its layer types to load as template arguments");
    }
    stack_ = factory_(layers);
  }

  S stack_;
  StackFactory factory_ = nullptr;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
