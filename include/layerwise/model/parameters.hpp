#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/function_ref.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A model's learned arrays by name, as xtensor views. The views are valid until the model is
/// refitted, moved or destroyed. `T` is const for a const model.
template <class T>
class Parameters {
  using Number = std::remove_const_t<T>;

  [[gnu::noinline]] static auto view_of(const Fields::Tensor& tensor) {
    const bool is_matrix = tensor.shape.size() == 2;
    const auto extent = static_cast<std::size_t>(
        is_matrix && tensor.shape[0] > 0 ? (tensor.shape[0] - 1) * tensor.stride + tensor.shape[1]
                                         : tensor.shape[0]);
    auto flat = xt::adapt(static_cast<T*>(tensor.data), extent, xt::no_ownership(),
                          std::array<std::size_t, 1>{extent});
    std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
    std::vector<std::ptrdiff_t> strides(shape.size(), 1);
    if (is_matrix) strides[0] = tensor.stride;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) strides[axis] = 0;  // xtensor broadcasts by zero strides
    }
    return xt::strided_view(std::move(flat), std::move(shape), std::move(strides), 0,
                            xt::layout_type::dynamic);
  }

  using Entries = std::vector<std::pair<std::string, Fields::Tensor>>;

 public:
  template <class Model>
  explicit Parameters(Model& model) {
    struct Collect : Fields {
      explicit Collect(Entries& into) : entries(into) {}
      void on_tensor(const std::string& path, Role role, const Tensor& tensor) override {
        const bool is_live = !path.contains("after_source.");
        if (role == Role::parameter && is_live && tensor.type == type_of<Number>()) {
          entries.emplace_back(path, tensor);
        }
      }
      Entries& entries;
    } collect(entries_);
    model.describe_all(collect);
  }

  Index size() const { return std::ssize(entries_); }

  std::vector<std::string> names() const {
    std::vector<std::string> result;
    for (const auto& entry : entries_) result.push_back(entry.first);
    return result;
  }

  /// Returns a view of the array `name`. Throws InvalidInput if there is none.
  auto at(std::string_view name) const {
    std::string known;
    for (const auto& entry : entries_) {
      if (entry.first == name) return view_of(entry.second);
      known += text(known.empty() ? "" : ", ", entry.first);
    }
    throw InvalidInput("no parameter is named ", name,
                       "; there are: ", known.empty() ? "none before fit" : known);
  }

  auto operator[](std::string_view name) const { return at(name); }

  /// Yields pairs of a name and a view.
  struct Iterator {
    Entries::const_iterator entry;

    auto operator*() const { return std::pair{entry->first, view_of(entry->second)}; }
    bool operator==(const Iterator&) const = default;
    Iterator& operator++() {
      ++entry;
      return *this;
    }
  };

  Iterator begin() const { return {entries_.begin()}; }
  Iterator end() const { return {entries_.end()}; }

 private:
  Entries entries_;
};

namespace detail {

/// Formats a model's options as comma-separated "name = value" pairs, omitting unset optionals.
[[gnu::cold]] inline std::string options_text(FunctionRef<void(Fields&)> describe) {
  struct Print : Fields {
    void on_scalar(const std::string& path, Role role, Scalar& value) override {
      if (role != Role::option || value.index() == 0) return;
      result += text(result.empty() ? "" : ", ", path, " = ");
      if (const auto* flag = std::get_if<bool>(&value)) result += *flag ? "true" : "false";
      if (const auto* count = std::get_if<Index>(&value)) result += text(*count);
      if (const auto* number = std::get_if<double>(&value)) result += text(*number);
      if (const auto* word = std::get_if<std::string>(&value)) result += *word;
    }
    std::string result;
  } print;
  describe(print);
  return print.result;
}

// Returns a line such as "Name {options}: 16 -> 4".
[[gnu::cold]] inline std::string summary_line(const std::string& name,
                                              FunctionRef<void(Fields&)> describe, Index inputs,
                                              Index outputs) {
  const auto options = options_text(describe);
  return text(name, options.empty() ? "" : " {" + options + "}", ": ",
              inputs > 0 ? text(inputs, " -> ", outputs) : "not fitted");
}

// Formats an inner layer's summary as indented lines below its parent's.
[[gnu::cold]] inline std::string indented(const std::string& label, const std::string& summary) {
  std::string lines = "\n  " + label + ": ";
  for (const char c : summary) lines += c == '\n' ? "\n  " : std::string(1, c);
  return lines;
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
