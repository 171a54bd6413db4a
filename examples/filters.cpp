// Draws the filters that seven models learn from Fashion-MNIST, as PNG files in the current
// directory.

#include <iostream>
#include <layerwise/layers/energy/mc_rbm.hpp>
#include <layerwise/layers/energy/mpot.hpp>
#include <layerwise/layers/sparse_coding.hpp>
#include <layerwise/layerwise.hpp>
#include <layerwise/report/filters.hpp>

#include "fashion.hpp"
#include "program.hpp"

using namespace layerwise;

namespace {

constexpr Index image_side = 28;
constexpr Index patch_side = 10;
constexpr Index shown = 100;

Matrix<float> random_patches(const Matrix<float>& images, Index count) {
  auto patches = empty_matrix<float>(count, patch_side * patch_side);
  for (Index p = 0; p < count; ++p) {
    const auto random = Random().fork(p);
    const float* image = &images(random.below(block_of(images).rows, 0), 0);
    const float* corner = image + random.below(image_side - patch_side + 1, 1) * image_side +
                          random.below(image_side - patch_side + 1, 2);
    for (Index y = 0; y < patch_side; ++y) {
      std::copy_n(corner + y * image_side, patch_side, &patches(p, y * patch_side));
    }
  }
  return patches;
}

// A unit's filter is its column of weights. The slabs of one spike are drawn side by side.
template <Layer L>
void draw(const std::string& file, L layer, const Matrix<float>& rows, Index side,
          const char* parameter = "weights", Index pool = 1) {
  const auto weights = layer.fit(rows, ProgressBar{}).parameters()[parameter];
  auto filters = empty_matrix<float>(shown, side * side);
  for (Index f = 0; f < shown; ++f) {
    const Index column = f % pool * layer.outputs() + f / pool;
    for (Index i = 0; i < side * side; ++i) filters(f, i) = weights(i, column);
  }
  write_filters(file, filters, {1, side, side});
  std::cout << "wrote " << file << '\n';
}

void draw_all() {
  const auto images = fashion::source().pixels;
  const Training training{.epochs = 10, .precision = Precision::fastest};
  draw("filters-dae.png",
       DAE<Sigmoid, CrossEntropy>{
           {.hidden = 200, .noise = {.level = 0.5}, .tied = true, .training = training}},
       images, image_side);
  draw("filters-cae.png", CAE<Sigmoid, CrossEntropy>{{.hidden = 200, .training = training}}, images,
       image_side);
  draw("filters-rbm.png", RBM<Binary, Binary>{{.hidden = 200, .training = training}}, images,
       image_side);
  const auto patches = ZCA{{.damping = 0.01}}.fit_transform(random_patches(images, 60'000));
  draw("filters-spike-slab.png", SpikeSlabRBM<>{{.hidden = 100, .pool = 2, .training = training}},
       patches, patch_side, "weights", 2);
  const Training brief{.epochs = 4};
  draw("filters-sparse-coding.png", SparseCoding{{.hidden = 128, .training = brief}}, patches,
       patch_side);
  draw("filters-mcrbm.png", McRBM{{.covariance_units = 128, .training = brief}}, patches,
       patch_side, "filters");
  draw("filters-mpot.png", MPoT{{.covariance_units = 128, .training = brief}}, patches, patch_side,
       "filters");
  std::cout << "pictures: 7\n";
}

}  // namespace

int main() { return run_program(draw_all); }
