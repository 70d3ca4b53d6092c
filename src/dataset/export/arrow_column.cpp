#include "tokenmill/dataset/arrow_column.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

const char* get_arrow_format(Dtype dtype) {
  switch (dtype) {
    case Dtype::kUint8:
      return "C";
    case Dtype::kUint16:
      return "S";
    case Dtype::kInt32:
      return "i";
    case Dtype::kInt64:
      return "l";
    case Dtype::kFloat32:
      return "f";
    case Dtype::kFloat64:
      return "g";
  }
  std::unreachable();
}

// Returns a column whose only buffer is an empty validity bitmap.
ArrowColumn start_column(std::string name, std::string format, std::size_t length) {
  ArrowColumn column{.name = std::move(name), .format = std::move(format), .length = length};
  column.buffers.emplace_back();
  return column;
}

Buffer<char> pack_bits(std::size_t bit_count, const auto& get_bit) {
  Buffer<char> bitmap;
  bitmap.resize((bit_count + 7) / 8);
  std::ranges::fill(bitmap, 0);
  for (std::size_t index = 0; index < bit_count; ++index)
    bitmap[index / 8] = static_cast<char>(bitmap[index / 8] | (get_bit(index) << (index % 8)));
  return bitmap;
}

// Returns the start of each row and the end of the last, as int32 offsets that count list items.
// One item is `item_size` stored elements.
Buffer<char> compute_arrow_offsets(const ArraySpec& spec, const ArrayBatch& rows,
                                   std::size_t item_size) {
  Buffer<char> offsets;
  std::uint64_t end = 0;
  const auto append_end = [&] {
    offsets.append(std::bit_cast<std::array<char, 4>>(static_cast<std::int32_t>(end)));
  };
  append_end();
  for (const std::uint64_t length : rows.lengths) {
    end += length / item_size;
    append_end();
  }
  if (end > INT32_MAX)
    throw DataError(fmt::format(
        "a batch of {} has {} elements, and Arrow allows fewer than 2^31; use another format",
        quote(spec.name), end));
  return offsets;
}

ArrowColumn make_element_column(std::string name, const ArraySpec& spec, Buffer<char> bytes) {
  if (spec.logical_type != LogicalType::kBools)
    return make_number_column(std::move(name), spec.dtype, std::move(bytes));
  ArrowColumn column = start_column(std::move(name), "b", bytes.size());
  column.buffers.push_back(
      pack_bits(bytes.size(), [&](std::size_t index) { return bytes[index] != 0; }));
  return column;
}

ArrowColumn read_array_column(std::string name, const Dataset& dataset, std::size_t array_index,
                              IndexRange row_range, bool contains_ids) {
  ArraySpec spec = dataset.get_arrays()[array_index];
  ArrayBatch rows;
  if (contains_ids && spec.logical_type == LogicalType::kNumbers) {
    spec.dtype = Dtype::kInt32;
    rows = read_int32_rows(dataset, array_index, row_range);
  } else {
    dataset.copy_rows(array_index, row_range.begin, row_range.end, rows);
  }
  return to_arrow_column(std::move(name), spec, std::move(rows));
}

}  // namespace

ArrowColumn make_number_column(std::string name, Dtype dtype, Buffer<char> bytes) {
  ArrowColumn column = start_column(std::move(name), get_arrow_format(dtype),
                                    bytes.size() / get_element_size(dtype));
  column.buffers.push_back(std::move(bytes));
  return column;
}

ArrowColumn make_struct_column(std::string name, std::size_t length,
                               std::vector<ArrowColumn> children) {
  ArrowColumn column = start_column(std::move(name), "+s", length);
  column.children = std::move(children);
  return column;
}

// In Arrow's format strings, "u" is a UTF-8 string, "+l" a list, and "+w:N" a list of N items.
ArrowColumn to_arrow_column(std::string name, const ArraySpec& spec, ArrayBatch rows) {
  if (spec.is_scalar) {
    if (std::ranges::any_of(rows.lengths, [](std::uint64_t length) { return length != 1; }))
      throw DataError("the array " + quote(spec.name) + " is damaged; verify the dataset");
    return make_element_column(std::move(name), spec, std::move(rows.bytes));
  }
  const bool is_text =
      spec.logical_type == LogicalType::kText || spec.logical_type == LogicalType::kJson;
  ArrowColumn column = start_column(std::move(name), is_text ? "u" : "+l", rows.lengths.size());
  column.buffers.push_back(compute_arrow_offsets(spec, rows, std::max<std::size_t>(spec.width, 1)));
  if (is_text) {
    column.buffers.push_back(std::move(rows.bytes));
    return column;
  }
  ArrowColumn elements = make_element_column("item", spec, std::move(rows.bytes));
  ArrowColumn* parent = &column;
  if (spec.width > 0)
    parent = &column.children.emplace_back(
        start_column("item", fmt::format("+w:{}", spec.width), elements.length / spec.width));
  parent->children.push_back(std::move(elements));
  return column;
}

ArrayBatch read_int32_rows(const Dataset& dataset, std::size_t array_index, IndexRange row_range) {
  ArrayBatch rows;
  for (std::size_t row_index = row_range.begin; row_index < row_range.end; ++row_index) {
    dataset.get_row(array_index, row_index).visit_elements([&](auto stored) {
      auto* out = reinterpret_cast<std::int32_t*>(
          rows.bytes.prepare_append(stored.size() * sizeof(std::int32_t)));
      for (const auto id : stored) *out++ = static_cast<std::int32_t>(id);
      rows.bytes.commit_append(reinterpret_cast<char*>(out));
      rows.lengths.push_back(stored.size());
    });
  }
  return rows;
}

ArrowColumn read_field_column(const Dataset& dataset, const StoredField& field,
                              IndexRange row_range, bool contains_ids) {
  if (field.has_components()) {
    std::vector<ArrowColumn> children;
    for (std::size_t index = field.first_array_index; index < field.end_array_index; ++index)
      children.push_back(read_array_column(field.get_component_name(index), dataset, index,
                                           row_range, contains_ids));
    return make_struct_column(field.name, row_range.size(), std::move(children));
  }
  ArrowColumn column =
      read_array_column(field.name, dataset, field.first_array_index, row_range, contains_ids);
  if (!field.null_mask_index) return column;
  column.buffers[0] = pack_bits(column.length, [&](std::size_t index) {
    const bool is_null = dataset.is_null(field, row_range.begin + index);
    column.null_count += is_null ? 1 : 0;
    return !is_null;
  });
  return column;
}

}  // namespace tokenmill
