cmake_minimum_required(VERSION 4.4)
project(layerwise VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Representations learned from unlabelled data, one layer at a time")

if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
   OR (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22))
  message(FATAL_ERROR "layerwise needs GCC 16 or Clang 22; ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Name another in CXX.")
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(LAYERWISE_IO "Provide layerwise::layerwise, which adds file I/O to layerwise::core" ON)
option(LAYERWISE_MPI "Provide layerwise::mpi, if MPI is found" ON)
option(LAYERWISE_ONEDNN "Provide layerwise::onednn, if oneDNN is found" ON)
option(LAYERWISE_EXAMPLES "Build the examples" OFF)
option(LAYERWISE_TESTS "Build the tests" OFF)
option(LAYERWISE_DOC_TESTS "Test the code in docs/ as well as the README's" OFF)
set(LAYERWISE_TEST_FILES "." CACHE STRING "Build only the test files whose paths match this")
option(LAYERWISE_BENCHMARKS "Build the benchmarks" OFF)
option(LAYERWISE_HEADER_ONLY "Build this project's programs without layerwise::compiled" OFF)
option(LAYERWISE_INSTALL "Install the headers and the package" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_EXTENSIONS OFF)
  # The tests take far longer to compile than to run, so they have a build type of their own.
  set(CMAKE_CXX_FLAGS_TEST "-O1 -DNDEBUG")
  set(default_build_type Release)
  if(LAYERWISE_TESTS AND NOT LAYERWISE_EXAMPLES AND NOT LAYERWISE_BENCHMARKS)
    set(default_build_type Test)
  endif()
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE ${default_build_type} CACHE STRING "Build type" FORCE)
  endif()
endif()

# Clang warns of each `omp simd` loop that it leaves scalar, which is most of them below -O2.
set(layerwise_warnings -Wall -Wextra -Wpedantic -Wshadow $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)

# The installed package looks for the same dependencies, from these two lists.
set(core_packages xtensor xtensor-blas xsimd OpenMP)
set(io_packages ZLIB LibArchive FastFloat nlohmann_json PNG)

function(layerwise_library name)
  add_library(layerwise_${name} INTERFACE)
  add_library(layerwise::${name} ALIAS layerwise_${name})
  set_target_properties(layerwise_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(layerwise_${name} INTERFACE ${ARGN})
  if(LAYERWISE_INSTALL)
    install(TARGETS layerwise_${name} EXPORT layerwise_targets)
  endif()
endfunction()

# xtensor-blas links the BLAS that this names, and the thread guard needs it to be OpenBLAS.
set(BLA_VENDOR OpenBLAS)
foreach(package IN LISTS core_packages)
  find_package(${package} REQUIRED)
endforeach()
layerwise_library(core xtensor xtensor-blas xsimd OpenMP::OpenMP_CXX)
target_compile_features(layerwise_core INTERFACE cxx_std_23)
# SYSTEM for users, so that their warning flags judge their code alone.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(system SYSTEM)
endif()
target_include_directories(layerwise_core ${system} INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

layerwise_library(native)
target_compile_options(layerwise_native INTERFACE -march=native)

if(LAYERWISE_IO)
  foreach(package IN LISTS io_packages)
    find_package(${package} REQUIRED)
  endforeach()
  layerwise_library(layerwise layerwise::core ZLIB::ZLIB LibArchive::LibArchive
                    FastFloat::fast_float nlohmann_json::nlohmann_json PNG::PNG)
else()
  set(io_packages "")
endif()

# The installed package needs MPI only for a user who links this target.
if(LAYERWISE_MPI)
  find_package(MPI COMPONENTS CXX)
endif()
if(LAYERWISE_MPI AND MPI_CXX_FOUND)
  layerwise_library(mpi layerwise::core MPI::MPI_CXX)
  target_compile_definitions(layerwise_mpi INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()

# Found by its files, since oneDNN's own CMake package fails where OpenCL's headers are missing.
if(LAYERWISE_ONEDNN AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
  find_library(ONEDNN_LIBRARY dnnl)
endif()
if(LAYERWISE_ONEDNN AND ONEDNN_INCLUDE_DIR AND ONEDNN_LIBRARY)
  layerwise_library(onednn layerwise::core ${ONEDNN_LIBRARY})
  target_include_directories(layerwise_onednn SYSTEM INTERFACE ${ONEDNN_INCLUDE_DIR})
  target_compile_definitions(layerwise_onednn INTERFACE LAYERWISE_ONEDNN)
endif()

if(LAYERWISE_IO)
  include(include/layerwise/compiled/target.cmake)
endif()

if(LAYERWISE_INSTALL)
  set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/layerwise)
  file(CONFIGURE OUTPUT layerwiseConfig.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
set(layerwise_outer_vendor "${BLA_VENDOR}")
set(BLA_VENDOR OpenBLAS)
set(layerwise_packages @core_packages@)
# A component is the name of a target. The I/O libraries are needed unless only these are named.
set(layerwise_io_components ${layerwise_FIND_COMPONENTS})
list(REMOVE_ITEM layerwise_io_components core native mpi onednn)
set(layerwise_needs_io OFF)
if(layerwise_io_components OR NOT layerwise_FIND_COMPONENTS)
  set(layerwise_needs_io ON)
  list(APPEND layerwise_packages @io_packages@)
endif()
if("@MPI_CXX_FOUND@")
  find_package(MPI QUIET COMPONENTS CXX)
endif()
foreach(layerwise_package IN LISTS layerwise_packages)
  find_dependency(${layerwise_package})
endforeach()
set(BLA_VENDOR "${layerwise_outer_vendor}")
include("${CMAKE_CURRENT_LIST_DIR}/layerwiseTargets.cmake")
if(layerwise_needs_io AND TARGET layerwise::layerwise AND NOT TARGET layerwise::compiled)
  get_target_property(layerwise_folders layerwise::core INTERFACE_INCLUDE_DIRECTORIES)
  list(GET layerwise_folders 0 layerwise_folder)
  include("${layerwise_folder}/layerwise/compiled/target.cmake")
endif()
foreach(layerwise_component IN LISTS layerwise_FIND_COMPONENTS)
  set(layerwise_${layerwise_component}_FOUND FALSE)
  if(TARGET layerwise::${layerwise_component}
     AND (NOT layerwise_component STREQUAL "mpi" OR TARGET MPI::MPI_CXX))
    set(layerwise_${layerwise_component}_FOUND TRUE)
  elseif(layerwise_FIND_REQUIRED_${layerwise_component})
    set(layerwise_FOUND FALSE)
    string(APPEND layerwise_NOT_FOUND_MESSAGE "The component '${layerwise_component}' is unknown, "
           "or its libraries were not found. ")
  endif()
endforeach()
]])
  write_basic_package_version_file(layerwiseConfigVersion.cmake
    COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
  install(DIRECTORY include/ TYPE INCLUDE)
  install(EXPORT layerwise_targets FILE layerwiseTargets.cmake NAMESPACE layerwise::
          DESTINATION ${package_dir})
  install(FILES ${PROJECT_BINARY_DIR}/layerwiseConfig.cmake
                ${PROJECT_BINARY_DIR}/layerwiseConfigVersion.cmake DESTINATION ${package_dir})
endif()

# How this project's own programs are built.
set(LAYERWISE_FASHION_MNIST /usr/share/datasets/fashion-mnist CACHE PATH
    "The folder of Fashion-MNIST's four .gz files, for the examples and benchmarks")
set(LAYERWISE_PROGRAM_FLAGS "" CACHE STRING
    "Flags for these programs but not for layerwise::compiled, such as -O0 for a quick build")
if(TARGET layerwise_pch_programs)
  target_compile_options(layerwise_pch_programs PRIVATE ${LAYERWISE_PROGRAM_FLAGS})
endif()

# layerwise_program(NAME SOURCES... [ARCHIVE base|layers]) links all of layerwise::compiled by default.
function(layerwise_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" ARCHIVE "")
  add_executable(${name} ${program_UNPARSED_ARGUMENTS})
  if(LAYERWISE_HEADER_ONLY)
    target_link_libraries(${name} PRIVATE layerwise::layerwise
      $<TARGET_NAME_IF_EXISTS:layerwise::onednn> $<$<BOOL:${LAYERWISE_NATIVE}>:layerwise::native>)
  elseif(program_ARCHIVE)
    target_link_libraries(${name} PRIVATE layerwise_compiled_${program_ARCHIVE})
  else()
    target_link_libraries(${name} PRIVATE layerwise::compiled)
  endif()
  target_compile_options(${name} PRIVATE ${layerwise_warnings} ${LAYERWISE_PROGRAM_FLAGS})
  target_compile_definitions(${name} PRIVATE FASHION_MNIST="${LAYERWISE_FASHION_MNIST}")
  set_target_properties(${name} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
endfunction()

# For a program that includes <layerwise/datasets.hpp>. Without its libraries, the rest still builds.
function(layerwise_uses_datasets name)
  if(NOT TARGET layerwise::datasets)
    message(WARNING "${name} is not built: it needs the libraries of layerwise::datasets; see docs/building.md")
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  elseif(LAYERWISE_HEADER_ONLY)
    target_link_libraries(${name} PRIVATE layerwise::datasets)
  else()
    target_link_libraries(${name} PRIVATE layerwise::compiled_datasets)
  endif()
endfunction()

if(LAYERWISE_EXAMPLES)
  add_subdirectory(examples)
endif()
if(LAYERWISE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LAYERWISE_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
