// Must not compile. The error must say how to pass an Eigen matrix, and nothing else.
#include "layerwise/core/input.hpp"

struct MockEigenMatrix {
  enum { RowsAtCompileTime = -1 };
};

auto rows(const MockEigenMatrix& x) { return layerwise::as_rows<float>(x); }
