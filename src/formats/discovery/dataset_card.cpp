#include "formats/discovery/dataset_card.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "text/lines.h"
#include "text/numbers.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

struct DeclaredSplit {
  std::string_view name = "train";
  std::vector<std::string_view> globs;
};

struct DeclaredConfig {
  std::string_view name = "default";
  std::string_view directory;
  std::vector<DeclaredSplit> splits;
};

std::string_view unquote_scalar(std::string_view text) {
  const bool is_quoted =
      text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

// Returns the key and the value of "key: value". The key of a plain scalar is empty.
std::pair<std::string_view, std::string_view> split_mapping_entry(std::string_view text) {
  const std::size_t colon_index =
      text.ends_with(':') && !text.contains(": ") ? text.size() - 1 : text.find(": ");
  if (colon_index == std::string_view::npos) return {{}, text};
  return {unquote_scalar(text.substr(0, colon_index)), trim_blanks(text.substr(colon_index + 1))};
}

// Adds `text`, which is one line of the value of `data_files` or a part of one, to `splits`.
// `starts_item` is true if `text` begins an element of a YAML sequence.
void add_declaration(std::string_view text, bool starts_item, std::vector<DeclaredSplit>& splits) {
  text = trim_blanks(text);
  // A flow collection, which may continue on other lines.
  if (text.starts_with('[') || text.starts_with('{'))
    return add_declaration(text.substr(1), starts_item || text[0] == '{', splits);
  if (const std::size_t comma_index = text.find(','); comma_index != std::string_view::npos) {
    for (const auto part : std::views::split(text, ','))
      add_declaration(std::string_view(part), std::exchange(starts_item, false), splits);
    return;
  }
  text = trim_blanks(text.substr(0, text.find_last_not_of("]} ") + 1));
  const auto [key, value] = split_mapping_entry(text);
  if (key.empty()) {
    if (!value.empty()) splits.back().globs.push_back(unquote_scalar(value));
    return;
  }
  if (starts_item || (key != "split" && key != "path")) splits.emplace_back();
  if (key != "path") splits.back().name = key == "split" ? unquote_scalar(value) : key;
  if (key != "split") add_declaration(value, false, splits);
}

// Scans the `configs` of the YAML front matter of `card`, line by line.
std::vector<DeclaredConfig> scan_configs(std::string_view card) {
  constexpr std::size_t kUnset = std::string_view::npos;
  std::vector<DeclaredConfig> configs;
  bool is_in_front_matter = false;
  bool is_in_configs = false;
  std::size_t config_indent = kUnset;
  std::size_t files_indent = kUnset;
  for (const auto line : std::views::split(card, '\n')) {
    std::string_view text = strip_trailing_cr(std::string_view(line));
    const std::size_t indent = text.find_first_not_of(' ');
    text = trim_blanks(text.substr(0, text.find(" #")));
    if (text.empty()) continue;
    if (indent == 0 && text == "---") {
      if (std::exchange(is_in_front_matter, true)) return configs;
      continue;
    }
    if (!is_in_front_matter) break;
    if (text.starts_with('#')) continue;
    const bool starts_item = text == "-" || text.starts_with("- ");
    if (indent == 0 && !starts_item) is_in_configs = text == "configs:";
    if (!is_in_configs) continue;
    const std::size_t item_size = text.size();
    if (starts_item) text = trim_blanks(text.substr(1));
    if (indent > files_indent || (indent == files_indent && starts_item)) {
      add_declaration(text, starts_item, configs.back().splits);
      continue;
    }
    files_indent = kUnset;
    if (starts_item && indent <= config_indent) {
      config_indent = indent;
      configs.emplace_back();
    }
    if (configs.empty()) continue;
    const auto [key, value] = split_mapping_entry(text);
    if (key == "config_name") configs.back().name = unquote_scalar(value);
    if (key == "data_dir") configs.back().directory = unquote_scalar(value);
    if (key != "data_files") continue;
    files_indent = indent + item_size - text.size();
    configs.back().splits.emplace_back();
    add_declaration(value, false, configs.back().splits);
  }
  return {};
}

// As in fsspec, only "**" matches more than one path component.
bool matches_declared_glob(std::string_view glob, std::string_view path) {
  const std::size_t glob_end = glob.find('/');
  const std::size_t path_end = path.find('/');
  const bool has_subdirectory = path_end != std::string_view::npos;
  const std::string component(glob.substr(0, glob_end));
  if (glob_end == std::string_view::npos)
    return component == "**" ||
           (!has_subdirectory && fnmatch(component.c_str(), std::string(path).c_str(), 0) == 0);
  const std::string_view remaining = glob.substr(glob_end + 1);
  if (component.empty() || component == ".") return matches_declared_glob(remaining, path);
  if (component == "**")
    return matches_declared_glob(remaining, path) ||
           (has_subdirectory && matches_declared_glob(glob, path.substr(path_end + 1)));
  return has_subdirectory &&
         fnmatch(component.c_str(), std::string(path.substr(0, path_end)).c_str(), 0) == 0 &&
         matches_declared_glob(remaining, path.substr(path_end + 1));
}

}  // namespace

void check_dataset_card(Storage& storage, const std::string& card_path,
                        const Discovery& discovery) {
  constexpr std::size_t kMaxChoiceCount = 32;
  const SharedBytes card = storage.map(card_path);
  std::string_view text = card.bytes;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string> choices;
  bool has_declarations = false;
  for (const DeclaredConfig& config : scan_configs(text)) {
    for (const DeclaredSplit& split : config.splits) {
      if (split.globs.empty()) continue;
      has_declarations = true;
      std::vector<std::string> globs;
      globs.reserve(split.globs.size());
      for (const std::string_view glob : split.globs)
        globs.push_back(config.directory.empty() ? std::string(glob)
                                                 : join_path(config.directory, glob));
      const auto is_declared = [&](const DiscoveredFile& file) {
        return std::ranges::any_of(globs, [&](const std::string& glob) {
          return matches_declared_glob(glob,
                                       std::string_view(file.path).substr(discovery.root.size()));
        });
      };
      if (std::ranges::all_of(discovery.files, is_declared)) return;
      // A download may have only some of the declared splits.
      if (choices.size() > kMaxChoiceCount || std::ranges::none_of(discovery.files, is_declared))
        continue;
      for (std::string& glob : globs) glob.insert(0, discovery.root);
      choices.push_back(choices.size() == kMaxChoiceCount
                            ? "and others"
                            : fmt::format("{} (config {}, split {})", fmt::join(globs, " and "),
                                          config.name, split.name));
    }
  }
  if (!has_declarations) return;
  if (choices.empty())
    throw DataError(fmt::format(
        "{}: the data_files of this dataset card match no data file, such as {}; pass the files to "
        "read by name, or by a glob with their extension",
        card_path, discovery.files[0].path));
  throw DataError(fmt::format(
      "{}: the data_files of this dataset card do not put all files in one split; pass the paths "
      "of each split to read: {}",
      card_path, fmt::join(choices, "; ")));
}

}  // namespace tokenmill
