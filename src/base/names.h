#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace tokenmill {

/// The names of an enum's values, which must be consecutive from 0.
template <std::size_t N>
using EnumNames = std::array<std::string_view, N>;

template <class Enum, std::size_t N>
constexpr std::string_view get_enum_name(Enum value, const EnumNames<N>& names) {
  return names[static_cast<std::size_t>(value)];
}

/// Returns an option's value as it is serialized: an enum's name, or any other value unchanged.
const auto& to_serializable(const auto& value) { return value; }
std::string_view to_serializable(auto value, const auto& names) {
  return get_enum_name(value, names);
}

/// Returns ` (did you mean "x"?)` for the candidate nearest to `name` by edit distance, or an empty
/// string if none is near.
std::string format_suggestion(std::string_view name, std::span<const std::string_view> candidates);

}  // namespace tokenmill
