#include "autodiff/autodiff_support.hpp"
#include "layerwise/check/snapshot.hpp"
#include "layerwise/distributed.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/energy/mpot.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/network.hpp"
#include "layerwise/policies/observers.hpp"
#include "layerwise/stack.hpp"
#include "simple/simple_support.hpp"

namespace sharded_mpi {

using namespace layerwise;
using support::largest_difference;

// Uneven: rank 0 has so few rows that it is missing from many batches.
template <class T>
Matrix<T> shard_of(const Matrix<T>& x, const Ranks& ranks) {
  const auto start = [&](Index rank) {
    return rank == 0 ? 0 : 3 + (block_of(x).rows - 3) * (rank - 1) / (ranks.size() - 1);
  };
  return to_matrix(block_of(x).row_range({start(ranks.rank()), start(ranks.rank() + 1)}));
}

// Fits `model` on the whole and on shards. All ranks must end with the same bits.
template <class M, class T, class... Observers>
void check_sharded(const M& model, const Matrix<T>& x, bool sparse, double rounding,
                   Observers... observers) {
  const auto input = [&](const Matrix<T>& rows) {
    return sparse ? BasicData<T>(to_sparse(rows)) : BasicData<T>(rows);
  };
  Mpi().run([&](const Ranks& ranks) {
    const detail::ThreadLimit restore(1);
    omp_set_num_threads(2);
    const auto expected = M(model).fit(input(x), observers...).transform(x);
    const auto found = M(model).fit(input(shard_of(x, ranks)), ranks, observers...).transform(x);
    CHECK_MESSAGE(largest_difference(found, expected) < rounding, model.name());
    const std::string bits(reinterpret_cast<const char*>(found.data()), found.size() * sizeof(T));
    CHECK((ranks.broadcast(bits) == bits));
  });
}

template <class T>
Matrix<T> mostly_zeros(Index rows, Index cols) {
  auto x = support::clustered_matrix<T>(rows, cols);
  for (T& value : x) value = value > T(0.8) ? value : 0;
  return x;
}

TEST_CASE("sharded PCA is the PCA of all the rows") {
  const Matrix<float> offset = support::clustered_matrix(200, 30) + 100.0F;
  check_sharded(PCA{{.components = 3, .whiten = true}}, offset, false, 1e-4);
  check_sharded(PCA{}, support::clustered_matrix(200, 8), false, 1e-4);
  const BasicPCA<double> iterative{{.components = 3, .solver = PcaSolver::iterative}};
  check_sharded(iterative, mostly_zeros<double>(60, 700), false, 1e-6);
  check_sharded(iterative, mostly_zeros<double>(60, 700), true, 1e-6);
}

TEST_CASE("a sharded autoencoder sees the batches and the noise of one process") {
  const auto x = mostly_zeros<double>(150, 20);
  const DAE<Rectifier, CrossEntropy, double> dae{
      {.hidden = 12, .weight_decay = 1e-3, .training = {.epochs = 3, .batch = 16}}};
  check_sharded(dae, x, false, 1e-9);
  check_sharded(dae, x, true, 1e-9, EarlyStopping{});
  check_sharded(CAE<Sigmoid, SquaredError, SGD, double>{{.hidden = 6,
                                                         .training = {.epochs = 2, .batch = 16}}},
                x, false, 1e-9);
}

TEST_CASE("a sharded simple layer sees the batches, the noise and the chains of one process") {
  const auto x = support::clustered_matrix<double>(150, 20);
  const Training training{.epochs = 3, .batch = 16};
  check_sharded(simple_support::Denoiser<double>{{.hidden = 6, .training = training}}, x, false,
                1e-9, EarlyStopping{});
  check_sharded(BasicMPoT<double>{{.mean_units = 3, .covariance_units = 5, .training = training}},
                x, false, 1e-7);
  check_sharded(BasicMPoT<double>{{.training = {.epochs = 2, .rate = 1e-3}}}, x, false, 1e-7);
}

TEST_CASE("a sharded loss on Variables, with clipping, equals that of one process") {
  const auto x = support::clustered_matrix<double>(40, 7);
  const Training training{.epochs = 2, .batch = 16, .rate = 0.01, .max_gradient_norm = 0.5};
  check_sharded(autodiff_support::Coder{{autodiff_support::Variant::network, training}}, x, false,
                1e-9);
  using Layer =
      SelfSupervised<VICReg, Network<Dense, BatchNorm<Tanh>>, Dense, Distortions<Masking>, double>;
  check_sharded(
      Layer{
          {}, Network{Dense{5, false}, BatchNorm<Tanh>{}}, {3, false}, {}, {.training = training}},
      x, false, 1e-8);
}

const Network encoder{Convolution{.channels = 3, .bias = false}, BatchNorm<Tanh>{}, AveragePool{},
                      Dense{20, false}, Dropout{0.1}};
using Encoder = std::remove_const_t<decltype(encoder)>;
using Views = Distortions<Affine, SwappedCells>;

TEST_CASE("a sharded network sees the batches, the statistics and the noise of one process") {
  const detail::ForcedTeams teams(2);
  const auto x = support::clustered_matrix<double>(40, 32);
  // With 3 ranks, a batch of 2 leaves one of them no view.
  for (const Index batch : {2, 13}) {
    const Training training{.epochs = 2, .batch = batch, .rate = 0.01};
    check_sharded(
        Denoising<Encoder, Dense, Views, double>{
            encoder, {32}, {}, {ImageShape{2, 4, 4}, training}},
        x, false, 1e-9, EarlyStopping{});
  }
}

TEST_CASE("a sharded contrastive layer pairs neighbours and classes across the shards") {
  const detail::ForcedTeams teams(2);
  const auto x = support::clustered_matrix<double>(40, 32);
  const Contrastive<Encoder, Views, double> layer{
      encoder,
      {},
      {.image = ImageShape{2, 4, 4},
       .head = 6,
       .projection = 4,
       .neighbours = 3,
       .training = {.epochs = 3, .batch = 10, .rate = 0.01}}};
  check_sharded(layer, x, false, 1e-9);

  // Rank 0 has no labels, and class 0 lies in the last shard alone.
  Matrix<double> labels = xt::zeros<double>({40, 1});
  for (Index r = 0; r < 37; ++r) labels(r, 0) = r < 3 || r % 4 == 0 ? -1 : double(10 * (r % 4));
  Mpi().run([&](const Ranks& ranks) {
    auto whole = layer;
    auto part = layer;
    whole.fit(x, SourceLabels(labels));
    ranks.rank() == 0 ? part.fit(shard_of(x, ranks), ranks)
                      : part.fit(shard_of(x, ranks), ranks, SourceLabels(shard_of(labels, ranks)));
    CHECK(largest_difference(part.transform(x), whole.transform(x)) < 1e-9);
  });
}

TEST_CASE("all ranks agree on the outliers, even if one has no other rows") {
  auto x = mostly_zeros<double>(150, 20);
  for (const Index r : {0, 1, 2, 140}) x(r, 4) = 1e6;
  const DAE<Rectifier, CrossEntropy, double> dae{{.hidden = 6, .training = {.epochs = 2}}};
  for (const bool sparse : {false, true}) check_sharded(dae, x, sparse, 1e-9);
}

TEST_CASE("sampled reconstruction is chosen by the density of all the shards") {
  Matrix<double> x = xt::zeros<double>({300, 100});
  for (Index r = 0; r < 300; ++r) x(r, r % 100) = 1;
  for (Index c = 0; c < 50; ++c) x(0, c) = 1;  // rank 0 alone would not sample
  using Plain = DAE<Rectifier, CrossEntropy, SGD, double>;
  check_sharded(Plain{{.hidden = 8, .training = {.epochs = 2, .batch = 16, .rate = 0.05}}}, x, true,
                1e-9);
}

TEST_CASE("a stack trains on shards, with several threads a rank") {
  const Stack stack{PCA{{.components = 40}},
                    DAE<>{{.hidden = 160, .training = {.epochs = 2, .rate = 1e-3}}}};
  auto x = support::normal_matrix(400, 48);
  for (std::size_t i = 0; i < x.size(); ++i) x.flat(i) *= std::pow(0.9F, float(i % 48));
  check_sharded(stack, x, false, 1e-2);
}

TEST_CASE("a failure on one rank ends every rank with its message") {
  const auto x = support::clustered_matrix(60, 8);
  const DAE<> dae{{.hidden = 4, .training = {.epochs = 3, .rate = 0.01}}};
  CHECK_THROWS_CONTAINING(RankFailed, "rank 1: the input has NaN at row 2",
                          Mpi().run([&](const Ranks& ranks) {
                            auto local_rows = x;
                            if (ranks.rank() == 1) local_rows(2, 0) = NAN;
                            PCA{}.fit(local_rows, ranks);
                          }));
  CHECK_THROWS_CONTAINING(RankFailed, "rank 1: the disk is full",
                          Mpi().run([&](const Ranks& ranks) {
                            DAE<>(dae).fit(x, ranks, [&](const Progress& now) {
                              if (ranks.rank() == 1 && now.epoch == 2)
                                throw Error("the disk is full");
                            });
                          }));
  CHECK_THROWS_CONTAINING(RankFailed, "rank 0: at the end", Mpi().run([&](const Ranks& ranks) {
    if (ranks.rank() == 0) throw Error("at the end");
  }));
}

TEST_CASE("ranks that would not learn one model are rejected") {
  const auto x = support::clustered_matrix(60, 8);
  CHECK_THROWS_CONTAINING(RankFailed, "but rank 0 got", Mpi().run([&](const Ranks& ranks) {
    DAE<>{{.hidden = 4, .training = {.seed = ranks.rank()}}}.fit(x, ranks);
  }));
  CHECK_THROWS_CONTAINING(RankFailed, "9 dense columns", Mpi().run([&](const Ranks& ranks) {
    PCA{}.fit(support::normal_matrix(9, 8 + ranks.rank()), ranks);
  }));
  CHECK_THROWS_CONTAINING(RankFailed, "out of step", Mpi().run([&](const Ranks& ranks) {
    if (ranks.rank() == 0) PCA{}.fit(x, ranks);
  }));
  struct Plain : LayerBase<Plain> {
    static std::string name() { return "Plain"; }
    static void learn(const Rows<float>& /*x*/) {}
  };
  CHECK_THROWS_CONTAINING(RankFailed, "Plain cannot learn from rows that are sharded",
                          Mpi().run([&](const Ranks& ranks) { Plain{}.fit(x, ranks); }));
}

}  // namespace sharded_mpi
