// Seconds for PCA, a DAE and a search on the ranks that mpirun starts. One rank runs the plain
// code.
//
//   OMP_NUM_THREADS=1 mpirun -n 2 mpi_speed

#include <iostream>
#include <layerwise/distributed.hpp>
#include <layerwise/layers/autoencoder.hpp>
#include <layerwise/layers/linear/pca.hpp>
#include <layerwise/selection.hpp>

namespace {

using namespace layerwise;

// Rows `part` of a set that is the same for any number of ranks.
Matrix<float> uniform_rows(Range part, Index cols) {
  auto x = empty_matrix<float>(part.size(), cols);
  for (Index i = 0; i < part.size() * cols; ++i) {
    const Index band = 1 + i % cols / 16;
    x.data()[i] = Random().uniform<float>(part.begin * cols + i) / float(band);
  }
  return x;
}

// Prints the least of the runs.
void measure(const Ranks& ranks, const std::string& name, const std::function<void()>& job,
             int runs = 3) {
  double min_seconds = HUGE_VAL;
  for (int run = 0; run < runs; ++run) {
    ranks.broadcast("");
    const double start = MPI_Wtime();
    job();
    std::array seconds{MPI_Wtime() - start};
    ranks.largest(seconds);
    min_seconds = std::min(min_seconds, seconds[0]);
  }
  if (ranks.rank() == 0) std::cout << name << ": " << min_seconds << std::endl;
}

void measure_all(const Ranks& ranks) {
  const auto fit = [&](auto layer, const Matrix<float>& shard) {
    ranks.size() > 1 ? layer.fit(shard, ranks) : layer.fit(shard);
  };
  const auto many = uniform_rows(ranks.share(120'000), 784);
  measure(ranks, "pca_120000x784_128", [&] { fit(PCA{{.components = 128}}, many); });

  const auto few = uniform_rows(ranks.share(8192), 784);
  for (const Index batch : {128, 1024}) {
    const DAE<> dae{{.hidden = 1024, .training = {.epochs = 1, .batch = batch, .rate = 1e-3}}};
    measure(ranks, text("dae_8192x784_1024_b", batch), [&] { fit(dae, few); });
  }
  std::vector<float> gradient(Index{2} * 784 * 1024);
  measure(ranks, "sum_of_that_gradient", [&] { ranks.sum(gradient); });

  const auto criterion =
      held_out_loss(uniform_rows({0, 4000}, 100), uniform_rows({4000, 5000}, 100));
  const Space space = [](Sampler& draw) {
    return DAE<>{{.hidden = draw.log_integer(256, 1024), .training = {.epochs = 30, .rate = 1e-3}}};
  };
  measure(
      ranks, "search_16_trials",
      [&] { random_search(criterion, {space}, {.trials = 16, .ranks = &ranks}); }, 1);
}

}  // namespace

int main() {
  try {
    Mpi().run(measure_all);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
