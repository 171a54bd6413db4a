#pragma once

#include <array>
#include <charconv>
#include <map>
#include <memory>
#include <string>

#include "layerwise/io/labels/predictions.hpp"
#include "layerwise/io/labels/row_checksum.hpp"
#include "layerwise/io/models/format.hpp"
#include "layerwise/io/outputs.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

/// The cells of `label`'s output that depend on a row's class.
class OutputRows {
 public:
  OutputRows(const Dataset& data, const Prediction& prediction)
      : data_(&data), prediction_(&prediction), index_(data) {
    const Index row_count = data.rows.rows();
    if (has_predictions() && std::ssize(prediction.classes) != row_count) {
      throw InvalidInput("there are ", prediction.classes.size(), " predictions for the ",
                         row_count, " rows of ", data.path.native());
    }
    classes_[-1] = {};
    for (Index row = 0; row < row_count; ++row) {
      const auto [entry, is_new] = classes_.try_emplace(get_class(row));
      if (!is_new) continue;
      const auto name = data.class_name(entry->first);
      entry->second = {text_cell(name), NameHash::compute(name)};
    }
  }

  bool has_predictions() const { return prediction_->classes.size() > 0; }

  int get_label(Index row) const {
    if (has_predictions())
      return prediction_->confidences(row) == 1 ? prediction_->classes(row) : -1;
    return data_->labels && data_->labels->dimension() == 1 ? data_->labels->data()[row] : -1;
  }

  int get_class(Index row) const {
    return has_predictions() ? prediction_->classes(row) : get_label(row);
  }

  const std::string& get_cell(int class_id) const { return classes_.at(class_id).cell; }

  std::string make_checksum(Index row) const {
    const int label = get_label(row);
    const bool is_from_data =
        label >= 0 && !data_->own_labels.empty() && data_->own_labels[row] == label;
    const auto id = data_->ids.empty() ? std::to_string(row) : data_->ids[row];
    return RowChecksum{index_.get_keys()[row], RowChecksum::hash_id(id),
                       classes_.at(get_class(row)).hash, classes_.at(label).hash, is_from_data}
        .encode();
  }

 private:
  struct Class {
    std::string cell;
    NameHash hash;
  };

  const Dataset* data_;
  const Prediction* prediction_;
  RowIndex index_;
  std::map<int, Class> classes_;
};

inline void append_rounded(std::string& out, float value, int digit_count) {
  std::array<char, 16> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value,
                                          std::chars_format::general, digit_count)
                                .ptr);
}

/// An output ends with a dash, the CRC-32 of all the bytes before that, and a line's end.
inline std::string make_output_trailer(uLong checksum) {
  return text('-', std::hex, checksum, '\n');
}

inline bool is_unedited_output(const Path& path) {
  const auto contents = map_file(InputFile(path));
  const auto body = contents.bytes.substr(0, contents.bytes.rfind('-'));
  return contents.bytes.substr(body.size()) == make_output_trailer(add_to_checksum(0, body));
}

inline bool has_replaceable_contents(const Path& path) {
  std::error_code absent;
  return parse_descriptor_path(resolve_symlinks(path)) < 0 &&
         std::filesystem::is_regular_file(path, absent) && !std::filesystem::is_empty(path, absent);
}

}  // namespace detail::io

LAYERWISE_ONCE std::filesystem::path back_up_file(const std::filesystem::path& path) {
  if (!detail::io::has_replaceable_contents(path)) return {};
  for (Index number = 1;; ++number) {
    auto backup = path;
    backup.replace_extension(text(".backup-", number, path.extension().native()));
    std::error_code error;
    if (std::filesystem::copy_file(path, backup, error)) return backup;
    if (error == std::errc::file_exists) continue;
    throw FileError(path.native(), ": cannot be copied to ", backup.native(), ": ",
                    error.message());
  }
}

LAYERWISE_ONCE std::function<std::string(Index)> make_checksum_function(
    const Dataset& data, const Prediction& prediction) {
  return [rows = std::make_shared<detail::io::OutputRows>(data, prediction)](Index row) {
    return rows->make_checksum(row);
  };
}

LAYERWISE_ONCE std::filesystem::path write_predictions(const std::filesystem::path& path,
                                                       const Dataset& data,
                                                       const Prediction& prediction,
                                                       const std::vector<Index>& asked,
                                                       const ClassProbabilities& probabilities) {
  namespace io = detail::io;
  const Index row_count = data.rows.rows();
  const io::OutputRows rows(data, prediction);
  const auto values = block_of(probabilities.values);
  const Index class_count = std::ssize(probabilities.classes);
  if (class_count > 0 && (values.rows != row_count || values.cols != class_count)) {
    throw InvalidInput("the probabilities are ", values.rows, " x ", values.cols, "; expected ",
                       row_count, " x ", class_count);
  }
  std::vector<Index> ranks(row_count);
  for (std::size_t i = 0; i < asked.size(); ++i) ranks.at(asked[i]) = Index(i) + 1;

  const char delimiter = io::extension_of(path, false) == ".tsv" ? '\t' : ',';
  // Without the byte-order mark, Excel takes UTF-8 for another encoding.
  const bool is_ascii = std::ranges::all_of(data.ids, io::is_ascii) &&
                        std::ranges::all_of(data.class_names, io::is_ascii);
  std::string lines = is_ascii ? "" : "\xEF\xBB\xBF";
  const auto add_cell = [&](std::string_view cell) { lines.append(cell).push_back(delimiter); };
  for (const auto* name : {"id", "class", "confidence", "ask", "label"}) add_cell(name);
  for (const int id : probabilities.classes)
    add_cell(text_cell("probability:" + data.class_name(id)));
  lines += "checksum";

  AtomicFile file(path);
  uLong checksum = 0;
  for (Index row = 0; row < row_count; ++row) {
    const int label = rows.get_label(row);
    lines += '\n';
    add_cell(data.ids.empty() ? std::to_string(row) : text_cell(data.ids[row]));
    add_cell(rows.get_cell(rows.get_class(row)));
    if (label >= 0) lines += '1';
    if (label < 0 && rows.has_predictions())
      io::append_rounded(lines, prediction.confidences(row), 3);
    lines += delimiter;
    add_cell(ranks[row] > 0 ? std::to_string(ranks[row]) : "");
    add_cell(rows.get_cell(label));
    for (Index c = 0; c < class_count; ++c) {
      io::append_rounded(lines,
                         label < 0 ? values(row, c) : float(probabilities.classes[c] == label), 4);
      lines += delimiter;
    }
    lines += rows.make_checksum(row);
    if (lines.size() < 1U << 20U && row + 1 < row_count) continue;
    checksum = io::add_to_checksum(checksum, lines);
    file.write(lines);
    lines.clear();
  }
  file.write(lines + io::make_output_trailer(checksum));
  const bool is_edited = io::has_replaceable_contents(path) &&
                         !io::add_path_context(path, [&] { return io::is_unedited_output(path); });
  auto backup = is_edited ? back_up_file(path) : io::Path();
  file.commit();
  return backup;
}

}  // namespace layerwise::inline LAYERWISE_ABI
