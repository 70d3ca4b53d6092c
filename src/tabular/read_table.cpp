#include "tokenmill/pipeline/read_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/parallel.h"
#include "dataset/dataset_table_view.h"
#include "execution/fit.h"
#include "execution/row_stream.h"
#include "json/options.h"
#include "recipe/options.h"
#include "tabular/field/features_field.h"
#include "tabular/field/features_field_options.h"
#include "tabular/field/mixed_cells.h"
#include "tabular/table_field_types.h"
#include "text/numbers.h"
#include "tokenmill/fields/value/value_field.h"
#include "tokenmill/tabular/instance.h"

namespace tokenmill::tabular {
namespace {

using Format = ReadTableOptions::Format;
constexpr std::size_t kKeyFieldIndex = 0;

ValueType to_value_type(DataType type) {
  switch (type) {
    case DataType::kFloat64:
    case DataType::kFloat:
      return ValueType::kFloat64;
    case DataType::kFloat32:
      return ValueType::kFloat32;
    case DataType::kInt64:
    case DataType::kInt:
    case DataType::kLong:
      return ValueType::kInt64;
    case DataType::kStr:
      return ValueType::kString;
  }
  std::unreachable();
}

InputFormat to_input_format(Format format) {
  switch (format) {
    case Format::kDense:
      return InputFormat::kCsv;
    case Format::kSparse:
      return InputFormat::kSvmlight;
    case Format::kTag:
      return InputFormat::kTag;
  }
  std::unreachable();
}

ValueFieldOptions make_label_field(const ReadTableOptions& options) {
  const auto fitted_label_name =
      options.fitted_schema ? options.fitted_schema->label_name : std::nullopt;
  return {.name = "label",
          .column = options.input_format == Format::kDense
                        ? options.label_name.value_or(fitted_label_name.value_or("y"))
                        : "label",
          .dtype = to_value_type(options.label_type),
          .optional = true};
}

TableColumnOptions make_match_id_field(const ReadTableOptions& options) {
  TableColumnOptions field{{.name = "match_id", .dtype = ValueType::kString}};
  if (options.input_format != Format::kDense) {
    if (options.read.items.id_range > 1)
      field.column = fmt::format("match_id{}", options.match_id_index);
  } else if (options.match_id_name || !options.id_list.empty()) {
    if (!options.match_id_name && options.id_list.size() > 1)
      throw UsageError("id_list has several columns; select one with `match_id_name`");
    field.column = options.match_id_name ? *options.match_id_name : options.id_list[0];
  } else if (options.fitted_schema && options.fitted_schema->match_id_name) {
    field.column = options.fitted_schema->match_id_name;
  } else {
    field.position = 1;  // The column after the key.
  }
  return field;
}

// Returns true if the feature count is computed from the rows after they are in memory, which saves
// a pass over the file.
bool infers_width_after_reading(const ReadTableOptions& options) {
  const FeaturesFieldOptions& features = options.features;
  return options.input_format == Format::kSparse && !features.width && !features.schema &&
         !options.fitted_schema && features.missing.values.size() <= 1 &&
         features.outliers.values.size() <= 1;
}

// The fields are, in order: the key ("sid", for sample id), the match id if present, the label if
// present, and the features. A match id identifies the row across tables, for joins.
Recipe make_table_recipe(const std::string& path, const ReadTableOptions& options) {
  const bool is_dense = options.input_format == Format::kDense;
  if ((options.label_name && !options.read.items.with_label) ||
      (options.match_id_name && !options.read.items.with_match_id))
    throw UsageError("label_name needs with_label, and match_id_name needs with_match_id");
  if (options.match_id_index >= options.read.items.id_range)
    throw UsageError(fmt::format("match_id_index must be less than id_range ({}), got {}",
                                 options.read.items.id_range, options.match_id_index));
  Recipe recipe{.sources = {{.paths = {path}, .read = options.read}},
                .field_types = &get_table_field_types()};
  recipe.sources[0].read.format = to_input_format(options.input_format);
  recipe.fields.emplace_back(
      TableColumnOptions{{.name = "key",
                          .column = "sid",
                          .dtype = ValueType::kString,
                          .optional = options.input_format == Format::kSparse},
                         is_dense ? std::optional(0) : std::nullopt});
  TableFeaturesOptions features{
      options.features, {.fitted_schema = options.fitted_schema, .allows_mixed_types = true}};
  features.exclude.append_range(options.id_list);
  if (options.read.items.with_match_id) {
    const TableColumnOptions field = make_match_id_field(options);
    std::erase(features.exclude, field.column);
    recipe.fields.emplace_back(field);
  }
  // Standard svmlight always has a label.
  if (options.read.items.with_label || options.input_format == Format::kSparse)
    recipe.fields.emplace_back(TableColumnOptions{make_label_field(options)});
  if (!is_dense) features.output_format = FeaturesFieldOptions::OutputFormat::kSparse;
  if (infers_width_after_reading(options)) features.width = kMaxFeatureCount;
  recipe.fields.emplace_back(std::move(features));
  return recipe;
}

// The rows of one array, concatenated over all blocks.
struct ConcatenatedArray {
  ConcatenatedArray() { row_offsets.push_back(0); }
  void append(const ArrayBatch& rows) {
    bytes.append(rows.bytes);
    for (const std::uint64_t length : rows.lengths)
      row_offsets.push_back(row_offsets[row_offsets.size() - 1] +
                            static_cast<std::int64_t>(length));
  }
  [[nodiscard]] Values get_values(const ArraySpec& spec) const {
    if (spec.logical_type == LogicalType::kText) return TextColumn{row_offsets, bytes.data()};
    return to_values({bytes.data(), bytes.size() / get_element_size(spec.dtype), spec.dtype},
                     spec.logical_type);
  }

  Buffer<char> bytes;
  Buffer<std::int64_t> row_offsets;
};
using ConcatenatedArrays = std::span<const ConcatenatedArray>;

// Moves `cells` into `table.owners`, and returns a view of them.
Values store_cells(std::vector<Cell> cells, RecordTable& table) {
  const auto stored_cells = std::make_shared<const std::vector<Cell>>(std::move(cells));
  table.owners.push_back(stored_cells);
  return std::span(*stored_cells);
}

// `null_mask` has one byte per row, which is 1 if the value is null. It may be empty.
Values apply_null_mask(const Values& values, std::string_view null_mask, RecordTable& table) {
  if (!null_mask.contains('\1')) return values;
  std::vector<Cell> cells = to_dense_cells({values}, null_mask.size());
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (null_mask[row] != 0) cells[row] = {};
  }
  return store_cells(std::move(cells), table);
}

void set_table_features(const FeaturesField& field, ConcatenatedArrays arrays, RecordTable& table) {
  const ArraySpec spec = field.get_array_specs().back();
  table.schema = field.get_schema();
  if (spec.dtype == Dtype::kUint8) {  // The encoding of mixed_cells.h.
    std::vector<Cell> cells;
    mixed_cells::read(arrays[0].bytes.view(), cells);
    table.features = store_cells(std::move(cells), table);
    return;
  }
  table.features = arrays.back().get_values(spec);
  if (!field.is_sparse()) return;
  table.row_offsets = arrays[0].row_offsets;
  table.indices =
      std::get<std::span<const std::int32_t>>(arrays[0].get_values(field.get_array_specs()[0]));
}

// Throws DataError if a row that equals the header could also be valid data. `read_table` does not
// report dropped rows, so such a row is skipped only if it cannot be data.
void check_no_ambiguous_header(const EncodedRows& rows, const FeaturesField& features,
                               const ReadTableOptions& options) {
  if (rows.repeated_header_lines.empty() ||
      !features.can_parse_names_as_values({.layout = rows.layout}))
    return;
  const ValueFieldOptions label = make_label_field(options);
  if (options.read.items.with_label && label.dtype != ValueType::kString &&
      !parse_number<double>(label.column.value()))
    return;
  throw DataError(fmt::format(
      "{}:{}: this row may be data, or the header again where files were joined; remove it, or if "
      "it is data rename the key's column in the header",
      get_display_name(rows.slice->file->path),
      rows.start.line_count + rows.repeated_header_lines[0] + 1));
}

RecordTable read_records(const std::string& path, ReadTableOptions options,
                         const RunOptions& run_options) {
  if (const auto schema_path = std::exchange(options.features.schema, std::nullopt))
    options.fitted_schema = Schema::load(*schema_path);
  const Recipe recipe = make_table_recipe(path, options);
  Job job(recipe, run_options);
  fit_fields(job);
  const auto concatenated =
      std::make_shared<std::vector<ConcatenatedArray>>(job.get_array_specs().size());
  RecordTable table{.owners = {concatenated}};
  const auto& features = dynamic_cast<const FeaturesField&>(*job.fields.back());
  std::shared_ptr<const RowLayout> layout;
  encode_rows(job, job.get_whole_file_slices(), resolve_thread_count(run_options.threads),
              [&](const EncodedRows& rows) {
                if (!layout) layout = rows.layout;
                check_no_ambiguous_header(rows, features, options);
                auto array = concatenated->begin();
                for (const FieldBatch& field : rows.splits[0].fields) {
                  for (const ArrayBatch& batch : field.arrays) (array++)->append(batch);
                }
                table.row_count += rows.splits[0].origins.size();
              });
  if (!layout) throw DataError(path + ": the file is empty, and a dense table has a header");

  set_table_features(
      features, ConcatenatedArrays(*concatenated).last(features.get_array_specs().size()), table);
  if (infers_width_after_reading(options))
    table.schema.width = table.indices.empty() ? 0 : std::ranges::max(table.indices) + 1;
  table.is_logically_dense =
      options.input_format != Format::kDense &&
      options.features.output_format != FeaturesFieldOptions::OutputFormat::kSparse;
  if (const auto& key = table.schema.sid; key && std::ranges::count(layout->item_names, *key) > 0)
    throw DataError(
        fmt::format("{}: the key, {}, is not the first column; move it", path, quote(*key)));
  table.schema.sid = layout->header_names[kKeyFieldIndex].value_or("sid");
  table.schema.label_name = table.schema.match_id_name = std::nullopt;
  ConcatenatedArrays arrays(*concatenated);
  for (std::size_t field_index = 0; field_index + 1 < job.fields.size(); ++field_index) {
    const Field& field = *job.fields[field_index];
    const ConcatenatedArrays field_arrays =
        std::exchange(arrays, arrays.subspan(field.get_array_specs().size()))
            .first(field.get_array_specs().size());
    const auto& column_name = layout->header_names[field_index];
    if (column_name != field.get_columns()[0].name && field.get_name() == "label" &&
        options.read.items.with_label)
      throw DataError(fmt::format("{}: no column {} for the label; name it with `label_name`", path,
                                  quote(field.get_columns()[0].name)));
    if (!column_name) continue;
    const Values values =
        apply_null_mask(field_arrays[0].get_values(field.get_array_specs()[0]),
                        field_arrays.size() > 1 ? field_arrays[1].bytes.view() : "", table);
    if (field_index == kKeyFieldIndex) {
      table.keys = values;
    } else if (field.get_name() == "label") {
      table.labels = values;
      table.schema.label_name = column_name;
    } else {
      table.match_ids = values;
      table.schema.match_id_name =
          options.input_format == Format::kDense ? column_name : "match_id";
    }
  }
  return table;
}

}  // namespace

ReadTableOptions ReadTableOptions::from_json(Json json) {
  ReadTableOptions options;
  read_keywords(json, [&](OptionReader& read) {
    read.read_declared(options.read);
    read.read_declared(options.features);
    std::size_t format_index = 0;
    read("input_format", format_index, EnumNames<4>{"dense", "sparse", "svmlight", "tag"});
    options.input_format =
        std::array{Format::kDense, Format::kSparse, Format::kSparse, Format::kTag}[format_index];
    // The option name in FATE, the federated learning framework.
    read("delimitor", options.read.delimiter);
    read("fitted", options.fitted_schema);
    read("label_name", options.label_name);
    read("label_type", options.label_type, kDataTypes);
    read("match_id_name", options.match_id_name);
    read("id_list", options.id_list);
    read("match_id_index", options.match_id_index);
  });
  return options;
}

}  // namespace tokenmill::tabular

namespace tokenmill {

tabular::RecordTable read_table(const std::string& path,
                                const tabular::ReadTableOptions& requested_options,
                                const RunOptions& run_options) {
  return tabular::read_records(path, requested_options, run_options);
}

}  // namespace tokenmill
