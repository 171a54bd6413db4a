# Defines layerwise::pretrained and layerwise::compiled_pretrained, if ONNX Runtime and xxHash are
# found, for example under $ONNXRUNTIME_ROOT. The runtime is loaded on first use and never linked,
# so it adds neither start-up time nor a run path to a program.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h HINTS ENV ONNXRUNTIME_ROOT
          PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session
                        onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ENV ONNXRUNTIME_ROOT PATH_SUFFIXES lib)
find_path(XXHASH_INCLUDE_DIR xxhash.h HINTS ENV ONNXRUNTIME_ROOT PATH_SUFFIXES include)
if(NOT ONNXRUNTIME_INCLUDE_DIR OR NOT ONNXRUNTIME_LIBRARY OR NOT XXHASH_INCLUDE_DIR)
  return()
endif()

add_library(layerwise_pretrained INTERFACE)
add_library(layerwise::pretrained ALIAS layerwise_pretrained)
target_link_libraries(layerwise_pretrained INTERFACE layerwise::datasets ${CMAKE_DL_LIBS})
target_include_directories(layerwise_pretrained SYSTEM INTERFACE ${ONNXRUNTIME_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_compile_definitions(layerwise_pretrained INTERFACE LAYERWISE_ONNXRUNTIME_LIBRARY="${ONNXRUNTIME_LIBRARY}")

layerwise_compiled_library(compiled_pretrained ${CMAKE_CURRENT_LIST_DIR}/pretrained.cpp)
target_link_libraries(layerwise_compiled_pretrained PUBLIC layerwise::compiled_datasets layerwise::pretrained)
