#pragma once

#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "layerwise/io/labels/row_index.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// A hash of a class name: 15 bits of its loose key, above 10 bits of its exact one.
struct NameHash {
  std::uint64_t bits = 0;  // 0 for no name

  static NameHash compute(std::string_view name) {
    if (name.empty()) return {};
    const auto loose = hash_bytes(make_loose_key(name)) % ((1U << 15U) - 1) + 1;
    return {loose << 10U | hash_bytes(make_exact_key(name)) % (1U << 10U)};
  }

  bool matches_loosely(NameHash other) const { return bits >> 10U == other.bits >> 10U; }
  auto operator<=>(const NameHash&) const = default;
};

/// The cell `checksum` of `label`'s output: which row a line is, and what the program wrote in it.
/// It is a letter and then digits of base 32, so that no spreadsheet takes it for a number.
struct RowChecksum {
  RowKey key = 0;
  std::uint64_t id_hash = 0;
  NameHash class_hash{};
  NameHash label_hash{};
  bool is_label_from_data = false;  // and not from a file of labels

  static std::uint64_t hash_id(std::string_view id) {
    return hash_bytes(make_id_key(id)) % (1U << 10U);
  }

  std::string encode() const {
    std::string cell(1, is_label_from_data ? 's' : 'r');
    const std::array values{key, id_hash, class_hash.bits, label_hash.bits};
    for (std::size_t field = 0; field < (label_hash.bits == 0 ? 3 : 4); ++field) {
      std::array<char, 16> digits{};
      char* end = std::to_chars(digits.begin(), digits.end(), values[field], base).ptr;
      cell.append(widths[field] - (end - digits.data()), '0').append(digits.data(), end);
    }
    return cell;
  }

  /// What follows a dash is the checksum of the whole file, and is ignored here.
  static std::optional<RowChecksum> decode(std::string_view cell) {
    const std::string lower = lower_case(cell.substr(0, cell.find('-')));
    if (!lower.starts_with('r') && !lower.starts_with('s')) return std::nullopt;
    std::array<std::uint64_t, 4> values{};
    auto rest = std::string_view(lower).substr(1);
    for (std::size_t field = 0; field < 3 || (field == 3 && !rest.empty()); ++field) {
      if (rest.size() < widths[field]) return std::nullopt;
      const char* end = rest.data() + widths[field];
      if (std::from_chars(rest.data(), end, values[field], base).ptr != end) return std::nullopt;
      rest.remove_prefix(widths[field]);
    }
    if (!rest.empty()) return std::nullopt;
    return RowChecksum{values[0], values[1], {values[2]}, {values[3]}, lower[0] == 's'};
  }

 private:
  static constexpr int base = 32;
  static constexpr std::array<std::size_t, 4> widths{row_key_bits / 5, 2, 5, 5};
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
