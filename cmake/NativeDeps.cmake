# Installs native-deps.yml into a cached prefix, and finds the libraries.

option(TOKENMILL_SYSTEM_DEPS "Find the C++ libraries on CMAKE_PREFIX_PATH; install nothing" OFF)

if(NOT TOKENMILL_SYSTEM_DEPS)
  set(deps_file "${PROJECT_SOURCE_DIR}/native-deps.yml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${deps_file}")
  file(SHA256 "${deps_file}" deps_hash)
  string(SUBSTRING "${deps_hash}" 0 12 deps_hash)
  set(cache_home "$ENV{XDG_CACHE_HOME}")
  if(NOT cache_home)
    set(cache_home "$ENV{HOME}/.cache")
  endif()
  set(TOKENMILL_DEPS_PREFIX "${cache_home}/tokenmill/native-${deps_hash}")

  file(LOCK "${TOKENMILL_DEPS_PREFIX}.lock" GUARD FILE)
  if(NOT EXISTS "${TOKENMILL_DEPS_PREFIX}/.complete")
    find_program(TOKENMILL_CONDA NAMES micromamba mamba conda)
    if(NOT TOKENMILL_CONDA)
      message(FATAL_ERROR
        "tokenmill takes its C++ libraries from conda-forge and needs micromamba, mamba or conda "
        "on PATH. Install one (https://mamba.readthedocs.io), or provide the libraries of "
        "native-deps.yml yourself and pass -DTOKENMILL_SYSTEM_DEPS=ON.")
    endif()
    message(STATUS "Installing the C++ libraries into ${TOKENMILL_DEPS_PREFIX}")
    file(REMOVE_RECURSE "${TOKENMILL_DEPS_PREFIX}")
    execute_process(
      COMMAND "${TOKENMILL_CONDA}" env create --yes --quiet
              --prefix "${TOKENMILL_DEPS_PREFIX}" --file "${deps_file}"
      COMMAND_ERROR_IS_FATAL ANY)
    # The licences are only in the client's package cache, which may be cleaned.
    file(GLOB records "${TOKENMILL_DEPS_PREFIX}/conda-meta/*.json")
    foreach(record IN LISTS records)
      file(READ "${record}" json)
      string(JSON name GET "${json}" name)
      string(JSON unpacked GET "${json}" extracted_package_dir)
      file(GLOB licences "${unpacked}/info/licenses/*")
      file(COPY ${licences} DESTINATION "${TOKENMILL_DEPS_PREFIX}/licenses/${name}")
    endforeach()
    file(TOUCH "${TOKENMILL_DEPS_PREFIX}/.complete")
  endif()
  list(PREPEND CMAKE_PREFIX_PATH "${TOKENMILL_DEPS_PREFIX}")
endif()

include("${CMAKE_CURRENT_LIST_DIR}/FindLibraries.cmake")
