# With GCC, precompiles dependencies.ipp once for all the targets that link layerwise::compiled;
# CMake's target_precompile_headers would do so again for each. GCC takes whichever file in the
# directory dependencies.ipp.gch matches its flags, and parses the header if none does.
add_custom_target(layerwise_pch)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_DISABLE_PRECOMPILE_HEADERS)
  return()
endif()

block()
  set(header layerwise/compiled/dependencies.ipp)
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/layerwise_pch)
  file(CONFIGURE OUTPUT ${directory}/dependencies.cpp CONTENT "#include <${header}>\n")

  # A second variant has the flags of the programs, where these differ from the library's.
  set(variants library)
  if(NOT layerwise_IS_TOP_LEVEL OR LAYERWISE_PROGRAM_FLAGS)
    list(APPEND variants programs)
  endif()
  foreach(variant IN LISTS variants)
    set(target layerwise_pch_${variant})
    add_library(${target} OBJECT EXCLUDE_FROM_ALL ${directory}/dependencies.cpp)
    target_link_libraries(${target} PRIVATE layerwise_compiled_flags)
    # Without -Wpedantic GCC predefines one more macro, and the result is invalid for files that have it.
    target_compile_options(${target} PRIVATE -xc++-header -Wpedantic)
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF CXX_SCAN_FOR_MODULES OFF
      EXPORT_COMPILE_COMMANDS OFF CXX_CLANG_TIDY "" CXX_COMPILER_LAUNCHER "")
    add_dependencies(layerwise_pch ${target})
    add_custom_command(TARGET layerwise_pch POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -E make_directory ${directory}/${header}.gch
      COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_OBJECTS:${target}>
              ${directory}/${header}.gch/${variant})
  endforeach()
  set_target_properties(layerwise_pch_library PROPERTIES ${layerwise_compiled_properties})

  # GCC loads one precompiled header per file, so a target that has its own keeps that.
  set(is_enabled "$<AND:$<COMPILE_LANGUAGE:CXX>,$<NOT:$<BOOL:$<TARGET_PROPERTY:PRECOMPILE_HEADERS>>>,\
$<NOT:$<BOOL:$<TARGET_PROPERTY:PRECOMPILE_HEADERS_REUSE_FROM>>>,\
$<NOT:$<BOOL:$<TARGET_PROPERTY:DISABLE_PRECOMPILE_HEADERS>>>>")
  target_include_directories(layerwise_compiled_base BEFORE PUBLIC ${directory})
  target_compile_options(layerwise_compiled_base PUBLIC "$<${is_enabled}:SHELL:-include ${header}>")
endblock()
