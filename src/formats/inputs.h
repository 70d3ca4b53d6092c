#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/hive_partition.h"
#include "tokenmill/formats/rows.h"
#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

struct InputFile {
  std::string path;
  FileStatus status;
  /// The source's options, with `format` resolved.
  ReadOptions options;
  /// Whether the file is read as text only because neither its name nor an option gives a format.
  bool is_format_unknown = false;
  bool is_compressed = false;
  /// For a file that is one column of a source, the column's name. The primary file lists the other
  /// files in `aligned`.
  std::string column;
  std::vector<InputFile> aligned;
  /// The columns that the file's "key=value" directories add to each row.
  std::vector<HivePartition> partitions;
  /// For a svmlight or tag file, whether the key that starts each row is followed by a character
  /// other than `options.delimiter`. See formats/svmlight/svmlight_format.h.
  bool has_key_delimiter = false;

  /// Deserializes the output of `write_json`, as a worker process does. `options` are the options
  /// of the file's source.
  static InputFile from_json(Json json, const ReadOptions& options);
  void write_json(JsonWriter& out) const;

  /// Returns the absolute path of a regular file, and otherwise `path` unchanged.
  [[nodiscard]] std::string get_location() const;
  /// Returns true if each line is a row.
  [[nodiscard]] bool has_line_rows() const {
    return options.format == InputFormat::kJsonl ||
           (options.format == InputFormat::kText && options.split == TextSplit::kLine);
  }
  /// Returns true if the file is decompressed or transcoded, so content offsets are not file
  /// offsets.
  [[nodiscard]] bool is_decoded() const { return is_compressed || options.encoding.has_value(); }
  /// Returns true if the file can be read only from its start, and not from any offset.
  [[nodiscard]] bool is_sequential() const {
    return !options.is_arrow() && (!has_line_rows() || is_decoded() || !column.empty() ||
                                   status.kind != FileStatus::Kind::kFile);
  }
  /// Returns the estimated ratio of content size to file size, for planning work units.
  [[nodiscard]] std::uint64_t get_expansion_factor() const {
    constexpr std::uint64_t kCompressedFactor = 4;
    const std::uint64_t uncompressed_factor = options.format == InputFormat::kParquet ? 2 : 1;
    return is_compressed ? kCompressedFactor : uncompressed_factor;
  }
};

struct Inputs {
  std::vector<InputFile> files;
  /// Files in directories and globs that are not read, and that the user may have meant as data.
  std::vector<std::string> skipped_files;
};

/// `files` maps column names to the paths of parallel text files. Returns one of them, the primary
/// file, with the others in its `aligned` member. Throws unless each path is a regular file.
InputFile find_aligned_files(Storage& storage, const std::map<std::string, std::string>& files,
                             ReadOptions options);

/// Rebuilds the InputFile for `path`, which an earlier job found under `source_paths` and read with
/// `options`. `options.format` must already be resolved. The file's content is not validated again.
InputFile find_stored_input(Storage& storage, const std::string& path, const FileStatus& status,
                            const std::vector<std::string>& source_paths,
                            const ReadOptions& options);

/// Expands globs and directories as in formats/discovery/file_discovery.h, excluding paths for
/// which `is_hidden` returns true. A file that is named twice is read once. Throws if a path
/// matches nothing, if a file is clearly not in its format, or if an option applies to no file.
Inputs find_inputs(Storage& storage, const std::vector<std::string>& paths,
                   const ReadOptions& options,
                   const std::function<bool(const std::string&)>& is_hidden);

}  // namespace tokenmill
