#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/core/concepts.hpp"
#include "layerwise/kernels/stats/statistics.hpp"
#include "layerwise/model/parameters.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

inline constexpr Index max_filters = 64;

/// A type-erased view of a fitted layer, for reports. It refers to the layer.
struct LayerView {
  using Map = std::function<Rows<float>(const Rows<float>&)>;

  std::string name;
  std::string options;
  Index inputs = 0;
  Index outputs = 0;
  Map apply{};
  Map invert{};                  // empty if there is no inverse
  std::vector<double> shares{};  // explained variance ratios, if the layer is a PCA
  Matrix<float> filters{};       // the first few, one per row; may be empty
  Index filter_count = 0;
};

// Extracts a layer's variance spectrum, and its first parameter of shape (inputs, outputs) or the
// transpose.
class LayerReader : public Fields {
 public:
  explicit LayerReader(LayerView& view) : view_(view) {}

 private:
  void on_scalar(const std::string& path, Role /*role*/, Scalar& value) override {
    const auto* number = std::get_if<double>(&value);
    if (path == "total_variance" && number != nullptr) total_variance_ = *number;
  }

  void on_tensor(const std::string& path, Role role, const Tensor& tensor) override {
    if (tensor.type == Type::int64) return;
    const auto at = [&](Index r, Index c) -> double {
      const Index offset = r * tensor.stride + c;
      return tensor.type == Type::float32 ? static_cast<const float*>(tensor.data)[offset]
                                          : static_cast<const double*>(tensor.data)[offset];
    };
    if (path == "explained_variance" && total_variance_ > 0) {
      for (Index k = 0; k < tensor.shape.back(); ++k)
        view_.shares.push_back(at(0, k) / total_variance_);
    }
    // A layer that pools has more weight vectors than outputs.
    const Index columns = path == "weights" ? tensor.shape.back() : view_.outputs;
    const bool by_column = tensor.shape == Shape{view_.inputs, columns};
    const bool by_row = tensor.shape == Shape{view_.outputs, view_.inputs};
    if (role != Role::parameter || !(by_column || by_row) || view_.filters.size() > 0) return;
    view_.filter_count = by_column ? columns : view_.outputs;
    view_.filters = empty_matrix<float>(std::min(view_.filter_count, max_filters), view_.inputs);
    const auto filters = block_of(view_.filters);
    for (Index f = 0; f < filters.rows; ++f) {
      for (Index i = 0; i < filters.cols; ++i)
        filters(f, i) = float(by_column ? at(i, f) : at(f, i));
    }
  }

  LayerView& view_;
  double total_variance_ = 0;
};

template <Layer L>
void add_views(const L& layer, std::vector<LayerView>& views) {
  if constexpr (requires { layer.memory_budget(); }) {
    layer.for_each_layer([&](const auto& part, Index) { add_views(part, views); });
  } else {
    using T = NumberOf<L>;
    if (!layer.fitted()) {
      throw NotFitted("layer ", views.size(), ", ", layer.name(),
                      ", is not fitted: a report needs "
                      "fit first, and adapt if a layer trains on the target");
    }
    auto& listed = const_cast<L&>(layer);  // describe_all does not modify it
    LayerView view{layer.name(), options_text([&](Fields& fields) { listed.describe_all(fields); }),
                   layer.inputs(), layer.outputs()};
    view.apply = [&layer](const Rows<float>& x) {
      return as_rows<float>(layer.apply(as_rows<T>(x)));
    };
    if constexpr (Invertible<L>) {
      view.invert = [&layer](const Rows<float>& x) {
        return as_rows<float>(layer.invert(as_rows<T>(x)));
      };
      if constexpr (requires { layer.can_invert(); }) {
        if (!layer.can_invert()) view.invert = nullptr;
      }
    }
    LayerReader reader(view);
    listed.describe_all(reader);
    views.push_back(std::move(view));
  }
}

/// Returns the filters of layer `at` in the stack's input space, by decoding a small step along
/// each from the mean of the layer's `input`. The result is empty if a lower layer has no inverse.
inline Matrix<float> filters_as_input(const std::vector<LayerView>& layers, Index at,
                                      const Rows<float>& input) {
  const auto filters = block_of(layers[at].filters);
  const auto invertible = [](const LayerView& layer) { return static_cast<bool>(layer.invert); };
  if (layers[at].filters.size() == 0 ||
      !std::all_of(layers.begin(), layers.begin() + at, invertible))
    return {};
  if (at == 0) return layers[at].filters;

  const auto statistics = column_statistics(input);
  const double step =
      statistics.total_variance() > 0 ? std::sqrt(statistics.total_variance()) / 4 : 1;
  auto ends = empty_matrix<float>(2 * filters.rows, filters.cols);
  for (Index f = 0; f < filters.rows; ++f) {
    const float* filter = filters.row(f);
    const double length = std::sqrt(std::inner_product(filter, filter + filters.cols, filter, 0.0));
    for (Index i = 0; i < filters.cols; ++i) {
      const double move = filter[i] * step * inverse_or_zero<float>(length);
      ends(f, i) = static_cast<float>(statistics.mean[i] + move);
      ends(filters.rows + f, i) = static_cast<float>(statistics.mean[i] - move);
    }
  }
  for (Index below = at - 1; below >= 0; --below)
    ends = materialize(layers[below].invert(Rows<float>(std::move(ends))));
  const auto ahead = block_of(ends).top(filters.rows);
  const auto behind = block_of(ends).row_range({filters.rows, 2 * filters.rows});
  for_cells(ahead, [=](auto cells) { cells.store(ahead, cells(ahead) - cells(behind)); });
  return to_matrix(ahead);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
