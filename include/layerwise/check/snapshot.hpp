#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "layerwise/core/fields.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// An in-memory copy of all of a model's fields.
class Snapshot {
 public:
  using Describe = std::function<void(Fields&)>;

  explicit Snapshot(const Describe& describe) {
    Recorder recorder(*this);
    describe(recorder);
  }

  void restore(const Describe& describe) const {
    Restorer restorer(*this);
    describe(restorer);
  }

  bool operator==(const Snapshot&) const = default;

 private:
  struct Recorder : Fields {
    explicit Recorder(Snapshot& into) : snapshot(into) {}

    void on_scalar(const std::string& path, Role /*role*/, Scalar& value) override {
      snapshot.scalars_[path] = value;
    }

    void on_tensor(const std::string& path, Role /*role*/, const Tensor& tensor) override {
      auto& bytes = snapshot.tensors_[path];
      tensor.for_each_row([&](const char* row, Index, Index size) { bytes.append(row, size); });
    }

    Snapshot& snapshot;
  };

  struct Restorer : Fields {
    explicit Restorer(const Snapshot& from) : Fields(true), snapshot(from) {}
    bool holds(const std::string& path) const override {
      return snapshot.scalars_.contains(path) || snapshot.tensors_.contains(path);
    }

    void on_scalar(const std::string& path, Role /*role*/, Scalar& value) override {
      value = snapshot.scalars_.at(path);
    }

    void on_tensor(const std::string& path, Role /*role*/, const Tensor& tensor) override {
      const auto& bytes = snapshot.tensors_.at(path);
      tensor.for_each_row(
          [&](char* row, Index offset, Index size) { bytes.copy(row, size, offset); });
    }

    const Snapshot& snapshot;
  };

  std::map<std::string, Fields::Scalar> scalars_;
  std::map<std::string, std::string> tensors_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
