#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tokenmill/formats/rows.h"

/// What the name of a directory entry says about its content.
namespace tokenmill {

enum class FileRole : std::uint8_t {
  kData,
  /// A marker, index or scratch directory of a known tool. It never holds rows.
  kToolState,
  /// A backup or an unfinished download, whose rows would be duplicates or incomplete.
  kLeftover,
  /// A checksum, lock or configuration file. It is read only if the source sets `format=text`.
  kSidecar,
  /// A README or licence. It is normally skipped, unless data files have the same extension or
  /// there is no other file.
  kDocumentation
};

/// Returns the role of the entry `name`, which has no directory part. If `name` is a glob, the
/// result is kData unless the glob matches only files of one other role.
FileRole get_file_role(std::string_view name, bool is_directory);

/// Returns the format that the extension of `path` indicates, if any.
std::optional<InputFormat> infer_format(std::string_view path);

/// Returns `path` without extensions such as ".gz".
std::string_view strip_compression_extension(std::string_view path);

/// Returns the last non-compression extension, in lower case with its dot, or "" if there is none.
std::string get_extension(std::string_view path);

/// Returns the part of `path` after its last slash.
inline std::string_view get_file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace tokenmill
