#include "tokenmill/tabular/instance.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/csv/csv_dialect.h"
#include "records/cell_writer.h"
#include "tokenmill/base/error.h"

namespace tokenmill::tabular {
namespace {

// In FATE's terms, `inst_id` is the match id, which identifies a row across tables, and `sid`
// (sample id) is the key column.
constexpr std::array kAttributes{&Instance::inst_id, &Instance::label, &Instance::weight};
constexpr std::array kAttributeNames{"inst_id", "label", "weight"};

std::size_t count_features(const Instance& value, char delimiter) {
  if (const auto* sparse = std::get_if<SparseVector>(&value.features)) {
    if (sparse->size < 0 || std::cmp_greater(sparse->size, kMaxFeatureCount))
      throw DataError(fmt::format("the size of a sparse vector must be from 0 to {}, got {}",
                                  kMaxFeatureCount, sparse->size));
    return sparse->size;
  }
  const auto* preformatted = std::get_if<PreformattedRow>(&value.features);
  return preformatted != nullptr ? split_cells(preformatted->text, delimiter).size()
                                 : std::get<std::vector<Cell>>(value.features).size();
}

void check_sparse_indices(const Instance& value) {
  const auto* sparse = std::get_if<SparseVector>(&value.features);
  if (sparse == nullptr || sparse->entries.empty()) return;
  for (const std::int64_t index :
       {sparse->entries.begin()->first, sparse->entries.rbegin()->first}) {
    if (index < 0 || index >= sparse->size)
      throw DataError(fmt::format("the index {} is not from 0 to below {} (index_out_of_range)",
                                  index, sparse->size));
  }
}

void check_record(const Record& row, const RecordColumns& columns, std::size_t width,
                  char delimiter) {
  try {
    if (const std::size_t feature_count = count_features(row.value, delimiter);
        feature_count != width)
      throw DataError(fmt::format("it has {} features, and the header has {} (width_mismatch)",
                                  feature_count, width));
    check_sparse_indices(row.value);
    for (std::size_t attribute_index = 0; attribute_index < kAttributes.size(); ++attribute_index) {
      if (row.value.get_attribute_flags()[attribute_index] &&
          !columns.attribute_names[attribute_index])
        throw DataError(
            fmt::format("it has a {}, which the first rows lack; pass the rows as a list",
                        kAttributeNames[attribute_index]));
    }
  } catch (const DataError& error) {
    throw DataError(fmt::format("the row {}: {}", quote(format_cell(row.key)), error.what()));
  }
}

// The sparse indices of the result are valid until this thread's next call.
Cells get_feature_cells(const Instance& value, char delimiter, std::vector<Cell>& scratch) {
  if (const auto* dense = std::get_if<std::vector<Cell>>(&value.features))
    return {std::span(*dense)};
  if (const auto* preformatted = std::get_if<PreformattedRow>(&value.features)) {
    std::ranges::move(split_cells(preformatted->text, delimiter), std::back_inserter(scratch));
    return {std::span<const Cell>(scratch)};
  }
  thread_local std::vector<std::int32_t> indices;
  indices.clear();
  for (const auto& [index, cell] : std::get<SparseVector>(value.features).entries) {
    indices.push_back(static_cast<std::int32_t>(index));
    scratch.push_back(cell);
  }
  return {std::span<const Cell>(scratch), indices};
}

}  // namespace

RecordColumns::RecordColumns(const Schema& schema, Instance::AttributeFlags present_attributes,
                             bool adds_schema_attributes)
    : key_name(schema.sid.value_or("sid")) {
  const std::array<std::optional<std::string>, 3> schema_names{schema.match_id_name,
                                                               schema.label_name};
  for (std::size_t attribute_index = 0; attribute_index < attribute_names.size();
       ++attribute_index) {
    if (present_attributes[attribute_index] ||
        (schema_names[attribute_index] && adds_schema_attributes))
      attribute_names[attribute_index] =
          schema_names[attribute_index].value_or(kAttributeNames[attribute_index]);
  }
}

RecordColumns RecordColumns::from_rows(Schema& schema, std::span<const Record> rows,
                                       char delimiter) {
  Instance::AttributeFlags present_attributes{};
  // If all rows are preformatted, the attribute names in `schema` add no columns.
  bool adds_schema_attributes = rows.empty();
  for (const Record& row : rows) {
    std::ranges::transform(present_attributes, row.value.get_attribute_flags(),
                           present_attributes.begin(), std::logical_or());
    adds_schema_attributes |= !std::holds_alternative<PreformattedRow>(row.value.features);
  }
  if (!schema.width) schema.width = rows.empty() ? 0 : count_features(rows[0].value, delimiter);
  return {schema, present_attributes, adds_schema_attributes};
}

std::vector<std::string> RecordColumns::get_header(const Schema& schema) const {
  std::vector names{key_name};
  for (const auto& name : attribute_names) {
    if (name) names.push_back(*name);
  }
  for (std::size_t feature_index = 0; feature_index < schema.width.value_or(0); ++feature_index)
    names.push_back(schema.get_feature_name(feature_index));
  return names;
}

TableView RecordColumns::make_table_view(const Schema& schema, std::size_t row_count,
                                         ReadCells read_key,
                                         const std::array<ReadCells, 3>& read_attributes,
                                         ReadCells read_features) const {
  TableView view{.row_count = row_count};
  view.groups.push_back({.names = {key_name}, .read = std::move(read_key), .group_name = "key"});
  for (std::size_t attribute_index = 0; attribute_index < attribute_names.size();
       ++attribute_index) {
    if (const auto& name = attribute_names[attribute_index])
      view.groups.push_back({{*name}, read_attributes[attribute_index]});
  }
  view.groups.push_back({.names = schema.header,
                         .read = std::move(read_features),
                         .width = schema.width.value(),
                         .group_name = "features",
                         .has_features = true});
  return view;
}

std::vector<Cell> get_row_cells(const Record& row, const RecordColumns& columns, std::size_t width,
                                char delimiter) {
  check_record(row, columns, width, delimiter);
  std::vector cells{row.key};
  for (std::size_t attribute_index = 0; attribute_index < kAttributes.size(); ++attribute_index) {
    if (columns.attribute_names[attribute_index])
      cells.push_back(row.value.*kAttributes[attribute_index]);
  }
  std::vector<Cell> scratch;
  std::ranges::move(to_dense_cells(get_feature_cells(row.value, delimiter, scratch), width),
                    std::back_inserter(cells));
  return cells;
}

std::string flatten_instance(const Instance& value, char delimiter) {
  const auto* preformatted = std::get_if<PreformattedRow>(&value.features);
  if (preformatted != nullptr && value.get_attribute_flags() == Instance::AttributeFlags())
    return preformatted->text;
  const std::size_t width = count_features(value, delimiter);
  check_sparse_indices(value);
  CellWriter out(delimiter, /*escapes_formulas=*/false);
  for (const auto attribute : kAttributes) {
    if (!std::holds_alternative<std::monostate>(value.*attribute)) out.write(value.*attribute);
  }
  std::vector<Cell> scratch;
  out.write(get_feature_cells(value, delimiter, scratch), width);
  // Remove the delimiter that CellWriter appends to the last cell.
  return std::string(out.text.view().substr(0, out.text.size() - 1));
}

std::string format_cell(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* json = std::get_if<JsonCell>(&cell)) return json->text;
  return flatten_instance({std::vector{cell}});
}

TableView to_table_view(std::span<const Record> rows, const Schema& schema,
                        const RecordColumns& columns, char delimiter) {
  for (const Record& row : rows) check_record(row, columns, schema.width.value(), delimiter);
  const auto make_attribute_reader =
      [rows](std::size_t attribute_index) -> RecordColumns::ReadCells {
    return [=](std::size_t row_index, std::vector<Cell>&) {
      return Cells{std::span(&(rows[row_index].value.*kAttributes[attribute_index]), 1)};
    };
  };
  return columns.make_table_view(
      schema, rows.size(),
      [rows](std::size_t row_index, std::vector<Cell>&) {
        return Cells{std::span(&rows[row_index].key, 1)};
      },
      {make_attribute_reader(0), make_attribute_reader(1), make_attribute_reader(2)},
      [=](std::size_t row_index, std::vector<Cell>& scratch) {
        return get_feature_cells(rows[row_index].value, delimiter, scratch);
      });
}

}  // namespace tokenmill::tabular
