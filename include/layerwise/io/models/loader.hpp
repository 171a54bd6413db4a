#pragma once

#include <charconv>
#include <cstring>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "layerwise/io/input_file.hpp"
#include "layerwise/io/models/format.hpp"
#include "layerwise/io/models/header_reader.hpp"
#include "layerwise/io/models/migration.hpp"
#include "layerwise/io/models/save.hpp"
#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Validates a model file, and then supplies the fields that a model lists.
class ModelLoader final : public Fields {
 public:
  [[gnu::cold]] explicit ModelLoader(const Path& path) : Fields(true), file_(path) {
    auto bytes = read_header_bytes(file_);
    start_ = std::ssize(bytes);
    header_ = parse_header(std::string_view(bytes).substr(8));
    check_version();
    check_tensor_ranges(header_, start_, file_.size());
    const auto stored = exchange_checksum(bytes, 0);
    exchange_checksum(bytes, checksum_after(add_to_checksum(0, bytes)));
    if (stored.empty() || stored != exchange_checksum(bytes, 0)) {
      throw_file_error({"was altered or damaged after it was saved: its checksum does not match"});
    }
    if (version_ < 3) migrate_recipes(header_.metadata);
    used_keys_.insert({checksum_key, image_key, exact_key});
    used_tensors_.insert(names_key);
  }

  const std::string& model_name() { return metadata(model_key); }

  /// Whether the model takes a file's numbers directly, without a Coding.
  bool takes_plain_numbers() {
    const auto key = text(coding_group, ".plain");
    return !holds(key) || metadata(key) == "true";
  }

  /// Whether the model was trained on non-image rows in their stored order.
  bool takes_flat_rows() const { return holds(image_key) || version_ == 1; }

  /// Returns the column information saved with the model, if any.
  [[gnu::cold]] std::optional<Columns> columns() {
    if (!holds(image_key)) return std::nullopt;
    Columns columns{.exact = metadata(exact_key) == "true"};
    if (!metadata(image_key).empty()) columns.image = ImageShape::parse(metadata(image_key));
    const auto found = header_.tensors.find(names_key);
    if (found == header_.tensors.end()) return columns;
    std::string bytes(found->second.bytes.size(), 0);
    file_.read_at(start_ + found->second.bytes.begin, bytes.data(), std::ssize(bytes));
    for (std::size_t at = 0; at < bytes.size(); at += columns.names.back().size() + 1) {
      columns.names.emplace_back(&bytes[at]);
    }
    return columns;
  }

  [[gnu::cold]] void load(const std::string& name, const std::function<void(Fields&)>& describe) {
    if (metadata(model_key) != name) {
      throw_file_error(
          {"holds another model: ", excerpt(metadata(model_key), 1000), ", not '", name, "'"});
    }
    describe(*this);
    for (const auto& entry : header_.metadata) check_used(entry.first, used_keys_);
    for (const auto& entry : header_.tensors) check_used(entry.first, used_tensors_);
  }

 private:
  static constexpr Index chunk_bytes = Index{1} << 18;

  void check_version() {
    if (!header_.metadata.contains(version_key)) {
      throw_file_error({"is a safetensors file, but not a model that layerwise saved"});
    }
    const auto& digits = metadata(version_key);
    std::from_chars(digits.data(), digits.data() + digits.size(), version_);
    if (version_ < 1) throw_invalid_header();
    if (version_ > model_version) {
      throw_file_error({"was saved by a newer layerwise, in format version ", version_,
                        "; this one reads up to version ", model_version});
    }
  }

  uLong checksum_after(uLong checksum) const {
    const Index size = file_.size() - start_;
    const int threads =
        team_size(pass_cost * static_cast<double>(size), divide_up(size, chunk_bytes));
    std::vector<std::pair<uLong, Index>> parts(threads);
    run_team(threads, [&](const Worker& worker) {
      const Range local_range = worker.share(size);
      std::string bytes;
      uLong sum = 0;
      for_each_chunk(local_range, chunk_bytes, [&](Range chunk) {
        bytes.resize(chunk.size());
        file_.read_at(start_ + chunk.begin, bytes.data(), chunk.size());
        sum = add_to_checksum(sum, bytes);
      });
      parts[worker.rank()] = {sum, local_range.size()};
    });
    for (const auto& [sum, length] : parts) checksum = crc32_combine(checksum, sum, length);
    return checksum;
  }

  const std::string& metadata(const std::string& key) {
    const auto found = header_.metadata.find(key);
    if (found == header_.metadata.end()) throw_file_error({"lacks the value ", key});
    used_keys_.insert(key);
    return found->second;
  }

  static void check_used(const std::string& key, const std::set<std::string>& used) {
    if (used.contains(key) || key.starts_with(coding_group)) return;
    throw_file_error({"unexpected key ", excerpt(key, 200), " for this model type"});
  }

  bool holds(const std::string& path) const override {
    return header_.metadata.contains(path) || header_.tensors.contains(path);
  }

  void on_scalar(const std::string& path, Role /*role*/, Scalar& value) override {
    value = parse_scalar(path, metadata(path));
  }

  [[gnu::cold]] void expect_tensor(const std::string& path, const Tensor& tensor) override {
    const auto found = header_.tensors.find(path);
    if (found == header_.tensors.end()) throw_file_error({"lacks the tensor ", path});
    const TensorEntry& entry = found->second;
    if (entry.type != type_name(tensor.type) || entry.shape != tensor.shape) {
      throw_file_error({"its tensor ", path, " is ", excerpt(entry.type), " ",
                        list_text(entry.shape), ", but the model needs '", type_name(tensor.type),
                        "' ", list_text(tensor.shape)});
    }
    Index size = tensor.number_bytes();
    bool fits = true;
    for (const Index length : tensor.shape) {
      fits = fits && length <= std::max(file_.size(), max_width) &&
             !__builtin_mul_overflow(size, length, &size);
    }
    if (!fits || size != entry.bytes.size()) {
      throw_file_error({"its tensor ", path, " claims the shape ", list_text(entry.shape), " in ",
                        entry.bytes.size(), " bytes"});
    }
    used_tensors_.insert(path);
  }

  void on_tensor(const std::string& path, Role /*role*/, const Tensor& tensor) override {
    const Index row_bytes = tensor.row_bytes();
    if (row_bytes == 0) return;
    const Index start = start_ + header_.tensors[path].bytes.begin;
    parallel_ranges(
        tensor.rows(), pass_cost * static_cast<double>(row_bytes), [&](Range local_range) {
          // Rows are padded in memory, so they are read through a buffer, not by one system call
          // each.
          std::string bytes;
          for_each_chunk(local_range, divide_up(chunk_bytes, row_bytes), [&](Range rows) {
            bytes.resize(rows.size() * row_bytes);
            file_.read_at(start + rows.begin * row_bytes, bytes.data(), std::ssize(bytes));
            tensor.for_each_row(
                [&](char* to, Index offset, Index size) { bytes.copy(to, size, offset); }, rows);
          });
        });
  }

  InputFile file_;
  Index start_ = 0;
  Index version_ = 0;
  SafetensorsHeader header_;
  std::set<std::string> used_keys_;
  std::set<std::string> used_tensors_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
