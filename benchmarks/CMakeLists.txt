find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS workloads/*.cpp)
layerwise_program(layerwise_benchmarks ${sources})
target_link_libraries(layerwise_benchmarks PRIVATE benchmark::benchmark)
# CI compiles these as one file, in which each needs its own `added`.
set_target_properties(layerwise_benchmarks PROPERTIES UNITY_BUILD_UNIQUE_ID added
                                                      UNITY_BUILD_BATCH_SIZE 0)

layerwise_program(sweep sweep.cpp)
set_target_properties(sweep PROPERTIES EXCLUDE_FROM_ALL ON)

if(TARGET layerwise::datasets)
  layerwise_program(time_coding datasets/time_coding.cpp)
  layerwise_uses_datasets(time_coding)
  set_target_properties(time_coding PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(TARGET layerwise::mpi)
  layerwise_program(mpi_speed mpi_speed.cpp)
  target_link_libraries(mpi_speed PRIVATE layerwise::mpi)
  set_target_properties(mpi_speed PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
