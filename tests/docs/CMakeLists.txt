function(snippet_tests name)
  add_custom_command(OUTPUT ${name}.cpp DEPENDS snippets.awk ${ARGN}
    COMMAND awk -v output=${name}.cpp -f ${CMAKE_CURRENT_SOURCE_DIR}/snippets.awk ${ARGN})
  layerwise_test(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  # A snippet may name its own `source`, and may end on a value that it only shows.
  target_compile_options(${name}_tests PRIVATE -Wno-shadow -Wno-unused-variable
                                               -Wno-unused-but-set-variable)
endfunction()

if(LAYERWISE_DOC_TESTS)
  file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
endif()
# tests/released/run_docs sets it to a directory with the released pages whose code has changed.
if(LAYERWISE_RELEASED_PAGES)
  file(GLOB_RECURSE released_pages CONFIGURE_DEPENDS ${LAYERWISE_RELEASED_PAGES}/*.md)
endif()
snippet_tests(docs ${PROJECT_SOURCE_DIR}/README.md ${pages} ${released_pages})
