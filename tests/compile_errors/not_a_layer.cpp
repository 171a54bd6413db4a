// Must not compile. The error must name the type and what it lacks, and nothing else.
#include "layerwise/model/base.hpp"
#include "layerwise/stack.hpp"

struct Forgetful : layerwise::LayerBase<Forgetful> {
  static std::string name() { return "Forgetful"; }
  static layerwise::Index outputs() { return 1; }
  void learn(const layerwise::Rows<float>& /*x*/) {}
};

layerwise::Stack<Forgetful> stack;

auto features(const layerwise::Matrix<float>& x) { return stack.fit(x).adapt(x).transform(x); }
