#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "json/options.h"
#include "tokenmill/base/error.h"
#include "tokenmill/recipe/recipe.h"
#include "tokenmill/storage/storage.h"
#include "yaml/yaml.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;
using Kind = YamlNode::Kind;

// Returns `directory / path`. If the result is a URL, resolves its "." and ".." segments, because
// an object store treats them as literal names.
std::string join_normalized_path(const fs::path& directory, const std::string& path) {
  std::string joined = directory / path;
  if (!is_url(joined)) return joined;
  const std::size_t path_offset = joined.find('/', joined.find("://") + 3);
  if (path_offset == std::string::npos) return joined;
  return joined.substr(0, path_offset) +
         fs::path(joined.substr(path_offset)).lexically_normal().string();
}

// Prefixes each relative path in `node`, which may be a scalar, a list or a mapping, with
// `directory`, and expands a leading "~/".
void rebase_path(YamlNode* node, const fs::path& directory) {
  if (node == nullptr) return;
  const std::size_t step = node->kind == Kind::kMapping ? 2 : 1;
  for (std::size_t index = step - 1; index < node->children.size(); index += step)
    rebase_path(&node->children[index], directory);
  std::string& path = node->text;
  if (node->kind != Kind::kScalar || path == "-" || is_url(path) || to_json(*node) == "null")
    return;
  const char* home = std::getenv("HOME");
  const bool starts_with_home = home != nullptr && path.starts_with("~/");
  path = starts_with_home ? join_normalized_path(home, path.substr(2))
                          : join_normalized_path(directory, path);
  node->is_string = true;
}

// A value that neither exists nor looks like a path may name a Hugging Face Hub repository, and
// is left unchanged.
void rebase_tokenizer(YamlNode* node, const fs::path& directory) {
  if (node == nullptr || node->text.empty() || is_url(node->text)) return;
  const std::string& name = node->text;
  if (name[0] == '.' || name[0] == '~' || name.ends_with(".json") || name.ends_with(".model") ||
      get_default_storage().get_status(join_normalized_path(directory, name)))
    rebase_path(node, directory);
}

void rebase_recipe_paths(YamlNode& root, const fs::path& directory,
                         const FieldRegistry& field_types) {
  // An override may still change the type of a field, so the keys of all types apply.
  std::set<std::string_view> path_keys;
  for (const FieldType* type : field_types.get_types())
    path_keys.insert_range(type->traits.path_option_keys);
  if (YamlNode* sources = root.find("sources")) {
    for (YamlNode& source : sources->children) {
      rebase_path(source.find("paths"), directory);
      rebase_path(source.find("files"), directory);
    }
  }
  if (YamlNode* fields = root.find("fields")) {
    for (YamlNode& field : fields->children) {
      rebase_tokenizer(field.find("tokenizer"), directory);
      for (const std::string_view key : path_keys) rebase_path(field.find(key), directory);
    }
  }
  if (YamlNode* output = root.find("output")) rebase_path(output->find("path"), directory);
}

void set_location_recursively(YamlNode& node, const std::string& location) {
  node.location = location;
  for (YamlNode& child : node.children) set_location_recursively(child, location);
}

void apply_override(YamlNode& root, std::string_view override_text) {
  const std::string location = "override " + quote(override_text);
  const std::size_t equals_offset = override_text.find('=');
  if (equals_offset == std::string_view::npos || equals_offset == 0)
    throw UsageError(quote(override_text) +
                     ": arguments after a recipe must be overrides, as key.path=value");
  YamlNode* node = &root;
  for (std::string_view path = override_text.substr(0, equals_offset); !path.empty();) {
    const std::string key(path.substr(0, path.find('.')));
    path.remove_prefix(std::min(key.size() + 1, path.size()));
    if (to_json(*node) == "null") *node = {.kind = Kind::kMapping, .location = location};
    if (node->kind != Kind::kMapping)
      throw UsageError(location + ": " + quote(key) + " follows a key that has no keys under it");
    if (node->find(key) == nullptr)
      node->children.insert(node->children.end(), {{.text = key, .location = location}, {}});
    node = node->find(key);
  }
  const std::string_view value = override_text.substr(equals_offset + 1);
  // Parsed as a YAML document, a single dash would be a list.
  auto documents = parse_yaml(value == "-" ? "" : value, location);
  *node = documents.empty() ? YamlNode{.text = std::string(value)} : std::move(documents[0]);
  set_location_recursively(*node, location);
}

}  // namespace

Recipe Recipe::from_file(const std::string& path, const std::vector<std::string>& overrides,
                         const FieldRegistry& field_types) {
  return rethrow_as_usage_error([&] {
    YamlNode root = read_single_document(path);
    rebase_recipe_paths(root, fs::path(path).parent_path(), field_types);
    for (const std::string& override_text : overrides) apply_override(root, override_text);
    return from_json(to_json_document(root, path).get_root(), field_types);
  });
}

}  // namespace tokenmill
