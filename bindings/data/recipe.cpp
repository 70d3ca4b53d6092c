#include "tokenmill/recipe/recipe.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "recipe/reference.h"
#include "registry/recipe_templates.h"
#include "support/convert.h"
#include "tokenmill/base/error.h"
#include "tokenmill/recipe/config_docs.h"
#include "translation/opennmt.h"

namespace tokenmill::bindings {
namespace {

using translation::convert_opennmt_config;
using translation::kProfiles;
using translation::Profile;

// Returns `function(text, name)`. `text` is the `str` or `bytes` content of the config file `name`.
template <auto function>
auto apply_to_config(nb::handle text, const std::filesystem::path& name) {
  const TextView view = to_text_view(text);
  Buffer<char> converted;
  // Bytes are not validated here, so that the parser reports the line of any invalid UTF-8.
  return function(view.form == TextView::Form::kUtf8
                      ? std::string_view(static_cast<const char*>(view.data), view.unit_count)
                      : view.to_utf8(converted),
                  name);
}

}  // namespace

void init_recipe(nb::module_& module) {
  nb::class_<Recipe>(module, "Recipe")
      .def_static(
          "from_json",
          [](std::string_view json) {
            try {
              return Recipe::from_json(JsonDocument(json, "recipe").get_root());
            } catch (const DataError&) {
              throw UsageError("recipe: a number is not finite, or the nesting is too deep");
            }
          })
      .def_static(
          "from_file",
          [](const std::filesystem::path& path, const std::vector<std::string>& overrides) {
            return Recipe::from_file(path, overrides);
          },
          ReleaseGil())
      .def("list_column_names",
           [](const Recipe& self) {
             return to_list(self.collect_columns(),
                            [](const ColumnRequest& column) { return to_str(column.name); });
           })
      .def_prop_ro("output",
                   [](const Recipe& self) { return to_filesystem_str(self.output.path); });
  module.def("describe_options", &describe_options);
  module.def("generate_recipe_schema", &generate_recipe_schema);
  module.def("generate_loader_reference", &generate_loader_reference);
  module.def("describe_loader_options", &describe_loader_options);
  module.def("generate_recipe_reference", &generate_recipe_reference);
  module.def("list_template_kinds", &list_template_kinds);
  module.def("generate_recipe_template", &generate_recipe_template);
  module.def("convert_opennmt_config",
             [](const std::filesystem::path& path, const std::filesystem::path& directory,
                std::string_view profile) {
               const auto [yaml, notes] = convert_opennmt_config(
                   path, directory,
                   profile.empty() ? std::nullopt
                                   : std::optional(static_cast<Profile>(
                                         find_choice_index("profile", profile, kProfiles))));
               return nb::make_tuple(yaml, notes);
             });
  module.def("lint_config", apply_to_config<lint_config>);
  module.def("fix_config", apply_to_config<fix_config>);
  module.def("document_config", apply_to_config<document_config>);
}

}  // namespace tokenmill::bindings
