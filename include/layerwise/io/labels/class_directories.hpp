#pragma once

#include <fnmatch.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "layerwise/io/labels/class_names.hpp"
#include "layerwise/io/labels/label_sources.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// What earlier rounds decided.
struct DirectoryHistory {
  std::vector<std::string> patterns{};    // the last that were given
  std::vector<std::string> unlabelled{};  // the paths that were taken for no class
};

/// Decides which subdirectories are classes: by the option `class_directories`, or else by the
/// tree's structure, the classes that are known from elsewhere and the caller's purpose. No name is
/// special.
///
///   Layout                                      Classes
///   one subdirectory                            none
///   subdirectories, and files outside them      all; to suggest, 10% must be outside
///   one subdirectory has most of the files      the small ones; ambiguous when training
///   the same, under 4 times any other's count   the small ones to predict; otherwise ambiguous
///   no file outside the subdirectories          none to suggest, all to train; otherwise ambiguous
///   train/CLASS/ and test/CLASS/                none to suggest; otherwise ambiguous
///
/// If two classes or more are known, the subdirectories with their names are classes. Another one
/// joins them if it is no larger than they are together, was not left out in an earlier round, and
/// leaves some files unlabelled.
class ClassDirectories {
 public:
  std::string ambiguity;  // a message, if the tree can be read in two ways

  /// `paths` are those of the files within the directory, and must outlive this object.
  ClassDirectories(const std::vector<std::string>& paths, const std::vector<std::string>& patterns,
                   const std::vector<std::string>& known_classes, LabelPurpose purpose,
                   const DirectoryHistory& history = {})
      : paths_(&paths), patterns_(patterns), purpose_(purpose) {
    for (const auto& name : known_classes) known_keys_.insert(name_key(name));
    for (const std::string_view path : paths) {
      std::string_view parent;
      for (auto end = path.find('/'); end != npos; end = path.find('/', end + 1)) {
        nodes_[parent].children.insert(path.substr(0, end));
        parent = path.substr(0, end);
        ++nodes_[parent].file_count;
      }
      ++nodes_[parent].own_file_count;
    }
    if (!patterns.empty() || !history.patterns.empty()) {
      match_patterns("", patterns.empty() ? history.patterns : patterns);
      // Patterns that were given for one tree say nothing of another.
      if (patterns.empty() && !has_known(classes_)) classes_.clear();
    } else if (nodes_.size() > 1) {
      candidates_ = find_candidates();
      classes_ = has_known(candidates_) && purpose != LabelPurpose::scoring
                     ? extend_known_classes(history)
                     : infer_classes();
    }
  }

  void update_history(DirectoryHistory& history) const {
    if (!patterns_.empty()) history.patterns = patterns_;
    for (const auto directory : candidates_) {
      std::erase(history.unlabelled, directory);
      if (!classes_.contains(directory)) history.unlabelled.emplace_back(directory);
    }
  }

  /// A file's label is the name of the class directory above it.
  LabelCells make_labels() const {
    LabelCells cells;
    std::map<std::string_view, std::int32_t> indices;
    for (const auto directory : classes_) {
      indices.emplace(directory, cells.spellings.size());
      cells.spellings.emplace_back(get_name(directory));
    }
    for (const std::string_view path : *paths_) {
      auto end = path.find('/');
      while (end != npos && !indices.contains(path.substr(0, end))) end = path.find('/', end + 1);
      cells.of_row.push_back(end == npos ? -1 : indices[path.substr(0, end)]);
    }
    return cells;
  }

  /// A sentence that says what was decided; empty if there are no subdirectories.
  std::string describe_decision() const {
    if (nodes_.size() <= 1) return "";
    auto others = candidates_;
    std::erase_if(others, [&](auto directory) { return classes_.contains(directory); });
    const auto decision = classes_.empty()
                              ? std::string("no subdirectory is taken for a class")
                              : "took the subdirectories " + list(classes_) + " for classes" +
                                    (others.empty() ? "" : ", but not " + list(others));
    return decision + "; `class_directories` overrules that";
  }

 private:
  using Directories = std::set<std::string_view>;

  struct Node {
    Directories children;
    Index file_count = 0;  // at any depth
    Index own_file_count = 0;
  };

  static std::string_view get_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
  }

  static std::string list(const Directories& directories) {
    return list_names({directories.begin(), directories.end()}, 12);
  }

  bool is_known(std::string_view directory) const {
    return known_keys_.contains(name_key(get_name(directory)));
  }

  bool has_known(const Directories& directories) const {
    return std::ranges::any_of(directories, [&](auto directory) { return is_known(directory); });
  }

  void match_patterns(std::string_view parent, const std::vector<std::string>& patterns) {
    const bool has_only_exclusions =
        std::ranges::all_of(patterns, [](auto& pattern) { return pattern.starts_with('!'); });
    for (const auto directory : nodes_[parent].children) {
      bool is_included = has_only_exclusions;
      bool is_excluded = false;
      for (auto pattern : patterns) {
        if (pattern.ends_with('/')) pattern.pop_back();
        const bool excludes = pattern.starts_with('!');
        const std::string path(directory);
        if (fnmatch(pattern.c_str() + int(excludes), path.c_str(), FNM_PATHNAME) != 0) continue;
        (excludes ? is_excluded : is_included) = true;
      }
      if (is_excluded) continue;
      is_included ? void(classes_.insert(directory)) : match_patterns(directory, patterns);
    }
  }

  /// The first level that branches, or the one below it, as in train/CLASS beside test.
  Directories find_candidates() {
    Directories upper = nodes_[""].children;
    while (upper.size() == 1 && !has_known(upper) && !nodes_[*upper.begin()].children.empty()) {
      upper = nodes_[*upper.begin()].children;
    }
    Directories lower;
    std::size_t split_count = 0;
    for (const auto directory : upper) {
      const Node& node = nodes_[directory];
      if (node.own_file_count > 0 || (node.children.size() < 2 && !has_known(node.children)))
        continue;
      lower.insert_range(node.children);
      ++split_count;
    }
    if (lower.empty() || has_known(upper)) return upper;
    if (has_known(lower) || (split_count == 1 && upper.size() == 2)) return lower;
    const bool is_all_nested = split_count == upper.size() && count_files_outside(upper) == 0;
    if (known_keys_.empty() && !(is_all_nested && purpose_ == LabelPurpose::suggestion)) {
      const auto parent = lower.begin()->substr(0, lower.begin()->rfind('/'));
      ambiguity = text("the classes may be the subdirectories ", list(upper), ", or ", list(lower),
                       "; set `class_directories` to a pattern such as '*' or '", parent,
                       "/*', or to '!*' if none is a class");
    }
    return {};
  }

  Index count_files_outside(const Directories& directories) {
    Index count = std::ssize(*paths_);
    for (const auto directory : directories) count -= nodes_[directory].file_count;
    return count;
  }

  Directories report_ambiguity(std::string_view largest) {
    ambiguity = text("the subdirectories ", list(candidates_), " may all be classes, or some may ",
                     "hold unlabelled files; set `class_directories` to '*' for all of them, to ",
                     "'!*' for none, or as '!", largest, "' for all but one");
    return {};
  }

  /// A new subdirectory beside known classes is one too, unless it has held unlabelled files
  /// before, is larger than both those classes and the files outside, or would leave no file
  /// unlabelled.
  Directories extend_known_classes(const DirectoryHistory& history) {
    auto known = candidates_;
    std::erase_if(known, [&](auto directory) { return !is_known(directory); });
    const Index max_size = std::max(std::ssize(*paths_) - count_files_outside(known),
                                    count_files_outside(candidates_));
    auto extended = known;
    for (const auto directory : candidates_) {
      if (nodes_[directory].file_count > max_size ||
          std::ranges::contains(history.unlabelled, directory))
        continue;
      extended.insert(directory);
    }
    return count_files_outside(extended) > 0 ? extended : known;
  }

  /// Whether another name differs from that of `directory` in its digits alone, as years do.
  static bool is_in_series(std::string_view directory, const Directories& others) {
    const auto remove_digits = [](std::string_view path) {
      std::string letters(path);
      std::erase_if(letters, is_digit);
      return letters;
    };
    return std::ranges::contains(others, remove_digits(directory), remove_digits);
  }

  Directories infer_classes() {
    if (candidates_.size() < 2) return has_known(candidates_) ? candidates_ : Directories();
    if (purpose_ == LabelPurpose::scoring) return candidates_;
    if (known_keys_.size() >= 2) return {};

    // Unlabelled files lie outside the candidates, or in one that is far larger than the others.
    const auto get_size = [&](auto directory) { return nodes_[directory].file_count; };
    const auto largest = std::ranges::max(candidates_, {}, get_size);
    auto rest = candidates_;
    rest.erase(largest);
    const Index total = std::ssize(*paths_);
    const Index outside = count_files_outside(candidates_);
    const bool is_dominant = 2 * get_size(largest) > total && !is_in_series(largest, rest);
    const bool is_pool =
        is_dominant && get_size(largest) >= 4 * get_size(std::ranges::max(rest, {}, get_size));
    const bool may_be_pool = is_dominant && rest.size() >= 2;
    if (purpose_ == LabelPurpose::training) {
      return may_be_pool || is_pool ? report_ambiguity(largest) : candidates_;
    }
    if (may_be_pool && is_pool) return rest;
    if (10 * outside >= total) return candidates_;
    if (purpose_ == LabelPurpose::prediction && known_keys_.empty()) {
      return outside > 0 ? candidates_ : may_be_pool ? rest : report_ambiguity(largest);
    }
    return outside > 0 || may_be_pool ? report_ambiguity(largest) : Directories();
  }

  const std::vector<std::string>* paths_;
  std::vector<std::string> patterns_;
  LabelPurpose purpose_;
  std::set<std::string> known_keys_;
  std::map<std::string_view, Node> nodes_;  // by path, which is empty for the root
  Directories candidates_;
  Directories classes_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
