#include "recipe/reference.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "json/option_list.h"
#include "loader/option_reference.h"
#include "recipe/options.h"
#include "text/markdown.h"

namespace tokenmill {
namespace {

OptionDescriptions list_source_defaults() {
  return list_source_options({}, get_built_in_field_types());
}

OptionDescriptions list_field_defaults(const FieldType& type) {
  return type.describe_options(type.create_default_options(""));
}

// The option type "literals" accepts a string, a number or a list.
void write_option_schema(const OptionDescription& option, JsonWriter& out) {
  out.member("description", option.doc);
  if (!option.choices.empty()) {
    out.member("enum", option.choices);
  } else if (option.type == "literals") {
    out.member("type", std::array{"array", "string", "number", "null"});
  } else if (option.type == "array") {
    out.member("type", option.value == "null" ? std::vector{"array", "string", "null"}
                                              : std::vector{"array", "string"});
    out.key("items").raw(R"({"type": "string"})");
  } else if (option.value == "null") {
    out.member("type", std::array<std::string_view, 2>{option.type, "null"});
  } else {
    out.member("type", option.type);
  }
  if ((option.type == "integer" && !option.is_signed) || option.type == "number")
    out.member("minimum", 0);
  if (!option.is_required()) out.key("default").raw(option.value);
}

void write_section_schema(
    JsonWriter& out, const OptionDescriptions& options, std::vector<std::string_view> required = {},
    const std::function<void()>& write_extra_properties = [] {}) {
  out.member("type", "object");
  out.member("additionalProperties", false);
  out.key("properties").object([&] {
    write_extra_properties();
    for (const OptionDescription& option : options) {
      out.key(option.key).object([&] { write_option_schema(option, out); });
      if (option.is_required()) required.push_back(option.key);
    }
  });
  out.member("required", required);
}

void write_field_schema(JsonWriter& out) {
  out.key("oneOf").array([&] {
    for (const FieldType* type : get_built_in_field_types().get_types()) {
      out.object([&] {
        write_section_schema(out, list_field_defaults(*type), {"type"}, [&] {
          out.key("type").object([&] {
            out.member("description", type->traits.description);
            out.member("const", type->traits.name);
          });
        });
      });
    }
  });
}

std::string_view describe_option_type(std::string_view type) {
  if (type == "literals") return "string, number or list";
  return type == "array" ? "string or list" : type;
}

std::string format_reference_section(std::string_view title, std::string_view doc,
                                     const OptionDescriptions& options) {
  std::string text = fmt::format(
      "\n## {}\n\n{}\n\n| Option | Takes | Default | Meaning |\n|---|---|---|---|\n", title, doc);
  for (const OptionDescription& option : options) {
    const std::string accepted_values =
        option.choices.empty() ? std::string(describe_option_type(option.type))
                               : fmt::format("`{}`", fmt::join(option.choices, "`, `"));
    text += fmt::format("| `{}` | {} | {} | {} |\n", option.key, accepted_values,
                        option.is_required() ? "required" : markdown::format_code(option.value),
                        markdown::escape_text(option.doc));
  }
  return text;
}

std::vector<OptionSection> list_loader_sections() {
  std::vector<OptionSection> sections = list_loader_options();
  for (const FieldType* type : get_built_in_field_types().get_types()) {
    if (type->traits.sampler_options.empty()) continue;
    sections.push_back({fmt::format("For a `{}` field", type->traits.name),
                        "Further keyword arguments of `Loader`.", type->traits.sampler_options});
  }
  return sections;
}

}  // namespace

std::string describe_options() {
  JsonWriter out;
  const auto describe = [&](std::string_view section, const OptionDescriptions& options) {
    out.key(section).object([&] {
      for (const OptionDescription& option : options) {
        out.key(option.key).object([&] {
          out.member("doc", option.doc);
          out.key("default").raw(option.value);
          if (!option.choices.empty()) out.member("choices", option.choices);
        });
      }
    });
  };
  out.object([&] {
    describe("source", list_source_defaults());
    for (const FieldType* type : get_built_in_field_types().get_types())
      describe(type->traits.name, list_field_defaults(*type));
    describe("validation", list_options(ValidationOptions()));
    describe("output", list_options(OutputOptions()));
    describe("recipe", list_options(Recipe()));
  });
  return out.take();
}

std::string generate_recipe_schema() {
  JsonWriter out(/*pretty=*/true);
  const auto write_section = [&](std::string_view key, std::string_view doc, const auto& write) {
    out.key(key).object([&] {
      out.member("description", doc);
      write();
    });
  };
  const auto write_named_entries = [&](const auto& write_entry) {
    out.member("type", "object");
    out.member("minProperties", 1);
    out.key("additionalProperties").object(write_entry);
  };
  out.object([&] {
    out.member("$schema", "http://json-schema.org/draft-07/schema#");
    out.member("title", "tokenmill recipe");
    write_section_schema(out, list_options(Recipe()), {"sources", "fields", "output"}, [&] {
      write_section("sources", docs::kSources, [&] {
        write_named_entries([&] { write_section_schema(out, list_source_defaults()); });
      });
      write_section("fields", docs::kFields,
                    [&] { write_named_entries([&] { write_field_schema(out); }); });
      write_section("validation", docs::kValidation,
                    [&] { write_section_schema(out, list_options(ValidationOptions())); });
      write_section("output", docs::kOutput,
                    [&] { write_section_schema(out, list_options(OutputOptions())); });
    });
  });
  return out.take() + "\n";
}

std::string generate_recipe_reference() {
  std::string page =
      "# Recipe options\n\n`tokenmill config docs` prints this page. [recipes.md](recipes.md) "
      "explains recipes.\n";
  page += format_reference_section("`sources.NAME`", docs::kSources, list_source_defaults());
  for (const FieldType* type : get_built_in_field_types().get_types())
    page +=
        format_reference_section(fmt::format("`fields.NAME` with `type: {}`", type->traits.name),
                                 type->traits.description, list_field_defaults(*type));
  page += format_reference_section("`validation`", docs::kValidation,
                                   list_options(ValidationOptions()));
  page += format_reference_section("`output`", docs::kOutput, list_options(OutputOptions()));
  return page + format_reference_section("The top level", "Beside the sections above.",
                                         list_options(Recipe()));
}

std::string generate_loader_reference() {
  std::string page =
      "# Loader options\n\n`tokenmill config docs --loader` prints this page. "
      "[loader.md](loader.md) explains the loader.\n";
  for (const auto& [title, description, options] : list_loader_sections())
    page += format_reference_section(title, description, options);
  return page;
}

std::string describe_loader_options() {
  std::string text;
  for (const auto& [title, description, options] : list_loader_sections()) {
    text += fmt::format("\n{}. {}\n", title, description);
    for (const OptionDescription& option : options)
      text += fmt::format("  {} ({}; default {}): {}\n", option.key,
                          option.choices.empty() ? std::string(describe_option_type(option.type))
                                                 : fmt::to_string(fmt::join(option.choices, ", ")),
                          option.value, option.doc);
  }
  return text;
}

}  // namespace tokenmill
