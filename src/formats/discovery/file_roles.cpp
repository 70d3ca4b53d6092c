#include "formats/discovery/file_roles.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>

namespace tokenmill {
namespace {

using Patterns = std::initializer_list<std::string_view>;

std::string to_lowercase(std::string_view text) {
  std::string lowercase(text);
  std::ranges::transform(lowercase, lowercase.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  return lowercase;
}

// A pattern has at most one "*". This runs for every file of a corpus, and fnmatch is far slower.
bool matches_any(std::string_view name, Patterns patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    const std::size_t star_index = pattern.find('*');
    if (star_index == std::string_view::npos) return name == pattern;
    return name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star_index)) &&
           name.ends_with(pattern.substr(star_index + 1));
  });
}

FileRole get_directory_role(std::string_view name) {
  if (matches_any(name, {"_temporary", "_spark_metadata", "_delta_log", "_symlink_format_manifest",
                         "__MACOSX", "__pycache__", "lost+found", "$RECYCLE.BIN", "@eaDir"}))
    return FileRole::kToolState;
  // Both `datasets` and pyarrow skip a directory whose name starts with "__", unless it is a Hive
  // partition.
  const bool is_leftover = (name.starts_with("__") && !name.contains('=')) ||
                           matches_any(name, {"_tmp.*", "*.incomplete", "*.download"});
  return is_leftover ? FileRole::kLeftover : FileRole::kData;
}

}  // namespace

FileRole get_file_role(std::string_view name, bool is_directory) {
  if (is_directory) return get_directory_role(name);
  // Files of Hadoop, Spark, Parquet, `datasets`, file managers and Microsoft Office.
  if (matches_any(name, {"_SUCCESS", "_SUCCESS.*", "_metadata", "_common_metadata", "_started_*",
                         "_committed_*", "*_$folder$", "dataset_info.json", "dataset_infos.json",
                         "dummy_data.zip", "Thumbs.db", "desktop.ini", "*:Zone.Identifier", "~$*"}))
    return FileRole::kToolState;
  const std::string lowercase = to_lowercase(strip_compression_extension(name));
  if (matches_any(lowercase, {"*~", "#*#", "*.bak", "*.orig", "*.old", "*.swp", "*.tmp", "*.part",
                              "*.partial", "*.crdownload", "*.download", "*.incomplete",
                              "*.inprogress", "*.filepart", "*.aria2", "*.gstmp", "*._copying_"}))
    return FileRole::kLeftover;
  if (matches_any(lowercase, {"*.crc", "*.md5", "*.sha1", "*.sha256", "*.sha512", "*.lock", "*.dvc",
                              "config.json"}))
    return FileRole::kSidecar;
  const std::string extension = get_extension(lowercase);
  const bool is_documentation =
      matches_any(extension, {"", ".md", ".rst", ".txt", ".cff"}) &&
      matches_any(std::string_view(lowercase).substr(0, lowercase.size() - extension.size()),
                  {"readme", "license", "licence", "copying", "notice", "citation", "changelog",
                   "checksums", "md5sum", "md5sums", "sha1sums", "sha256sum", "sha256sums"});
  return is_documentation ? FileRole::kDocumentation : FileRole::kData;
}

std::optional<InputFormat> infer_format(std::string_view path) {
  using enum InputFormat;
  constexpr auto kFormats =
      std::to_array<std::pair<std::string_view, InputFormat>>({{".jsonl", kJsonl},
                                                               {".ndjson", kJsonl},
                                                               {".json", kJson},
                                                               {".txt", kText},
                                                               {".text", kText},
                                                               {".csv", kCsv},
                                                               {".tsv", kTsv},
                                                               {".tab", kTsv},
                                                               {".svm", kSvmlight},
                                                               {".svmlight", kSvmlight},
                                                               {".libsvm", kSvmlight},
                                                               {".parquet", kParquet},
                                                               {".pq", kParquet},
                                                               {".arrow", kArrow},
                                                               {".feather", kArrow},
                                                               {".wet", kWet}});
  const std::string extension = get_extension(path);
  for (const auto& [format_extension, format] : kFormats) {
    if (extension == format_extension) return format;
  }
  return std::nullopt;
}

std::string_view strip_compression_extension(std::string_view path) {
  // A zip file is rejected later by its content, with a remedy.
  for (const std::string_view extension :
       {".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2", ".zip"}) {
    if (path.size() >= extension.size() &&
        to_lowercase(path.substr(path.size() - extension.size())) == extension)
      path.remove_suffix(extension.size());
  }
  return path;
}

std::string get_extension(std::string_view path) {
  const std::string_view name = strip_compression_extension(get_file_name(path));
  return to_lowercase(name.substr(std::min(name.rfind('.'), name.size())));
}

}  // namespace tokenmill
