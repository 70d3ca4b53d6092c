# The component "cpp": the library, its headers, and the package for find_package(tokenmill).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

configure_file(cmake/tokenmillConfig.cmake.in tokenmillConfig.cmake @ONLY)
write_basic_package_version_file(tokenmillConfigVersion.cmake COMPATIBILITY SameMinorVersion)

set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/tokenmill")
install(TARGETS tokenmill EXPORT tokenmillTargets ARCHIVE COMPONENT cpp
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/tokenmill TYPE INCLUDE COMPONENT cpp)
install(EXPORT tokenmillTargets NAMESPACE tokenmill:: DESTINATION "${package_directory}" COMPONENT cpp)
install(FILES cmake/FindLibraries.cmake "${PROJECT_BINARY_DIR}/tokenmillConfig.cmake"
  "${PROJECT_BINARY_DIR}/tokenmillConfigVersion.cmake" DESTINATION "${package_directory}" COMPONENT cpp)
