#include "dataset/export/json_column.h"

#include <algorithm>
#include <array>
#include <bit>

#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"

namespace tokenmill::exporters {
namespace {

using JsonKind = JsonValue::Kind;

// Arrow imports a schema of at most 64 nesting levels. The record batch and the innermost value
// take one level each.
constexpr std::size_t kMaxJsonDepth = 62;

// Widens `type` to include `value`. Returns false if no type includes both.
bool try_widen_type(JsonType& type, const JsonValue& value) {
  constexpr std::int64_t kMaxExactInteger = std::int64_t{1} << 53;
  const auto is_number = [](JsonKind kind) {
    return kind == JsonKind::kInteger || kind == JsonKind::kFloat;
  };
  ++type.value_count;
  if (value.kind == JsonKind::kNull) {
    ++type.null_count;
    return true;
  }
  if (type.kind == JsonKind::kNull) type.kind = value.kind;
  if (type.kind != value.kind) {
    if (!is_number(type.kind) || !is_number(value.kind)) return false;
    type.kind = JsonKind::kFloat;
  }
  if (value.integer < -kMaxExactInteger || value.integer > kMaxExactInteger)
    type.has_inexact_integer = true;
  if (value.kind == JsonKind::kList) type.children.resize(1);
  for (const JsonValue& child : value.children) {
    std::size_t child_index = 0;
    if (value.kind == JsonKind::kObject) {
      const auto [entry, is_new] =
          type.child_index_by_key.try_emplace(child.key, type.children.size());
      if (is_new) type.children.push_back({.key = child.key});
      child_index = entry->second;
    }
    if (!try_widen_type(type.children[child_index], child)) return false;
  }
  return true;
}

// Returns whether `predicate` is true of `type`, or of a type that is nested in it.
bool contains_type(const JsonType& type, bool (*predicate)(const JsonType&)) {
  return predicate(type) || std::ranges::any_of(type.children, [&](const JsonType& child) {
           return contains_type(child, predicate);
         });
}

// Parquet has no struct without members, and a name in Arrow's C interface ends at a NUL.
bool is_unrepresentable(const JsonType& type) {
  return type.kind == JsonKind::kBigInteger ||
         (type.kind == JsonKind::kFloat && type.has_inexact_integer) ||
         (type.kind == JsonKind::kObject && type.children.empty()) || type.key.contains('\0');
}

bool are_types_equal(const JsonType& first, const JsonType& second) {
  return first.kind == second.kind && first.key == second.key &&
         std::ranges::equal(first.children, second.children, are_types_equal);
}

// Returns true for a field that earlier releases exported as text, so that the schema of its export
// does not change. Both of these conditions must hold:
// - Some object omits a key whose name contains "true" or "false".
// - The batches differ in type, or the field has a float or a key whose name contains "double".
bool is_text_for_compatibility(const JsonType& type, bool has_uniform_batches) {
  const auto has_float = [](const JsonType& nested) {
    return nested.kind == JsonKind::kFloat || nested.key.contains("double");
  };
  const auto omits_boolean_key = [](const JsonType& object) {
    return std::ranges::any_of(object.children, [&](const JsonType& member) {
      return (member.key.contains("true") || member.key.contains("false")) &&
             member.value_count < object.value_count - object.null_count;
    });
  };
  return contains_type(type, omits_boolean_key) &&
         (!has_uniform_batches || contains_type(type, has_float));
}

void append_bit(Buffer<char>& bitmap, std::size_t index, bool bit) {
  if (index % 8 == 0) bitmap.push_back(0);
  if (bit) bitmap[index / 8] = static_cast<char>(bitmap[index / 8] | (1 << (index % 8)));
}

template <class T>
void append_element(Buffer<char>& buffer, T element) {
  buffer.append(std::bit_cast<std::array<char, sizeof(T)>>(element));
}

void append_offset(ArrowColumn& column, std::size_t offset) {
  if (offset > INT32_MAX)
    throw DataError("a batch of JSON values is too large for Arrow; use another format");
  append_element(column.buffers[1], static_cast<std::int32_t>(offset));
}

ArrowColumn create_empty_column(std::string name, const JsonType& type) {
  struct Layout {
    JsonKind kind;
    const char* format;
    std::size_t buffer_count;
  };
  static constexpr std::array<Layout, 7> kLayouts{{{JsonKind::kNull, "n", 0},
                                                   {JsonKind::kBoolean, "b", 2},
                                                   {JsonKind::kInteger, "l", 2},
                                                   {JsonKind::kFloat, "g", 2},
                                                   {JsonKind::kString, "u", 3},
                                                   {JsonKind::kList, "+l", 2},
                                                   {JsonKind::kObject, "+s", 1}}};
  const Layout& layout = *std::ranges::find(kLayouts, type.kind, &Layout::kind);
  ArrowColumn column{.name = std::move(name), .format = layout.format};
  column.buffers.resize(layout.buffer_count);
  if (type.kind == JsonKind::kString || type.kind == JsonKind::kList) append_offset(column, 0);
  for (const JsonType& child : type.children)
    column.children.push_back(
        create_empty_column(type.kind == JsonKind::kList ? "item" : child.key, child));
  return column;
}

void append_json_value(ArrowColumn& column, const JsonType& type, const JsonValue& value) {
  const std::size_t index = column.length++;
  if (value.kind == JsonKind::kNull) ++column.null_count;
  if (type.kind == JsonKind::kNull) return;
  append_bit(column.buffers[0], index, value.kind != JsonKind::kNull);
  switch (type.kind) {
    case JsonKind::kBoolean:
      return append_bit(column.buffers[1], index, value.integer != 0);
    case JsonKind::kInteger:
      return append_element(column.buffers[1], value.integer);
    case JsonKind::kFloat:
      return append_element(column.buffers[1], value.kind == JsonKind::kInteger
                                                   ? static_cast<double>(value.integer)
                                                   : value.real);
    case JsonKind::kString:
      column.buffers[2].append(value.text);
      return append_offset(column, column.buffers[2].size());
    case JsonKind::kList:
      for (const JsonValue& item : value.children)
        append_json_value(column.children[0], type.children[0], item);
      return append_offset(column, column.children[0].length);
    case JsonKind::kObject:
      for (const JsonValue& member : value.children) {
        const std::size_t child_index = type.child_index_by_key.at(member.key);
        append_json_value(column.children[child_index], type.children[child_index], member);
      }
      for (std::size_t child_index = 0; child_index < type.children.size(); ++child_index) {
        // Append a null for a member that `value` omits.
        if (column.children[child_index].length == index)
          append_json_value(column.children[child_index], type.children[child_index], {});
      }
      return;
    case JsonKind::kNull:
    case JsonKind::kBigInteger:
      return;
  }
}

// Calls `visit` with the JSON text of each row in `row_range`.
void for_each_json_text(const Dataset& dataset, const StoredField& field, IndexRange row_range,
                        const auto& visit) {
  ArrayBatch rows;
  dataset.copy_rows(field.first_array_index, row_range.begin, row_range.end, rows);
  std::size_t offset = 0;
  std::size_t row_index = row_range.begin;
  for (const std::uint64_t length : rows.lengths) {
    visit(dataset.is_null(field, row_index++) ? "null" : rows.bytes.view().substr(offset, length));
    offset += length;
  }
}

}  // namespace

std::optional<JsonType> infer_json_type(const Dataset& dataset, const StoredField& field,
                                        std::span<const IndexRange> row_ranges) {
  JsonType type;
  std::optional<JsonType> first_batch_type;
  bool has_uniform_batches = true;
  bool has_common_type = true;
  for (const IndexRange row_range : row_ranges) {
    check_cancelled();
    JsonType batch_type;
    for_each_json_text(dataset, field, row_range, [&](std::string_view text) {
      if (!has_common_type) return;
      try {
        const JsonValue value = parse_json_value(text, kMaxJsonDepth);
        has_common_type = try_widen_type(type, value) && try_widen_type(batch_type, value);
      } catch (const DataError&) {
        has_common_type = false;
      }
    });
    if (!has_common_type) return std::nullopt;
    if (!first_batch_type) first_batch_type = batch_type;
    if (!are_types_equal(*first_batch_type, batch_type)) has_uniform_batches = false;
  }
  if (contains_type(type, is_unrepresentable) ||
      is_text_for_compatibility(type, has_uniform_batches))
    return std::nullopt;
  return type;
}

ArrowColumn read_json_column(const Dataset& dataset, const StoredField& field, IndexRange row_range,
                             const JsonType& type) {
  ArrowColumn column = create_empty_column(field.name, type);
  for_each_json_text(dataset, field, row_range, [&](std::string_view text) {
    append_json_value(column, type, parse_json_value(text, kMaxJsonDepth));
  });
  return column;
}

}  // namespace tokenmill::exporters
