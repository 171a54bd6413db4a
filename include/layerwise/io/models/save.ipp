#pragma once

#include "layerwise/io/atomic_file.hpp"
#include "layerwise/io/models/format.hpp"
#include "layerwise/io/models/save.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Lays out a model's header. Tensors of 8-byte numbers come first, so that all are aligned.
class ModelLister final : public Fields {
 public:
  SafetensorsHeader finish() && {
    for (auto& [name, entry] : header_.tensors) {
      if (entry.type == "F32") entry.bytes = {entry.bytes.begin + wide_, entry.bytes.end + wide_};
    }
    return std::move(header_);
  }

 private:
  void on_scalar(const std::string& path, Role /*role*/, Scalar& value) override {
    if (header_.metadata.contains(path)) throw_file_error({"the model lists ", path, " twice"});
    header_.metadata[path] = scalar_text(value);
  }

  void on_tensor(const std::string& path, Role /*role*/, const Tensor& tensor) override {
    if (header_.tensors.contains(path)) throw_file_error({"the model lists ", path, " twice"});
    Index& end = tensor.number_bytes() == 8 ? wide_ : narrow_;
    const Index size = tensor.rows() * tensor.row_bytes();
    header_.tensors[path] = {type_name(tensor.type), tensor.shape, {end, end + size}};
    end += size;
  }

  SafetensorsHeader header_;
  Index wide_ = 0;
  Index narrow_ = 0;
};

/// Streams the bytes of a model's tensors to a sink, in file order.
class TensorStreamer final : public Fields {
 public:
  using Sink = std::function<void(std::string_view)>;

  static void stream(const Describe& describe, const Sink& sink) {
    for (const Index size : {8, 4}) {
      TensorStreamer streamer(size, sink);
      describe(streamer);
    }
  }

 private:
  TensorStreamer(Index size, const Sink& sink) : size_(size), sink_(&sink) {}

  void on_tensor(const std::string& /*path*/, Role /*role*/, const Tensor& tensor) override {
    if (tensor.number_bytes() != size_) return;
    tensor.for_each_row([&](const char* bytes, Index, Index count) {
      (*sink_)({bytes, static_cast<std::size_t>(count)});
    });
  }

  Index size_;
  const Sink* sink_;
};

/// Lists `columns` in `header`, and returns the bytes that go after the model's tensors. The names
/// are a tensor, since a header is limited in size and to UTF-8.
[[gnu::cold]] inline std::string list_columns(const Columns& columns, SafetensorsHeader& header) {
  header.metadata[image_key] = columns.image ? text(*columns.image) : "";
  header.metadata[exact_key] = scalar_text(columns.exact);
  std::string names;
  for (const auto& name : columns.names) {
    if (name.contains('\0')) throw_file_error({"the name ", excerpt(name), " holds a zero byte"});
    names.append(name).push_back('\0');
  }
  Index end = 0;
  for (const auto& entry : header.tensors) end = std::max(end, entry.second.bytes.end);
  const Index size = std::ssize(names);
  if (size > 0) header.tensors[names_key] = {"U8", {size}, {end, end + size}};
  return names;
}

[[gnu::cold]] LAYERWISE_ONCE void save_model(const Path& path, const std::string& name,
                                             const Describe& describe, const Columns* columns) {
  std::string names;
  auto bytes = add_path_context(path, [&] {
    ModelLister lister;
    describe(lister);
    auto header = std::move(lister).finish();
    header.metadata[version_key] = messages::concatenate({model_version});
    header.metadata[model_key] = name;
    header.metadata[checksum_key] = blank_checksum;
    if (columns != nullptr) names = list_columns(*columns, header);
    return header_bytes(header);
  });
  AtomicFile file(path);
  uLong checksum = add_to_checksum(0, bytes);
  TensorStreamer::stream(describe, [&](auto part) { checksum = add_to_checksum(checksum, part); });
  exchange_checksum(bytes, add_to_checksum(checksum, names));
  file.write(bytes);
  TensorStreamer::stream(describe, [&](auto part) { file.write(part); });
  file.write(names);
  file.commit();
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
