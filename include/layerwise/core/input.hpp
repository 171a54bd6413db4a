#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "layerwise/core/data.hpp"
#include "layerwise/core/strided_rows.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <class E>
concept Expression = xt::is_xexpression<E>::value;

/// `as_rows<T>(x)` adapts any supported input to `Rows<T>`, which may refer to `x`. An xtensor
/// expression or a std::mdspan has shape (rows, cols), or (images, channels, height, width). Throws
/// InvalidInput for any other.
template <Real T, Expression E>
Rows<T> as_rows(const E& x) {
  if constexpr (xt::has_data_interface<E>::value && xt::has_strides<E>::value) {
    return detail::array_rows<T>(x.data() + x.data_offset(), detail::get_xtensor_layout(x));
  } else {
    // Evaluate once: a lazy expression is slow to reread, and a random one changes between reads.
    using SourceValue = std::remove_cvref_t<typename E::value_type>;
    using StoredValue = std::conditional_t<detail::has_more_digits<SourceValue, T>, SourceValue, T>;
    constexpr bool is_matrix =
        requires { requires std::same_as<typename E::shape_type, std::array<std::size_t, 2>>; };
    using Evaluated = std::conditional_t<is_matrix, Matrix<StoredValue>, xt::xarray<StoredValue>>;
    detail::check_input_rank(x.dimension());
    const auto evaluated = std::make_shared<const Evaluated>(xt::cast<StoredValue>(x));
    return detail::array_rows<T>(evaluated->data(), detail::get_xtensor_layout(*evaluated),
                                 evaluated);
  }
}

template <Real T, detail::StridedSpan Span>
Rows<T> as_rows(const Span& x) {
  const auto get_axis = [&](std::size_t axis) {
    return std::pair{Index(x.extent(axis)), Index(x.stride(axis))};
  };
  return detail::array_rows<T>(x.data_handle(), detail::read_layout(x.rank(), get_axis));
}

// Reports an Eigen matrix in one compile error.
template <Real T, class EigenMatrix>
  requires requires { EigenMatrix::RowsAtCompileTime; }
Rows<T> as_rows(const EigenMatrix& /*x*/) {
  static_assert(
      false,
      "an Eigen matrix is not an input type: for a column-major m, pass std::mdspan(m.data(), "
      "std::layout_left::mapping(std::dextents<long, 2>(m.rows(), m.cols())))");
  return Rows<T>(Block<const T>{});
}

template <Real T, Real U>
Rows<T> as_rows(const BasicSparseMatrix<U>& x) {
  if constexpr (std::same_as<T, U>) {
    return Rows<T>(x);
  } else {
    return Rows<T>(x.with_values(std::vector<T>(x.values().begin(), x.values().end())));
  }
}

template <Real T, Real U>
Rows<T> as_rows(const BasicData<U>& x) {
  if (const auto& exact = x.exact()) {
    return detail::strided_rows<T>(exact->data(), x.rows(), x.cols(), x.cols(), 1, exact);
  }
  return x.is_sparse() ? as_rows<T>(x.sparse()) : as_rows<T>(x.dense());
}

template <Real T, Real U>
Rows<T> as_rows(const Rows<U>& x) {
  if constexpr (std::same_as<T, U>) {
    return x;
  } else {
    if (x.is_sparse()) return as_rows<T>(x.sparse());
    const auto read = [x](Selection selection, Block<T> out) {
      Buffer<U> scratch;
      detail::copy(x.block(selection, scratch), out);
    };
    Rows<T> converted(x.rows(), x.cols(), read, x.widest());
    if (detail::has_more_digits<U, T> || x.is_rounded()) {
      converted.set_shifter([x](const std::vector<double>& offsets) {
        const auto shifted = x.less(offsets);
        return as_rows<T>(shifted);
      });
    }
    return converted;
  }
}

/// Any other type becomes input through a member `template <Real T> Rows<T> as_rows() const`.
template <Real T, class Source>
  requires requires(const Source& source) { source.template as_rows<T>(); }
Rows<T> as_rows(const Source& x) {
  return x.template as_rows<T>();
}

/// The input types that `fit`, `transform` and `alc` accept.
template <class X>
concept Input = requires(const X& x) { as_rows<float>(x); };

/// Overload for temporaries: the result owns `x`.
template <Real T, class X>
  requires(!std::is_reference_v<X> && Input<X>)
Rows<T> as_rows(X&& x) {
  const auto owned = std::make_shared<const X>(std::forward<X>(x));
  auto rows = as_rows<T>(*owned);
  rows.keep_alive(owned);
  return rows;
}

}  // namespace layerwise::inline LAYERWISE_ABI
