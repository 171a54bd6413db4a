# Defines layerwise::datasets and layerwise::compiled_datasets, if their libraries are found. Nothing
# else needs those. Most of them have no CMake package, so pkg-config finds them.
find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  return()
endif()
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/datasets_modules.txt layerwise_modules)
pkg_check_modules(layerwise_readers QUIET IMPORTED_TARGET GLOBAL ${layerwise_modules})
if(NOT layerwise_readers_FOUND)
  return()
endif()

# GCC defines this macro anyway, and refuses the precompiled header if the command line does.
list(REMOVE_ITEM layerwise_readers_CFLAGS_OTHER -D_LARGEFILE64_SOURCE)
set_property(TARGET PkgConfig::layerwise_readers PROPERTY INTERFACE_COMPILE_OPTIONS ${layerwise_readers_CFLAGS_OTHER})

add_library(layerwise_datasets INTERFACE)
add_library(layerwise::datasets ALIAS layerwise_datasets)
target_link_libraries(layerwise_datasets INTERFACE layerwise::layerwise PkgConfig::layerwise_readers)

layerwise_compiled_library(compiled_datasets ${CMAKE_CURRENT_LIST_DIR}/datasets.cpp)
target_link_libraries(layerwise_compiled_datasets PUBLIC layerwise::compiled layerwise::datasets)

include(${CMAKE_CURRENT_LIST_DIR}/pretrained.cmake)
