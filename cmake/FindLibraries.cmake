# Finds the libraries of native-deps.yml, for the build and for users of the installed package.

find_package(Threads REQUIRED)
foreach(package fmt hwy simdjson simdutf unordered_dense utf8proc)
  find_package(${package} CONFIG REQUIRED)
endforeach()

# These ship no CMake package, or none for their static library.
function(tokenmill_import_archive name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
  if(TARGET ${name}::${name})
    return()
  endif()
  add_library(${name}::${name} UNKNOWN IMPORTED)
  set_target_properties(${name}::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()
tokenmill_import_archive(bz2 bzlib.h)
tokenmill_import_archive(fyaml libfyaml.h)
tokenmill_import_archive(isal isa-l.h)
tokenmill_import_archive(lzma lzma.h)
tokenmill_import_archive(onig oniguruma.h)
tokenmill_import_archive(zstd zstd.h)
find_path(xxhash_INCLUDE_DIR xxhash.h REQUIRED)
