// Rank 1 fails between two runs. The others wait in the second run, or with `barrier` in a call of
// their own. The job must end, and say why.
#include <iostream>

#include "layerwise/distributed.hpp"

int main(int argc, char** /*argv*/) try {
  const layerwise::Mpi mpi;
  int rank = 0;
  mpi.run([&](const layerwise::Ranks& ranks) { rank = ranks.rank(); });
  if (rank == 1) throw layerwise::Error("the reason");
  if (argc > 1) MPI_Barrier(MPI_COMM_WORLD);
  mpi.run([](const layerwise::Ranks&) {});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
