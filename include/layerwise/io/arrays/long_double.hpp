#pragma once

// NumPy writes the C type `long double` as `f16`, whichever format the processor gives that type.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "layerwise/io/errors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The fields that both formats have. Bit 63 of `significand` is the integer bit.
struct LongDoubleFields {
  static constexpr int bias = 16383;
  static constexpr int non_finite_exponent = 0x7fff;

  std::uint64_t significand = 0;
  std::uint16_t sign_and_exponent = 0;

  int get_exponent() const { return sign_and_exponent & non_finite_exponent; }

  /// Whether it is zero, or well formed and either non-finite or near the range of `double`.
  bool is_plausible() const {
    if (get_exponent() == 0) return significand == 0;
    return significand >> 63U != 0 &&
           (get_exponent() == non_finite_exponent || std::abs(get_exponent() - bias) < 1100);
  }

  double to_double() const {
    double magnitude = std::ldexp(static_cast<double>(significand), get_exponent() - bias - 63);
    if (get_exponent() == non_finite_exponent && significand << 1U != 0) {
      magnitude = std::numeric_limits<double>::quiet_NaN();
    }
    return sign_and_exponent >> 15U != 0 ? -magnitude : magnitude;
  }
};

/// The 80-bit format of x86-64. The 6 bytes after it may hold anything.
struct X87Extended {
  std::uint64_t low, high;

  LongDoubleFields get_fields() const { return {low, static_cast<std::uint16_t>(high)}; }
  double operator+() const { return get_fields().to_double(); }
};

/// IEEE 754's binary128, as on aarch64 Linux.
struct Binary128 {
  std::uint64_t low, high;

  LongDoubleFields get_fields() const {
    const std::uint64_t integer_bit = (high << 1U >> 49U) != 0 ? std::uint64_t{1} << 63U : 0;
    const std::uint64_t sticky_bit = low << 15U != 0 ? 1 : 0;
    return {integer_bit | high << 16U >> 1U | low >> 49U | sticky_bit,
            static_cast<std::uint16_t>(high >> 48U)};
  }
  double operator+() const { return get_fields().to_double(); }
};

/// Whether `body`, an array of 16-byte numbers, is X87Extended rather than Binary128. Throws
/// FileError if both formats or neither give plausible values.
[[gnu::cold]] inline bool detect_x87(std::string_view body, bool big_endian) {
  bool may_be_x87 = true;
  bool may_be_binary128 = true;
  bool has_x87_non_zero = false;
  bool has_binary128_finite = false;
  for (std::array<char, 16> bytes{}; !body.empty(); body.remove_prefix(bytes.size())) {
    body.copy(bytes.data(), bytes.size());
    if (big_endian) std::ranges::reverse(bytes);
    const auto x87 = std::bit_cast<X87Extended>(bytes).get_fields();
    may_be_x87 = may_be_x87 && x87.is_plausible();
    has_x87_non_zero = has_x87_non_zero || x87.significand != 0;
    const auto binary128 = std::bit_cast<Binary128>(bytes).get_fields();
    may_be_binary128 = may_be_binary128 && binary128.is_plausible();
    has_binary128_finite =
        has_binary128_finite || binary128.get_exponent() != LongDoubleFields::non_finite_exponent;
  }
  if (may_be_x87 != may_be_binary128) return may_be_x87;
  // In binary128, numbers with few significant bits leave all 80 low bits zero.
  if (may_be_binary128 && !has_x87_non_zero) return false;
  // Padding that is all ones reads as NaN in binary128.
  if (may_be_x87 && !has_binary128_finite) return true;
  throw_file_error(
      {"holds numpy.longdouble values, and they do not show whether their format is x86's ",
       "80-bit or IEEE's 128-bit; save them after astype('float64')"});
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
