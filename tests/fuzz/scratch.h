#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace tokenmill::fuzz {

/// Returns a directory that is removed at process exit, for parsers that accept only paths.
inline const std::filesystem::path& get_temp_directory() {
  static const struct TempDirectory {
    TempDirectory() { std::filesystem::create_directories(path); }
    ~TempDirectory() { std::filesystem::remove_all(path); }
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("tokenmill-fuzz-" + std::to_string(getpid()));
  } directory;
  return directory.path;
}

/// Writes a file and returns its path. Does not call fsync, which would dominate the run time.
inline std::string write_temp_file(const std::filesystem::path& name, std::string_view bytes) {
  std::ofstream(get_temp_directory() / name, std::ios::binary) << bytes;
  return get_temp_directory() / name;
}

}  // namespace tokenmill::fuzz
