// VICReg (Bardes et al. 2022), written as an objective for a Network, on Fashion-MNIST.
// Usage: examples/run vicreg

#include <iostream>
#include <layerwise/alc.hpp>
#include <layerwise/network.hpp>
#include <layerwise/policies/observers.hpp>

#include "fashion.hpp"
#include "program.hpp"

using namespace layerwise;

struct VicRegObjective {
  static constexpr Index view_count = 2;
  static std::string name() { return "VicRegObjective"; }

  static Variable compute_loss(ViewBatch<float>& batch) {
    const auto rows = double(batch.rows());
    Variable loss = 25 * mean(square(batch.get_embedding(0) - batch.get_embedding(1)));
    for (const Index view : {0, 1}) {
      const Variable z = batch.get_embedding(view) - mean(batch.get_embedding(view), 0);
      const Variable covariance = matmul(transpose(z), z) / (rows - 1);
      const Variable deviations = sqrt(sum(square(z), 0) / (rows - 1) + 1e-4);
      loss += 12.5 * mean(relu(1 - deviations));
      loss += sum(square(covariance * (1 - identity_like(covariance)))) / double(z.cols());
    }
    return rows * loss;
  }
};

// The features are the embeddings themselves, so the head is empty.
inline auto make_layer() {
  return SelfSupervised{
      VicRegObjective{},
      Network{Dense{512}, BatchNorm<Rectifier>{}, Dense{256}, BatchNorm<Rectifier>{}, Dense{16}},
      Network<>{},
      Distortions{Crop{.least_area = 0.6}, Mirror{}, Colour{}},
      {.image = ImageShape{1, 28, 28},
       .training = {.epochs = 3, .batch = 256, .rate = 2e-3, .schedule = Schedule::cosine}}};
}

int main() {
  return run_program([] {
    auto layer = make_layer();
    layer.fit(fashion::read("train").pixels, ProgressBar{});
    const auto test = fashion::read("t10k");
    std::cout << "ALC of the pixels: " << alc(test.pixels, test.labels).score << '\n';
    std::cout << "alc: " << alc(layer.transform(test.pixels), test.labels).score << '\n';
  });
}
