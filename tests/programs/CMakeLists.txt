foreach(name label transfer)
  add_test(NAME ${name}_program COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh $<TARGET_FILE:${name}>)
endforeach()
add_test(NAME released_programs
  COMMAND python3 ${PROJECT_SOURCE_DIR}/tests/released/programs_test.py $<TARGET_FILE_DIR:label>)

# Checks that the examples compile and link. Those that need no recipe are one translation unit.
add_custom_target(check_examples)
get_directory_property(examples DIRECTORY ${PROJECT_SOURCE_DIR}/examples BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM examples quick_start)  # examples/run builds it
set(sources "")
foreach(name IN LISTS examples)
  get_target_property(libraries ${name} LINK_LIBRARIES)
  if(layerwise_compiled_layers IN_LIST libraries)
    list(APPEND sources ${PROJECT_SOURCE_DIR}/examples/${name}.cpp)
  else()
    add_dependencies(check_examples ${name})
  endif()
endforeach()
if(sources)
  add_custom_command(OUTPUT joined_examples.cpp DEPENDS join_programs ${sources}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/join_programs ${sources} > joined_examples.cpp)
  layerwise_program(joined_examples ${CMAKE_CURRENT_BINARY_DIR}/joined_examples.cpp ARCHIVE layers)
  target_include_directories(joined_examples PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  set_target_properties(joined_examples PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(check_examples joined_examples)
endif()
