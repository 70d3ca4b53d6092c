#include "recipe/documented_yaml.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "json/option_list.h"
#include "recipe/options.h"
#include "tokenmill/dataset/manifest.h"

namespace tokenmill {
namespace {

class YamlWriter {
 public:
  explicit YamlWriter(bool includes_defaults) : includes_defaults_(includes_defaults) {}

  // Appends `key: value` at the nesting level `depth`, with `doc` as a comment above it.
  void add_entry(int depth, std::string_view key, std::string_view doc,
                 std::string_view value = "") {
    text += fmt::format("{0}# {1}\n{0}{2}:{3}{4}\n\n", std::string(2 * depth, ' '), doc,
                        is_safe_file_name(key) ? std::string(key) : to_json(key),
                        value.empty() ? "" : " ", value);
  }

  template <class Section>
  void add_section(int depth, const Section& section) {
    add_options(depth, list_options(section), list_options(Section()));
  }

  void add_options(int depth, const OptionDescriptions& options,
                   const OptionDescriptions& default_options) {
    for (auto default_option = default_options.begin(); const OptionDescription& option : options) {
      if ((default_option++)->value == option.value && !includes_defaults_) continue;
      const std::string choices = fmt::format("\n{}# One of {}.", std::string(2 * depth, ' '),
                                              fmt::join(option.choices, ", "));
      add_entry(depth, option.key,
                std::string(option.doc) + (option.choices.empty() ? "" : choices), option.value);
    }
  }

  std::string text;

 private:
  bool includes_defaults_;
};

}  // namespace

std::string to_documented_yaml(const Recipe& recipe, bool includes_defaults) {
  YamlWriter out(includes_defaults);
  out.add_entry(0, "sources", docs::kSources);
  for (const SourceOptions& source : recipe.sources) {
    out.add_entry(1, source.name, "Paths are relative to this file.");
    out.add_options(2, list_source_options(source, *recipe.field_types),
                    list_source_options({}, *recipe.field_types));
  }
  out.add_entry(0, "fields", docs::kFields);
  for (const FieldOptions& field : recipe.fields) {
    const FieldType& type = field.get_type();
    out.add_entry(1, field.get_name(), type.traits.description);
    out.add_entry(2, "type",
                  fmt::format("One of {}.", fmt::join(recipe.field_types->get_type_names(), ", ")),
                  type.traits.name);
    out.add_options(2, type.describe_options(field),
                    type.describe_options(type.create_default_options("")));
  }
  if (includes_defaults || recipe.validation.fraction > 0 || !recipe.validation.train_on.empty()) {
    out.add_entry(0, "validation", docs::kValidation);
    out.add_section(1, recipe.validation);
  }
  out.add_entry(0, "output", docs::kOutput);
  out.add_section(1, recipe.output);
  out.add_section(0, recipe);
  out.text.pop_back();
  return out.text;
}

}  // namespace tokenmill
