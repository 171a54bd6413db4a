#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "layerwise/distributed.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): a test program may end by one
int main(int argc, char** argv) {
  const layerwise::Mpi mpi;
  return doctest::Context(argc, argv).run();
}
