#include <chrono>
#include <thread>

#include "layerwise/distributed.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "selection/findings.hpp"
#include "support.hpp"

namespace search_mpi {

using namespace layerwise;
using support::findings;

const auto source = support::clustered_matrix(100, 8);
const auto held_out = support::clustered_matrix(40, 8, 4, 1);

SearchResult search(SearchOptions options,
                    const Criterion& criterion = held_out_loss(source, held_out)) {
  const Space space = [](Sampler& draw) {
    if (draw.uniform(0, 1) < 0.2) throw Error("a bad draw");
    return DAE<>{{.hidden = draw.integer(2, 12),
                  .training = {.batch = 25, .rate = draw.log_uniform(1e-3, 3e-2)}}};
  };
  options.trials = 10;
  options.snapshots = {1, 2};
  options.pilots = 4;
  return greedy_search(criterion, {space, space}, options);
}

TEST_CASE("a search over ranks has the trials and the winner of one process") {
  Mpi().run([](const Ranks& ranks) {
    const auto plain = held_out_loss(source, held_out);
    std::atomic<Index> scored = 0;
    auto slow = plain;
    slow.folds[0].score = [&](Stage& stage) {
      ++scored;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      return plain.folds[0].score(stage);
    };
    const auto result = search({.ranks = &ranks}, slow);
    CHECK(findings(result) == findings(search({})));

    std::array<double, 2> work{double(scored), double(scored > 0)};
    ranks.sum(work);
    for (const auto& trial : result.trials) work[0] -= double(trial.scores.size());
    CHECK(work[0] == 0);  // no trial ran twice
    CHECK(work[1] > 1);   // nor did all run on one rank
  });
}

TEST_CASE("a search that fails on rank 0 ends on all, and resumes from its journal") {
  const support::Scratch directory;
  Index ended = 0;
  const auto count = [&](const Trial&) {
    if (++ended == 7) throw Error("stopped by hand");
  };
  const auto run = [&](const Ranks& ranks) {
    const auto result = search({.journal = directory / "log", .on_trial = count, .ranks = &ranks});
    CHECK(findings(result) == findings(search({})));
    CHECK(ended == (ranks.rank() == 0 ? 20 : 0));
  };
  CHECK_THROWS_CONTAINING(RankFailed, "rank 0: stopped by hand", Mpi().run(run));
  Mpi().run(run);
}

TEST_CASE("ranks with different searches are rejected") {
  CHECK_THROWS_CONTAINING(
      RankFailed, "rank 1: the search's rows or options",
      Mpi().run([](const Ranks& ranks) { search({.seed = ranks.rank(), .ranks = &ranks}); }));
}

}  // namespace search_mpi
