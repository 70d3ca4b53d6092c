#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "tokenmill/fields/field_type.h"

namespace tokenmill {

enum class ValueType : std::uint8_t {
  kJson,
  kString,
  kBool,
  kUint16,
  kInt32,
  kInt64,
  kFloat32,
  kFloat64
};
inline constexpr std::array<std::string_view, 8> kValueTypeNames{
    "json", "string", "bool", "uint16", "int32", "int64", "float32", "float64"};

struct ValueFieldOptions {
  static const FieldType& get_type();

  std::string name = "value";
  std::optional<std::string> column;
  ValueType dtype = ValueType::kJson;
  bool list = false;
  bool optional = false;
};

inline std::vector<ColumnRequest> get_column_requests(const ValueFieldOptions& options) {
  auto cell_format = options.dtype == ValueType::kJson || options.list
                         ? ColumnRequest::CellFormat::kJson
                         : ColumnRequest::CellFormat::kScalar;
  if (options.dtype == ValueType::kString) cell_format = ColumnRequest::CellFormat::kText;
  return {{.name = options.column.value_or(options.name),
           .cell_format = cell_format,
           .is_optional = options.optional,
           .remedy = "name it with the field's column, or set `optional=true`"}};
}

/// Creates a field that stores a column's values as `options.dtype`. Throws OptionError.
std::unique_ptr<Field> make_value_field(ValueFieldOptions options);

}  // namespace tokenmill
