#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "layerwise/io/datasets/raw_rows.hpp"
#include "layerwise/io/datasets/saved_lists.hpp"
#include "layerwise/io/words/select_terms.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// One-hot encodes a column of categories. A column of truth values gets a single feature.
class CategoryCode {
 public:
  /// Keeps at most `max_level_count` levels, the commonest.
  void learn(const std::vector<RawRows>& sets, Index column, Index max_level_count) {
    *this = CategoryCode();
    std::map<std::string, Levels::Level> all;
    Index rows = 0;
    Index known = 0;
    for (const auto& set : sets) {
      rows += set.rows;
      for (const auto& level : set.categories[column].all) {
        all.try_emplace(level.key, Levels::Level{level.key, level.name}).first->second.rows +=
            level.rows;
        known += level.rows;
      }
    }
    levels_ = std::ssize(all);
    has_missing_indicator_ = needs_missing_indicator(rows - known, rows);
    is_boolean_ = are_truth_values(all);
    if (is_boolean_) {
      Index trues = 0;
      for (const auto& [key, level] : all) trues += truth(key) * level.rows;
      majority_value_ = 2 * trues > known;
      return;
    }
    // A level that only one row has links it to no other.
    const Index min_row_count =
        levels_ <= small_level_count ? 1 : std::max<Index>(known / max_rows_per_occurrence, 2);
    RowCounts row_counts;
    for (const auto& [key, level] : all) row_counts[key] = level.rows;
    keys_ = select_terms(row_counts, min_row_count, max_level_count);
    for (const auto& key : keys_) names_.push_back(all[key].name);
  }

  Index width() const {
    return (is_boolean_ ? 1 : std::ssize(keys_)) + Index(has_missing_indicator_);
  }

  /// Returns the factor on the scaled features that lets the column count about as much as one
  /// measurement. A row sets only one level, so the factor stops falling with their number.
  float get_weight() const {
    const Index count = limits_dilution_ ? std::min(width(), small_level_count) : width();
    return std::sqrt(4 / float(std::max<Index>(count, 4)));
  }

  /// Returns lazy rows that own 4 bytes per row. A new or rare level is all zeros.
  Rows<float> rows(const Levels& column, const std::string& title, Notes& notes) const {
    std::vector<Index> features{
        is_boolean_ && majority_value_ ? 0 : -1};  // by level, after that of a missing value
    const Levels::Level* novel = nullptr;
    Index novel_rows = 0;
    for (const auto& level : column.all) {
      const Index found = std::ranges::lower_bound(keys_, level.key) - keys_.begin();
      const bool is_known = is_boolean_ ? truth(level.key) >= 0
                                        : found < std::ssize(keys_) && keys_[found] == level.key;
      features.push_back(!is_known ? features[0] : is_boolean_ ? truth(level.key) - 1 : found);
      if (is_known) continue;
      novel = &level;
      novel_rows += level.rows;
    }
    if (novel != nullptr && (is_boolean_ || !keys_.empty())) {
      notes.push_back(text(excerpt(title), " has a new or rare value, such as ",
                           excerpt(novel->name), ", in ", counted(novel_rows, "row")));
    }
    return {std::ssize(column.of_row), width(),
            [levels = std::make_shared<const std::vector<std::int32_t>>(column.of_row), features,
             has_missing_indicator = has_missing_indicator_](Selection rows, Block<float> out) {
              for (Index r = 0; r < out.rows; ++r) {
                const auto level = (*levels)[rows[r]];
                std::fill_n(out.row(r), out.cols, 0.0F);
                if (features[level + 1] >= 0) out(r, features[level + 1]) = 1;
                if (level < 0 && has_missing_indicator) out(r, out.cols - 1) = 1;
              }
            }};
  }

  void name_features(const std::string& title, std::vector<std::string>& names) const {
    if (is_boolean_) names.push_back(title);
    for (const auto& name : names_) names.push_back(text(title, '=', name));
    if (has_missing_indicator_) names.push_back(title + " is missing");
  }

  std::string summary() const {
    if (is_boolean_) return "true or false";
    const auto kind = counted(levels_, "category", "categories");
    if (keys_.empty()) return kind + ", left out since none is common";
    return std::ssize(keys_) == levels_ ? kind
                                        : text(kind, ", of which ", keys_.size(), " are common");
  }

  void describe(Fields& fields) {
    fields.learned("levels", levels_, at_least(0));
    fields.learned("is_boolean", is_boolean_);
    fields.learned("usual", majority_value_);
    fields.learned("flags_gaps", has_missing_indicator_);
    if (fields.loads()) limits_dilution_ = false;
    if (fields.has("limits_dilution", true)) fields.learned("limits_dilution", limits_dilution_);
    describe_words(fields, "keys", keys_);
    describe_words(fields, "names", names_);
    check_loaded(keys_.size() == names_.size() && (keys_.empty() || !is_boolean_),
                 "one name per category key, and none for a boolean column");
  }

 private:
  static constexpr Index small_level_count = 16;  // up to this many, even single rows' levels stay
  static constexpr Index max_rows_per_occurrence = 20'000;

  /// 1, 0, or -1 for another word.
  static int truth(const std::string& key) {
    const auto word = lower_case(key);
    if (word == "true" || word == "yes" || word == "t" || word == "y" || word == "1") return 1;
    return word == "false" || word == "no" || word == "f" || word == "n" || word == "0" ? 0 : -1;
  }

  /// Three letters, such as T, F and N, are categories.
  static bool are_truth_values(const std::map<std::string, Levels::Level>& all) {
    std::set<std::string> letters;
    for (const auto& entry : all) {
      if (truth(entry.first) < 0) return false;
      if (entry.first.size() == 1) letters.insert(lower_case(entry.first));
    }
    return letters.size() <= 2;
  }

  Index levels_ = 0;
  bool is_boolean_ = false;
  bool majority_value_ = false;  // the truth value that replaces a missing one
  bool has_missing_indicator_ = false;
  bool limits_dilution_ = true;    // false in older codings; see get_weight
  std::vector<std::string> keys_;  // sorted
  std::vector<std::string> names_;
};

/// Learns a code for each column of categories. The columns with many levels share a limit on their
/// features.
inline std::vector<CategoryCode> learn_categories(const std::vector<RawRows>& sets) {
  constexpr Index max_shared_level_count = 2048;
  constexpr Index min_level_limit = 64;
  std::vector<CategoryCode> codes(sets[0].categories.size());
  std::vector<Index> wide_columns;
  for (Index c = 0; c < std::ssize(codes); ++c) {
    codes[c].learn(sets, c, max_shared_level_count);
    if (codes[c].width() > min_level_limit) wide_columns.push_back(c);
  }
  // The narrower columns leave what they do not need to the wider ones.
  std::ranges::stable_sort(wide_columns, {}, [&](Index c) { return codes[c].width(); });
  Index unused_count = max_shared_level_count;
  for (Index remaining_count = std::ssize(wide_columns); const Index c : wide_columns) {
    const Index limit = std::max(unused_count / remaining_count--, min_level_limit);
    if (codes[c].width() > limit) codes[c].learn(sets, c, limit);
    unused_count -= codes[c].width();
  }
  return codes;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
