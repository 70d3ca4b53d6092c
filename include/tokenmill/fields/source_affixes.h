#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "tokenmill/fields/field_type.h"

namespace tokenmill {

/// The text that a source adds around the columns src and tgt, for the field types that read it.
struct SourceAffixes {
  static const SourceOptionGroup& get_group();

  struct Side {
    std::optional<std::string> prefix;
    std::optional<std::string> suffix;
  };
  /// The column of each element of `sides`.
  static constexpr std::array<std::string_view, 2> kColumns{"src", "tgt"};

  std::array<Side, 2> sides;
};

}  // namespace tokenmill
