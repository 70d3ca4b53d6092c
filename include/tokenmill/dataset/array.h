#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "tokenmill/base/buffer.h"
#include "tokenmill/json/json.h"

namespace tokenmill {

/// An element type. The enumerators' values are Megatron's dtype codes, which include no uint32.
enum class Dtype : std::uint8_t {
  kUint8 = 1,
  kInt32 = 4,
  kInt64 = 5,
  kFloat64 = 6,
  kFloat32 = 7,
  kUint16 = 8
};

/// Returns kUint16 if every id below `id_limit` fits in 16 bits, and otherwise kInt32.
constexpr Dtype select_id_dtype(std::size_t id_limit) {
  return id_limit <= std::size_t{UINT16_MAX} + 1 ? Dtype::kUint16 : Dtype::kInt32;
}

/// Calls `visit` with a zero of the C++ type that corresponds to `dtype`.
template <class Visit>
constexpr decltype(auto) visit_dtype(Dtype dtype, const Visit& visit) {
  switch (dtype) {
    case Dtype::kUint8:
      return visit(std::uint8_t{});
    case Dtype::kUint16:
      return visit(std::uint16_t{});
    case Dtype::kInt32:
      return visit(std::int32_t{});
    case Dtype::kInt64:
      return visit(std::int64_t{});
    case Dtype::kFloat32:
      return visit(float{});
    default:
      return visit(double{});
  }
}

constexpr std::size_t get_element_size(Dtype dtype) {
  return visit_dtype(dtype, [](auto zero) { return sizeof zero; });
}
std::string_view get_dtype_name(Dtype dtype);

/// How to interpret the elements of a row. Text and JSON are UTF-8. A null mask is 1 for each row
/// in which the field is null.
enum class LogicalType : std::uint8_t { kNumbers, kBools, kText, kJson, kNullMask };

/// Returns the NumPy dtype name that users see: "bool" for Booleans and null masks.
inline std::string_view get_numpy_dtype_name(Dtype dtype, LogicalType logical_type) {
  return logical_type == LogicalType::kBools || logical_type == LogicalType::kNullMask
             ? "bool"
             : get_dtype_name(dtype);
}

/// Returns the name of the spec dimension for the row length of `field_name`.
inline std::string get_length_dimension_name(std::string field_name) {
  std::ranges::replace(field_name, '-', '_');
  return "length_of_" + field_name;
}

/// Describes a stored array, which has one row for each row of its dataset.
struct ArraySpec {
  std::string name;
  Dtype dtype;
  LogicalType logical_type = LogicalType::kNumbers;
  /// If true, each row has exactly one element. Otherwise rows have any length.
  bool is_scalar = false;
  /// If nonzero, each row is a matrix with `width` columns.
  std::size_t width = 0;

  static ArraySpec from_json(Json json);
  void write_json(JsonWriter& out) const;
  bool operator==(const ArraySpec&) const = default;
};

/// Consecutive rows of an array, stored contiguously.
struct ArrayBatch {
  /// Appends `ids` to `bytes`, as uint16 if `dtype` is kUint16 and otherwise as int32.
  void append_ids(std::span<const std::uint32_t> ids, Dtype dtype);

  Buffer<char> bytes;
  /// The element count of each row.
  Buffer<std::uint64_t> lengths;
};

/// A view of one row of an array.
struct ArrayRow {
  const void* data = nullptr;
  /// The element count.
  std::size_t size = 0;
  Dtype dtype = Dtype::kUint8;
  /// For a dataset at a URL, keeps `data` alive.
  std::shared_ptr<const void> owner;

  [[nodiscard]] std::string_view get_bytes() const {
    return {static_cast<const char*>(data), size * get_element_size(dtype)};
  }
  /// Calls `visit` with a span of the elements.
  template <class Visit>
  decltype(auto) visit_elements(const Visit& visit) const {
    return visit_dtype(
        dtype, [&]<class T>(T) { return visit(std::span(static_cast<const T*>(data), size)); });
  }
};

}  // namespace tokenmill
