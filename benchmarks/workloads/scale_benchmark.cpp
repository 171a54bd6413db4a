// Generated data of the challenge's real shapes. Each also runs on a tenth of the rows.

#include <unistd.h>

#include <fstream>
#include <set>

#include "layerwise/io.hpp"
#include "layerwise/layerwise.hpp"
#include "support.hpp"

namespace {

using namespace layerwise;
using namespace workloads;

// A file in the system's temporary folder, removed with this object.
struct Temporary {
  std::filesystem::path path =
      std::filesystem::temp_directory_path() / text("layerwise-", getpid());

  ~Temporary() { std::filesystem::remove(path); }
};

void time_once(benchmark::State& state, const std::function<void()>& job) {
  reset_peak_memory();
  for ([[maybe_unused]] auto _ : state) job();
  state.counters["peak_GB"] = peak_memory();
}

// 75 words a row. Their frequencies fall as in text, from an order that depends on the topic.
SparseMatrix documents(Index rows) {
  constexpr Index words = 47'236;
  SparseBuilder<float> builder;
  std::set<Index> chosen;
  for (Index r = 0; r < rows; ++r) {
    const auto random = Random().fork(r);
    chosen.clear();
    for (Index i = 0; chosen.size() < 75; ++i) {
      chosen.insert((Index(std::pow(words, random.uniform<double>(i))) + r % 20 * 500) % words);
    }
    for (const Index word : chosen) builder.add(word, 0.2F * random.uniform<float>(word + words));
    builder.end_row();
  }
  return std::move(builder).finish(words);
}

void terry(benchmark::State& state, Index rows) {
  const auto x = documents(rows);
  const Temporary file;
  time_once(state, [&] {
    DAE<Rectifier, SigmoidSquaredError, SGD> layer{
        {.hidden = 5000,
         .noise = {.level = 0.5},
         .training = {.epochs = 1, .batch = 10, .rate = 0.03}}};
    save(layer.fit(x), file.path);
  });
}

// Rows near a subspace whose variances fall as 1 / k, as those of images do.
Rows<float> correlated(Index rows, Index cols, Index rank) {
  auto basis = std::make_shared<Buffer<float>>(rank, cols);
  for (Index k = 0; k < rank; ++k) {
    fill_normal(basis->view().row_range({k, k + 1}), Random(k), 1 / std::sqrt(double(k + 1)));
  }
  return {rows, cols, [=](Selection which, Block<float> out) {
            Buffer<float> causes(out.rows, rank);
            fill_normal(causes.view(), Random(-1 - which[0]), 1);
            multiply(out, causes.view(), basis->view());
          }};
}

// IDX: a byte type, two dimensions, and the sizes with their highest byte first.
void write_bytes(const std::filesystem::path& path, const Rows<float>& x) {
  std::ofstream file(path, std::ios::binary);
  for (const Index word : {Index{0x0802}, x.rows(), x.cols()}) {
    for (const int shift : {24, 16, 8, 0}) file.put(char(word >> shift));
  }
  std::string bytes(x.cols(), 0);
  for_each_block(x, Worker{}, [&](Range, Block<const float> block) {
    for (Index r = 0; r < block.rows; ++r) {
      for (Index c = 0; c < block.cols; ++c) bytes[c] = char(int(128 + 10 * block(r, c)));
      file << bytes;
    }
  });
}

void rita(benchmark::State& state, Index rows) {
  const Temporary file;
  write_bytes(file.path, correlated(rows, 7200, 1200));
  const auto x = map_matrix(file.path);
  time_once(state, [&] {
    benchmark::DoNotOptimize(
        Stack{ContrastNormalize{}, PCA{{.components = 1000}}}.fit_transform(x));
  });
}

void sylvester(benchmark::State& state, Index rows) {
  const auto x = materialize(correlated(rows, 100, 100));
  const CAE<Sigmoid, SquaredError> cae{{.hidden = 6, .penalty = {.weight = 0.2}}};
  time_once(state, [&] {
    benchmark::DoNotOptimize(
        Stack{PCA{{.components = 8, .whiten = true}}, cae, cae}.fit_transform(x));
  });
}

bool add_both(const std::string& name, void (*run)(benchmark::State&, Index), Index rows) {
  return add(
             "scale_" + name + "_tenth", [=](auto& state) { run(state, rows / 10); }, 1) &&
         add("scale_" + name, [=](auto& state) { run(state, rows); }, 1);
}

const bool added = add_both("terry", terry, 217'034) && add_both("rita", rita, 111'808) &&
                   add_both("sylvester", sylvester, 572'820);

}  // namespace
