#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "layerwise/core/labels.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// What the labels are for. It decides between readings of a directory's subdirectories.
enum class LabelPurpose {
  scoring,     // every row may have a label
  training,    // as well, but a model will learn from them
  prediction,  // some rows must be unlabelled, and some labelled
  suggestion   // some rows must be unlabelled, and all may be
};

/// What `Coding::add_labels` adds to the labels that it holds, and what it removes from them.
struct LabelSources {
  std::vector<std::filesystem::path> files{};  // a later one wins a conflict
  std::vector<std::string> withdrawn_ids{};    // rows whose labels are removed
  bool withdraw_all = false;                   // forgets the labels and skips of earlier rounds
  bool withdraw_missing = false;               // forgets the labels of rows that the data lacks
  bool accept_predictions = false;             // a file's column `class` is taken whole
  bool trust_ids = false;  // ids and row numbers are those of the data, even if it has changed
  LabelPurpose purpose = LabelPurpose::training;
  std::vector<int> model_classes{};       // the class ids of the model, if it has any
  std::function<Prediction()> predict{};  // its answers for the data, to recognise them in a file
};

/// The outcome of `Coding::add_labels`.
struct LabelUpdate {
  Index label_count = 0;                   // on rows of the data
  Index class_count = 0;                   // among those
  Index previous_count = 0;                // of the labels that were held before
  bool has_changed = false;                // whether a label was added, replaced or withdrawn
  std::vector<std::string> missing_ids{};  // of labelled rows that the data lacks
  std::vector<Index> skipped_rows{};       // that were suggested, and left without a label
  std::string summary{};                   // the count of each class, and likely typing errors
  bool is_case_sensitive = false;          // by the options of this round or an earlier one
};

}  // namespace layerwise::inline LAYERWISE_ABI
