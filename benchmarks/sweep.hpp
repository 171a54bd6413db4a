#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <print>
#include <regex>
#include <string>
#include <thread>

#include "layerwise/core/data.hpp"
#include "layerwise/kernels/linalg/product.hpp"

namespace sweep {

using namespace layerwise;

struct Shape {
  Index rows = 0;
  Index cols = 0;
  Index non_zeros_a_row = 0;  // 0 if it is dense

  bool is_sparse() const { return non_zeros_a_row > 0; }
  Index stored_cells() const { return rows * (is_sparse() ? non_zeros_a_row : cols); }

  std::string name() const {
    return text(rows, 'x', cols, is_sparse() ? text('s', non_zeros_a_row) : "");
  }
};

/// Mixtures of a few skewed sources of falling strength, with noise.
inline Matrix<float> mixtures(Shape shape) {
  const Random random(1);
  const Index rank = std::min<Index>(shape.cols, 48);
  Buffer<float> sources(shape.rows, rank);
  Buffer<float> mixing(rank, shape.cols);
  for (Index i = 0; i < shape.rows * rank; ++i) {
    sources(i / rank, i % rank) = -std::log(random.uniform<float>(i)) / float(2 + i % rank);
  }
  fill_normal(mixing.view(), random.fork(0), 1);
  auto x = empty_matrix<float>(shape.rows, shape.cols);
  fill_normal(block_of(x), random.fork(1), 0.05);
  multiply(block_of(x), sources.view(), mixing.view(), {.keep = 1});
  return x;
}

/// Counts of words, of which a few are common and most are rare.
inline SparseMatrix counts(Shape shape) {
  const Random random(2);
  const Index band = shape.cols / shape.non_zeros_a_row;
  SparseBuilder<float> builder;
  for (Index r = 0, draw = 0; r < shape.rows; ++r) {
    for (Index i = 0; i < shape.non_zeros_a_row; ++i, draw += 2) {
      const auto word = static_cast<Index>(std::pow(double(band), random.uniform<double>(draw)));
      builder.add(i * band + word - 1, float(1 + random.below(5, draw + 1)));
    }
    builder.end_row();
  }
  return std::move(builder).finish(shape.cols);
}

/// Times the jobs whose names match a filter, with one thread and with two.
class Sweep {
 public:
  explicit Sweep(const char* filter) : filter_(filter) {
    std::filesystem::create_directory(directory_);
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // OpenBLAS's new threads spin
    std::println("{:50} {:>12} {:>12} {:>10} {:>5}", "job", "1 thread, ms", "2 threads",
                 "ns a cell", "gain");
  }
  Sweep(const Sweep&) = delete;
  Sweep& operator=(const Sweep&) = delete;
  ~Sweep() { std::filesystem::remove_all(directory_); }

  bool wants(const std::string& name) const { return std::regex_search(name, filter_); }
  std::filesystem::path file(const std::string& name) const { return directory_ / name; }

  const Data& data(Shape shape) {
    const auto [entry, is_new] = data_.try_emplace(shape.name());
    if (is_new) entry->second = shape.is_sparse() ? Data(counts(shape)) : Data(mixtures(shape));
    return entry->second;
  }

  void time(const std::string& name, Index cells, const std::function<void()>& job) const {
    if (!wants(name)) return;
    const double one = best_seconds(1, job);
    const double two = best_seconds(2, job);
    std::println("{:50} {:12.4f} {:12.4f} {:10.2f} {:5.2f}", name, one * 1e3, two * 1e3,
                 two * 1e9 / double(cells), one / two);
    std::fflush(stdout);
  }

 private:
  // All but long jobs are repeated: a first run also pays for fresh memory.
  static double best_seconds(int threads, const std::function<void()>& job) {
    using Clock = std::chrono::steady_clock;
    const detail::ThreadLimit limit(threads);
    double best = HUGE_VAL;
    double spent = 0;
    for (int runs = 0; runs < 3 ? spent < 0.3 : spent < 0.005; ++runs) {
      const auto start = Clock::now();
      job();
      const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
      best = std::min(best, seconds);
      spent += seconds;
    }
    return best;
  }

  std::regex filter_;
  std::filesystem::path directory_ =
      std::filesystem::temp_directory_path() / text("layerwise-sweep-", getpid());
  std::map<std::string, Data> data_;
};

}  // namespace sweep
