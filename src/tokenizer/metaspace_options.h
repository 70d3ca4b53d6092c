#pragma once

#include <string>

#include "base/names.h"
#include "tokenizer/component_json.h"

namespace tokenmill {

/// The options shared by the Metaspace pre-tokenizer and decoder.
struct MetaspaceOptions {
  /// Which pieces of a text get a leading `replacement`: all, only the first, or none.
  enum class PrependScheme : std::uint8_t { kAlways, kFirst, kNever };
  static constexpr EnumNames<3> kSchemes{"always", "first", "never"};

  explicit MetaspaceOptions(Json json)
      : replacement(read_single_char(json["replacement"])), split(json.get("split", true)) {
    if (const auto scheme = json.find("prepend_scheme"))
      prepend_scheme = static_cast<PrependScheme>(scheme->choice(kSchemes));
    if (!json.get("add_prefix_space", true)) prepend_scheme = PrependScheme::kNever;
  }
  void write_json(JsonWriter& out) const {
    write_component(out, "Metaspace", "replacement", replacement, "prepend_scheme",
                    get_enum_name(prepend_scheme, kSchemes), "split", split);
  }

  /// The character that represents a space, such as "▁".
  std::string replacement;
  PrependScheme prepend_scheme = PrependScheme::kAlways;
  /// Whether the pre-tokenizer starts a new piece at each `replacement`.
  bool split;
};

}  // namespace tokenmill
