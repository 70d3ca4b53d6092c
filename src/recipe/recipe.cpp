#include "tokenmill/recipe/recipe.h"

#include <fmt/format.h>

#include <algorithm>

#include "json/options.h"
#include "recipe/options.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

class RecipeReader {
 public:
  explicit RecipeReader(const FieldRegistry& field_types) : recipe_{.field_types = &field_types} {}

  Recipe read(Json json) {
    read_section(json, "", recipe_, {"sources", "fields", "validation", "output"});
    json["sources"].for_each_member(std::bind_front(&RecipeReader::read_source, this));
    json["fields"].for_each_member(std::bind_front(&RecipeReader::read_field, this));
    if (const auto section = json.find("validation"))
      read_section(*section, "validation.", recipe_.validation);
    if (const auto section = json.find("output")) read_section(*section, "output.", recipe_.output);
    return std::move(recipe_);
  }

 private:
  void read_source(std::string_view name, Json json) {
    SourceOptions& source = recipe_.sources.emplace_back(SourceOptions{.name = std::string(name)});
    std::vector<std::string_view> keys = read_options(json, source);
    for (const SourceOptionGroup* group : recipe_.field_types->get_source_option_groups())
      keys.append_range(group->parse_options(json, source));
    check_section(json, "sources." + source.name + ".", keys, {});
    if (source.read.separator && !json.find("split")) source.read.split = TextSplit::kSeparator;
  }

  void read_field(std::string_view name, Json json) {
    const FieldRegistry& registry = *recipe_.field_types;
    const FieldType& type = *registry.get_types()[json["type"].choice(registry.get_type_names())];
    FieldOptions& field =
        recipe_.fields.emplace_back(type.create_default_options(std::string(name)));
    check_section(json, "fields." + field.get_name() + ".", type.parse_options(json, field),
                  {"type"});
    type.infer_options(json, recipe_.sources, field);
  }

  // `known_keys` lists the keys that the caller reads itself.
  template <class Options>
  void read_section(Json json, const std::string& prefix, Options& options,
                    std::vector<std::string_view> known_keys = {}) {
    check_section(json, prefix, read_options(json, options), std::move(known_keys));
  }

  // Records the location of each of `option_keys`, and rejects any key that is in neither
  // `option_keys` nor `known_keys`.
  void check_section(Json json, const std::string& prefix,
                     const std::vector<std::string_view>& option_keys,
                     std::vector<std::string_view> known_keys) {
    record_location(prefix, json);
    for (const std::string_view key : option_keys) {
      if (const auto value = json.find(known_keys.emplace_back(key)))
        record_location(prefix + std::string(key), *value);
    }
    json.check_no_unknown_keys(known_keys);
  }

  void record_location(const std::string& key_path, Json json) {
    if (json.has_source_locations()) recipe_.option_locations[key_path] = json.get_location();
  }

  Recipe recipe_;
};

}  // namespace

Recipe Recipe::from_json(Json json, const FieldRegistry& field_types) {
  return rethrow_as_usage_error([&] { return RecipeReader(field_types).read(json); });
}

std::vector<ColumnRequest> Recipe::collect_columns() const {
  std::vector<ColumnRequest> columns;
  for (const FieldOptions& field : fields)
    std::ranges::move(field.get_columns(), std::back_inserter(columns));
  return columns;
}

bool Recipe::has_field_with(bool FieldTraits::* trait) const {
  return std::ranges::any_of(
      fields, [&](const FieldOptions& field) { return field.get_type().traits.*trait; });
}

void Recipe::write_json(JsonWriter& out) const {
  out.object([&] { write_members(out); });
}

void Recipe::write_members(JsonWriter& out) const {
  out.key("sources").object([&] {
    for (const auto& source : sources) {
      out.key(source.name).object([&] {
        write_options(out, source);
        for (const SourceOptionGroup* group : field_types->get_source_option_groups())
          group->serialize_options(source, out);
      });
    }
  });
  out.key("fields").object([&] {
    for (const auto& field : fields) {
      out.key(field.get_name()).object([&] {
        out.member("type", field.get_type().traits.name);
        field.get_type().serialize_options(field, out);
      });
    }
  });
  out.key("validation").object([&] { write_options(out, validation); });
  out.key("output").object([&] { write_options(out, output); });
  write_options(out, *this);
}

void Recipe::fail(std::string_view key_path, std::string_view message) const {
  auto location = option_locations.find(key_path);
  if (location == option_locations.end())
    location = option_locations.find(key_path.substr(0, key_path.rfind('.') + 1));
  throw UsageError(location == option_locations.end()
                       ? std::string(message)
                       : fmt::format("{}: {}", location->second, message));
}

}  // namespace tokenmill
