find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  layerwise_program(${name} ${source})
  target_link_libraries(${name} PRIVATE CLI11::CLI11)
endforeach()
