#include "fields/value/value_field_reader.h"

#include <fmt/format.h>

#include "dataset/dataset_table_view.h"
#include "tokenmill/dataset/summary.h"

namespace tokenmill {
namespace {

Cells read_value_cell(const Dataset& dataset, const StoredField& field, std::size_t row_index,
                      std::vector<Cell>& scratch) {
  if (dataset.is_null(field, row_index)) return make_single_cell({}, scratch);
  const ArraySpec& spec = dataset.get_arrays()[field.first_array_index];
  const ArrayRow row = dataset.get_row(field.first_array_index, row_index);
  if (spec.logical_type == LogicalType::kText)
    return make_single_cell(std::string(row.get_bytes()), scratch);
  if (spec.logical_type == LogicalType::kJson)
    return make_single_cell(JsonCell{std::string(row.get_bytes())}, scratch);
  if (spec.is_scalar && row.size == 1)
    return {to_values(row, spec.logical_type), std::nullopt, row.owner};
  JsonWriter out;
  out.array([&] {
    row.visit_elements([&](auto elements) {
      for (const auto element : elements)
        spec.logical_type == LogicalType::kBools ? out.value(element != 0)
                                                 : out.any_number(element);
    });
  });
  return make_single_cell(JsonCell{out.take()}, scratch);
}

}  // namespace

// An annotation is a field that only accompanies the others, as an id or a label does.
bool ValueFieldReader::is_annotation() const { return true; }

TableView::Group ValueFieldReader::create_column_group() const {
  return {{field.name}, std::bind_front(read_value_cell, std::cref(dataset), std::cref(field))};
}

std::vector<SummaryLine> ValueFieldReader::summarize_field() const {
  const Json options = dataset.get_manifest().recipe.get_json()["fields"][field.name];
  std::string text =
      fmt::format("{}{}", options["list"].boolean() ? "lists of " : "", options["dtype"].string());
  if (const std::uint64_t null_count = field.entry->counts.get_count("nulls"); null_count > 0)
    text += fmt::format(", {} null", format_count(null_count));
  return {{.label = field.name, .text = text}};
}

}  // namespace tokenmill
