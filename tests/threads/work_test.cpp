#include <atomic>
#include <future>

#include "layerwise/kernels/linalg/cholesky.hpp"
#include "layerwise/layerwise.hpp"
#include "support.hpp"

namespace work_test {

using namespace layerwise;
using detail::ForcedTeams;

TEST_CASE("a team's inverse times the matrix is the identity") {
  const ForcedTeams teams(3);
  constexpr Index size = 1540;
  const auto x = support::normal_matrix<double>(40, size);
  Buffer<double> a(size, size);
  multiply(a.view(), transposed(block_of(x)), block_of(x));
  for (Index i = 0; i < size; ++i) a(i, i) += 1;
  auto inverse = a;
  for (Index r = 0; r < size; ++r) std::fill(&inverse(r, r) + 1, &inverse(r, 0) + size, NAN);
  REQUIRE(detail::invert_positive_definite(inverse.view()));
  Buffer<double> product(size, size);
  multiply(product.view(), a.view(), inverse.view());
  for (Index i = 0; i < size; ++i) product(i, i) -= 1;
  CHECK(support::largest_difference(to_matrix(product.view()),
                                    to_matrix(Buffer<double>(size, size, 0).view())) < 1e-9);
  a(size - 1, size - 1) = -1;
  CHECK(!detail::invert_positive_definite(a.view()));
}

// Forgets to add up what the threads found.
struct ByThread : LayerBase<ByThread> {
  static std::string name() { return "ByThread"; }
  static Index outputs() { return 1; }
  void learn(const Rows<float>& x) {
    detail::run_team(detail::team_size(x), [&](const Worker& worker) {
      if (worker.rank() == 0) rows = double(worker.share(x.rows()).size());
    });
  }
  void encode(Block<const float> /*in*/, Block<float> out) const { detail::fill(out, float(rows)); }
  void describe(Fields& fields) { fields.learned("rows", rows); }
  double rows = 0;
};

TEST_CASE("check_layer finds a layer that learns from one thread's rows alone") {
  CHECK(check_layer(ByThread{}, support::normal_matrix(32, 3)) ==
        std::vector<std::string>{"fit gives different features on one thread and on two"});
}

TEST_CASE("layers that train in teams pass the generic checks") {
  const auto x = support::clustered_matrix(64, 24);
  CHECK_LAYER(DAE<>{{.hidden = 70, .training = {.epochs = 2, .batch = 16, .rate = 1e-3}}}, x);
  CHECK_LAYER(PCA{{.components = 3}}, x);
  CHECK_LAYER(KMeans{{.clusters = 4}}, x);
}

TEST_CASE("several threads share one fitted layer") {
  const auto x = support::clustered_matrix(200, 24);
  const auto layer = PCA{{.components = 3}}.fit(x);
  const auto features = [&] {
    const ForcedTeams teams(2);
    return layer.transform(x);
  };
  auto other = std::async(std::launch::async, features);
  const auto local_features = features();
  CHECK(local_features == other.get());
}

#ifdef __SSE2__
bool flushes() {
  const volatile float tiny = 1e-38F;
  const volatile float less = tiny / 100;
  return less == 0;
}

TEST_CASE("every thread flushes denormals in a training step, and none does after it") {
  const ForcedTeams teams(2);
  std::atomic<int> flushing = 0;
  detail::Backend<float> backend(2);
  backend.run_with_threads(
      [&] { backend.run_tasks([&](const Worker&) { flushing += int(flushes()); }); });
  CHECK(flushing == 2);
  std::atomic<int> still = 0;
  detail::run_team(2, [&](const Worker&) { still += int(flushes()); });
  CHECK(still == 0);
}
#endif

}  // namespace work_test
