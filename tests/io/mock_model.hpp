#pragma once

#include <optional>
#include <string>

#include "layerwise/core/fields.hpp"

namespace support {

/// A model with a field of every kind.
struct MockModel {
  using Index = layerwise::Index;

  std::string title = "Mock";
  bool flag = false;
  double rate = 0.1;
  std::optional<double> limit;
  std::optional<std::string> note;
  Index seed = 0;
  Index rows = 0;
  Index cols = 0;
  layerwise::Vector<float> bias = layerwise::filled_vector(0, 0.0F);
  layerwise::Buffer<float> weights;
  layerwise::Matrix<double> moments = layerwise::empty_matrix<double>(0, 0);
  layerwise::Vector<Index> counts = layerwise::filled_vector<Index>(0, 0);

  static MockModel filled(Index rows, Index cols) {
    MockModel model;
    model.rows = rows;
    model.cols = cols;
    model.bias = layerwise::filled_vector(cols, 0.25F);
    model.weights.resize(rows, cols);
    model.moments = layerwise::empty_matrix<double>(rows, cols);
    model.counts = layerwise::filled_vector<Index>(rows, (Index{1} << 60) + 1);
    for (Index i = 0; i < rows * cols; ++i) {
      model.weights(i / cols, i % cols) = static_cast<float>(i) / 7;
      model.moments(i / cols, i % cols) = static_cast<double>(i) / 3;
    }
    return model;
  }

  std::string name() const { return title; }

  void describe_all(layerwise::Fields& fields) {
    fields.option("flag", flag);
    fields.option("rate", rate);
    fields.option("limit", limit);
    fields.option("note", note);
    fields.option("seed", seed);
    fields.learned("rows", rows, layerwise::at_least(0));
    fields.learned("cols", cols, layerwise::at_least(0));
    fields.parameter("bias", bias, {cols});
    fields.state("counts", counts, {rows});
    fields.group("inner", [&] {
      fields.parameter("weights", weights, {rows, cols});
      fields.state("moments", moments, {rows, cols});
    });
  }
};

}  // namespace support
