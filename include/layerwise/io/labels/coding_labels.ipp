#pragma once

// The members of Coding that read and keep labels.

#include "layerwise/io/datasets/coding.hpp"
#include "layerwise/io/datasets/plan.hpp"
#include "layerwise/io/labels/label_merge.hpp"
#include "layerwise/io/labels/label_reader.hpp"

namespace layerwise::inline LAYERWISE_ABI {

LAYERWISE_ONCE detail::io::LabelStore Coding::copy_label_store() const {
  return label_store_ ? *label_store_ : detail::io::LabelStore();
}

LAYERWISE_ONCE void Coding::read_labels(Dataset& data, const std::filesystem::path& path,
                                        const ReadOptions& options) {
  namespace io = detail::io;
  Dataset result = data;
  auto names = class_names_;
  const io::RowIndex index(result);
  const LabelSources sources{.purpose = LabelPurpose::scoring};
  io::LabelFileContext context{index,
                               sources,
                               options,
                               names,
                               {},
                               names,
                               plan().schema.label,
                               std::vector<bool>(data.rows.rows())};
  const io::LabelReader reader(result, context, names);
  auto labels = reader.is_own_path(path) ? reader.read_own_labels() : std::vector<int>();
  if (labels.empty() && reader.is_own_path(path) && io::is_directory(data)) {
    io::throw_file_error(
        {path.native(), ": no subdirectory is a class, so its files have no labels"});
  }
  std::optional<xt::xarray<int>> matrix;
  if (labels.empty()) {
    labels.assign(data.rows.rows(), -1);
    for (const auto& entry : reader.read_file(path, &matrix).entries) {
      labels[entry.row] = entry.class_id;
    }
  }
  result.labels = matrix ? *matrix : io::to_label_array(labels);
  result.class_names = matrix ? io::Names() : names;
  class_names_ = std::move(names);
  data = std::move(result);
}

LAYERWISE_ONCE LabelUpdate Coding::add_labels(Dataset& data, const std::filesystem::path& path,
                                              const ReadOptions& options) {
  LabelSources sources;
  if (!path.empty()) sources.files = {path};
  return update_labels(data, sources, options);
}

LAYERWISE_ONCE LabelUpdate Coding::update_labels(Dataset& data, const LabelSources& sources,
                                                 const ReadOptions& given_options) {
  namespace io = detail::io;
  Dataset result = data;
  auto names = class_names_;
  auto store = copy_label_store();
  if (sources.withdraw_all) store.directories = {};
  const auto options = store.complete_options(given_options);
  store.keep_options(options);
  const io::RowIndex index(result);
  io::LabelMerge merge(store.records, index, sources, names);
  io::LabelFileContext context{index,
                               sources,
                               options,
                               names,
                               {},
                               store.list_classes(names),
                               plan().schema.label,
                               merge.mark_recorded_rows(),
                               merge.have_rows_moved};
  for (const int id : sources.model_classes) {
    context.known_classes.push_back(id < std::ssize(names) ? names[id] : text(id));
  }
  if (sources.withdraw_all) context.known_classes.clear();

  // Files are read before subdirectories, since their classes show which of those are classes.
  const io::LabelReader reader(result, context, names);
  const bool is_directory = io::is_directory(data);
  auto own_labels = is_directory ? std::vector<int>() : reader.read_own_labels();
  auto paths = sources.files;
  if (paths.empty() && options.label && own_labels.empty()) paths.push_back(data.path);
  std::vector<io::LabelEntries> files;
  for (const auto& path : paths) {
    const bool is_read = reader.is_own_path(path) && (is_directory || !own_labels.empty());
    if (!is_read) files.push_back(reader.read_file(path));
  }
  if (is_directory) own_labels = reader.read_subdirectory_labels(store.directories);
  // svmlight needs a label on each line, so a file without any has the same on all.
  const bool is_placeholder =
      !data.source.read_row && !is_directory && own_labels.size() > 1 &&
      std::ranges::count(own_labels, own_labels[0]) == std::ssize(own_labels);
  if (is_placeholder) own_labels.clear();

  if (!own_labels.empty()) merge.merge_data_labels(own_labels);
  for (const auto& file : files) merge.merge_file(file, store.record_file(file.path, file.hash));
  auto update = merge.finish(result, store);
  update.is_case_sensitive = options.case_sensitive_labels;
  own_labels.resize(data.rows.rows(), -1);
  result.own_labels = std::move(own_labels);
  result.keys = index.get_keys();
  result.class_names = names;
  label_store_ = std::make_shared<io::LabelStore>(std::move(store));
  class_names_ = std::move(names);
  data = std::move(result);
  return update;
}

LAYERWISE_ONCE void Coding::record_suggestions(const Dataset& data,
                                               const std::vector<Index>& rows) {
  namespace io = detail::io;
  using Suggestion = io::LabelRecord::Suggestion;
  if (rows.empty()) return;
  const io::RowIndex index(data);
  auto store = copy_label_store();
  std::map<std::pair<io::RowKey, std::string>, std::size_t> positions;
  for (std::size_t i = 0; i < store.records.size(); ++i) {
    auto& record = store.records[i];
    positions[{record.reference.key, record.reference.id}] = i;
    if (record.suggestion == Suggestion::pending) record.suggestion = Suggestion::none;
  }
  for (const Index row : rows) {
    const auto reference = index.make_reference(row);
    const auto [entry, is_new] =
        positions.try_emplace({reference.key, reference.id}, store.records.size());
    if (is_new) store.records.push_back({reference, row});
    store.records[entry->second].suggestion = Suggestion::pending;
  }
  std::erase_if(store.records, [](const auto& record) { return record.is_empty(); });
  label_store_ = std::make_shared<io::LabelStore>(std::move(store));
}

LAYERWISE_ONCE bool Coding::has_labels_of(const Coding& other) const {
  std::set<std::pair<detail::io::RowKey, std::string>> known;
  for (const auto& record : copy_label_store().records) {
    if (record.class_id >= 0) known.emplace(record.reference.key, class_names_[record.class_id]);
    for (const int id : record.former_class_ids)
      known.emplace(record.reference.key, class_names_[id]);
  }
  return std::ranges::all_of(other.copy_label_store().records, [&](const auto& record) {
    return record.class_id < 0 ||
           known.contains({record.reference.key, other.class_names_[record.class_id]});
  });
}

}  // namespace layerwise::inline LAYERWISE_ABI
