#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "layerwise/io/labels/output_reader.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Takes the labels from an output that has its checksums. Those tell what a person typed from what
/// the program wrote, and find each row again by its content.
class EditedOutput {
 public:
  EditedOutput(const TextTable& table, const OutputColumns& columns,
               const LabelFileContext& context)
      : table_(&table), columns_(columns), context_(&context) {
    for (const auto& name : context.known_classes) known_names_.insert(NameHash::compute(name));
  }

  LabelEntries read() {
    const OutputReader reader(*table_, columns_, *context_);
    for (Index row = 0; row < table_->row_count(); ++row) {
      const auto line = reader.read_line(row);
      if (!line.checksum) continue;
      if (hash_name(line.prediction) == line.checksum->class_hash) {
        known_names_.insert(line.checksum->class_hash);
      }
    }
    for (Index row = 0; row < table_->row_count(); ++row) add_line(row, reader.read_line(row));
    check_edit_counts();
    return find_rows();
  }

 private:
  using Origin = LabelEntry::Origin;

  struct Answer {
    Index table_row = 0;
    OutputLine line;
    std::string name{};
    Origin origin = Origin::typed;
    bool is_withdrawal = false;
  };

  // Of the lines that the program gave one class.
  struct ClassEdits {
    Index line_count = 0;
    Index edit_count = 0;
    Index first_row = 0;
    std::set<std::string> new_names;
  };

  NameHash hash_name(const std::string& name) {
    const auto [entry, is_new] = hashes_.try_emplace(name);
    if (is_new) entry->second = NameHash::compute(name);
    return entry->second;
  }

  /// 1 for 01 is a spreadsheet's doing, unless 1 is a class as well.
  bool is_unchanged(const std::string& name, NameHash written) {
    const NameHash hash = hash_name(name);
    const bool may_be_reformatted =
        !context_->options.case_sensitive_labels || parse_any_number(name);
    return hash == written ||
           (may_be_reformatted && hash.matches_loosely(written) && !known_names_.contains(hash));
  }

  /// pandas reads these classes as missing values, and writes empty cells for them.
  std::string restore_name(NameHash written) {
    for (const auto* name : {"NA", "N/A", "n/a", "NULL", "null", "None"}) {
      if (hash_name(name) == written) return name;
    }
    return "";
  }

  void add_line(Index row, const OutputLine& line) {
    const RowChecksum written = line.checksum.value_or(RowChecksum{});
    if (line.checksum && columns_.id && written.id_hash != RowChecksum::hash_id(line.id) &&
        context_->index.find_by_whole_id(line.id) != no_row) {
      table_->throw_at(row, {"the id ", excerpt(line.id), " does not belong with its checksum; ",
                             "was only a part of the columns sorted?"});
    }
    Answer answer{row, line, line.label};
    if (line.label.empty() && line.prediction.empty())
      answer.name = restore_name(written.label_hash);
    const bool is_label_typed = columns_.label && !is_unchanged(answer.name, written.label_hash);
    const bool is_class_typed =
        !line.prediction.empty() && !is_unchanged(line.prediction, written.class_hash);
    count_edits(row, line, is_class_typed);
    if (is_class_typed && is_label_typed && !answer.name.empty() &&
        !hash_name(answer.name).matches_loosely(hash_name(line.prediction))) {
      table_->throw_at(row,
                       {"the label is ", excerpt(answer.name), ", but the class was changed to ",
                        excerpt(line.prediction), "; clear the one that is wrong"});
    }
    const bool is_given = written.label_hash != NameHash{};
    const bool takes_class = answer.name.empty() && (context_->sources.accept_predictions ||
                                                     (is_given && !columns_.label));
    if (is_class_typed || takes_class) answer.name = line.prediction;
    if (is_given && !is_label_typed && !is_class_typed) {
      answer.origin = written.is_label_from_data ? Origin::copied_from_data : Origin::carried;
    }
    answer.is_withdrawal = is_label_typed && answer.name.empty();
    given_count_ += Index(is_given);
    withdrawal_count_ += Index(answer.is_withdrawal);
    if (!answer.name.empty() || answer.is_withdrawal || line.is_asked) {
      answers_.push_back(std::move(answer));
    }
  }

  void count_edits(Index row, const OutputLine& line, bool is_edited) {
    if (!line.checksum || line.checksum->class_hash == NameHash{}) return;
    unasked_count_ += Index(!line.is_asked);
    unasked_edit_count_ += Index(!line.is_asked && is_edited);
    ClassEdits& edits = class_edits_[line.checksum->class_hash];
    ++edits.line_count;
    if (!is_edited) return;
    if (edits.edit_count++ == 0) edits.first_row = row;
    edits.new_names.insert(line.prediction);
  }

  /// A change to a whole column is no person's judgement of each row.
  void check_edit_counts() {
    if (withdrawal_count_ >= 4 && 2 * withdrawal_count_ > given_count_) {
      throw_file_error(
          {withdrawal_count_, " of its ", given_count_, " earlier labels were cleared, which ",
           "would withdraw them. Delete those lines to keep the labels, or set `withdraw_all`"});
    }
    if (context_->sources.accept_predictions) return;
    const char* advice =
        "; type labels in the column 'label' and delete the column 'class', or set "
        "`accept_predictions` to take that column whole";
    for (const auto& [written, edits] : class_edits_) {
      if (edits.edit_count < edits.line_count || edits.new_names.size() != 1) continue;
      const auto& name = *edits.new_names.begin();
      if (edits.edit_count < (known_names_.contains(hash_name(name)) ? 10 : 2)) continue;
      table_->throw_at(
          edits.first_row,
          {"all ", edits.edit_count, " lines of one class were changed to ", excerpt(name),
           ", as a replacement or a spreadsheet's format would", advice});
    }
    if (unasked_edit_count_ >= 20 && 3 * unasked_edit_count_ > unasked_count_) {
      throw_file_error({"the class was changed in ", unasked_edit_count_, " of the ",
                        unasked_count_,
                        " lines that were not asked for, as sorting one column would", advice});
    }
  }

  LabelEntries find_rows() const {
    std::vector<RowReference> references;
    std::map<RowKey, std::size_t> reference_of;  // outputs may have been concatenated
    for (const auto& [row, line, name, origin, is_withdrawal] : answers_) {
      if (!line.checksum || !reference_of.emplace(line.checksum->key, references.size()).second)
        continue;
      const bool is_intact = line.checksum->id_hash == RowChecksum::hash_id(line.id);
      references.push_back({line.checksum->key, is_intact ? line.id : ""});
    }
    const auto rows = context_->index.match(references, context_->sources.trust_ids);
    LabelEntries result;
    for (const auto& [table_row, line, name, origin, is_withdrawal] : answers_) {
      if (!line.checksum && !name.empty() && context_->index.are_ids_row_numbers()) {
        context_->check_row_numbers();
      }
      const Index row = line.checksum ? rows[reference_of[line.checksum->key]]
                                      : context_->index.find_by_id(line.id);
      if (row < 0 && !name.empty()) report_missing(table_row, line.id);
      if (row < 0) continue;
      if (line.is_asked) result.asked_rows.push_back(row);
      if (name.empty() && !is_withdrawal) continue;
      result.add({row, origin, line.checksum.transform([](auto c) { return c.label_hash; })}, name);
    }
    return result;
  }

  void report_missing(Index table_row, const std::string& id) const {
    const auto& path = context_->index.data().path.native();
    if (context_->sources.withdraw_missing) {
      return context_->notes.push_back(
          text("withdrew the label of ", excerpt(id, 200), ", which ", path, " lacks"));
    }
    table_->throw_at(
        table_row, {"the labelled row ", excerpt(id, 200), " is not in ", path, ", or its content ",
                    "has changed. Set `trust_ids` if each id still names the same row, or ",
                    "`withdraw_missing` to go on without such labels"});
  }

  const TextTable* table_;
  OutputColumns columns_;
  const LabelFileContext* context_;
  std::unordered_map<std::string, NameHash> hashes_;
  std::set<NameHash> known_names_;
  std::vector<Answer> answers_;
  std::map<NameHash, ClassEdits> class_edits_;
  Index given_count_ = 0;
  Index withdrawal_count_ = 0;
  Index unasked_count_ = 0;
  Index unasked_edit_count_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
