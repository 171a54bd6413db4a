#pragma once

// A network's weights as a PyTorch state dict in a safetensors file.

#include <map>
#include <set>

#include "layerwise/io/errors.hpp"
#include "layerwise/io/models/tensor_file.hpp"
#include "layerwise/layers/networks/network_input.hpp"
#include "layerwise/layers/networks/network_owner.hpp"
#include "layerwise/network/torch_layout.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct WeightOptions {
  /// Maps a prefix of the nn.Sequential keys to the file's, such as {"0", "conv1"}, or {"", "net"}
  /// for all keys. The longest match applies.
  std::map<std::string, std::string> prefixes{};
  /// Prefixes of the file's keys that `load_weights` skips, such as "fc".
  std::vector<std::string> ignored{};
  /// The input width of a layer that has no `image` and is not fitted.
  std::optional<Index> inputs{};
};

/// A layer that holds a Network: Backbone, Contrastive, Denoising or SelfSupervised.
template <class L>
concept HoldsNetwork = Layer<L> && requires(L& layer) { layer.get_network(); };

namespace detail::io {

inline bool has_key_prefix(const std::string& key, const std::string& prefix) {
  return prefix.empty() || (key + '.').starts_with(prefix + '.');
}

// Returns the file's key for the nn.Sequential key `key`.
inline std::string get_file_key(const std::string& key, const WeightOptions& options) {
  std::string result = key;
  // Of two prefixes of one key, the longer sorts later.
  for (const auto& [from, to] : options.prefixes) {
    if (!has_key_prefix(key, from)) continue;
    const std::string rest = from.empty() ? '.' + key : key.substr(from.size());
    result = to.empty() && !rest.empty() ? rest.substr(1) : to + rest;
  }
  return result;
}

// Hands out the tensors of a file, each checked against its expected shape.
class WeightReader {
 public:
  explicit WeightReader(const Path& path) : tensors_(read_tensors(path)) {}

  bool contains(const std::string& key) const { return tensors_.contains(key); }

  // Axes of size 1 are ignored, so that an nn.Linear matches a 1 x 1 convolution.
  const std::vector<double>& take(const std::string& key, const Fields::Shape& shape) {
    const auto found = tensors_.find(key);
    if (found == tensors_.end()) {
      throw_file_error({"missing key '", key, "' of shape ", format_shape(shape),
                        "; the file has: ", list_keys()});
    }
    const StoredTensor& tensor = found->second;
    if (squeeze(tensor.shape) != squeeze(shape)) {
      throw_file_error({"tensor '", key, "' has the shape ", format_shape(tensor.shape),
                        "; expected ", format_shape(shape)});
    }
    if (tensor.values.empty())
      throw_file_error({"tensor '", key, "' is not of type F64, F32, F16, BF16 or I64"});
    if (!std::ranges::all_of(tensor.values, [](double value) { return std::isfinite(value); }))
      throw_file_error({"tensor '", key, "' has a NaN or an infinity"});
    used_keys_.insert(key);
    return tensor.values;
  }

  void check_all_used(const std::vector<std::string>& ignored) const {
    for (const auto& entry : tensors_) {
      const auto matches = [&](const auto& prefix) { return has_key_prefix(entry.first, prefix); };
      if (used_keys_.contains(entry.first) || std::ranges::any_of(ignored, matches)) continue;
      throw_file_error({"unexpected key ", excerpt(entry.first, 200),
                        "; to skip it, list it in WeightOptions::ignored"});
    }
  }

 private:
  static Fields::Shape squeeze(Fields::Shape shape) {
    std::erase(shape, 1);
    return shape;
  }

  static std::string format_shape(const Fields::Shape& shape) {
    std::string sizes;
    for (const Index size : shape) sizes += text(sizes.empty() ? "" : ", ", size);
    return '(' + sizes + ')';
  }

  std::string list_keys() const {
    std::string keys;
    for (const auto& entry : tensors_) keys += text(keys.empty() ? "" : ", ", entry.first);
    return excerpt(keys, 400);
  }

  StoredTensors tensors_;
  std::set<std::string> used_keys_;
};

// Fills the arrays of `weights.chain`, and the other members, from the file `path`.
template <Real T>
void read_weights(NetworkWeights<T>& weights, const Path& path, const WeightOptions& options) {
  auto& chain = weights.chain;
  const auto tensors = list_torch_tensors(chain, chain.size());
  add_path_context(path, [&] {
    WeightReader reader(path);
    // From this count on, running averages have PyTorch's momentum of 0.1.
    weights.batches_seen = 10;
    for (const TorchTensor& tensor : tensors) {
      const auto& values = reader.take(get_file_key(tensor.key, options), tensor.shape);
      if (tensor.array < 0) {
        weights.batches_seen = Index(std::clamp(values[0], double(weights.batches_seen), 1e15));
        continue;
      }
      auto& array = chain.arrays()[tensor.array];
      const auto to = array.parameter.value.resize(array.shape.size() == 2 ? array.shape[0] : 1,
                                                   array.shape.back());
      for (Index r = 0; r < to.rows; ++r) {
        for (Index c = 0; c < to.cols; ++c)
          to(r, c) = T(values[tensor.get_flat_index(to.rows, r, c)]);
      }
    }
    const Index cols = chain.shape(0).size();
    weights.input_map = ColumnMap<T>::identity(cols);
    if (reader.contains("input_offset") || reader.contains("input_scale")) {
      const auto& offsets = reader.take("input_offset", {cols});
      const auto& scales = reader.take("input_scale", {cols});
      weights.input_map = {cols, [&](Index c) { return offsets[c]; },
                           [&](Index c) { return scales[c]; }};
    }
    reader.check_all_used(options.ignored);
  });
}

template <Real T>
void write_weights(const NetworkView<T>& network, const ColumnOffsets<T>& origin, const Path& path,
                   const WeightOptions& options) {
  StoredTensors stored;
  const auto add = [&](const std::string& key, StoredTensor tensor) {
    if (!stored.emplace(key, std::move(tensor)).second)
      throw InvalidOption("WeightOptions::prefixes gives two tensors the key '", key, "'");
  };
  constexpr auto type = Fields::type_of<T>();
  for (const TorchTensor& tensor : list_torch_tensors(network.chain, network.stages)) {
    const std::string key = get_file_key(tensor.key, options);
    if (tensor.array < 0) {
      add(key, {{}, {double(network.batches_seen)}, Fields::Type::int64});
      continue;
    }
    const auto from = network.chain.arrays()[tensor.array].parameter.view();
    std::vector<double> values(from.rows * from.cols);
    for (Index r = 0; r < from.rows; ++r) {
      for (Index c = 0; c < from.cols; ++c)
        values[tensor.get_flat_index(from.rows, r, c)] = from(r, c);
    }
    add(key, {tensor.shape, std::move(values), type});
  }
  const Index cols = network.chain.shape(0).size();
  StoredTensor offsets{{cols}, {}, type};
  StoredTensor scales = offsets;
  bool is_identity = true;
  for (Index c = 0; c < cols; ++c) {
    offsets.values.push_back(origin.offset(c) + network.input_map.offset(c));
    scales.values.push_back(network.input_map.scale(c));
    is_identity = is_identity && offsets.values[c] == 0 && scales.values[c] == 1;
  }
  if (!is_identity) {
    add("input_offset", std::move(offsets));
    add("input_scale", std::move(scales));
  }
  write_tensors(path, stored);
}

}  // namespace detail::io

/// Reads the weights of `layer`'s network, without any head, from the safetensors file `path`,
/// which has the keys and layouts of an nn.Sequential of the same modules. The input is then not
/// scaled, unless the file has `input_offset` and `input_scale`. A Backbone becomes fitted. Another
/// layer becomes unfitted, and each `fit` starts from these weights. Returns `layer`.
///
/// Throws FileError, naming the key, if one is missing, unexpected or of the wrong shape, and
/// InvalidOption if the input width is unknown. The layer is then unchanged.
template <HoldsNetwork L>
L& load_weights(L& layer, const std::filesystem::path& path, const WeightOptions& options = {}) {
  using T = L::value_type;
  const auto& image = layer.options().image;
  const Index inputs = options.inputs.value_or(image ? image->size() : layer.inputs());
  if (inputs <= 0)
    throw InvalidOption(layer.name(), ": load_weights needs `image`, or WeightOptions::inputs");
  detail::NetworkWeights<T> weights{
      detail::ModuleChain<T>(detail::get_input_shape(layer.options(), inputs))};
  weights.chain.shape(0).check_axis_order();
  weights.chain.add("network", layer.options().network);
  detail::io::read_weights(weights, path, options);
  layer.set_initial_weights(std::move(weights));
  return layer;
}

/// Writes the weights of `layer`'s network to `path`, as `load_weights` reads them. If the layer
/// scales its input, the file also has `input_offset` and `input_scale`: the network's input is
/// (x - input_offset) * input_scale. Throws NotFitted before `fit`, or FileError.
template <HoldsNetwork L>
void save_weights(const L& layer, const std::filesystem::path& path,
                  const WeightOptions& options = {}) {
  if (!layer.fitted()) throw NotFitted(layer.name(), " is not fitted: call fit first");
  detail::io::write_weights(const_cast<L&>(layer).get_network(), layer.origin(), path, options);
}

}  // namespace layerwise::inline LAYERWISE_ABI
