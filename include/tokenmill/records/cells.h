#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tokenmill {

/// A list or an object, serialized as JSON.
struct JsonCell {
  std::string text;
  bool operator==(const JsonCell&) const = default;
};

/// One value of a table. The default, std::monostate, is a missing value.
using Cell = std::variant<std::monostate, bool, std::int64_t, float, double, std::string, JsonCell>;

/// A view of contiguous strings, in Arrow's layout of offsets and bytes.
struct TextColumn {
  [[nodiscard]] std::size_t size() const { return offsets.size() - 1; }
  std::string_view operator[](std::size_t index) const {
    return {bytes + offsets[index], bytes + offsets[index + 1]};
  }
  [[nodiscard]] TextColumn subspan(std::size_t first_index, std::size_t count) const {
    return {offsets.subspan(first_index, count + 1), bytes};
  }

  std::span<const std::int64_t> offsets;
  const char* bytes;
};

/// A view of cells, usually all of one type.
using Values =
    std::variant<std::span<const Cell>, std::span<const bool>, std::span<const std::uint16_t>,
                 std::span<const std::int32_t>, std::span<const std::int64_t>,
                 std::span<const float>, std::span<const double>, TextColumn>;

inline std::size_t count_values(const Values& values) {
  return std::visit([](const auto& column) { return column.size(); }, values);
}
inline Values slice_values(const Values& values, std::size_t first_index, std::size_t count) {
  return std::visit([&](const auto& column) { return Values(column.subspan(first_index, count)); },
                    values);
}

/// Consecutive cells of one row.
struct Cells {
  Values values;
  /// For sparse cells, the column index of each value, in ascending order.
  std::optional<std::span<const std::int32_t>> indices;
  /// Keeps the viewed memory alive, if it has no other owner.
  std::shared_ptr<const void> owner;
};

/// Returns all `width` cells, with the integer 0 for each cell that sparse `cells` omit.
std::vector<Cell> to_dense_cells(const Cells& cells, std::size_t width);

}  // namespace tokenmill
