#pragma once

#include <limits>
#include <string>
#include <variant>
#include <vector>

#include "layerwise/backend/parameter.hpp"
#include "layerwise/core/image_shape.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

template <Real T>
struct ListedParameter {
  std::string name;
  std::variant<Matrix<T>*, Vector<T>*, Buffer<T>*> array;
  Fields::Shape shape;
  bool has_unit_columns = false;
  double start = 0;
  double deviation = 0;  // standard deviation of the noise added to `start`
  double work = 0;       // multiply-adds per training row
  ParameterState<T>* state = nullptr;

  Index rows() const { return shape.size() == 2 ? shape[0] : 1; }
  Index cols() const { return shape.back(); }

  const void* address() const {
    return std::visit([](const auto* found) -> const void* { return found; }, array);
  }

  Block<T> values() const {
    return std::visit([](auto* found) { return block_in(*found); }, array);
  }
};

template <Real T>
Buffer<T> column_dots(Block<T> a, Block<T> b) {
  Buffer<T> dots(1, a.cols);
  sum_columns<T>({0, a.rows}, {0, a.cols}, dots.view(), [=](Cells<T> at) { return at(a) * at(b); });
  return dots;
}

template <Real T>
void scale_columns_to_unit_length(Block<T> values) {
  const auto squares = column_dots(values, values);
  for_cells(values, [=, sums = squares.view()](Cells<T> at) {
    const Pack<T> tiny(std::numeric_limits<T>::min());
    at.store(values, at(values) / math::sqrt(math::max(at.column(sums), tiny)));
  });
}

// Projects out each gradient column's radial component. An adaptive rule such as Adam would turn it
// into a change of direction.
template <Real T>
void drop_part_along_columns(Block<T> gradient, Block<T> values) {
  const auto dots = column_dots(gradient, values);
  for_cells(gradient, [=, along = dots.view()](Cells<T> at) {
    at.store(gradient, at(gradient) - at(values) * at.column(along));
  });
}

}  // namespace detail

template <Real T>
class Subnetwork;

/// The list in which a SimpleLayer registers its trainable members. Each method throws Error for an
/// invalid shape, or a duplicate name or array.
template <Real T>
class ParameterList {
 public:
  ParameterList(std::vector<detail::ListedParameter<T>>& listed, bool is_building)
      : listed_(listed), is_building_(is_building) {}

  /// Registers a matrix, initialised from N(0, 2 / (rows + cols)).
  void add(std::string name, Matrix<T>& matrix, Fields::Shape shape) {
    add_member({std::move(name), &matrix, std::move(shape)}, 2);
  }

  /// Registers a vector, initialised to zero.
  void add(std::string name, Vector<T>& vector, Fields::Shape shape) {
    add_member({std::move(name), &vector, std::move(shape)}, 1);
  }

  /// Registers a Subnetwork, which is built from the modules `network` for rows of shape `input`.
  template <class Net>
  void add(const std::string& name, Subnetwork<T>& subnetwork, const Net& network,
           ImageShape input) {
    subnetwork.list_parameters(*this, name, network, input);
  }

  /// Registers a matrix whose columns are initialised randomly and constrained to unit norm.
  void add_unit_columns(std::string name, Matrix<T>& matrix, Fields::Shape shape) {
    add_member({std::move(name), &matrix, std::move(shape), true}, 2);
  }

 private:
  friend class Subnetwork<T>;

  [[gnu::noinline]] void add_member(detail::ListedParameter<T> entry, std::size_t dimensions) {
    if (entry.shape.size() != dimensions || entry.rows() < 1 || entry.cols() < 1) {
      throw Error("the parameter ", entry.name, " needs a shape of ", dimensions,
                  dimensions == 1 ? " size" : " sizes", " of at least 1");
    }
    if (dimensions == 2) entry.deviation = std::sqrt(2 / double(entry.rows() + entry.cols()));
    entry.work = 5 * double(entry.rows()) * double(entry.cols());
    append(std::move(entry));
  }

  void append(detail::ListedParameter<T> entry) {
    for (const auto& other : listed_) {
      if (other.name != entry.name && other.address() != entry.address()) continue;
      throw Error("the parameters ", other.name, " and ", entry.name,
                  " share a name or an array; list each once");
    }
    listed_.push_back(std::move(entry));
  }

  std::vector<detail::ListedParameter<T>>& listed_;
  bool is_building_;  // at the start of `fit`, and when loading
};

}  // namespace layerwise::inline LAYERWISE_ABI
