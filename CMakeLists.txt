cmake_minimum_required(VERSION 4.4)
project(tokenmill VERSION 0.1.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "tokenmill needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer one.")
endif()

option(TOKENMILL_TESTS "Build the C++ tests and the benchmark driver" OFF)
option(TOKENMILL_PYTHON "Build the Python module" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

include(cmake/NativeDeps.cmake)
include(cmake/Layers.cmake)

set(TOKENMILL_LIBRARIES
  bz2::bz2 fmt::fmt fyaml::fyaml hwy::hwy isal::isal lzma::lzma onig::onig simdjson::simdjson
  simdutf::simdutf Threads::Threads unordered_dense::unordered_dense utf8proc::utf8proc zstd::zstd)
# iconv is part of the C library, but a conda compiler finds the header of GNU libiconv first.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(_LIBICONV_VERSION iconv.h TOKENMILL_HAS_LIBICONV)
if(TOKENMILL_HAS_LIBICONV)
  list(APPEND TOKENMILL_LIBRARIES iconv)
endif()
add_library(tokenmill STATIC)
add_library(tokenmill::tokenmill ALIAS tokenmill)
target_compile_features(tokenmill PUBLIC cxx_std_23)
target_include_directories(tokenmill PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_link_libraries(tokenmill PRIVATE ${TOKENMILL_LIBRARIES})

file(GLOB layers CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE "${PROJECT_SOURCE_DIR}/src" src/*)
foreach(layer IN LISTS layers)
  tokenmill_add_layer(${layer})
endforeach()
# Highway includes each of these files once for each instruction set.
set_target_properties(tokenmill_simd PROPERTIES UNITY_BUILD OFF)
# In a unity group, the CSV writer is about 8% slower.
set_target_properties(tokenmill_records PROPERTIES UNITY_BUILD OFF)
# GCC reports impossible overruns in fmt's digit writer.
target_compile_options(tokenmill_records PRIVATE -Wno-array-bounds)
target_compile_options(tokenmill_tabular PRIVATE -Wno-array-bounds)

# A cached plan is valid only for the code that compiled it.
set(plan_sources "${onig_INCLUDE_DIR}/oniguruma.h")
foreach(layer base simd text json tokenizer)
  file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS include/tokenmill/${layer}/* src/${layer}/*)
  list(APPEND plan_sources ${layer_sources})
endforeach()
set(platform ${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}
  ${simdjson_VERSION} ${unordered_dense_VERSION} ${utf8proc_VERSION})
set(digest_source "${PROJECT_BINARY_DIR}/generated/source_digest.cpp")
add_custom_command(OUTPUT "${digest_source}" DEPENDS ${plan_sources} VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${digest_source}" "-DSOURCES=${plan_sources}"
          "-DPLATFORM=${platform}" -P "${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake")
target_sources(tokenmill PRIVATE "${digest_source}")

include(cmake/Install.cmake)

if(TOKENMILL_PYTHON)
  add_subdirectory(bindings)
endif()
if(TOKENMILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples/cpp EXCLUDE_FROM_ALL)  # For the linter.
endif()
