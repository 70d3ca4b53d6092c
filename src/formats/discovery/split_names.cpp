#include "formats/discovery/split_names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "formats/discovery/file_roles.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr std::string_view kTrainingSplit = "train";
constexpr std::string_view kSeparators = "/.-_ 0123456789";

// Returns the split that `word` denotes, in any letter case, or "".
std::string_view get_split_name(std::string_view word) {
  constexpr auto kKeywords =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"train", kTrainingSplit},
                                                                    {"training", kTrainingSplit},
                                                                    {"validation", "validation"},
                                                                    {"valid", "validation"},
                                                                    {"val", "validation"},
                                                                    {"dev", "validation"},
                                                                    {"test", "test"},
                                                                    {"testing", "test"},
                                                                    {"eval", "test"},
                                                                    {"evaluation", "test"}});
  for (const auto& [keyword, split] : kKeywords) {
    if (std::ranges::equal(word, keyword, {}, [](unsigned char c) { return std::tolower(c); }))
      return split;
  }
  return {};
}

// Whether `suffix`, which follows a split's name in a path, holds only a shard number before the
// extension or the next directory. So "test_2.txt" names a split, and "test drive.txt" does not.
bool is_shard_suffix(std::string_view suffix) {
  suffix = suffix.substr(0, std::min(suffix.find_first_of("./"), suffix.find("-of-")));
  return suffix.find_first_not_of(kSeparators) == std::string_view::npos;
}

struct SplitFile {
  /// Relative to the root of the discovery, and null-terminated.
  std::string_view path;
  /// The splits that `path` names, joined by "/". Empty if it names none.
  std::string split;
  /// The offsets in `path` of the word that added the last name to `split`.
  std::size_t word_begin = 0;
  std::size_t word_end = 0;
  /// Whether `path` names a validation or test split.
  bool is_held_out = false;
};

// Returns the size in bytes of the leading words that all paths share after the root. Those words
// cannot distinguish one split from another.
std::size_t get_common_prefix_size(const Discovery& discovery) {
  std::string_view prefix = discovery.files[0].path;
  for (const DiscoveredFile& file : discovery.files)
    prefix = {prefix.begin(), std::ranges::mismatch(prefix, file.path).in1};
  return prefix.substr(discovery.root.size()).find_last_of(kSeparators) + 1;
}

// Whether `path` is read as text because of its name, rather than because of the `format` option.
bool is_text_file(std::string_view path, InputFormat format) {
  return format == InputFormat::kAuto &&
         infer_format(path).value_or(InputFormat::kText) == InputFormat::kText;
}

// Calls `visit(split, begin, end)` for each word of `path`, from `offset` on, that names a split.
void for_each_split_word(std::string_view path, std::size_t offset, InputFormat format,
                         const auto& visit) {
  for (std::size_t begin = offset, end = 0; begin < path.size(); begin = end + 1) {
    end = std::min(path.find_first_of(kSeparators, begin), path.size());
    const std::string_view split = get_split_name(path.substr(begin, end - begin));
    // The name of a text file may be a document's title.
    if (!split.empty() && (is_shard_suffix(path.substr(end)) || !is_text_file(path, format)))
      visit(split, begin, end);
  }
}

// Returns globs that may select the split of `file`, from the most general to the most specific.
// `is_directory_shared` is true if all files of that split are in one directory.
std::vector<std::string> list_candidate_globs(const SplitFile& file, bool is_directory_shared) {
  const std::string_view path = file.path;
  const std::size_t name_begin =
      path.rfind('/', file.split.empty() ? path.size() : file.word_begin) + 1;
  const auto make_prefix_glob = [&](std::size_t end) {
    return fmt::format("{}*", path.substr(name_begin, end - name_begin));
  };
  std::vector<std::string> names;
  if (file.split.empty()) {
    names = {"*",
             fmt::format("*{}", path.substr(std::min(path.find('.', name_begin), path.size()))),
             "[0-9]*", make_prefix_glob(path.find_first_of(kSeparators, name_begin + 1))};
  } else {
    if (file.word_begin > name_begin)
      names.push_back(
          fmt::format("*{}*", path.substr(file.word_begin, file.word_end - file.word_begin)));
    names.push_back(make_prefix_glob(file.word_end));
    names.push_back(make_prefix_glob(file.word_end + 1));
  }
  const std::string directory(path.substr(0, name_begin));
  std::string directory_glob;
  for (auto depth = std::ranges::count(directory, '/'); depth > 0; --depth) directory_glob += "*/";
  std::vector<std::string> globs;
  for (const std::string& prefix : {is_directory_shared ? directory : directory_glob, directory}) {
    for (const std::string& name : names) globs.push_back(prefix + name);
  }
  return globs;
}

// Returns globs under `root` that together match every file of `split`, and no other of `files`,
// joined by " and ". After kMaxGlobCount globs, the remaining files are only counted.
std::string format_split_globs(const std::string& root, const std::vector<SplitFile>& files,
                               std::string_view split) {
  constexpr std::size_t kMaxGlobCount = 32;
  const auto matches = [](const std::string& glob, const SplitFile& file) {
    return fnmatch(glob.c_str(), file.path.data(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
  };
  std::vector<const SplitFile*> unmatched;
  std::set<std::string_view> directories;
  for (const SplitFile& file : files) {
    if (file.split != split) continue;
    unmatched.push_back(&file);
    directories.insert(file.path.substr(0, file.path.rfind('/') + 1));
  }
  std::vector<std::string> globs;
  while (!unmatched.empty() && globs.size() < kMaxGlobCount) {
    const SplitFile* first = unmatched[0];
    const auto candidates = list_candidate_globs(*first, directories.size() == 1);
    const auto exact = std::ranges::find_if(candidates, [&](const std::string& glob) {
      return matches(glob, *first) && std::ranges::none_of(files, [&](const SplitFile& file) {
               return file.split != split && matches(glob, file);
             });
    });
    const bool has_glob = exact != candidates.end();
    globs.push_back(root + (has_glob ? *exact : std::string(first->path)));
    std::erase_if(unmatched, [&](const SplitFile* file) {
      return file == first || (has_glob && matches(*exact, *file));
    });
  }
  if (!unmatched.empty()) globs.push_back(fmt::format("{} more files", unmatched.size()));
  return fmt::format("{}", fmt::join(globs, " and "));
}

// Returns a held-out file that would be read with another split, or null. The first `offset` bytes
// of each path are ignored.
const SplitFile* find_mixed_file(const std::vector<SplitFile>& files, std::size_t offset,
                                 InputFormat format) {
  if (std::ranges::all_of(files,
                          [&](const SplitFile& file) { return file.split == files[0].split; }))
    return nullptr;
  std::set<std::string_view> training_prefixes;
  for (const SplitFile& file : files) {
    if (file.split.empty()) continue;
    for_each_split_word(file.path, offset, format,
                        [&](std::string_view split, std::size_t begin, std::size_t /*end*/) {
                          if (split == kTrainingSplit)
                            training_prefixes.insert(file.path.substr(0, begin));
                        });
  }
  for (const SplitFile& file : files) {
    if (!file.is_held_out) continue;
    // Among text documents, "test.txt" is a split only if there is a matching "train.txt".
    bool is_split = !is_text_file(file.path, format);
    for_each_split_word(file.path, offset, format,
                        [&](std::string_view split, std::size_t begin, std::size_t /*end*/) {
                          is_split |= split != kTrainingSplit &&
                                      training_prefixes.contains(file.path.substr(0, begin));
                        });
    if (is_split) return &file;
  }
  return nullptr;
}

}  // namespace

void check_single_split(const Discovery& discovery, InputFormat format) {
  if (discovery.files.empty()) return;
  const std::size_t offset = get_common_prefix_size(discovery);
  std::vector<SplitFile> files;
  files.reserve(discovery.files.size());
  for (const DiscoveredFile& discovered : discovery.files) {
    SplitFile& file =
        files.emplace_back(std::string_view(discovered.path).substr(discovery.root.size()));
    for_each_split_word(file.path, offset, format,
                        [&](std::string_view split, std::size_t begin, std::size_t end) {
                          if (file.split.contains(split)) return;
                          file.split.append(file.split.empty() ? "" : "/").append(split);
                          file.word_begin = begin;
                          file.word_end = end;
                          file.is_held_out |= split != kTrainingSplit;
                        });
  }
  const SplitFile* mixed_file = find_mixed_file(files, offset, format);
  if (mixed_file == nullptr) return;
  std::set<std::string_view> splits;
  for (const SplitFile& file : files) splits.insert(file.split);
  std::vector<std::string> choices;
  choices.reserve(splits.size());
  for (const std::string_view split : splits)
    choices.push_back(fmt::format("{} ({})", format_split_globs(discovery.root, files, split),
                                  split.empty() ? "no split name" : split));
  throw DataError(fmt::format(
      "{}{}: this held-out split would be read with other data; pass the paths of each split to "
      "read: {}",
      discovery.root, mixed_file->path, fmt::join(choices, "; ")));
}

}  // namespace tokenmill
