#pragma once

// Fashion-MNIST, split for transfer: the target's four classes never occur in the source.

#include <algorithm>
#include <filesystem>
#include <layerwise/io.hpp>
#include <string>
#include <vector>

namespace fashion {

struct Images {
  xt::xtensor<float, 2> pixels;  // a row of 28 x 28 an image, from 0 to 1
  xt::xtensor<int, 1> labels;
};

/// `part` is "train" or "t10k".
inline Images read(const std::string& part,
                   const std::vector<int>& classes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
  using namespace layerwise;
  const std::filesystem::path directory = FASHION_MNIST;
  const auto pixels = read_dense(directory / (part + "-images-idx3-ubyte.gz"));
  const auto labels = read_labels(directory / (part + "-labels-idx1-ubyte.gz"));
  std::vector<Index> kept;
  for (Index row = 0; row < std::ssize(labels); ++row) {
    if (std::ranges::contains(classes, labels.flat(row))) kept.push_back(row);
  }
  Images images{empty_matrix<float>(std::ssize(kept), block_of(pixels).cols),
                filled_vector(std::ssize(kept), 0)};
  as_rows<float>(pixels).read(Selection(kept), block_of(images.pixels));
  for (float& value : images.pixels.storage()) value /= 255;
  for (std::size_t i = 0; i < kept.size(); ++i) images.labels(i) = labels.flat(kept[i]);
  return images;
}

/// 36,000 T-shirts, trousers, pullovers, coats, sandals and sneakers.
inline Images source() { return read("train", {0, 1, 2, 4, 5, 7}); }

/// 4,000 dresses, shirts, bags and ankle boots.
inline Images target() { return read("t10k", {3, 6, 8, 9}); }

}  // namespace fashion
