#pragma once

#include <string>
#include <vector>

#include "layerwise/io/datasets/raw_reader.hpp"
#include "layerwise/io/labels/class_directories.hpp"
#include "layerwise/io/labels/label_file.hpp"
#include "layerwise/io/read.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline void add_notes(Dataset& data, const Path& path, const Notes& notes) {
  for (const auto& note : notes) data.notes.push_back(text(path.native(), ": ", note));
}

inline xt::xarray<int> to_label_array(const std::vector<int>& ids) {
  auto labels = xt::xarray<int>::from_shape({ids.size()});
  std::ranges::copy(ids, labels.data());
  return labels;
}

/// Sets `data.labels` from the input's own column of labels, array of labels or subdirectories, or
/// `data.label_error` if those are ambiguous. New classes are appended to `class_names`.
inline void set_own_labels(Dataset& data, RawRows& raw, const ReadOptions& options,
                           const std::vector<std::string>& known_classes,
                           std::vector<std::string>& class_names) {
  auto cells = std::move(raw.classes);
  data.label_error = raw.label_error;
  if (raw.label_cells) {
    cells = std::move(raw.label_cells);
    data.label_error =
        mark_unlabelled_rows(*cells, {options.missing_labels, known_classes}, raw.notes);
  } else if (is_directory(data)) {
    const ClassDirectories directories(data.ids, options.class_directories, class_names,
                                       LabelPurpose::scoring);
    data.label_error = directories.ambiguity;
    if (auto found = directories.make_labels(); !found.spellings.empty()) cells = std::move(found);
  }
  if (!cells || !data.label_error.empty()) return;
  data.labels = to_label_array(add_path_context(data.path, [&] {
    return assign_class_ids(std::move(*cells), class_names, options.case_sensitive_labels,
                            raw.notes);
  }));
}

/// Reads labels for a Dataset, as ids into `class_names`, to which it appends new classes.
class LabelReader {
 public:
  /// `context` refers to `class_names`.
  LabelReader(Dataset& data, LabelFileContext& context, std::vector<std::string>& class_names)
      : data_(&data), context_(&context), class_names_(&class_names) {}

  bool is_own_path(const Path& path) const {
    std::error_code absent;
    return std::filesystem::equivalent(data_->path, path, absent);
  }

  /// A class id for each file of a directory, or nothing if no subdirectory is a class.
  std::vector<int> read_subdirectory_labels(DirectoryHistory& history) const {
    const ClassDirectories directories(data_->ids, context_->options.class_directories,
                                       context_->known_classes, context_->sources.purpose, history);
    throw_if_ambiguous(directories.ambiguity);
    directories.update_history(history);
    const auto decision = directories.describe_decision();
    if (!decision.empty()) add_notes(*data_, data_->path, {decision});
    auto cells = directories.make_labels();
    if (cells.spellings.empty()) return {};
    return assign_ids(data_->path, std::move(cells), context_->options.case_sensitive_labels);
  }

  /// A class id for each row, or nothing if the input has no labels.
  std::vector<int> read_own_labels() const {
    DirectoryHistory no_history;
    if (is_directory(*data_)) return read_subdirectory_labels(no_history);
    throw_if_ambiguous(data_->label_error);
    if (!data_->own_labels.empty()) {
      return assign_ids(data_->path, make_label_cells(data_->own_labels, data_->class_names), true);
    }
    if (!data_->labels || data_->labels->dimension() != 1) return {};
    const std::span<const int> ids(data_->labels->data(), data_->labels->size());
    return assign_ids(data_->path, make_label_cells(ids, data_->class_names), true);
  }

  /// Reads a table, or an array with a label for each row. A 0/1 matrix is moved to `matrix` if
  /// that is not null.
  LabelEntries read_file(const Path& path, std::optional<xt::xarray<int>>* matrix = nullptr) const {
    const ReadOptions& options = context_->options;
    Contents contents;
    std::optional<LabelEntries> result;
    add_path_context(path, [&] {
      contents = io::read_file(path);
      if (!is_table(contents.bytes, path, {.encoding = options.encoding})) return;
      if (is_own_path(path))
        throw_file_error({"has no column of labels; name one in the option `label`"});
      result = LabelFile(contents, path, *context_).read();
    });
    if (!result) {
      auto found = labels_for(data_->path, data_->rows.rows(), path, options, &contents);
      add_path_context(path, [&] { context_->check_row_numbers(); });
      if (matrix != nullptr && found.labels.dimension() != 1) *matrix = std::move(found.labels);
      result = matrix != nullptr && *matrix ? LabelEntries() : list_entries(path, found);
    }
    add_notes(*data_, path, std::exchange(context_->notes, {}));
    result->path = path;
    result->hash = hash_bytes(contents.bytes);
    const auto ids = assign_ids(path, std::move(result->cells), options.case_sensitive_labels);
    std::set<int> classes;
    for (std::size_t i = 0; i < ids.size(); ++i)
      classes.insert(result->entries[i].class_id = ids[i]);
    classes.erase(-1);
    for (const int id : classes) context_->known_classes.push_back((*class_names_)[id]);
    return std::move(*result);
  }

 private:
  void throw_if_ambiguous(const std::string& message) const {
    if (!message.empty()) throw_file_error({data_->path.native(), ": ", message});
  }

  std::vector<int> assign_ids(const Path& path, LabelCells cells, bool is_case_sensitive) const {
    Notes notes;
    auto ids = add_path_context(path, [&] {
      return assign_class_ids(std::move(cells), *class_names_, is_case_sensitive, notes);
    });
    add_notes(*data_, path, notes);
    return ids;
  }

  LabelEntries list_entries(const Path& path, const NamedLabels& found) const {
    const auto ids =
        add_path_context(path, [&] { return to_class_ids(found.labels, data_->rows.rows()); });
    LabelEntries result{.cells = make_label_cells(ids, found.class_names)};
    for (Index row = 0; row < std::ssize(ids); ++row) {
      if (ids[row] >= 0) result.entries.push_back({row});
    }
    std::erase(result.cells.of_row, -1);
    return result;
  }

  static std::vector<int> to_class_ids(const xt::xarray<int>& labels, Index row_count) {
    std::vector<int> ids(row_count, -1);
    const Index width = std::ssize(labels) / row_count;
    for (Index i = 0; i < std::ssize(labels); ++i) {
      const int value = labels.data()[i];
      if (width > 1 && value == 0) continue;
      if (std::exchange(ids[i / width], width > 1 ? int(i % width) : value) < 0) continue;
      throw_file_error({"row ", i / width, " has several classes; allowed: at most one"});
    }
    return ids;
  }

  Dataset* data_;
  LabelFileContext* context_;
  std::vector<std::string>* class_names_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
