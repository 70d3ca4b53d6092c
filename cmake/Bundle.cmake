# The Python package carries its shared libraries, so it runs without the prefix that it was built
# in. They get names of their own, or one that another package has loaded would take their place.

find_program(TOKENMILL_PATCHELF patchelf HINTS "${TOKENMILL_DEPS_PREFIX}/bin" REQUIRED)
install(CODE "
  set(patchelf \"${TOKENMILL_PATCHELF}\")
  set(libraries \"$<TARGET_SONAME_FILE:fmt::fmt>\" \"$<TARGET_SONAME_FILE:hwy::hwy>\"
    \"$<TARGET_SONAME_FILE:simdjson::simdjson>\" \"$<TARGET_SONAME_FILE:simdutf::simdutf>\"
    \"$<TARGET_SONAME_FILE:utf8proc::utf8proc>\" \"${isal_LIBRARY}\")
  set(module \"$<TARGET_FILE_NAME:_core>\")" COMPONENT python)
install(CODE [[
  set(package "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/tokenmill")
  file(MAKE_DIRECTORY "${package}/lib")
  foreach(library IN LISTS libraries)
    execute_process(COMMAND "${patchelf}" --print-soname "${library}"
      OUTPUT_VARIABLE name OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE ".so" "-tokenmill.so" own_name "${name}")
    # A program that is running may have the old file mapped.
    file(REMOVE "${package}/lib/${own_name}")
    execute_process(COMMAND "${patchelf}" --set-soname "${own_name}" "${library}"
      --output "${package}/lib/${own_name}" COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND renames --replace-needed "${name}" "${own_name}")
  endforeach()
  execute_process(COMMAND "${patchelf}" ${renames} "${package}/${module}" COMMAND_ERROR_IS_FATAL ANY)
]] COMPONENT python)

# The licences of all that is linked in or carried along.
if(SKBUILD_METADATA_DIR)
  set(licences "${SKBUILD_METADATA_DIR}/licenses")
  foreach(name bzip2 fmt isa-l libfyaml libhwy liblzma libutf8proc oniguruma simdjson simdutf
               unordered_dense xxhash zstd)
    install(DIRECTORY "${TOKENMILL_DEPS_PREFIX}/licenses/${name}" DESTINATION "${licences}"
      COMPONENT python)
  endforeach()
  file(GLOB nanobind_licence "${NB_DIR}-*.dist-info/licenses/LICENSE")
  install(FILES ${nanobind_licence} DESTINATION "${licences}/nanobind" COMPONENT python)
  # nanobind has this one only at the head of its source.
  file(READ "${NB_DIR}/ext/robin_map/include/tsl/robin_map.h" source)
  string(REGEX REPLACE "\\*/.*" "*/\n" notice "${source}")
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/robin_map/LICENSE" "${notice}")
  install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/robin_map" DESTINATION "${licences}" COMPONENT python)
endif()
