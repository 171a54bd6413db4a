#pragma once

#include <map>
#include <string>
#include <vector>

#include "layerwise/io/datasets/saved_lists.hpp"
#include "layerwise/io/labels/class_directories.hpp"
#include "layerwise/io/labels/row_index.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// What earlier rounds know of one row.
struct LabelRecord {
  enum class Suggestion { none, pending, skipped };

  RowReference reference{};
  Index row = 0;  // its index in the last round that had it
  int class_id = -1;
  int data_class_id = -1;  // the data's own label in that round
  Suggestion suggestion = Suggestion::none;
  std::vector<int>
      former_class_ids{};  // replaced or withdrawn, so an old output cannot restore them

  bool is_empty() const {
    return class_id < 0 && data_class_id < 0 && suggestion == Suggestion::none &&
           former_class_ids.empty();
  }

  std::string get_id() const { return reference.id.empty() ? text(row) : reference.id; }
};

/// The labels that a Coding keeps from round to round, and the options with which they were read.
struct LabelStore {
  std::vector<LabelRecord> records;
  std::optional<std::vector<std::string>> missing_labels;
  bool case_sensitive_labels = false;
  DirectoryHistory directories;
  std::vector<Index> file_hashes;  // pairs: of a labels file's path, and of its last contents

  /// Returns `options`, with those of earlier rounds where it sets none.
  ReadOptions complete_options(ReadOptions options) const {
    if (!options.missing_labels) options.missing_labels = missing_labels;
    options.case_sensitive_labels = options.case_sensitive_labels || case_sensitive_labels;
    return options;
  }

  void keep_options(const ReadOptions& options) {
    missing_labels = options.missing_labels;
    case_sensitive_labels = options.case_sensitive_labels;
  }

  /// Returns whether the file had the same contents when it was last merged.
  bool record_file(const Path& path, std::uint64_t hash) {
    const auto path_hash =
        Index(hash_bytes(std::filesystem::absolute(path).lexically_normal().native()));
    for (std::size_t i = 0; i + 1 < file_hashes.size(); i += 2) {
      if (file_hashes[i] == path_hash)
        return std::exchange(file_hashes[i + 1], Index(hash)) == Index(hash);
    }
    file_hashes.insert(file_hashes.end(), {path_hash, Index(hash)});
    return false;
  }

  /// The names of the classes that have labels.
  std::vector<std::string> list_classes(const std::vector<std::string>& class_names) const {
    std::set<int> ids;
    for (const auto& record : records) ids.insert(record.class_id);
    ids.erase(-1);
    std::vector<std::string> names;
    for (const int id : ids) names.push_back(class_names[id]);
    return names;
  }

  [[gnu::cold]] void describe(Fields& fields, Index class_count) {
    bool has_missing_labels = missing_labels.has_value();
    fields.learned("has_missing_labels", has_missing_labels);
    if (has_missing_labels) {
      describe_words(fields, "missing_labels",
                     missing_labels ? *missing_labels : missing_labels.emplace());
    }
    fields.learned("case_sensitive", case_sensitive_labels);
    describe_words(fields, "class_directories", directories.patterns);
    describe_words(fields, "unlabelled_directories", directories.unlabelled);
    describe_list(fields, "file_hashes", file_hashes);
    std::vector<std::string> ids;
    std::vector<Index> values;
    for (const auto& record : records) {
      ids.push_back(record.reference.id);
      values.insert(values.end(),
                    {Index(record.reference.key), record.row, record.class_id, record.data_class_id,
                     Index(record.suggestion), std::ssize(record.former_class_ids)});
      values.append_range(record.former_class_ids);
    }
    describe_words(fields, "ids", ids);
    describe_list(fields, "records", values);
    if (fields.loads()) parse_records(ids, values, class_count);
  }

 private:
  void parse_records(const std::vector<std::string>& ids, std::span<const Index> values,
                     Index class_count) {
    const auto take_value = [&](Index min, Index max) {
      if (values.empty()) throw InvalidInput("tensor 'labels.records' ends inside a record");
      const Index value = std::exchange(values, values.subspan(1))[0];
      if (value >= min && value <= max) return value;
      throw InvalidInput("tensor 'labels.records': expected ", min, " to ", max, ", got ", value);
    };
    constexpr Index max_key = (Index{1} << row_key_bits) - 1;
    for (const auto& id : ids) {
      LabelRecord& record = records.emplace_back();
      record.reference = {RowKey(take_value(0, max_key)), id};
      record.row = take_value(0, max_key);
      record.class_id = int(take_value(-1, class_count - 1));
      record.data_class_id = int(take_value(-1, class_count - 1));
      record.suggestion = LabelRecord::Suggestion(take_value(0, 2));
      record.former_class_ids.resize(take_value(0, class_count));
      for (int& former : record.former_class_ids) former = int(take_value(0, class_count - 1));
    }
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
