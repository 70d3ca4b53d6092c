#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tokenmill {

/// An option's declaration and current value, for generating help, schemas and templates.
struct OptionDescription {
  /// A string option whose default is empty is required.
  [[nodiscard]] bool is_required() const { return value == "\"\""; }

  std::string_view key;
  std::string_view doc;
  /// The JSON Schema type name.
  std::string_view type;
  /// Serialized as JSON.
  std::string value;
  std::vector<std::string_view> choices;
  /// Whether the option is an integer that may be negative.
  bool is_signed = false;
};
using OptionDescriptions = std::vector<OptionDescription>;

}  // namespace tokenmill
