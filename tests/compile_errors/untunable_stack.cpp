// Must not compile. The error must say that a Stack is needed, and nothing else.
#include "layerwise/finetune/deep_autoencoder.hpp"
#include "layerwise/layers/any_stack.hpp"

using namespace layerwise;

auto codes(const AnyStack& stack, const Matrix<float>& x) {
  DeepAutoencoder model{stack, {.weight_decay = 0.1}};
  return model.fit(x).transform(x);
}
