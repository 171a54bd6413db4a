// Times Coding::fit once, and prints its seconds, and the megabytes of its result and its peak.
// Usage: time_coding PATH [ID_COLUMN LABEL_COLUMN | CxHxW]

#include <chrono>
#include <fstream>
#include <iostream>

#include "layerwise/datasets.hpp"

// Not by getrusage, whose peak may be that of the process which started this one.
static long peak_kilobytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  long kilobytes = 0;
  status >> kilobytes;
  return kilobytes;
}

int main(int argc, char** argv) try {
  using namespace layerwise;
  const std::vector<std::string> words(argv, argv + argc);
  ReadOptions options;
  if (words.size() == 3) options.image = ImageShape::parse(words[2]);
  if (words.size() == 4) options = {.label = words[3], .id = words[2]};

  const auto start = std::chrono::steady_clock::now();
  const auto sets = Coding().fit({words.at(1)}, options);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  const auto& x = sets[0].rows;
  const Index bytes = x.is_sparse() ? 8 * x.sparse().non_zeros() : 4 * x.rows() * x.cols();
  std::cout << took.count() << ' ' << (bytes >> 20) << ' ' << (peak_kilobytes() >> 10) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
