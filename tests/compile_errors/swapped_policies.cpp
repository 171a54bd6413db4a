// Must not compile. The error must give the order of the arguments, and nothing else.
#include "layerwise/layers/autoencoder.hpp"

layerwise::DAE<layerwise::CrossEntropy, layerwise::Rectifier> layer;
