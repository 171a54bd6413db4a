#include <iostream>
#include <layerwise/alc.hpp>
#include <layerwise/io.hpp>
#include <layerwise/layerwise.hpp>

using namespace layerwise;

int main() try {
  auto x = empty_matrix<float>(200, 10);
  fill_normal(block_of(x), Random(), 1);
  std::vector<int> labels(200);
  for (int r = 0; r < 200; ++r) x(r, 0) += 8.0F * float(labels[r] = r % 2);

  Stack<PCA, DAE<Rectifier, CrossEntropy>, TransductivePCA> stack{
      PCA{}, DAE<Rectifier, CrossEntropy>{{.hidden = 16, .training = {.epochs = 5}}},
      TransductivePCA{{.components = 1}}};
  save(stack.fit(x, x), "consumer.safetensors");
  const double score =
      alc(load<decltype(stack)>("consumer.safetensors").transform(x), labels).score;
  std::cout << "alc: " << score << '\n';
  return score > 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
