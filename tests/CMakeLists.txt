find_package(GTest CONFIG REQUIRED)

file(GLOB targets CONFIGURE_DEPENDS fuzz/*.cpp)
list(FILTER targets EXCLUDE REGEX "(main|_test)\\.cpp$")
add_library(fuzz_targets OBJECT ${targets})
tokenmill_group_sources(fuzz_targets)
target_include_directories(fuzz_targets PUBLIC ../src . cpp)
target_compile_definitions(fuzz_targets PUBLIC TOKENMILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Optimising the tests would take longer than running them.
target_compile_options(fuzz_targets PUBLIC -O0)
target_link_libraries(fuzz_targets PUBLIC tokenmill)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(tokenmill_tests ${sources})
set_target_properties(tokenmill_tests PROPERTIES
  UNITY_BUILD ${TOKENMILL_UNITY} UNITY_BUILD_BATCH_SIZE 8 UNITY_BUILD_RELOCATABLE ON)
target_link_libraries(tokenmill_tests PRIVATE fuzz_targets GTest::gtest_main)
# conda-forge's GoogleTest needs the newer libstdc++ beside it, which the run path finds.
target_link_options(tokenmill_tests PRIVATE LINKER:--allow-shlib-undefined)
add_test(NAME tokenmill_tests COMMAND tokenmill_tests)

# It links only where the preset "address" has instrumented the library.
add_executable(tokenmill_fuzz EXCLUDE_FROM_ALL fuzz/main.cpp)
target_link_libraries(tokenmill_fuzz PRIVATE fuzz_targets)
target_link_options(tokenmill_fuzz PRIVATE -fsanitize=fuzzer)
