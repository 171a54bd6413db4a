# One program with its own main, which ctest starts under mpirun.
file(GLOB sources CONFIGURE_DEPENDS *_mpi.cpp)
layerwise_program(mpi_tests ${sources})
target_link_libraries(mpi_tests PRIVATE layerwise::mpi doctest::doctest)
target_include_directories(mpi_tests PRIVATE ..)
target_compile_options(mpi_tests PRIVATE -O1)
set_target_properties(mpi_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Open MPI in a container: as root, with more ranks than cores, and through shared memory alone.
set(open_mpi
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
  OMPI_MCA_oob_tcp_if_include=lo
  ASAN_OPTIONS=detect_leaks=0)  # Open MPI leaks at exit
foreach(ranks 2 3)
  add_test(NAME mpi_${ranks}
           COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:mpi_tests>)
  set_tests_properties(mpi_${ranks} PROPERTIES ENVIRONMENT "${open_mpi}" PROCESSORS ${ranks}
                                               RESOURCE_LOCK mpirun TIMEOUT 600)
endforeach()

layerwise_program(mpi_early_exit early_exit.cpp)
target_link_libraries(mpi_early_exit PRIVATE layerwise::mpi)
target_compile_options(mpi_early_exit PRIVATE -O0)
set(early_exit ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:mpi_early_exit>)
add_test(NAME mpi_exit_before_run COMMAND ${early_exit})
add_test(NAME mpi_exit_before_barrier COMMAND ${early_exit} barrier)
set_tests_properties(mpi_exit_before_run mpi_exit_before_barrier PROPERTIES
  ENVIRONMENT "${open_mpi}" PASS_REGULAR_EXPRESSION "the reason" RESOURCE_LOCK mpirun TIMEOUT 120)
