// Must not compile. The error must name the layer that has no gradient, and nothing else.
#include "layerwise/finetune/classifier.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/scaling/binarize.hpp"

using namespace layerwise;

auto classes(const Stack<DAE<>, Binarize>& stack, const Matrix<float>& x,
             const Vector<int>& labels) {
  Classifier model{stack, {.dropout = 0.1}};
  return model.fit(x, labels).predict(x);
}
