# Defines layerwise::compiled. It is built by the project that links it, so that the two have the
# same compiler and flags. This build and the installed package both include this file.
option(LAYERWISE_NATIVE "Build layerwise::compiled, and what links it, for this processor" ON)

add_library(layerwise_compiled_flags INTERFACE)
target_compile_definitions(layerwise_compiled_flags INTERFACE LAYERWISE_COMPILED)
target_link_libraries(layerwise_compiled_flags INTERFACE layerwise::layerwise
  $<TARGET_NAME_IF_EXISTS:layerwise::onednn> $<$<BOOL:${LAYERWISE_NATIVE}>:layerwise::native>)

set(layerwise_compiled_properties UNITY_BUILD OFF CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
if(NOT layerwise_IS_TOP_LEVEL)
  list(APPEND layerwise_compiled_properties POSITION_INDEPENDENT_CODE ON)  # for a user's shared library
endif()

function(layerwise_compiled_library name)
  add_library(layerwise_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  add_library(layerwise::${name} ALIAS layerwise_${name})
  add_dependencies(layerwise_${name} layerwise_pch)
  set_target_properties(layerwise_${name} PROPERTIES OPTIMIZE_DEPENDENCIES ON ${layerwise_compiled_properties})
  if(layerwise_IS_TOP_LEVEL)
    target_compile_options(layerwise_${name} PRIVATE ${layerwise_warnings})
  endif()
endfunction()

# Three archives, each of which links the one before, so that an example builds only what it calls.
block()
  set(directory ${CMAKE_CURRENT_LIST_DIR})
  file(GLOB base_sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  file(GLOB layer_sources ${directory}/layers.cpp ${directory}/autodiff.cpp)
  set(recipe_sources ${directory}/recipes.cpp ${directory}/labelling.cpp)
  list(REMOVE_ITEM base_sources ${layer_sources} ${recipe_sources} ${directory}/datasets.cpp
       ${directory}/pretrained.cpp)
  layerwise_compiled_library(compiled_base ${base_sources})
  layerwise_compiled_library(compiled_layers ${layer_sources})
  layerwise_compiled_library(compiled ${recipe_sources})
endblock()
target_link_libraries(layerwise_compiled_base PUBLIC layerwise_compiled_flags)
target_link_libraries(layerwise_compiled_layers PUBLIC layerwise_compiled_base)
target_link_libraries(layerwise_compiled PUBLIC layerwise_compiled_layers)

include(${CMAKE_CURRENT_LIST_DIR}/precompiled_header.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/datasets.cmake)
