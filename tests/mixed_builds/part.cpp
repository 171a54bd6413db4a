// Compiled once for each set of flags, with PART as the function's name.
#include "part.hpp"
#include "layerwise/layers/linear/pca.hpp"

Findings PART() {
  using namespace layerwise;
  auto x = empty_matrix<float>(200, 37);
  for (int r = 0; r < 200; ++r) {
    for (int c = 0; c < 37; ++c) x(r, c) = float(std::sin(r * (c + 1.0)) * (c + 1));
  }
  Findings found{.build = LAYERWISE_QUOTE(LAYERWISE_ABI)};
  for (const float value : PCA{{.components = 5}}.fit_transform(x)) found.squares += value * value;
  detail::run_team(2, [&](const Worker& worker) {
    if (worker.rank() == 1) found.helper = std::this_thread::get_id();
  });
  return found;
}
