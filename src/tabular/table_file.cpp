#include "tokenmill/records/table_file.h"

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill {

TableFile::TableFile(const std::string& path, TableWriteOptions options, bool overwrite)
    : options_(std::move(options)) {
  const auto status = get_default_storage().get_status(path);
  if (status && status->kind != FileStatus::Kind::kFile)
    throw UsageError(path + ": this is not a file; use the path of a regular file");
  if (status && status->size > 0 && !overwrite)
    throw UsageError(path + ": the file exists; choose another path, or set `overwrite`");
  file_ = get_default_storage().create(path);
}

void TableFile::append(const TableView& view) {
  const TableWriteResult appended =
      write_table_view(view, options_, std::bind_front(&OutputFile::append, file_.get()));
  result_.row_count += appended.row_count;
  result_.escaped_cell_count += appended.escaped_cell_count;
  options_.header = false;
  if (options_.limit) *options_.limit -= appended.row_count;
}

void TableFile::append(std::span<const tabular::Record> rows, const tabular::Schema& schema) {
  if (!columns_) {
    schema_ = schema;
    columns_ = tabular::RecordColumns::from_rows(schema_, rows, options_.get_delimiter());
    constexpr std::size_t kLabelAttributeIndex = 1;
    if (!options_.label) options_.label = columns_->attribute_names[kLabelAttributeIndex];
  }
  append(tabular::to_table_view(
      rows.first(std::min<std::uint64_t>(rows.size(), options_.limit.value_or(UINT64_MAX))),
      schema_, *columns_, options_.get_delimiter()));
}

TableWriteResult TableFile::commit() {
  file_->commit();
  return result_;
}

}  // namespace tokenmill

namespace tokenmill::tabular {

TableWriteResult write_table(std::span<const Record> rows, const std::string& path,
                             const Schema& schema, const TableWriteOptions& options,
                             bool overwrite) {
  TableFile file(path, options, overwrite);
  file.append(rows, schema);
  return file.commit();
}

TableWriteResult write_table(const RecordTable& table, const std::string& path,
                             const TableWriteOptions& options, bool overwrite) {
  TableWriteOptions resolved_options = options;
  if (!resolved_options.label) resolved_options.label = table.schema.label_name;
  TableFile file(path, resolved_options, overwrite);
  file.append(table.make_table_view());
  return file.commit();
}

}  // namespace tokenmill::tabular
