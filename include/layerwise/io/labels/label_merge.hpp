#pragma once

#include <map>
#include <string>
#include <vector>

#include "layerwise/io/labels/class_counts.hpp"
#include "layerwise/io/labels/label_entries.hpp"
#include "layerwise/io/labels/label_store.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// One round's changes to the labels of earlier rounds. The newer label wins, and each replacement
/// is reported.
class LabelMerge {
 public:
  bool have_rows_moved = false;

  /// Finds the rows of `records` in the data. `class_names` may grow while this object lives.
  LabelMerge(const std::vector<LabelRecord>& records, const RowIndex& index,
             const LabelSources& sources, const std::vector<std::string>& class_names)
      : index_(&index), sources_(&sources), class_names_(&class_names) {
    std::vector<RowReference> references;
    for (const auto& record : records) {
      references.push_back(
          {record.reference.key, index.data().ids.empty() ? record.get_id() : record.reference.id});
    }
    const auto rows = index.match(references, sources.trust_ids);
    for (std::size_t i = 0; i < records.size(); ++i) {
      update_.previous_count += Index(records[i].class_id >= 0);
      have_rows_moved = have_rows_moved || (rows[i] >= 0 && rows[i] != records[i].row);
      if (sources.withdraw_all) continue;
      (rows[i] >= 0 ? records_[rows[i]] : missing_.emplace_back()) = records[i];
    }
    update_.has_changed = sources.withdraw_all;
  }

  /// By row: whether it was labelled or suggested in an earlier round.
  std::vector<bool> mark_recorded_rows() const {
    std::vector<bool> is_recorded(index_->row_count());
    for (const auto& entry : records_) is_recorded[entry.first] = true;
    return is_recorded;
  }

  /// Applies what has changed in the data's own labels since the last round.
  void merge_data_labels(std::span<const int> labels) {
    has_data_labels_ = true;
    for (Index row = 0; row < std::ssize(labels); ++row) {
      if (labels[row] < 0 && !records_.contains(row)) continue;
      LabelRecord& record = records_[row];
      const int previous = std::exchange(record.data_class_id, labels[row]);
      if (labels[row] == previous || (labels[row] < 0 && record.class_id != previous)) continue;
      set_label(row, labels[row], index_->data().path);
    }
  }

  /// `is_repeated` says that an earlier round merged the same file, unchanged.
  void merge_file(const LabelEntries& file, bool is_repeated) {
    for (const Index row : file.asked_rows) records_[row].suggestion = Suggestion::pending;
    std::set<Index> unanswered(file.asked_rows.begin(), file.asked_rows.end());
    for (const LabelEntry& entry : file.entries) unanswered.erase(entry.row);
    for (const Index row : unanswered) {
      if (records_[row].class_id < 0 || is_repeated) continue;
      report(text(describe_row(row), " has no label in ", file.path.native(), ", and keeps ",
                  describe_label(records_[row].class_id)));
    }
    for (const LabelEntry& entry : file.entries) {
      const LabelRecord& record = records_[entry.row];
      if (entry.class_id == record.class_id) continue;
      if (!is_outdated(entry, record, is_repeated)) {
        set_label(entry.row, entry.class_id, file.path);
        continue;
      }
      report(text("conflict: ", describe_row(entry.row), " has ", describe_label(entry.class_id),
                  " in ", file.path.native(), ", which is older; kept ",
                  describe_label(record.class_id)));
    }
  }

  /// Withdraws the labels that the sources name, and sets `data.labels` and `store.records`.
  LabelUpdate finish(Dataset& data, LabelStore& store) {
    for (const auto& id : sources_->withdrawn_ids) withdraw(id);
    for (const auto& record : missing_) {
      if (record.class_id >= 0) update_.missing_ids.push_back(record.get_id());
    }
    if (sources_->withdraw_missing && !update_.missing_ids.empty()) {
      report(text("withdrew the labels of the missing rows ", list_names(update_.missing_ids)));
      update_.missing_ids.clear();
      update_.has_changed = true;
    }
    store.records = sources_->withdraw_missing ? std::vector<LabelRecord>() : missing_;
    auto labels = filled_vector(index_->row_count(), -1);
    std::set<int> classes;
    const bool is_answered = update_.has_changed || !sources_->files.empty();
    for (auto& [row, record] : records_) {
      if (record.class_id >= 0) {
        record.suggestion = Suggestion::none;
        classes.insert(labels(row) = record.class_id);
        ++update_.label_count;
      } else if (record.suggestion == Suggestion::pending && is_answered) {
        record.suggestion = Suggestion::skipped;
      }
      if (record.suggestion == Suggestion::skipped) update_.skipped_rows.push_back(row);
      record.row = row;
      record.reference = index_->make_reference(row);
      if (!record.is_empty()) store.records.push_back(std::move(record));
    }
    if (std::ssize(notes_) < report_count_) {
      notes_.push_back(text("and ", report_count_ - std::ssize(notes_), " more such changes"));
    }
    data.notes.append_range(notes_);
    update_.class_count = std::ssize(classes);
    update_.summary = describe_class_counts(labels.storage(), *class_names_);
    data.labels = labels;
    return update_;
  }

 private:
  using Suggestion = LabelRecord::Suggestion;
  using Origin = LabelEntry::Origin;

  /// A line of an output is outdated if a later round has replaced or withdrawn its label, unless
  /// it was typed since. Clearing a label withdraws only that label.
  bool is_outdated(const LabelEntry& entry, const LabelRecord& record, bool is_repeated) const {
    if (entry.origin == Origin::copied_from_data && has_data_labels_) return true;
    if (entry.class_id < 0) {
      const auto held = NameHash::compute((*class_names_)[record.class_id]);
      return is_repeated || !held.matches_loosely(*entry.written);
    }
    const bool is_old = entry.origin != Origin::typed || (entry.written && is_repeated);
    return is_old && std::ranges::contains(record.former_class_ids, entry.class_id);
  }

  void set_label(Index row, int class_id, const Path& source) {
    LabelRecord& record = records_[row];
    const int previous = std::exchange(record.class_id, class_id);
    if (previous == class_id) return;
    update_.has_changed = true;
    const bool is_restored = std::erase(record.former_class_ids, class_id) > 0;
    if (previous < 0 && is_restored) {
      report(text(describe_row(row), " gets back ", describe_label(class_id), " from ",
                  source.native()));
    }
    if (previous < 0) return;
    record.former_class_ids.push_back(previous);
    report(class_id < 0
               ? text("withdrew ", describe_label(previous), " of ", describe_row(row),
                      source.empty() ? "" : ", which was cleared in ", source.native())
               : text("conflict: ", describe_row(row), " has ", describe_label(class_id), " in ",
                      source.native(), ", which replaces ", describe_label(previous)));
  }

  void withdraw(const std::string& id) {
    const Index row = index_->find_by_id(id);
    if (const auto found = records_.find(row);
        found != records_.end() && found->second.class_id >= 0) {
      if (index_->data().ids.empty() && have_rows_moved && !sources_->trust_ids) {
        throw InvalidInput("row ", id,
                           " cannot be withdrawn by its number, since the rows have moved; ",
                           "clear its label in an output, or set `trust_ids` for the new order");
      }
      return set_label(row, -1, {});
    }
    const auto is_named = [&](auto& record) {
      return record.class_id >= 0 && record.get_id() == id;
    };
    if (std::erase_if(missing_, is_named) == 0) {
      throw InvalidInput("row ", excerpt(id, 200), " has no label to withdraw");
    }
    update_.has_changed = true;
  }

  std::string describe_row(Index row) const {
    return "row " + excerpt(index_->data().id(row), 200);
  }

  std::string describe_label(int class_id) const {
    return class_id < 0 ? "no label" : "the label " + excerpt((*class_names_)[class_id]);
  }

  void report(std::string sentence) {
    constexpr Index max_reported = 50;
    if (++report_count_ <= max_reported) notes_.push_back(std::move(sentence));
  }

  const RowIndex* index_;
  const LabelSources* sources_;
  const std::vector<std::string>* class_names_;
  std::map<Index, LabelRecord> records_;  // by row of the data
  std::vector<LabelRecord> missing_;      // of rows that the data lacks
  bool has_data_labels_ = false;
  LabelUpdate update_;
  Notes notes_;
  Index report_count_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
