#pragma once

#include <cmath>
#include <ranges>
#include <string>
#include <vector>

#include "layerwise/io/labels/label_join.hpp"
#include "layerwise/io/labels/output_reader.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Takes the labels from an output without checksums: one that lost the column, or one in the
/// earlier form `id,class,confidence,ask`, in which the asked rows and those of confidence 1 are
/// the labels. An edited prediction shows only beside the model that wrote the file.
class UncheckedOutput {
 public:
  UncheckedOutput(const TextTable& table, const OutputColumns& columns,
                  const LabelFileContext& context)
      : table_(&table),
        columns_(columns),
        context_(&context),
        join_(table, context,
              {*columns.prediction, columns.label.value_or(-1), columns.confidence.value_or(-1),
               columns.ask.value_or(-1)}) {}

  LabelEntries read() {
    const bool takes_all = context_->sources.accept_predictions;
    if (join_.key_columns.empty())
      throw_file_error({"has neither its column 'id' nor its column 'checksum'"});
    if (!columns_.label && !(columns_.confidence && columns_.ask) && !takes_all) {
      throw_file_error({"has the column ",
                        columns_.ask ? "'ask' but not 'confidence'" : "'confidence' but not 'ask'",
                        ", so guesses cannot be told from answers; keep all the columns, or set ",
                        "`accept_predictions` if all are answers"});
    }
    const OutputReader reader(*table_, columns_, *context_);
    for (Index row = 0; row < table_->row_count(); ++row) add_line(row, reader.read_line(row));
    if (!columns_.label && !takes_all) {
      check_confidences();
      context_->notes.emplace_back(
          "has no column 'label', so rows whose confidence is 1 or empty are labels, and so are "
          "asked rows that the model did not suggest");
    }
    if (!guesses_.empty()) add_corrections();
    return std::move(result_);
  }

 private:
  struct Guess {
    Index table_row = 0;
    std::string name;
    std::optional<double> confidence;
  };

  void add_line(Index row, OutputLine line) {
    const bool takes_all = context_->sources.accept_predictions;
    if (line.is_asked && join_.rows[row] >= 0) result_.asked_rows.push_back(join_.rows[row]);
    const bool is_given = line.confidence == 1.0;
    if (columns_.label && is_given && !takes_all) check_label_unchanged(row, line);
    // A model that remembers asking for a row wrote its output with the column `label`.
    const bool is_confirmed =
        line.is_asked && !(join_.rows[row] >= 0 && context_->was_shown[join_.rows[row]]);
    const bool is_class_typed = columns_.confidence && !line.confidence;
    const bool is_class_label = !columns_.label && (is_given || is_confirmed);
    if (line.label.empty() && (takes_all || is_class_typed || is_class_label)) {
      line.label = line.prediction;
    }
    if (!line.label.empty()) {
      const bool is_carried = columns_.label && is_given;
      result_.add({join_.get_row(row),
                   is_carried ? LabelEntry::Origin::carried : LabelEntry::Origin::typed},
                  line.label);
    } else if (!line.prediction.empty() && join_.rows[row] >= 0) {
      guesses_.push_back({row, line.prediction, line.confidence});
    }
  }

  /// The program writes a label in both columns, so either may be the one that was edited. A guess
  /// whose confidence was rounded up has no label.
  void check_label_unchanged(Index table_row, const OutputLine& line) const {
    const Index row = join_.rows[table_row];
    if (row < 0 || line.is_asked || line.prediction.empty()) return;
    const bool was_cleared = line.label.empty() && context_->was_shown[row];
    const bool differs =
        !line.label.empty() && make_loose_key(line.label) != make_loose_key(line.prediction);
    if (!was_cleared && !differs) return;
    table_->throw_at(
        table_row,
        {"the class is ", excerpt(line.prediction), " and the label is ", excerpt(line.label),
         "; without the column 'checksum' it is unknown which was edited, so make them agree"});
  }

  /// The program writes three digits. With fewer, a guess of 0.999 would pass for a label.
  void check_confidences() const {
    const auto has_three_digits = [](const Guess& guess) {
      return std::abs(std::remainder(100 * guess.confidence.value_or(0), 1)) > 0.05;
    };
    bool is_padded = false;
    for (Index row = 0; row < table_->row_count() && guesses_.empty(); ++row) {
      const auto cell = table_->read_cells(row)[*columns_.confidence];
      is_padded = is_padded || cell == "1.00" || cell == "1,00" || cell == "100%";
    }
    if (!is_padded && (guesses_.size() < 3 || std::ranges::any_of(guesses_, has_three_digits)))
      return;
    throw_file_error(
        {"its column 'confidence' was rounded, so guesses cannot be told from answers; put the ",
         "answers in a column 'label', and delete the column 'class'"});
  }

  void add_corrections() {
    const auto prediction = context_->sources.predict ? context_->sources.predict() : Prediction{};
    const bool has_model = prediction.classes.size() > 0;
    std::vector<const Guess*> differing;
    Index same_confidence_count = 0;
    for (const Guess& guess : guesses_ | std::views::take(has_model ? guesses_.size() : 0)) {
      const Index row = join_.rows[guess.table_row];
      if (!context_->is_class(guess.name, prediction.classes(row))) differing.push_back(&guess);
      same_confidence_count +=
          Index(std::abs(guess.confidence.value_or(-1) - prediction.confidences(row)) < 0.006);
    }
    const Index guess_count = std::ssize(guesses_);
    const bool is_from_model = has_model && 100 * same_confidence_count >= 99 * guess_count &&
                               3 * std::ssize(differing) <= guess_count;
    if (is_from_model || (has_model && differing.empty())) {
      for (const Guess* guess : differing) result_.add({join_.rows[guess->table_row]}, guess->name);
      return;
    }
    // A name that no label has cannot be a guess.
    std::set<std::string> keys;
    for (const auto& name : context_->known_classes) keys.insert(make_loose_key(name));
    for (const auto& name : result_.cells.spellings) keys.insert(make_loose_key(name));
    const auto novel = std::ranges::find_if(
        guesses_, [&](auto& guess) { return !keys.contains(make_loose_key(guess.name)); });
    if (!columns_.label && novel == guesses_.end()) return;
    const Guess& first = novel != guesses_.end() ? *novel
                         : differing.empty()     ? guesses_[0]
                                                 : *differing[0];
    table_->throw_at(
        first.table_row,
        {"without the column 'checksum', the class ", excerpt(first.name), " may be a ",
         "guess or a correction; move corrections to the column 'label', and delete ",
         "the column 'class'"});
  }

  const TextTable* table_;
  OutputColumns columns_;
  const LabelFileContext* context_;
  LabelJoin join_;
  std::vector<Guess> guesses_;
  LabelEntries result_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
