#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "json/options.h"
#include "tokenmill/json/option_description.h"

namespace tokenmill {

/// Returns the JSON Schema type name for an option of type `T`.
template <class T>
constexpr std::string_view get_schema_type() {
  if constexpr (requires(T option) { option.has_value(); })
    return get_schema_type<typename T::value_type>();
  if (std::is_same_v<T, bool>) return "boolean";
  if (std::is_integral_v<T>) return "integer";
  if (std::is_floating_point_v<T>) return "number";
  if (std::is_same_v<T, std::map<std::string, std::string>>) return "object";
  if (std::is_same_v<T, JsonObject>) return "object";
  if constexpr (requires { T::kSchemaType; }) return T::kSchemaType;
  if constexpr (requires { T::value_type::kListSchemaType; }) return T::value_type::kListSchemaType;
  return std::is_same_v<T, std::vector<std::string>> ? "array" : "string";
}

/// Describes each option of `section`, an options struct with an overload of `declare`.
template <class Section>
OptionDescriptions list_options(Section section) {
  OptionDescriptions options;
  declare(section, [&]<class T>(std::string_view key, const T& member, std::string_view doc,
                                const auto&... enum_names) {
    options.push_back(
        {key, doc, get_schema_type<T>(), to_json(to_serializable(member, enum_names...))});
    options.back().is_signed =
        std::is_same_v<T, std::int64_t> || std::is_same_v<T, std::optional<std::int64_t>>;
    (options.back().choices.assign(enum_names.begin(), enum_names.end()), ...);
  });
  return options;
}

}  // namespace tokenmill
