#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/stack.hpp"
#include "support.hpp"

namespace sampled_test {

using namespace layerwise;
using namespace support;

using Layer = DAE<Rectifier, CrossEntropy, L1, SGD, double>;

// Documents on four topics, each with its own words.
BasicSparseMatrix<double> documents(Index rows, Index cols, double density, Index seed = 0) {
  SparseBuilder<double> builder;
  for (Index r = 0; r < rows; ++r) {
    const auto random = Random(seed).fork(r);
    for (Index c = r % 4; c < cols; c += 4) {
      if (random.uniform<double>(c) < 4 * density) builder.add(c, double(1 + random.below(3, c)));
    }
    builder.end_row();
  }
  return std::move(builder).finish(cols);
}

TEST_CASE("the column sampler gives each column a mean weight of 1") {
  const Matrix<double> means{{0, 5, 0.01, 0, 0.3, 0, 0, 1}};
  const detail::ColumnSampler sampler(block_of(means));
  for (const Index count : {1, 3, 50}) {
    std::array<double, 8> weights{};
    for (int i = 0; i < 10'000; ++i) {
      sampler.draw(count, (i + 0.5) / 10'000,
                   [&](Index c, double weight) { weights[c] += weight / 10'000; });
    }
    for (const double weight : weights) CHECK(std::abs(weight - 1) < 0.005);
  }
}

TEST_CASE("the mean of the sampled gradient is the full one") {
  const auto x = documents(6, 24, 0.12);
  for (const bool tied : {false, true}) {
    Layer layer{{.hidden = 5,
                 .noise = {.level = 0},
                 .tied = tied,
                 .weight_decay = 0.05,
                 .sampled = true,
                 .training = {.epochs = 3, .rate = 0.02}}};
    auto full = layer.fit(documents(40, 24, 0.12, 1)).gradient(to_dense(x));
    constexpr Index draws = 12'000;
    auto mean = layer.gradient(x);
    CHECK(detail::relative_error(full["weights"], mean["weights"]) > 0.03);  // one draw is far off
    for (Index draw = 1; draw < draws; ++draw) {
      for (const auto& entry : layer.gradient(x, draw)) {
        auto& sum = mean[entry.first];
        for (std::size_t i = 0; i < sum.size(); ++i)
          sum.flat(i) += (entry.second.flat(i) - sum.flat(i)) / double(draw + 1);
      }
    }
    for (const auto& entry : full)
      CHECK_MESSAGE(detail::relative_error(entry.second, mean[entry.first]) < 0.04, entry.first);
  }
}

TEST_CASE("sampled training learns, the same on any number of threads") {
  const auto x = documents(200, 600, 0.028);
  const auto held_out = documents(80, 600, 0.028, 1);
  const int before = omp_get_max_threads();
  std::vector<double> losses;
  for (const int threads : {1, 3}) {
    omp_set_num_threads(threads);
    Layer layer{{.hidden = 100, .training = {.epochs = 12, .batch = 20, .rate = 0.03}}};
    losses.push_back(layer.fit(x).loss(held_out));
  }
  omp_set_num_threads(before);
  CHECK(losses[0] == doctest::Approx(losses[1]).epsilon(1e-9));
  CHECK(losses[0] <
        0.99 * Layer({.hidden = 100, .training = {.epochs = 0, .rate = 1}}).fit(x).loss(held_out));
}

TEST_CASE("a step changes only the weight rows that it touches") {
  Layer layer{
      {.hidden = 4, .tied = false, .weight_decay = 0.1, .training = {.epochs = 0, .rate = 0.01}}};
  const auto x = documents(2, 20'000, 0.001);
  const Matrix<double> before = layer.fit(x).parameters()["decoder"];
  const Matrix<double> after = layer.partial_fit(x).parameters()["decoder"];
  Index changed = 0;
  for (Index c = 0; c < 20'000; ++c) changed += Index(before(c, 0) != after(c, 0));
  CHECK(changed > x.non_zeros());
  CHECK(changed < 6 * x.non_zeros());
}

TEST_CASE("a failed sampled run is undone, inside a stack too") {
  const auto x = documents(100, 600, 0.02);
  for (const bool tied : {false, true}) {
    Stack stack{
        Layer{{.hidden = 768, .tied = tied, .training = {.epochs = 1, .batch = 20, .rate = 1e-3}}}};
    const auto describe = [&](Fields& fields) { stack.describe_all(fields); };
    const auto stop = [](const Progress&) { throw Error("stop"); };
    stack.fit(x).partial_fit(x);
    const detail::Snapshot before(describe);
    CHECK_THROWS_CONTAINING(Error, "stop", stack.partial_fit(x, stop));
    CHECK_THROWS_CONTAINING(Error, "stop", stack.layer<0>().partial_fit(x, stop));
    CHECK(detail::Snapshot(describe) == before);
  }
}

TEST_CASE("the sampled batch and the journal take teams that grow and shrink") {
  const auto x = documents(40, 200, 0.05);
  const Rows<double> rows(x);
  Layer layer{
      {.hidden = 64, .sampled = true, .training = {.epochs = 1, .batch = 10, .rate = 0.01}}};
  layer.fit(x);
  const auto describe = [&](Fields& fields) { layer.describe_all(fields); };
  const auto train = [&](const std::vector<int>& teams) {
    auto work = layer.workspace(rows, 10);
    for (Index i = 0; i < std::ssize(teams); ++i) {
      detail::Backend<double> backend(teams[i]);
      Step<double> step(backend, rows, Range{10 * i, 10 * i + 10}, Random(i));
      backend.run_with_threads(
          [&] { layer.descend(step, work, Update<double, SGD>(step, {}, {.rate = 0.01})); });
    }
  };
  const detail::Snapshot before(describe);
  std::vector<Matrix<double>> trained;
  for (const auto& teams : {std::vector{1, 1, 1, 1}, std::vector{1, 3, 2, 4}}) {
    CHECK_THROWS_CONTAINING(
        Error, "stop", detail::RollbackLog::run_transaction([&](detail::RollbackLog& rollback_log) {
          layer.prepare_rollback({rows, {}, &rollback_log});
          train(teams);
          trained.emplace_back(layer.parameters()["weights"]);
          throw Error("stop");
        }));
    CHECK(detail::Snapshot(describe) == before);
  }
  CHECK(largest_difference(trained[0], trained[1]) < 1e-12);
  CHECK(largest_difference(trained[0], layer.parameters()["weights"]) > 1e-5);
}

TEST_CASE("a column past 32 bits is rejected, and not cut") {
  CHECK_THROWS_CONTAINING(InvalidInput, "column 4294967299",
                          SparseBuilder<float>().add(4294967299, 1));
}

TEST_CASE("cross-entropy rejects negative sparse values") {
  CHECK_THROWS_CONTAINING(InvalidInput, "use SquaredError",
                          Layer().fit(to_sparse(normal_matrix(5, 4))));
}

}  // namespace sampled_test
