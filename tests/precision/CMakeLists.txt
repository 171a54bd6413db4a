file(GLOB sources CONFIGURE_DEPENDS *_bfloat16.cpp)
layerwise_test(precision ${sources})
set_target_properties(precision_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# oneDNN can be told to act as on an older processor.
add_test(NAME precision_on_avx2 COMMAND precision_tests)
set_tests_properties(precision_on_avx2 PROPERTIES ENVIRONMENT DNNL_MAX_CPU_ISA=AVX2)

add_executable(precision_without_onednn choice_bfloat16.cpp)
target_link_libraries(precision_without_onednn PRIVATE layerwise::core test_main)
target_include_directories(precision_without_onednn PRIVATE ..)
target_compile_options(precision_without_onednn PRIVATE -O0)
add_test(NAME precision_without_onednn COMMAND precision_without_onednn)
