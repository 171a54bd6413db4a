#pragma once

// Adapters for layers whose `learn`, `encode` and `decode` take xtensor views.

#include <stdexcept>
#include <string>

#include "layerwise/core/concepts.hpp"
#include "layerwise/core/function_ref.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Returns a read-only view of `matrix`, which must outlive it.
template <Real T>
MatrixView<T> view_of(const Matrix<T>& matrix) {
  return xt::adapt(matrix.data(), matrix.size(), xt::no_ownership(),
                   std::array{matrix.shape()[0], matrix.shape()[1]});
}

namespace detail {

// Call it in a handler. Rethrows the current exception, or, if that is xtensor's shape mismatch, an
// Error that starts with `get_context()`. xt::linalg::dot reports neither its caller nor the
// shapes.
[[noreturn, gnu::cold]] inline void rethrow_with_context(FunctionRef<std::string()> get_context) {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error& error) {
    const bool is_mismatch = dynamic_cast<const xt::broadcast_error*>(&error) != nullptr ||
                             std::string_view(error.what()).starts_with("Dot: shape mismatch");
    if (!is_mismatch) throw;
    throw Error(get_context(), ": ", error.what());
  }
}

// Returns a context for `rethrow_with_context`: the layer, its member, and the shapes of its input
// and its arrays.
[[gnu::cold]] inline std::string describe_shapes(const std::string& name, const char* member,
                                                 Index rows, Index cols,
                                                 FunctionRef<void(Fields&)> describe) {
  struct ListShapes : Fields {
    void on_tensor(const std::string& path, Role role, const Tensor& tensor) override {
      if (role != Role::parameter || path.starts_with("input_")) return;
      shapes += text(", ", path, " of ", tensor.rows(), " x ", tensor.shape.back());
    }
    std::string shapes;
  } list;
  describe(list);
  return text(name, ": ", member, ", with x of ", rows, " x ", cols, list.shapes);
}

// Returns `call()`, which is the `member` of `layer` on the rows `x`. A shape mismatch in xtensor
// becomes an Error that names the layer and its shapes.
template <class L, Real T>
auto call_member(const L& layer, const char* member, Block<const T> x, const auto& call) {
  try {
    return call();
  } catch (...) {
    rethrow_with_context([&] {
      return describe_shapes(layer.name(), member, x.rows, x.cols,
                             [&](Fields& fields) { const_cast<L&>(layer).describe_all(fields); });
    });
  }
}

// Calls `use` on a view of `block`, or of a packed copy if its rows are padded: xtensor is fast
// only on contiguous data.
template <Real T>
auto with_view(Block<const T> block, const auto& use) {
  const bool is_padded = block.stride != block.cols && block.rows > 1;
  const Matrix<T> packed = is_padded ? to_matrix(block) : Matrix<T>();
  const std::array shape{std::size_t(block.rows), std::size_t(block.cols)};
  return use(MatrixView<T>(xt::adapt(is_padded ? packed.data() : block.data, shape[0] * shape[1],
                                     xt::no_ownership(), shape)));
}

template <class L, Real T>
void learn_from_view(L& layer, const Rows<T>& x) {
  const auto learn = [&](MatrixView<T> view) {
    try {
      layer.learn(view);
    } catch (...) {
      rethrow_with_context(
          [&] { return text(layer.name(), ": learn, with x of ", x.rows(), " x ", x.cols()); });
    }
  };
  if (x.is_sparse() || x.is_on_demand()) return learn(view_of(materialize(x)));
  Buffer<T> unused;
  with_view(x.block(Range{0, x.rows()}, unused), learn);
}

// Writes `map(in)` to `out`. Throws Error, naming the layer's `member`, on a shape mismatch.
template <class L, Real T>
void map_through_view(const L& layer, const char* member, const auto& map, Block<const T> in,
                      Block<T> out) {
  static_assert(
      xt::has_data_interface<decltype(map(std::declval<MatrixView<T>>()))>::value,
      "encode and decode must return a Matrix: a lazy expression would outlive its parts");
  const SerialBlas serial;
  const auto result = call_member(layer, member, in, [&] { return with_view(in, map); });
  const auto rows = as_rows<T>(result);
  if (rows.rows() != out.rows || rows.cols() != out.cols) {
    throw Error(layer.name(), ": ", member, " gave ", rows.rows(), " x ", rows.cols(),
                " numbers; it must give ", out.rows, " x ", out.cols);
  }
  rows.read(Range{0, out.rows}, out);
}

}  // namespace detail
}  // namespace layerwise::inline LAYERWISE_ABI
