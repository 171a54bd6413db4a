#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "layerwise/core/allowed.hpp"
#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Visitor over a layer's options and learned values, which the layer lists once in `describe`.
/// Validation, printing, `parameters()`, saving and loading are subclasses.
class Fields {
 public:
  enum class Role {
    option,     // chosen by the user
    parameter,  // learned, and shown by parameters()
    state       // learned, but needed only to resume training or for reports
  };
  enum class Type { float32, float64, int64 };
  using Scalar = std::variant<std::monostate, bool, Index, double, std::string>;
  using Shape = std::vector<Index>;

  /// Non-owning view of a 1-D or 2-D array. `stride` is the row stride in elements.
  struct Tensor {
    Type type = Type::float32;
    Shape shape;
    void* data = nullptr;
    Index stride = 0;

    Index rows() const { return shape.size() == 2 ? shape[0] : 1; }
    Index number_bytes() const { return type == Type::float32 ? 4 : 8; }
    Index row_bytes() const { return shape.back() * number_bytes(); }

    /// Calls `visit(memory, offset, size)` on each row in `row_range`, by default all. `offset` is
    /// the byte offset of the row if the visited rows were packed contiguously.
    void for_each_row(const auto& visit, std::optional<Range> row_range = {}) const {
      const Range range = row_range.value_or(Range{0, rows()});
      for (Index r = range.begin; r < range.end && row_bytes() > 0; ++r) {
        visit(static_cast<char*>(data) + r * stride * number_bytes(),
              (r - range.begin) * row_bytes(), row_bytes());
      }
    }
  };

  template <class T>
  static constexpr Type type_of() {
    static_assert(Real<T> || std::same_as<T, Index>, "arrays hold float, double or Index");
    if (std::same_as<T, Index>) return Type::int64;
    return std::same_as<T, float> ? Type::float32 : Type::float64;
  }

  Fields(const Fields&) = delete;
  Fields& operator=(const Fields&) = delete;
  virtual ~Fields() = default;

  /// Lists an option: a bool, an integer, a real number, a string, or a std::optional of one.
  /// Throws InvalidOption if a number is outside `allowed`.
  template <class V>
  void option(std::string_view name, V& value, Allowed allowed = {}) {
    scalar(name, Role::option, value, allowed);
  }

  /// Lists an enumeration option. `names` are its enumerators in order. Throws InvalidOption for an
  /// unknown value.
  template <class E>
    requires std::is_enum_v<E>
  void choice(std::string_view name, E& value, std::initializer_list<std::string_view> names) {
    const std::size_t index = list_choice(name, static_cast<std::size_t>(value), names);
    if (loads_) value = static_cast<E>(index);
  }

  /// Lists a learned scalar. List a size before the arrays whose shapes depend on it.
  template <class V>
  void learned(std::string_view name, V& value, Allowed allowed = {}) {
    scalar(name, Role::state, value, allowed);
  }

  /// Lists a learned xtensor or Buffer. Loading resizes it to `shape`; otherwise a shape mismatch
  /// throws Error.
  template <class Array>
  void parameter(std::string_view name, Array& array, const Shape& shape) {
    tensor(name, Role::parameter, array, shape);
  }

  /// As `parameter`, for an array that `parameters()` should not show.
  template <class Array>
  void state(std::string_view name, Array& array, const Shape& shape) {
    tensor(name, Role::state, array, shape);
  }

  /// Calls `list()`, prefixing "name." to the keys of all the fields that it lists.
  template <std::invocable List>
  void group(std::string_view name, List&& list) {
    const std::size_t outer_size = extend_prefix(name);
    list();
    prefix_.erase(outer_size);
  }

  /// Lists the fields of `object` as a group, if it has a `describe` member.
  template <class Part>
  void part(std::string_view name, Part& object) {
    if constexpr (requires { object.describe(*this); }) {
      group(name, [&] { object.describe(*this); });
    }
  }

  /// True while loading. A layer should then validate the loaded values, and rebuild any derived
  /// state.
  bool loads() const { return loads_; }

  /// Returns whether to list an optional field: when loading, whether the file contains `name`;
  /// otherwise `needed`. This lets files that predate the field load.
  bool has(std::string_view name, bool needed) const { return loads_ ? holds(path(name)) : needed; }

 protected:
  explicit Fields(bool loads = false) : loads_(loads) {}

  virtual void on_scalar(const std::string& /*path*/, Role /*role*/, Scalar& /*value*/) {}
  /// Returns whether the file being loaded has a scalar or a tensor with this key.
  virtual bool holds(const std::string& /*path*/) const { return false; }
  /// Called when loading, before memory is allocated for the tensor.
  virtual void expect_tensor(const std::string& /*path*/, const Tensor& /*tensor*/) {}
  virtual void on_tensor(const std::string& /*path*/, Role /*role*/, const Tensor& /*tensor*/) {}

 private:
  [[gnu::noinline]] std::string path(std::string_view name) const {
    return prefix_ + std::string(name);
  }

  // Returns the previous size of the prefix.
  [[gnu::noinline]] std::size_t extend_prefix(std::string_view name) {
    return prefix_.append(name).append(".").size() - name.size() - 1;
  }

  // Lists `names[index]` as a string option, and returns the index of the resulting value.
  [[gnu::noinline, gnu::cold]] std::size_t list_choice(
      std::string_view name, std::size_t index, std::initializer_list<std::string_view> names) {
    std::string value_name = index < names.size() ? std::string(names.begin()[index]) : text(index);
    option(name, value_name);
    std::string list;
    for (index = 0; index < names.size(); ++index) {
      if (names.begin()[index] == value_name) return index;
      list.append(index > 0 ? ", " : "").append(names.begin()[index]);
    }
    throw InvalidOption(path(name), " is ", value_name, "; allowed: ", list);
  }

  template <class V>
  using Stored = std::conditional_t<std::same_as<V, bool> || std::same_as<V, std::string>, V,
                                    std::conditional_t<std::is_integral_v<V>, Index, double>>;

  template <class V>
  [[gnu::noinline, gnu::cold]] void scalar(std::string_view name, Role role, V& value,
                                           Allowed allowed) {
    Scalar variant(std::in_place_type<Stored<V>>, static_cast<Stored<V>>(value));
    on_scalar(path(name), role, variant);
    const auto result = checked<V>(name, variant, allowed);
    if (loads_) value = result;
  }

  template <class V>
  [[gnu::noinline, gnu::cold]] void scalar(std::string_view name, Role role,
                                           std::optional<V>& value, Allowed allowed) {
    Scalar variant;
    if (value) variant = static_cast<Stored<V>>(*value);
    on_scalar(path(name), role, variant);
    std::optional<V> result;
    if (variant.index() != 0) result = checked<V>(name, variant, allowed);
    if (loads_) value = result;
  }

  template <class V>
  V checked(std::string_view name, const Scalar& variant, Allowed allowed) const {
    const auto* value = std::get_if<Stored<V>>(&variant);
    if (value == nullptr) throw InvalidOption(path(name), " has a value of the wrong type");
    if constexpr (std::is_arithmetic_v<V>) {
      if (!allowed.contains(static_cast<double>(*value))) {
        throw InvalidOption(path(name), " is ", *value, "; allowed: ", allowed.to_string());
      }
    }
    return static_cast<V>(*value);
  }

  template <class T>
  static Block<T> storage(Buffer<T>& array, const Shape& shape, bool resize) {
    return resize ? array.resize(shape.size() == 2 ? shape[0] : 1, shape.back()) : array.view();
  }

  template <class T, std::size_t Rank>
  static Block<T> storage(xt::xtensor<T, Rank>& array, const Shape& shape, bool resize) {
    static_assert(Rank == 1 || Rank == 2, "arrays have one or two dimensions");
    if (resize) detail::resize(array, shape);
    return block_of(array);
  }

  template <class Array>
  [[gnu::noinline, gnu::cold]] void tensor(std::string_view name, Role role, Array& array,
                                           const Shape& shape) {
    using T = std::remove_pointer_t<decltype(storage(array, shape, false).data)>;
    Tensor field{.type = type_of<T>(), .shape = shape};
    if (loads_) expect_tensor(path(name), field);
    const auto block = storage(array, field.shape, loads_);
    if (block.cols != field.shape.back() || block.rows != field.rows()) {
      throw Error(path(name), " is ", block.rows, " x ", block.cols,
                  ", which is not the shape that describe() gives it");
    }
    field.data = block.data;
    field.stride = block.stride;
    on_tensor(path(name), role, field);
  }

  bool loads_;
  std::string prefix_;
};

LAYERWISE_INSTANCE(void Fields::scalar<bool>(std::string_view, Role, bool&, Allowed));
LAYERWISE_INSTANCE(void Fields::scalar<Index>(std::string_view, Role, Index&, Allowed));
LAYERWISE_INSTANCE(void Fields::scalar<float>(std::string_view, Role, float&, Allowed));
LAYERWISE_INSTANCE(void Fields::scalar<double>(std::string_view, Role, double&, Allowed));
LAYERWISE_INSTANCE(void Fields::scalar<std::string>(std::string_view, Role, std::string&, Allowed));
LAYERWISE_INSTANCE(void Fields::scalar<bool>(std::string_view, Role, std::optional<bool>&,
                                             Allowed));
LAYERWISE_INSTANCE(void Fields::scalar<Index>(std::string_view, Role, std::optional<Index>&,
                                              Allowed));
LAYERWISE_INSTANCE(void Fields::scalar<double>(std::string_view, Role, std::optional<double>&,
                                               Allowed));
LAYERWISE_INSTANCE(void Fields::tensor(std::string_view, Role, Buffer<float>&, const Shape&));
LAYERWISE_INSTANCE(void Fields::tensor(std::string_view, Role, Matrix<float>&, const Shape&));
LAYERWISE_INSTANCE(void Fields::tensor(std::string_view, Role, Vector<float>&, const Shape&));
LAYERWISE_INSTANCE(void Fields::tensor(std::string_view, Role, Vector<double>&, const Shape&));

namespace detail {

// Visits options only for the range checks that Fields makes.
struct OptionChecker final : Fields {};

}  // namespace detail

/// Returns `options`. Throws InvalidOption, prefixed with `owner`, if a field is out of range.
template <class Options>
[[gnu::noinline]] Options checked_options(std::string_view owner, Options options) {
  detail::OptionChecker check;
  try {
    if constexpr (requires { options.describe(check); }) options.describe(check);
  } catch (const InvalidOption& error) {
    throw InvalidOption(owner, ": ", error.what());
  }
  return options;
}

}  // namespace layerwise::inline LAYERWISE_ABI
