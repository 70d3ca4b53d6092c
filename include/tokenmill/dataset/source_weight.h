#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

/// The mixing weight of a recipe's source.
struct SourceWeight {
  static constexpr std::string_view kSchemaType = "number";

  SourceWeight(double weight = 1) : value(weight) {}
  static SourceWeight from_json(Json json) { return json.number(); }

  /// Returns true if `value` is an integer that fits in 32 bits.
  [[nodiscard]] bool is_integer() const {
    return value >= 0 && value <= UINT32_MAX && value == std::floor(value);
  }
  /// Writes an integer with no fraction, as the identities of stored jobs have it.
  void write_json(JsonWriter& out) const {
    if (is_integer()) return out.value(static_cast<std::uint32_t>(value));
    out.value(value);
  }

  double value;
};

}  // namespace tokenmill
