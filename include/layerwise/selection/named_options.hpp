#pragma once

#include <functional>
#include <map>
#include <string>

#include "layerwise/core/fields.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Options by their paths, such as "1.training.rate".
using NamedOptions = std::map<std::string, Fields::Scalar>;

namespace detail {

class OptionVisitor final : public Fields {
 public:
  using Visit = std::function<void(const std::string&, Scalar&)>;

  /// If `writes`, the values that `visit` assigns are stored in the model.
  OptionVisitor(bool writes, Visit visit) : Fields(writes), visit_(std::move(visit)) {}

 private:
  void on_scalar(const std::string& path, Role role, Scalar& value) override {
    if (role == Role::option) visit_(path, value);
  }

  Visit visit_;
};

// Returns the model's options. Unset optionals hold std::monostate.
template <class Model>
NamedOptions options_of(Model& model) {
  NamedOptions options;
  OptionVisitor reader(false, [&](auto& path, auto& value) { options[path] = value; });
  model.describe_all(reader);
  return options;
}

template <class Model>
void change_options(Model& model, OptionVisitor::Visit change) {
  model.forget();
  OptionVisitor writer(true, std::move(change));
  model.describe_all(writer);
}

}  // namespace detail
}  // namespace layerwise::inline LAYERWISE_ABI
