#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "data/table_convert.h"
#include "support/keywords.h"
#include "tokenmill/base/error.h"
#include "tokenmill/records/table_file.h"

namespace tokenmill::bindings {
namespace {

using tabular::flatten_instance;
using tabular::get_row_cells;
using tabular::Instance;
using tabular::Record;
using tabular::RecordColumns;
using tabular::RecordTable;
using tabular::Schema;

Schema parse_schema(std::string_view json, char delimiter) {
  return Schema::from_json(JsonDocument(json, "the schema").get_root(), delimiter);
}

std::vector<Record> to_records(nb::handle rows) {
  std::vector<Record> records;
  for (const nb::handle row : rows) {
    if (!(nb::isinstance<nb::tuple>(row) || nb::isinstance<nb::list>(row)) || nb::len(row) != 2)
      throw_type_error("a pair of a key and a value", row);
    Cell key = to_cell(row[0]);
    try {
      records.push_back({key, to_instance(row[1])});
    } catch (const DataError& error) {
      throw DataError("the row " + quote(tabular::format_cell(key)) + ": " + error.what());
    }
  }
  return records;
}

// `table_dict` has the form that `read_table` returns.
RecordTable to_record_table(nb::handle table_dict, ColumnConverter& converter) {
  const auto get_column = [&](const char* key) {
    return table_dict[key].is_none() ? std::nullopt
                                     : std::optional(converter.to_values(table_dict[key]));
  };
  RecordTable table{.schema = parse_schema(nb::cast<std::string_view>(table_dict["schema"]), ','),
                    .row_count = nb::cast<std::size_t>(table_dict["rows"]),
                    .keys = get_column("keys"),
                    .match_ids = get_column("match_ids"),
                    .labels = get_column("labels"),
                    .weights = get_column("weights"),
                    .features = get_column("values").value(),
                    .is_logically_dense = nb::cast<bool>(table_dict["shows_dense"])};
  if (const auto row_starts = get_column("indptr")) {
    table.row_offsets = std::get<std::span<const std::int64_t>>(*row_starts);
    table.indices = std::get<std::span<const std::int32_t>>(get_column("indices").value());
  }
  return table;
}

void construct_table_file(TableFile* self, const std::filesystem::path& path,
                          std::string_view keywords) {
  TableWriteOptions options;
  std::string format;
  bool overwrite = false;
  parse_keywords(keywords, "write_table", [&](OptionReader& read) {
    options = read_table_write_options(read);
    read("format", format);
    read("overwrite", overwrite);
    read("threads", options.thread_count);
  });
  options.format = static_cast<TableFormat>(find_choice_index("format", format, kTableFormatNames));
  new (self) TableFile(path, std::move(options), overwrite);
}

void append_table(TableFile& file, nb::handle table_dict, nb::handle extra_columns) {
  ColumnConverter converter;
  TableView table_view = to_record_table(table_dict, converter).make_table_view();
  for (const auto& [name, values, width] : converter.to_extra_columns(extra_columns))
    table_view.add_columns(name, values, width);
  without_gil([&] { file.append(table_view); });
}

// Converts a NumPy string array to UTF-8 bytes and offsets. NumPy stores each string as a row of
// code points, padded with zeros.
nb::tuple to_utf8_column(
    const nb::ndarray<const std::uint32_t, nb::ndim<2>, nb::c_contig>& strings) {
  Buffer<char> bytes;
  Buffer<char> converted;
  Buffer<std::int64_t> offsets;
  offsets.push_back(0);
  for (std::size_t row_index = 0; row_index < strings.shape(0); ++row_index) {
    const std::uint32_t* code_points = strings.data() + (row_index * strings.shape(1));
    std::size_t code_point_count = strings.shape(1);
    while (code_point_count > 0 && code_points[code_point_count - 1] == 0) --code_point_count;
    bytes.append(
        TextView(code_points, code_point_count, TextView::Form::kUtf32).to_utf8(converted));
    offsets.push_back(static_cast<std::int64_t>(bytes.size()));
  }
  return nb::make_tuple(to_numpy<std::uint8_t>(std::move(bytes)),
                        to_numpy<std::int64_t>(std::move(offsets)));
}

// The inverse of `to_utf8_column`. Returns the code points of all rows, and the row width.
nb::tuple to_code_point_rows(nb::handle column) {
  ColumnConverter converter;
  const auto texts = std::get<TextColumn>(converter.to_values(column));
  std::size_t width = 1;
  for (std::size_t row_index = 0; row_index < texts.size(); ++row_index)
    width = std::max(width, Utf8Metrics::from_text(texts[row_index]).value().char_count);
  Buffer<std::uint32_t> code_points;
  code_points.resize(texts.size() * width);
  std::ranges::fill(code_points, 0);
  // With the maximum code point 0x10FFFF, `decode` writes four bytes for each character.
  for (std::size_t row_index = 0; row_index < texts.size(); ++row_index)
    Utf8Metrics{Utf8Metrics::from_text(texts[row_index]).value().char_count, 0x10FFFF}.decode(
        texts[row_index], &code_points[row_index * width]);
  return nb::make_tuple(to_numpy<std::uint32_t>(std::move(code_points)), width);
}

}  // namespace

nb::dict to_table_dict(RecordTable record_table) {
  const auto [table, owner] = to_capsule(std::move(record_table));
  nb::dict table_dict;
  const auto add_column = [&](const char* key, const std::optional<Values>& values) {
    table_dict[key] = values ? to_python(*values, owner) : nb::none();
  };
  table_dict["schema"] = to_json(table->schema);
  table_dict["rows"] = table->row_count;
  table_dict["shows_dense"] = table->is_logically_dense;
  add_column("keys", table->keys);
  add_column("match_ids", table->match_ids);
  add_column("labels", table->labels);
  add_column("weights", table->weights);
  add_column("values", table->features);
  add_column("indptr", table->row_offsets);
  add_column("indices", table->row_offsets ? std::optional(table->indices) : std::nullopt);
  return table_dict;
}

void init_tables(nb::module_& module) {
  nb::class_<TableFile>(module, "TableFile")
      .def("__init__", construct_table_file)
      .def("append_table", append_table)
      .def("append_rows",
           [](TableFile& self, nb::handle rows, std::string_view schema) {
             const std::vector<Record> records = to_records(rows);
             without_gil([&] { self.append(records, parse_schema(schema, self.get_delimiter())); });
           })
      .def(
          "commit",
          [](TableFile& self) {
            const auto [row_count, escaped_cell_count] = self.commit();
            return std::pair(row_count, escaped_cell_count);
          },
          ReleaseGil());
  module.def("format_header_and_first_row", [](nb::handle rows, std::string_view json,
                                               std::string_view delimiter) {
    const char separator = parse_delimiter(delimiter);
    Schema schema = parse_schema(json, separator);
    const std::vector<Record> records = to_records(rows);
    const auto columns = RecordColumns::from_rows(schema, records, separator);
    const std::vector<Cell> first_row =
        records.empty() ? std::vector<Cell>()
                        : get_row_cells(records[0], columns, schema.width.value(), separator);
    return nb::make_tuple(columns.get_header(schema), to_list(first_row, [](const Cell& cell) {
                            return to_str(tabular::format_cell(cell));
                          }));
  });
  module.def(
      "flatten_instance",
      [](nb::handle value, std::string_view delimiter) {
        const Instance instance = to_instance(value);
        const auto [has_inst_id, has_label, has_weight] = instance.get_attribute_flags();
        return nb::make_tuple(flatten_instance(instance, parse_delimiter(delimiter)),
                              nb::make_tuple(has_inst_id, has_label, has_weight));
      },
      "value"_a.none(), "delimiter"_a);
  module.def(
      "resolve_schema",
      [](std::string_view json, std::string_view delimiter) {
        return to_json(parse_schema(json, parse_delimiter(delimiter)));
      },
      "json"_a, "delimiter"_a = ",");
  module.def("to_utf8_column", to_utf8_column);
  module.def("to_code_point_rows", to_code_point_rows);
}

}  // namespace tokenmill::bindings
