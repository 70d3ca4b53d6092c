# Compiles each layer of src/ as an object library, in unity groups.

option(TOKENMILL_UNITY "Compile the sources of a directory in groups that share their headers" ON)
set(TOKENMILL_UNITY_BYTES 48000 CACHE STRING "The maximum source size of a unity group")

# Parsing headers and instantiating the standard library take most of a file's compile time, and a
# group does both once. A group stays within one directory, so file-local names must be unique only
# there, and its size bounds the time to rebuild after an edit.
function(tokenmill_group_sources target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TOKENMILL_UNITY} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH directory)
    string(MAKE_C_IDENTIFIER "${directory}" key)
    file(SIZE "${source}" source_size)
    if(NOT DEFINED ${key}_index)
      set(${key}_index 0)
      set(${key}_size 0)
    endif()
    math(EXPR ${key}_size "${${key}_size} + ${source_size}")
    if(${key}_size GREATER TOKENMILL_UNITY_BYTES)
      math(EXPR ${key}_index "${${key}_index} + 1")
      set(${key}_size ${source_size})
    endif()
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${key}_${${key}_index}")
  endforeach()
endfunction()

# Adds the sources of src/`name` to the library `tokenmill`.
function(tokenmill_add_layer name)
  set(target tokenmill_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${name}/*.cpp")
  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PRIVATE include src)
  target_include_directories(${target} SYSTEM PRIVATE "${xxhash_INCLUDE_DIR}")
  target_link_libraries(${target} PRIVATE ${TOKENMILL_LIBRARIES})
  tokenmill_group_sources(${target})
  target_sources(tokenmill PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()
