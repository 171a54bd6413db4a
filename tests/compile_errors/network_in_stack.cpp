// Must not compile. The error must say how a Network becomes a layer, and nothing else.
#include "layerwise/network/network.hpp"
#include "layerwise/stack.hpp"

using namespace layerwise;

auto features(const Matrix<float>& x) { return Stack{Network{Tanh{}}}.fit(x).transform(x); }
