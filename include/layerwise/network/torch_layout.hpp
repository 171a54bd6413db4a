#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "layerwise/network/chain.hpp"

// The names and layouts that PyTorch gives the arrays of a network, as an nn.Sequential.

namespace layerwise::inline LAYERWISE_ABI::detail {

// An array in PyTorch. A matrix of ours has shape (pixels x channels, outputs), and PyTorch's has
// (outputs, channels x pixels).
struct TorchTensor {
  std::string key;
  Fields::Shape shape;
  Index array = -1;  // index in the chain; -1 for BatchNorm's `num_batches_tracked`
  Index pixels = 1;

  // Returns the flat index in PyTorch of element (row, col) of our array, which has `rows` rows.
  Index get_flat_index(Index rows, Index row, Index col) const {
    const Index channels = rows / pixels;
    return col * rows + row % channels * pixels + row / channels;
  }
};

inline std::string get_torch_name(const std::string& module, const std::string& array) {
  if (module == "PatchEmbedding") {
    if (array == "position") return "pos_embed";
    return array == "weights" ? "proj.weight" : "proj.bias";
  }
  if (module == "MultiHeadAttention") {
    return text(array.starts_with("input_") ? "in_proj_" : "out_proj.",
                array.ends_with("weights") ? "weight" : "bias");
  }
  if (module.starts_with("BatchNorm") && array == "mean") return "running_mean";
  if (module.starts_with("BatchNorm") && array == "variance") return "running_var";
  return array == "weights" || array == "gain" ? "weight" : array;
}

// Sets the shape and the pixel count of `tensor`, which is `array` of `module`. In a transformer,
// a 1 x 1 convolution is an nn.Linear on each token.
inline void set_torch_shape(TorchTensor& tensor, const std::string& module, const ModulePlan& plan,
                            const ModulePlan::Array& array, bool is_transformer) {
  if (array.shape.size() == 1) {
    if (module == "PatchEmbedding" && array.name == "position")
      tensor.shape = {1, plan.out.height * plan.out.width, plan.out.channels};
    return;
  }
  const Index outputs = array.shape[1];
  tensor.shape = {outputs, array.shape[0]};
  const bool has_window = module == "Convolution" || module == "PatchEmbedding";
  if (has_window || module == "Dense") tensor.pixels = array.shape[0] / plan.in.channels;
  if (!has_window || (is_transformer && module == "Convolution" && tensor.pixels == 1)) return;
  const Index side = std::lround(std::sqrt(double(tensor.pixels)));
  const bool is_flat = module == "Convolution" ? plan.is_signal() : plan.in.height == 1;
  tensor.shape = is_flat ? Fields::Shape{outputs, plan.in.channels, tensor.pixels}
                         : Fields::Shape{outputs, plan.in.channels, side, side};
}

// Returns the tensors of the first `stages` of `chain`, whose paths start with "network". Throws
// InvalidInput for a Reshape that orders its values unlike PyTorch's.
template <Real T>
std::vector<TorchTensor> list_torch_tensors(const ModuleChain<T>& chain, Index stages) {
  const auto interleaves = [](ImageShape image) {
    return image.channels > 1 && image.channels < image.size();
  };
  bool is_transformer = false;
  for (Index i = 0; i < stages; ++i) is_transformer |= chain[i].name == "MultiHeadAttention";
  std::vector<TorchTensor> tensors;
  for (Index i = 0; i < stages; ++i) {
    const auto& stage = chain[i];
    const ModulePlan& plan = stage.plan;
    if (stage.name == "Reshape" && plan.in.channels != plan.out.channels &&
        (interleaves(plan.in) || interleaves(plan.out))) {
      throw InvalidInput("module ", stage.path, ", Reshape: it is channels-last, so it has no ",
                         "equivalent in PyTorch; to flatten an image, use Flatten");
    }
    const std::string prefix = (stage.path + '.').substr(std::string_view("network.").size());
    for (Index a = 0; a < std::ssize(plan.arrays); ++a) {
      const auto& array = plan.arrays[a];
      tensors.push_back(
          {prefix + get_torch_name(stage.name, array.name), array.shape, stage.first_array + a});
      set_torch_shape(tensors.back(), stage.name, plan, array, is_transformer);
    }
    if (stage.name.starts_with("BatchNorm"))
      tensors.push_back({prefix + "num_batches_tracked", {}});
  }
  return tensors;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
