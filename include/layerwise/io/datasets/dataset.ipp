#pragma once

#include <limits>
#include <map>
#include <unordered_map>

#include "layerwise/io/datasets/dataset.hpp"
#include "layerwise/io/labels/class_names.hpp"
#include "layerwise/io/outputs.hpp"
#include "layerwise/io/words/unicode.hpp"
#include "layerwise/io/write.hpp"

namespace layerwise::inline LAYERWISE_ABI {

LAYERWISE_ONCE std::vector<std::vector<std::string>> class_table(const Dataset& data) {
  constexpr Index max_ids = 3;
  const bool has_classes = data.labels && data.labels->dimension() == 1;
  constexpr Index none = std::numeric_limits<Index>::max();  // so that it comes last
  std::map<Index, std::pair<Index, std::string>> classes;
  for (Index row = 0; row < data.rows.rows(); ++row) {
    const int label = has_classes ? data.labels->data()[row] : -1;
    auto& [count, ids] = classes[label < 0 ? none : label];
    if (++count <= max_ids) ids += text(count > 1 ? ", " : "", data.id(row));
  }
  std::vector<std::vector<std::string>> table{{"Class", "Rows", "First ids"}};
  for (const auto& [label, rows] : classes) {
    const auto name = label == none ? "(none)" : data.class_name(int(label));
    table.push_back({name, text(rows.first), rows.second});
  }
  return table;
}

LAYERWISE_ONCE std::string text_cell(std::string_view words) {
  namespace io = detail::io;
  const bool may_run = io::starts_like_formula(words) && !io::number_in(words);
  std::string cell = may_run ? "'" : "";
  for (const char c : words) cell.append(c == '"' ? 2 : 1, c);
  const bool is_bare = words.find_first_of(",;\t\r\n\"") == io::npos && !words.starts_with('#');
  return is_bare ? cell : '"' + cell + '"';
}

LAYERWISE_ONCE void check_ids(const Dataset& data) {
  std::unordered_map<std::string_view, std::size_t> rows;
  for (std::size_t row = 0; row < data.ids.size(); ++row) {
    const auto [first, is_new] = rows.emplace(data.ids[row], row);
    if (is_new) continue;
    throw InvalidInput(
        data.path.native(), ": rows ", first->second + 1, " and ", row + 1, " have the same id, \"",
        data.ids[row].substr(0, 200),
        "\"; name a column of distinct ids in the option `id`, or this one in `ignore`");
  }
}

LAYERWISE_ONCE void forget_mere_places(Dataset& data, const std::vector<int>& classes) {
  if (!data.labels || classes.empty() || !detail::io::is_directory(data)) return;
  std::ranges::replace_if(
      data.labels->storage(), [&](int id) { return !std::ranges::contains(classes, id); }, -1);
}

LAYERWISE_ONCE void detail::io::check_is_not_input_file(const Path& output, const Dataset& data) {
  std::error_code error;
  if (!std::filesystem::exists(output, error) || !is_directory(data)) return;
  std::vector<Path> files;
  files.reserve(data.ids.size());
  for (const auto& name : data.ids) files.push_back(data.path / name);
  check_outputs({output}, files);
}

LAYERWISE_ONCE void detail::io::write_named_rows(const Path& path, const Rows<float>& x,
                                                 const Dataset& data) {
  if (x.rows() != data.rows.rows()) {
    throw InvalidInput("there are ", x.rows(), " rows of features for the ", data.rows.rows(),
                       " rows of ", data.path.native());
  }
  const auto extension = writable_extension(path);
  if (data.ids.empty() || (extension != ".csv" && extension != ".tsv")) return write_rows(path, x);
  const char delimiter = extension == ".csv" ? ',' : '\t';
  const bool has_classes = data.labels && data.labels->dimension() == 1;
  std::string header = has_classes ? text("id", delimiter, "class") : "id";
  for (Index c = 0; c < x.cols(); ++c) header += text(delimiter, 'f', c);
  AtomicFile file(path);
  file.write(header + '\n');
  write_delimited(file, x, delimiter, [&](Index row, std::string& out) {
    out.append(text_cell(data.ids[row])).push_back(delimiter);
    if (!has_classes) return;
    const int label = data.labels->data()[row];
    out.append(label < 0 ? "" : text_cell(data.class_name(label))).push_back(delimiter);
  });
  file.commit();
}

}  // namespace layerwise::inline LAYERWISE_ABI
