# An outside project. It uses the installed package, or fetches LAYERWISE_URL.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

if(LAYERWISE_URL)
  include(FetchContent)
  FetchContent_Declare(layerwise GIT_REPOSITORY ${LAYERWISE_URL} GIT_TAG ${LAYERWISE_TAG})
  FetchContent_MakeAvailable(layerwise)
else()
  find_package(layerwise 0.1 REQUIRED)
endif()

# Two files, so that a definition which is not inline would fail to link.
add_executable(consumer main.cpp every_header.cpp)
target_link_libraries(consumer PRIVATE layerwise::layerwise)
target_compile_options(consumer PRIVATE -Wall -Wextra -Werror)

add_executable(compiled_consumer EXCLUDE_FROM_ALL main.cpp every_header.cpp)
target_link_libraries(compiled_consumer PRIVATE layerwise::compiled)
