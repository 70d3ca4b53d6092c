#include <fmt/format.h>

#include "formats/arrow/arrow_value.h"
#include "formats/arrow/pandas_index.h"
#include "formats/row_reader.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

struct ColumnPath {
  // The indices of the nested struct fields that lead from a row to the column's value.
  std::vector<std::int64_t> fields;
  // The rest of the column's name, if `fields` lead to the `arrow.json` extension type.
  std::string json_path;
};
// Nullopt if the table has no such column.
using OptionalColumnPath = std::optional<ColumnPath>;

OptionalColumnPath find_column_path(const ArrowSchema& schema, std::string_view name) {
  if (is_json_extension(schema)) return ColumnPath{.json_path = std::string(name)};
  if (std::string_view(schema.format) != "+s") return std::nullopt;
  OptionalColumnPath nested;
  OptionalColumnPath exact;
  for (std::int64_t index = 0; index < schema.n_children; ++index) {
    const std::string_view field_name = schema.children[index]->name;
    if (field_name == name) {
      if (exact)
        throw DataError(fmt::format("the column {} appears twice; rename one", quote(name)));
      exact = ColumnPath{.fields = {index}};
    } else if (!nested && field_name.size() < name.size() &&
               field_name == name.substr(0, name.find('.'))) {
      nested = find_column_path(*schema.children[index], name.substr(field_name.size() + 1));
      if (nested) nested->fields.insert(nested->fields.begin(), index);
    }
  }
  return exact ? exact : nested;
}

// Maps the requested columns to the fields of an Arrow schema.
struct ArrowLayout {
  ArrowLayout(std::shared_ptr<ArrowSchema> arrow_schema, ColumnRequests requested_columns)
      : schema(std::move(arrow_schema)), columns(std::move(requested_columns)) {
    // A stream of plain values, rather than structs, has no column names. Its values are then the
    // only requested column.
    const bool is_unnamed_column = std::string_view(schema->format) != "+s" && columns.size() == 1;
    for (const ColumnRequest& column : columns) {
      column_paths.push_back(is_unnamed_column ? OptionalColumnPath(std::in_place)
                                               : find_column_path(*schema, column.name));
      if (column_paths.back() || column.is_optional ||
          column.cell_format == ColumnRequest::CellFormat::kItems)
        continue;
      std::vector<std::string_view> names;
      for (const ArrowSchema* child : std::span(schema->children, schema->n_children))
        names.emplace_back(child->name);
      throw DataError(describe_missing_column("column", column, names));
    }
    if (!std::ranges::contains(columns, ColumnRequest::CellFormat::kItems,
                               &ColumnRequest::cell_format))
      return;
    for (std::int64_t index = 0; index < schema->n_children; ++index) {
      if (is_generated_index_name(schema->children[index]->name)) continue;
      if (std::ranges::any_of(column_paths, [&](const OptionalColumnPath& column_path) {
            return column_path && column_path->fields == std::vector{index} &&
                   column_path->json_path.empty();
          }))
        continue;
      item_indices.push_back(index);
      row_layout->item_names.emplace_back(schema->children[index]->name);
    }
  }

  // Returns nullopt if the column is absent, or if the value or an enclosing struct is null.
  [[nodiscard]] std::optional<ArrowValue> get_value(const ArrowArray& batch, std::int64_t row,
                                                    std::size_t column_index) const {
    if (!column_paths[column_index]) return std::nullopt;
    ArrowValue current(*schema, batch, row);
    for (const std::int64_t index : column_paths[column_index]->fields) {
      if (!current.is_null()) current = current.get_member(index);
    }
    if (!column_paths[column_index]->json_path.empty())
      current = current.find_json_member(column_paths[column_index]->json_path);
    return current.is_null() ? std::nullopt : std::optional(current);
  }

  std::shared_ptr<ArrowSchema> schema;
  ColumnRequests columns;
  std::vector<OptionalColumnPath> column_paths;
  // The schema indices of the items. Items are the top-level columns that are not requested by
  // name, which a request with CellFormat::kItems receives together in one cell.
  std::vector<std::int64_t> item_indices;
  std::shared_ptr<RowLayout> row_layout = std::make_shared<RowLayout>();
};

// Converts the rows [`begin`, `end`) of an Arrow batch to cells. A table has no lines, so each row
// counts as one line in `RowBatch::newline_count` and `RowBatch::start_lines`.
class BatchRangeParser final : public RowParser {
 public:
  BatchRangeParser(std::shared_ptr<const ArrowLayout> layout, std::shared_ptr<ArrowArray> batch,
                   std::int64_t begin, std::int64_t end)
      : layout_(std::move(layout)), batch_(std::move(batch)), begin_(begin), end_(end) {}

  void parse(const Block& /*block*/, RowBatch& rows) const override {
    rows.reset(layout_->columns.size(), {});
    rows.layout = layout_->row_layout;
    for (std::int64_t row = begin_; row < end_; ++row, ++rows.newline_count) {
      try {
        for (std::size_t index = 0; index < rows.columns.size(); ++index)
          rows.columns[index].push_back(layout_->columns[index].cell_format ==
                                                ColumnRequest::CellFormat::kItems
                                            ? read_items(row, rows)
                                            : read_cell(row, index, rows.arena));
        rows.start_lines.push_back(rows.newline_count);
      } catch (const DataError& error) {
        rows.reject_row({rows.newline_count, error.what(), serialize_row(row)});
      }
    }
  }

 private:
  std::string_view read_items(std::int64_t row, RowBatch& rows) const {
    std::vector<std::string_view> cells;
    const ArrowValue row_value(*layout_->schema, *batch_, row);
    for (const std::int64_t index : layout_->item_indices) {
      const ArrowValue value = row_value.get_member(index);
      cells.push_back(value.is_null() ? std::string_view() : rows.arena.store(to_json(value)));
    }
    return rows.store_items(cells);
  }

  std::string_view read_cell(std::int64_t row, std::size_t index, StringArena& arena) const {
    const ColumnRequest& column = layout_->columns[index];
    const auto value = layout_->get_value(*batch_, row, index);
    if (!value && column.is_optional) return {};
    const bool needs_text = column.cell_format == ColumnRequest::CellFormat::kText;
    const auto text = value && needs_text ? value->get_text(arena) : std::nullopt;
    if (text && !utf8::find_invalid(*text)) return *text;
    std::string json;
    try {
      using enum ArrowValue::NullFields;
      JsonWriter out;
      if (value) value->write_json(out, column.omits_null_fields ? kOmit : kWrite);
      json = value ? out.take() : "null";
    } catch (const DataError& error) {
      throw DataError(fmt::format("the column {}: {}", quote(column.name), error.what()));
    }
    if (!needs_text) return arena.store(json);
    if (json[0] == '[' || json[0] == '{') json = json[0] == '[' ? "a list" : "an object";
    throw DataError(describe_not_text("column", column.name, json));
  }

  [[nodiscard]] std::string serialize_row(std::int64_t row) const {
    try {
      return to_json(ArrowValue(*layout_->schema, *batch_, row));
    } catch (const DataError&) {
      // The caller is already rejecting this row with an error message, so its text is optional.
      return "";
    }
  }

  std::shared_ptr<const ArrowLayout> layout_;
  std::shared_ptr<ArrowArray> batch_;
  std::int64_t begin_;
  std::int64_t end_;
};

class TableReader final : public RowReader {
 public:
  TableReader(ArrowTableSlice table, const ColumnRequests& columns, std::string name,
              std::uint64_t stored_size)
      : table_(std::move(table)), name_(std::move(name)), stored_size_(stored_size) {
    auto schema = read_schema(*table_.stream, name_);
    try {
      layout_ = std::make_shared<ArrowLayout>(std::move(schema), columns);
    } catch (const DataError& error) {
      throw DataError(fmt::format("{}: {}", name_, error.what()));
    }
  }

  [[nodiscard]] std::optional<std::uint64_t> get_line_offset() const override {
    return table_.row_offset;
  }

  bool next(Block& block) override {
    for (; !batch_ || row_ == batch_->length; row_ = 0) {
      batch_ = read_batch(*table_.stream, name_);
      if (!batch_) return false;
    }
    const std::int64_t begin = row_;
    for (std::size_t size = 0; row_ < batch_->length && size < BlockReader::kBlockSize; ++row_)
      size += estimate_row_size();
    block.bytes.clear();
    block.fragment_flags = {};
    block.skipped_header = {};
    block.parser = std::make_shared<BatchRangeParser>(layout_, batch_, begin, row_);
    block.input_size = table_.row_count == 0 ? 0 : stored_size_ * (row_ - begin) / table_.row_count;
    return true;
  }

 private:
  [[nodiscard]] std::size_t estimate_row_size() const {
    constexpr std::size_t kEstimatedNonStringSize = 256;
    constexpr std::size_t kCellOverhead = 16;
    std::size_t size = kCellOverhead * layout_->item_indices.size();
    for (std::size_t index = 0; index < layout_->columns.size(); ++index) {
      const auto value = layout_->get_value(*batch_, row_, index);
      const auto text = value ? value->get_bytes() : "";
      size += text ? text->size() + kCellOverhead : kEstimatedNonStringSize;
    }
    return size;
  }

  ArrowTableSlice table_;
  std::string name_;
  // The number of file bytes that `table_` covers, which is divided among the blocks for progress
  // reports.
  std::uint64_t stored_size_;
  std::shared_ptr<const ArrowLayout> layout_;
  std::shared_ptr<ArrowArray> batch_;
  // The index in `batch_` of the next row to read.
  std::int64_t row_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> open_table_reader(const HostCallbacks& host, const InputSlice& slice,
                                             const ColumnRequests& columns) {
  const InputFile& file = *slice.file;
  if (!host.open_table)
    throw UsageError(file.path +
                     ": Parquet and Arrow are read by HostCallbacks::open_table, which is not set");
  // A slice's offsets estimate the decoded content, but the host needs file offsets. UINT64_MAX
  // means the end of the file.
  const auto to_stored_offset = [&](std::uint64_t offset) {
    return offset == UINT64_MAX ? offset : offset / file.get_expansion_factor();
  };
  TableRequest request{file.path,
                       file.options.format,
                       {},
                       to_stored_offset(slice.begin),
                       to_stored_offset(slice.end)};
  for (const ColumnRequest& column : columns) request.columns.push_back(column.name);
  return std::make_unique<TableReader>(host.open_table(request), columns,
                                       std::string(get_display_name(file.path)),
                                       slice.get_stored_size());
}

}  // namespace tokenmill
