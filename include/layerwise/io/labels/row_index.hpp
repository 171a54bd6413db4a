#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "layerwise/io/labels/row_keys.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline constexpr Index no_row = -1;
inline constexpr Index several_rows = -2;

/// A key for an id that a spreadsheet does not change: without the apostrophe that escapes it, the
/// zeros before a number, the decimals after it, or its letter case.
inline std::string make_id_key(std::string_view id) {
  while (id.starts_with('\'')) id.remove_prefix(1);
  auto key = name_key(id);
  if (!key.empty() && std::ranges::all_of(key, is_digit)) {
    key.erase(0, std::min(key.find_first_not_of('0'), key.size() - 1));
  }
  return key;
}

/// A row of the data as it was in an earlier round.
struct RowReference {
  RowKey key = 0;
  std::string id{};  // empty if it is not known
};

/// Finds the rows of a Dataset by id and by content.
class RowIndex {
 public:
  explicit RowIndex(const Dataset& data) : data_(&data), is_directory_(is_directory(data)) {}

  const Dataset& data() const { return *data_; }
  Index row_count() const { return data_->rows.rows(); }

  /// By row. They are computed on first use, unless the data has them.
  const std::vector<RowKey>& get_keys() const {
    if (std::ssize(data_->keys) == row_count()) return data_->keys;
    if (keys_.empty()) keys_ = compute_row_keys(*data_);
    return keys_;
  }

  RowReference make_reference(Index row) const {
    return {get_keys().at(row), data_->ids.empty() ? "" : data_->ids[row]};
  }

  /// Returns the row, `no_row` or `several_rows`. Without ids in the data, `id` is a row number.
  Index find_by_whole_id(std::string_view id) const {
    if (data_->ids.empty()) {
      const auto row = parse_integer(id);
      return row && *row >= 0 && *row < row_count() ? *row : no_row;
    }
    const Index row = look_up(Form::exact, std::string(remove_formula_escape(id)));
    return row != no_row ? row : look_up(Form::normalised, make_id_key(id));
  }

  /// As `find_by_whole_id`, but a file may be named without its extension or its directories.
  Index find_by_id(std::string_view id) const {
    if (const Index row = find_by_whole_id(id); row != no_row || !is_directory_) return row;
    std::string path(id);
    std::ranges::replace(path, '\\', '/');
    for (const auto form : {Form::normalised, Form::without_extension, Form::name, Form::stem}) {
      if (const Index row = look_up(form, make_id_key(path)); row != no_row) return row;
    }
    // The path may start above the directory, as images/1.png does, but not in another one.
    const auto root =
        '/' + std::filesystem::weakly_canonical(data_->path).filename().native() + '/';
    if (path.starts_with("./")) return find_by_id(path.substr(2));
    const auto start = ('/' + path).rfind(root);
    return start == npos ? no_row : find_by_id(path.substr(start + root.size() - 1));
  }

  /// Whether two keys are those of equal rows.
  static bool has_same_content(RowKey a, RowKey b) {
    return std::max(a, b) - std::min(a, b) < max_key_offset;
  }

  /// Returns the row that each reference has become, or `no_row`. No row is returned twice.
  std::vector<Index> match(const std::vector<RowReference>& references, bool trusts_ids) const {
    Matching matching(references.size(), row_count());
    const bool are_most_unchanged = match_unchanged_rows(references, trusts_ids, matching);
    const auto& [by_id, rows, is_taken] = matching;
    const bool are_ids_keys = !is_directory_ && !are_ids_row_numbers();
    bool is_renumbered = false;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Index equal_row = rows[i] < 0 ? find_by_key(references[i].key, is_taken) : no_row;
      if (equal_row < 0) continue;
      // Under a key, an equal row with another id is another record, unless most ids have moved.
      const bool has_key = are_ids_keys && !references[i].id.empty();
      if (has_key && (by_id[i] < 0 || trusts_ids)) continue;
      if (!has_key || !are_most_unchanged) matching.take(i, equal_row);
      is_renumbered = is_renumbered || by_id[i] >= 0;
    }
    // A row that was edited keeps its id, if the other rows show that ids still mean the same.
    const bool are_ids_stable =
        !is_renumbered && (trusts_ids || ((are_ids_keys || is_directory_) && are_most_unchanged));
    for (std::size_t i = 0; i < rows.size() && are_ids_stable; ++i) {
      if (rows[i] < 0) matching.take(i, by_id[i]);
    }
    return rows;
  }

  /// Whether the rows are known by their numbers alone, from 0 or 1.
  bool are_ids_row_numbers() const {
    if (data_->ids.empty()) return true;
    const Index first = parse_integer(data_->ids[0]).value_or(-1);
    if (first < 0 || first > 1) return false;
    for (Index row = 1; row < row_count(); ++row) {
      if (parse_integer(data_->ids[row]) != first + row) return false;
    }
    return true;
  }

  static std::optional<Index> parse_integer(std::string_view id) {
    const auto digits = make_id_key(id);
    Index value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
    return value;
  }

 private:
  enum class Form { exact, normalised, without_extension, name, stem, count };

  struct Matching {
    std::vector<Index> by_id;    // by reference: the row that has its id now
    std::vector<Index> rows;     // by reference
    std::vector<bool> is_taken;  // by row

    Matching(std::size_t reference_count, Index row_count)
        : by_id(reference_count, no_row), rows(reference_count, no_row), is_taken(row_count) {}

    void take(std::size_t reference, Index row) {
      if (row < 0 || is_taken[row]) return;
      rows[reference] = row;
      is_taken[row] = true;
    }
  };

  /// Matches the references whose id and content agree. Returns whether at least half of those
  /// whose id was found do.
  bool match_unchanged_rows(const std::vector<RowReference>& references, bool trusts_ids,
                            Matching& matching) const {
    if (data_->ids.empty() && !trusts_ids) return true;
    Index unchanged_lead = 0;
    for (std::size_t i = 0; i < references.size(); ++i) {
      if (references[i].id.empty()) continue;
      const Index row = matching.by_id[i] = find_by_whole_id(references[i].id);
      if (row < 0) continue;
      const bool is_unchanged = has_same_content(references[i].key, get_keys()[row]);
      if (is_unchanged) matching.take(i, row);
      unchanged_lead += is_unchanged ? 1 : -1;
    }
    return unchanged_lead >= 0;
  }

  static std::string make_key(Form form, const std::string& id) {
    if (form == Form::exact) return id;
    if (form == Form::normalised) return make_id_key(id);
    Path path = form == Form::without_extension ? Path(id) : Path(id).filename();
    return make_id_key((form == Form::name ? path : path.replace_extension()).native());
  }

  Index look_up(Form form, const std::string& key) const {
    auto& rows = rows_by_id_[std::size_t(form)];
    if (rows.empty()) {
      rows.reserve(data_->ids.size());
      for (Index row = 0; row < row_count(); ++row) {
        const auto [entry, is_new] = rows.emplace(make_key(form, data_->ids[row]), row);
        if (!is_new) entry->second = several_rows;
      }
    }
    const auto found = rows.find(key);
    return found == rows.end() ? no_row : found->second;
  }

  /// The row with that key or, if an id has claimed that, an equal row that is free. If no row has
  /// the key, it is the only row with the same features.
  Index find_by_key(RowKey key, const std::vector<bool>& is_taken) const {
    if (sorted_keys_.empty()) {
      for (const RowKey own : get_keys()) sorted_keys_.emplace_back(own, sorted_keys_.size());
      std::ranges::sort(sorted_keys_);
    }
    const auto find_first = [&](RowKey min_key) {
      return std::ranges::lower_bound(sorted_keys_, std::pair{min_key, Index{0}});
    };
    const auto begin = find_first(key - std::min(key, max_key_offset - 1));
    const auto end = find_first(key + max_key_offset);
    const auto found = find_first(key);
    if (end - begin != 1 && (found == end || found->first != key)) return no_row;
    const auto is_free = [&](const auto& entry) { return !is_taken[entry.second]; };
    if (const auto later = std::find_if(found, end, is_free); later != end) return later->second;
    const auto earlier = std::find_if(begin, found, is_free);
    return earlier != found ? earlier->second : no_row;
  }

  const Dataset* data_;
  bool is_directory_;
  // Each is built on first use.
  mutable std::vector<RowKey> keys_;
  mutable std::array<std::unordered_map<std::string, Index>, std::size_t(Form::count)> rows_by_id_;
  mutable std::vector<std::pair<RowKey, Index>> sorted_keys_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
