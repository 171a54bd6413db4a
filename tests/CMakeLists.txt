find_package(doctest REQUIRED)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest)
set_target_properties(test_main PROPERTIES UNITY_BUILD OFF)
target_compile_features(test_main PUBLIC cxx_std_23)
# Clang warns of doctest's <ciso646> and __COUNTER__.
target_compile_options(test_main PUBLIC "$<$<CXX_COMPILER_ID:Clang>:-Wno-cpp;-Wno-c2y-extensions>")

function(layerwise_test name)
  layerwise_program(${name}_tests ${ARGN})
  target_link_libraries(${name}_tests PRIVATE test_main)
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  if(NOT LAYERWISE_PROGRAM_FLAGS)
    target_compile_options(${name}_tests PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  if(name STREQUAL "docs" OR ARGN MATCHES "/datasets/[a-z_]+_test.cpp")
    layerwise_uses_datasets(${name}_tests)
  endif()
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

function(layerwise_joined_test name)
  layerwise_test(${name} ${ARGN})
  set_target_properties(${name}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Many files are one program and one translation unit, since each unit instantiates the library's
# templates again. Fewer parts take less processor time and more memory.
file(GLOB_RECURSE all_tests CONFIGURE_DEPENDS *_test.cpp)
list(FILTER all_tests INCLUDE REGEX "${LAYERWISE_TEST_FILES}")
list(LENGTH all_tests count)
cmake_host_system_information(RESULT core_count QUERY NUMBER_OF_LOGICAL_CORES)
cmake_host_system_information(RESULT memory_mib QUERY TOTAL_PHYSICAL_MEMORY)
set(parts 4)
if(CMAKE_UNITY_BUILD)
  set(parts 1)
elseif(core_count LESS_EQUAL 2 AND memory_mib GREATER 15000)
  set(parts 2)
endif()
add_custom_target(all_parts)
foreach(part RANGE 1 ${parts})
  math(EXPR first "${count} * (${part} - 1) / ${parts}")
  math(EXPR length "${count} * ${part} / ${parts} - ${first}")
  if(length GREATER 0)
    list(SUBLIST all_tests ${first} ${length} sources)
    layerwise_joined_test(part_${part} ${sources})
    add_dependencies(all_parts part_${part}_tests)
  endif()
endforeach()

# The file must fail to compile, with one error that matches `message`. Any flags follow.
function(compile_error_test name message)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL compile_errors/${name}.cpp)
  target_link_libraries(${name} PRIVATE layerwise::core)
  target_compile_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} -t ${name})
  set_tests_properties(${name} PROPERTIES RESOURCE_LOCK build_folder
    PASS_REGULAR_EXPRESSION "${message}" FAIL_REGULAR_EXPRESSION "error:.*error:")
endfunction()

compile_error_test(not_a_layer "Forgetful.*it lacks void encode")
compile_error_test(untunable_layer "Binarize.*cannot tune through this layer")
compile_error_test(untunable_stack "AnyStack.*it must be a Stack")
compile_error_test(network_in_stack "a Network is not a layer: wrap it in Backbone")
compile_error_test(swapped_policies "activation first and its loss second")
compile_error_test(eigen_matrix "an Eigen matrix is not an input type.*std::mdspan")
compile_error_test(fast_math "layerwise refuses NaN" -ffast-math)
compile_error_test(column_major "row-major defaults")

add_test(NAME include_order COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/include_order)

# It chooses its own flags, so one build of it is enough.
if(NOT CMAKE_UNITY_BUILD)
  add_subdirectory(mixed_builds)
endif()

add_subdirectory(docs)

if(TARGET transfer)
  add_subdirectory(programs)
endif()

if(TARGET layerwise::mpi)
  add_subdirectory(mpi)
endif()

if(TARGET layerwise::onednn)
  add_subdirectory(precision)
endif()

if(TARGET layerwise::pretrained)
  add_subdirectory(pretrained)
endif()
