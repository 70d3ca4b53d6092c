#include "formats/discovery/file_discovery.h"

#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <ranges>

#include "formats/discovery/dataset_card.h"
#include "formats/discovery/directory_walker.h"
#include "formats/discovery/duplicate_files.h"
#include "formats/discovery/split_names.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

using Entry = DirectoryWalker::Entry;
constexpr std::string_view kWildcards = "*?[";

// Whether a component of `relative_path` starts with "_", and is not a Hive partition.
bool has_underscore_prefix(std::string_view relative_path) {
  return std::ranges::any_of(std::views::split(relative_path, '/'), [](const auto component) {
    const std::string_view name(component);
    return name.starts_with('_') && !name.contains('=');
  });
}

// Selects the data files among the entries of a walk.
class FileSelector {
 public:
  /// `pattern` is empty for a directory.
  FileSelector(DirectoryWalker& walker, std::string_view pattern, InputFormat format,
               Discovery& discovery)
      : walker_(walker),
        entries_(walker.entries),
        pattern_(pattern),
        format_(format),
        discovery_(discovery) {}

  void select_files() {
    for (const auto& [directory, table] : walker_.tables) apply_index(directory, table);
    skip_if([&](const Entry& entry) {
      return entry.role == FileRole::kLeftover ||
             (entry.role == FileRole::kSidecar && format_ != InputFormat::kText);
    });
    skip_underscore_prefixes();
    skip_unknown_formats();
    skip_documentation();
    for (Entry& entry : entries_) {
      if (!entry.status) throw FileError(entry.path, "open", ENOENT);
      discovery_.files.push_back({std::move(entry.path), *std::move(entry.status)});
    }
  }

 private:
  void skip_if(const auto& is_skipped) {
    for (const Entry& entry : entries_) {
      if (is_skipped(entry))
        discovery_.skipped.push_back({entry.path, entry.status.value_or(FileStatus())});
    }
    std::erase_if(entries_, is_skipped);
  }

  [[nodiscard]] std::string_view get_relative_path(const Entry& entry) const {
    return std::string_view(entry.path).substr(discovery_.root.size());
  }
  [[nodiscard]] std::optional<InputFormat> get_format(const Entry& entry) const {
    return format_ == InputFormat::kAuto ? infer_format(entry.path) : format_;
  }

  // Removes the entries in `directory` that the table's index does not list, and sorts the rest in
  // the index's order.
  void apply_index(const std::string& directory, const DirectoryWalker::IndexedTable& table) {
    const auto is_inside = [&](const Entry& entry) { return entry.path.starts_with(directory); };
    const std::vector<std::string>& files = table.index.files;
    ankerl::unordered_dense::map<std::string, std::size_t> positions;
    for (const std::string& file : files) positions.emplace(directory + file, positions.size());
    const auto is_unlisted = [&](const Entry& entry) {
      return is_inside(entry) && !positions.contains(entry.path);
    };
    std::erase_if(entries_, [&](const Entry& entry) {
      return is_unlisted(entry) &&
             table.index.is_tool_file(std::string_view(entry.path).substr(directory.size()));
    });
    skip_if(is_unlisted);
    const auto first = std::ranges::find_if(entries_, is_inside);
    std::ranges::stable_sort(first, std::find_if_not(first, entries_.end(), is_inside), {},
                             [&](const Entry& entry) { return positions.at(entry.path); });
    if (!table.is_fully_walked) return;
    for (const Entry& entry : entries_) positions.erase(entry.path);
    if (!positions.empty())
      throw DataError(fmt::format("{}: {} lists this file, and it is missing; copy the table again",
                                  positions.begin()->first, table.index.path));
  }

  // pyarrow and Spark ignore names that start with "_", but the `datasets` library reads them. So
  // they are skipped only among Parquet or Arrow files or in Spark output, and only if the glob
  // does not select them.
  void skip_underscore_prefixes() {
    const auto is_prefixed = [&](const Entry& entry) {
      return has_underscore_prefix(get_relative_path(entry));
    };
    const auto is_table = [&](const Entry& entry) {
      const auto format = get_format(entry);
      return (format == InputFormat::kParquet || format == InputFormat::kArrow) &&
             !is_prefixed(entry);
    };
    if (!has_underscore_prefix(pattern_) &&
        (walker_.has_success_marker || std::ranges::any_of(entries_, is_table)))
      skip_if(is_prefixed);
  }

  // Skips files of unknown format. A file that the glob matched directly is read as text instead,
  // unless the glob ends in "*" and has also matched files in a format other than text.
  void skip_unknown_formats() {
    const bool reads_matches =
        !pattern_.ends_with('*') || std::ranges::all_of(entries_, [&](const Entry& entry) {
          return get_format(entry).value_or(InputFormat::kText) == InputFormat::kText;
        });
    skip_if([&](const Entry& entry) {
      return !get_format(entry) && !(entry.is_match && reads_matches && entry.status);
    });
  }

  // Skips documentation files, except those that share a non-empty extension with a data file.
  // Skips nothing if all entries are documentation.
  void skip_documentation() {
    // In a corpus of source code, licences are documents like any other.
    const auto is_documentation = [&](const Entry& entry) {
      return entry.role == FileRole::kDocumentation &&
             (format_ != InputFormat::kText || get_relative_path(entry) == "README.md");
    };
    ankerl::unordered_dense::set<std::string> data_extensions;
    for (const Entry& entry : entries_) {
      if (!is_documentation(entry)) data_extensions.insert(get_extension(entry.path));
    }
    if (data_extensions.empty()) return;
    data_extensions.erase("");
    skip_if([&](const Entry& entry) {
      return is_documentation(entry) && !data_extensions.contains(get_extension(entry.path));
    });
  }

  const DirectoryWalker& walker_;
  std::vector<Entry>& entries_;
  std::string_view pattern_;
  InputFormat format_;
  Discovery& discovery_;
};

// aria2 writes a download under its final name, and keeps a control file until it is complete.
void check_downloads_complete(const Discovery& discovery) {
  for (const DiscoveredFile& skipped : discovery.skipped) {
    if (!skipped.path.ends_with(".aria2")) continue;
    const std::string path = skipped.path.substr(0, skipped.path.rfind('.'));
    if (std::ranges::contains(discovery.files, path, &DiscoveredFile::path))
      throw DataError(fmt::format("{}: its download is unfinished; finish it, or remove {}", path,
                                  skipped.path));
  }
}

}  // namespace

std::string_view get_glob_root(std::string_view pattern) {
  const std::size_t wildcard_index = pattern.find_first_of(kWildcards);
  if (wildcard_index == std::string_view::npos) return pattern;
  return pattern.substr(0, pattern.rfind('/', wildcard_index) + 1);
}

Discovery discover_files(Storage& storage, const std::string& path, InputFormat format,
                         const std::function<bool(const std::string&)>& is_hidden) {
  const auto status = storage.get_status(path);
  if (status && status->kind != FileStatus::Kind::kDirectory)
    return {.root = path, .files = {{path, *status}}};
  if (!status && path.find_first_of(kWildcards) == std::string::npos)
    throw FileError(path, "open", ENOENT);
  const std::string_view root = status ? path : get_glob_root(path);
  const std::string pattern = path.substr(root.size());
  Discovery discovery{.root = join_path(root, "")};
  DirectoryWalker walker(storage);
  if (status) {
    walker.add_directory(path, *status);
  } else {
    walker.add_glob(discovery.root, pattern);
  }
  std::erase_if(walker.entries, [&](const Entry& entry) { return is_hidden(entry.path); });
  const std::string card_path = discovery.root + "README.md";
  const bool has_card = std::ranges::any_of(walker.entries, [&](const Entry& entry) {
    return entry.path == card_path && entry.status && entry.status->kind == FileStatus::Kind::kFile;
  });
  FileSelector(walker, pattern, format, discovery).select_files();
  check_downloads_complete(discovery);
  // A glob with any character other than "*" and "/" is an explicit selection, so its splits are
  // not checked.
  if (pattern.find_first_not_of("*/") == std::string::npos) {
    if (has_card) check_dataset_card(storage, card_path, discovery);
    // Source code, which is read as text, has directories such as "test" that are not splits.
    if (format != InputFormat::kText) check_single_split(discovery, format);
  }
  check_no_duplicates(storage, discovery.files, format);
  return discovery;
}

}  // namespace tokenmill
