#pragma once

// A SIMD parser for plain decimal numbers, which are most of a table. A general parser mispredicts
// branches on the sign and the digit count. The results are identical.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

#include "layerwise/core/simd.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

#ifdef __AVX2__

// Reads up to 19 digits, and an exponent such as e-05.
class PlainNumbers {
 public:
  static constexpr Index reach = 40;  // bytes that `scan` may read

  explicit PlainNumbers(char mark) : mark_(_mm256_set1_epi8(mark)) {}

  // Parses a number at `begin` and returns its end, or `begin` if it is not plain or its magnitude
  // is not below `too_large`, which must exceed 1e16. The caller must check that the field ends
  // there.
  [[gnu::always_inline]] const char* scan(const char* begin, double too_large,
                                          double& value) const {
    const auto bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(begin));
    const auto ones = _mm256_subs_epu8(bytes, zero_);  // a sign counts as 0
    const auto digits =
        mask(_mm256_cmpeq_epi8(bytes, _mm256_add_epi8(_mm256_min_epu8(ones, nine_), zero_)));
    const auto marks = mask(_mm256_cmpeq_epi8(bytes, mark_));
    const auto is_negative = std::uint32_t(*begin == '-');
    const unsigned size = std::countr_one(digits | (marks & -marks) | is_negative);
    const unsigned mark_at = std::countr_zero(marks | 1U << 16U);
    if (std::countr_zero(digits) >= int(size)) return begin;
    if (size > 16 || begin[size] == 'e') {
      const char* stop = finish_long(begin, ones, size, mark_at, value);
      return std::abs(value) < too_large ? stop : begin;
    }
    const Form& form = forms[size][mark_at];
    const auto halves = _mm_cvtepi32_pd(joined(_mm256_castsi256_si128(ones), form));
    // Both are exact, so the result is rounded once.
    value = (halves[0] * 1e8 + halves[1]) / form.divisors[is_negative];
    return begin + size;
  }

 private:
  // Lookup table entry for one number length and decimal mark position.
  struct alignas(32) Form {
    std::array<std::int8_t, 16> order;  // moves the digits to the end, with zeros before them
    std::array<double, 2> divisors;
  };

  static constexpr auto forms = [] {
    std::array<std::array<Form, 17>, 17> all{};
    for (int size = 0; size <= 16; ++size) {
      for (int mark = 0; mark <= 16; ++mark) {
        double divisor = 1;
        for (int position = mark + 1; position < size; ++position) divisor *= 10;
        all[size][mark].divisors = {divisor, -divisor};
        for (int lane = 0, from = size - 16; lane < 16; ++lane, ++from) {
          all[size][mark].order[lane] = std::int8_t(from - int(mark < size && from <= mark));
        }
      }
    }
    return all;
  }();

  // Those that a 64-bit significand holds exactly.
  static constexpr auto powers_of_ten = [] {
    std::array<long double, 28> all{1};
    for (std::size_t i = 1; i < all.size(); ++i) all[i] = 10 * all[i - 1];
    return all;
  }();

  static std::uint32_t mask(__m256i found) { return std::uint32_t(_mm256_movemask_epi8(found)); }

  // The first and the last eight digits, as two integers.
  static __m128i joined(__m128i ones, const Form& form) {
    ones = _mm_shuffle_epi8(ones, std::bit_cast<__m128i>(form.order));
    const auto twos = _mm_maddubs_epi16(ones, _mm_set1_epi16(10 + (1 << 8)));
    const auto fours = _mm_madd_epi16(twos, _mm_set1_epi32(100 + (1 << 16)));
    return _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(10'000 + (1 << 16)));
  }

  static std::uint64_t integer(__m128i ones, const Form& form) {
    const auto halves = std::uint64_t(_mm_cvtsi128_si64(joined(ones, form)));
    return (halves & 0xffffffffU) * 100'000'000 + (halves >> 32U);
  }

  [[gnu::always_inline]] static const char* finish_long(const char* begin, __m256i ones,
                                                        unsigned size, unsigned mark_at,
                                                        double& value) {
    const unsigned more = std::max(size, 16U) - 16;
    const auto first = integer(_mm256_castsi256_si128(ones), forms[size - more][mark_at]);
    const double shift = 10 * forms[more][0].divisors[0];
    if (more > 0 && (mark_at == 16 || double(std::int64_t(first)) * shift >= 1e19)) return begin;
    const auto number = more == 0 ? first
                                  : first * std::int64_t(shift) +
                                        integer(_mm256_extracti128_si256(ones, 1), forms[more][16]);
    int power = std::min(int(mark_at) + 1 - int(size), 0);
    const char* stop = begin + size;
    if (*stop == 'e') {
      const unsigned tens = stop[2] - '0';
      const unsigned units = stop[3] - '0';
      if ((stop[1] != '-' && stop[1] != '+') || tens > 9 || units > 9) return begin;
      power += (stop[1] == '-' ? -1 : 1) * int(10 * tens + units);
      stop += 4;
    }
    if (!scale_exactly(number, power, value)) return begin;
    value *= forms[0][0].divisors[Index(*begin == '-')];
    return stop;
  }

  // Sets `value` to the double nearest to `number` * 10^`power`, or returns false. In x87 extended
  // precision both operands are exact, so the result is rounded once. Rounding that to double is
  // correct unless it lies exactly halfway between two doubles.
  [[gnu::always_inline]] static bool scale_exactly(std::uint64_t number, int power, double& value) {
    if (std::numeric_limits<long double>::digits != 64) return false;
    if (std::abs(power) >= std::ssize(powers_of_ten)) return false;
    const long double extended = power <= 0
                                     ? static_cast<long double>(number) / powers_of_ten[-power]
                                     : static_cast<long double>(number) * powers_of_ten[power];
    std::uint64_t significand = 0;
    std::memcpy(&significand, &extended, sizeof significand);
    value = static_cast<double>(extended);
    return (significand & 0x7ffU) != 0x400U;  // the 11 bits that a double lacks
  }

  __m256i mark_;
  __m256i zero_ = _mm256_set1_epi8('0');
  __m256i nine_ = _mm256_set1_epi8(9);
};

#else

// Every number is left to the general parser.
struct PlainNumbers {
  static constexpr Index reach = 0;

  explicit PlainNumbers(char /*mark*/) {}

  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it stands in for the one above
  const char* scan(const char* begin, double /*too_large*/, double& /*value*/) const {
    return begin;
  }
};

#endif

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
