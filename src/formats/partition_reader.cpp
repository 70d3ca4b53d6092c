#include "formats/partition_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "text/numbers.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

const HivePartition* find_partition(const InputFile& file, const ColumnRequest& column) {
  if (column.position || column.cell_format == ColumnRequest::CellFormat::kItems) return nullptr;
  const auto match = std::ranges::find(file.partitions, column.name, &HivePartition::key);
  return match == file.partitions.end() ? nullptr : &*match;
}

// Returns a timestamp's digits without trailing zeros, so that equal timestamps compare equal
// whatever their separators and precision.
std::string get_timestamp_digits(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](unsigned char c) { return std::isdigit(c) == 0; });
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

// A directory name is text, so a typed cell may represent the same value differently.
bool is_same_value(std::string_view cell, const std::string& value) {
  if (cell == value || cell == to_json(value)) return true;
  const std::string_view text = unquote_number(cell);
  if (const auto number = parse_number<double>(text)) return number == parse_number<double>(value);
  if (const auto boolean = parse_number<bool>(text)) return boolean == parse_number<bool>(value);
  // The offsets are those of "YYYY-MM-DDThh:mm:ss".
  const bool is_timestamp = text.size() > 16 && text[4] == '-' && text[13] == ':';
  return is_timestamp && get_timestamp_digits(text) == get_timestamp_digits(value);
}

class PartitionParser final : public RowParser {
 public:
  PartitionParser(std::shared_ptr<const RowParser> file_parser, const InputFile& file,
                  const ColumnRequests& columns)
      : file_parser_(std::move(file_parser)), file_(file), columns_(columns) {}

  void parse(const Block& block, RowBatch& rows) const override {
    file_parser_->parse(block, rows);
    const auto layout = rows.layout ? std::make_shared<RowLayout>(*rows.layout) : nullptr;
    rows.layout = layout;
    std::vector<bool> is_rejected(rows.size());
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const HivePartition* partition = find_partition(file_, columns_[index]);
      if (partition == nullptr) continue;
      fill_column(index, *partition, rows, is_rejected);
      if (layout && index < layout->header_names.size() && !layout->header_names[index])
        layout->header_names[index] = partition->key;
    }
    if (layout && !file_.options.has_items()) append_items(*layout, rows);
    remove_rows(is_rejected, rows.start_lines);
    for (auto& column : rows.columns) remove_rows(is_rejected, column);
  }

 private:
  template <class T>
  static void remove_rows(const std::vector<bool>& is_rejected, std::vector<T>& values) {
    std::size_t kept_count = 0;
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (!is_rejected[row]) values[kept_count++] = values[row];
    }
    values.resize(kept_count);
  }

  std::string_view make_cell(const HivePartition& partition, ColumnRequest::CellFormat cell_format,
                             StringArena& arena) const {
    if (!partition.value) return {};
    const bool is_text_table =
        file_.options.format == InputFormat::kCsv || file_.options.format == InputFormat::kTsv;
    if (cell_format == ColumnRequest::CellFormat::kText ||
        (cell_format == ColumnRequest::CellFormat::kScalar && is_text_table))
      return *partition.value;
    return arena.store(partition.is_integer ? to_json(parse_number<std::int32_t>(*partition.value))
                                            : to_json(*partition.value));
  }

  void fill_column(std::size_t index, const HivePartition& partition, RowBatch& rows,
                   std::vector<bool>& is_rejected) const {
    const ColumnRequest& column = columns_[index];
    std::string_view partition_cell = make_cell(partition, column.cell_format, rows.arena);
    if (!partition.value && !column.is_optional &&
        column.cell_format != ColumnRequest::CellFormat::kText)
      partition_cell = "null";
    for (std::size_t row = 0; row < rows.size(); ++row) {
      std::string_view& cell = rows.columns[index][row];
      if (is_null(cell)) {
        cell = partition_cell;
      } else if (partition.value && !is_same_value(cell, *partition.value)) {
        is_rejected[row] = true;
        rows.bad_rows.push_back(
            {.line = rows.start_lines[row],
             .cause = fmt::format("the column {} holds {}, but its Hive partition says {}; rename "
                                  "one, or use the partition's directory as the input",
                                  quote(column.name), quote(unquote_number(cell)),
                                  quote(*partition.value)),
             .is_fatal = true});
      }
      if (!is_null(cell) || column.is_optional || is_rejected[row]) continue;
      is_rejected[row] = true;
      rows.bad_rows.push_back({.line = rows.start_lines[row],
                               .cause = describe_not_text("Hive partition", column.name, "null")});
    }
  }

  // Items are the columns that are not requested by name, which a request with CellFormat::kItems
  // receives together in one cell. Appends to them each partition that is neither requested by name
  // nor a column of the file.
  void append_items(RowLayout& layout, RowBatch& rows) const {
    if (!std::ranges::contains(columns_, ColumnRequest::CellFormat::kItems,
                               &ColumnRequest::cell_format))
      return;
    std::vector<std::string_view> added_items;
    for (const HivePartition& partition : file_.partitions) {
      if (std::ranges::contains(columns_, partition.key, &ColumnRequest::name) ||
          std::ranges::contains(layout.header_names, std::optional(partition.key)) ||
          std::ranges::contains(layout.item_names, partition.key))
        continue;
      layout.item_names.push_back(partition.key);
      added_items.push_back(make_cell(partition, ColumnRequest::CellFormat::kScalar, rows.arena));
    }
    std::vector<std::string_view> items;
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      if (columns_[index].cell_format != ColumnRequest::CellFormat::kItems) continue;
      for (std::string_view& cell : rows.columns[index]) {
        items.assign_range(get_items(cell));
        items.append_range(added_items);
        cell = rows.store_items(items);
      }
    }
  }

  std::shared_ptr<const RowParser> file_parser_;
  const InputFile& file_;
  const ColumnRequests& columns_;
};

class PartitionReader final : public RowReader {
 public:
  PartitionReader(std::unique_ptr<RowReader> reader, const InputFile& file,
                  const ColumnRequests& columns)
      : reader_(std::move(reader)), file_(file), columns_(columns) {}

  bool next(Block& block) override {
    if (!reader_->next(block)) return false;
    block.parser = std::make_shared<PartitionParser>(std::move(block.parser), file_, columns_);
    return true;
  }
  [[nodiscard]] std::optional<std::uint64_t> get_line_offset() const override {
    return reader_->get_line_offset();
  }

 private:
  std::unique_ptr<RowReader> reader_;
  const InputFile& file_;
  const ColumnRequests& columns_;
};

}  // namespace

bool reads_partitions(const InputFile& file, const ColumnRequests& columns) {
  return !file.partitions.empty() && std::ranges::any_of(columns, [&](const ColumnRequest& column) {
    return (column.cell_format == ColumnRequest::CellFormat::kItems && !file.options.has_items()) ||
           find_partition(file, column) != nullptr;
  });
}

ColumnRequests get_file_columns(const InputFile& file, ColumnRequests columns) {
  for (ColumnRequest& column : columns)
    column.is_optional |= find_partition(file, column) != nullptr;
  return columns;
}

std::unique_ptr<RowReader> add_partition_columns(std::unique_ptr<RowReader> reader,
                                                 const InputFile& file,
                                                 const ColumnRequests& columns) {
  if (!reads_partitions(file, columns)) return reader;
  return std::make_unique<PartitionReader>(std::move(reader), file, columns);
}

}  // namespace tokenmill
