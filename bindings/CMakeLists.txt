find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# Installing strips the module. The copy in the build directory keeps its symbols, for profiling.
nanobind_add_module(_core NOSTRIP NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
tokenmill_group_sources(_core)
target_include_directories(_core PRIVATE . ../src)
target_link_libraries(_core PRIVATE tokenmill)
# The module links the C++ runtime statically, because the process may have loaded an older runtime.
# The module's bundled libraries load a shared runtime. An RPATH, unlike a RUNPATH, makes them find
# the runtime of a conda environment. The system's runtime may be too old for torch, if the process
# imports torch later.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL LINKER:--disable-new-dtags)
# A sanitizer replaces operator new and delete, which a static runtime would bypass in part.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(_core PRIVATE -static-libstdc++)
endif()
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _core LIBRARY DESTINATION tokenmill COMPONENT python)

if(NOT TOKENMILL_SYSTEM_DEPS)
  include("${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake")
endif()
