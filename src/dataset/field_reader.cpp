#include "tokenmill/dataset/field_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

template <class T>
void write_element(T element, LogicalType logical_type, JsonWriter& out) {
  if (logical_type == LogicalType::kBools) return out.value(element != 0);
  // A float32 is widened, so that the text has its exact value.
  out.any_number(static_cast<std::conditional_t<std::is_floating_point_v<T>, double, T>>(element));
}

template <class T>
void write_elements(std::span<const T> elements, const ArraySpec& spec, JsonWriter& out) {
  const auto write_list = [&](std::span<const T> items) {
    out.array([&] {
      for (const T item : items) write_element(item, spec.logical_type, out);
    });
  };
  if (spec.is_scalar && elements.size() == 1)
    return write_element(elements[0], spec.logical_type, out);
  if (spec.width == 0) return write_list(elements);
  out.array([&] {
    for (; elements.size() >= spec.width; elements = elements.subspan(spec.width))
      write_list(elements.first(spec.width));
  });
}

}  // namespace

TokenAffixes FieldReader::read_token_affixes(std::size_t /*id_limit*/) const {
  TokenAffixes affixes;
  affixes.affix_lengths_by_source.resize(dataset.get_sources().size());
  return affixes;
}

FieldReader::RowCheck FieldReader::create_row_check() const {
  return [](IndexRange) {};
}

std::vector<ArrowColumn> FieldReader::read_arrow_columns(IndexRange row_range,
                                                         bool /*is_model_input*/) const {
  std::vector<ArrowColumn> columns;
  columns.push_back(read_field_column(dataset, field, row_range, /*contains_ids=*/false));
  return columns;
}

void FieldReader::check_compatible(const FieldReader& first,
                                   const MixingOptions& /*options*/) const {
  if (field.entry->arrays[0] == first.field.entry->arrays[0] &&
      field.null_mask_index.has_value() == first.field.null_mask_index.has_value())
    return;
  throw UsageError(fmt::format("{}: its {} has other options than that of {}",
                               dataset.get_directory(), quote(field.name),
                               first.dataset.get_directory()));
}

void FieldReader::write_row(std::size_t row_index, JsonWriter& out) const {
  if (dataset.is_null(field, row_index)) return out.raw("null");
  if (!field.has_components()) return write_array_row(field.first_array_index, row_index, out);
  out.object([&] {
    for (std::size_t index = field.first_array_index; index < field.end_array_index; ++index)
      write_array_row(index, row_index, out.key(field.get_component_name(index)));
  });
}

void FieldReader::write_array_row(std::size_t array_index, std::size_t row_index,
                                  JsonWriter& out) const {
  const ArraySpec& spec = dataset.get_arrays()[array_index];
  const ArrayRow row = dataset.get_row(array_index, row_index);
  if (spec.logical_type == LogicalType::kText) return out.value(row.get_bytes());
  if (spec.logical_type == LogicalType::kJson) return out.raw(row.get_bytes());
  row.visit_elements([&](auto elements) { write_elements(elements, spec, out); });
}

bool has_loss_mask(const Dataset& dataset, std::span<const StoredField> fields) {
  return std::ranges::any_of(fields, [&](const StoredField& field) {
    const auto layout = dataset.open_reader(field)->get_token_layout();
    return layout && layout->loss_mask_index;
  });
}

}  // namespace tokenmill
