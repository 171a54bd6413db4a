# Configuring this project tests the components of the installed package.
cmake_minimum_required(VERSION 4.4)
project(components LANGUAGES CXX)

find_package(layerwise REQUIRED COMPONENTS core mpi OPTIONAL_COMPONENTS native)
if(TARGET PNG::PNG)
  message(FATAL_ERROR "The components core and mpi searched for the I/O libraries")
endif()

find_package(layerwise REQUIRED COMPONENTS compiled OPTIONAL_COMPONENTS unknown)
if(NOT layerwise_compiled_FOUND OR layerwise_unknown_FOUND)
  message(FATAL_ERROR "layerwise_<component>_FOUND is wrong")
endif()

find_package(layerwise QUIET COMPONENTS core unknown)
if(layerwise_FOUND)
  message(FATAL_ERROR "The package was found although a required component is unknown")
endif()
