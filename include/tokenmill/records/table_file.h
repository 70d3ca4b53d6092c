#pragma once

#include "tokenmill/storage/storage.h"
#include "tokenmill/tabular/instance.h"
#include "tokenmill/tabular/table.h"

namespace tokenmill {

/// Writes a table in one pass. The file appears atomically in `commit`.
class TableFile {
 public:
  /// Throws UsageError if a non-empty file exists at `path`, unless `overwrite` is set.
  TableFile(const std::string& path, TableWriteOptions options, bool overwrite = false);

  /// Appends the rows of `view`, which must have the same columns in every call.
  void append(const TableView& view);
  /// Appends `rows`. The first call's `rows` and `schema` fix the columns. Throws DataError for a
  /// later row that has a column that the first call did not.
  void append(std::span<const tabular::Record> rows, const tabular::Schema& schema);
  TableWriteResult commit();
  [[nodiscard]] char get_delimiter() const { return options_.get_delimiter(); }

 private:
  TableWriteOptions options_;
  std::unique_ptr<OutputFile> file_;
  tabular::Schema schema_;
  std::optional<tabular::RecordColumns> columns_;
  TableWriteResult result_;
};

}  // namespace tokenmill

namespace tokenmill::tabular {

TableWriteResult write_table(std::span<const Record> rows, const std::string& path,
                             const Schema& schema = {}, const TableWriteOptions& options = {},
                             bool overwrite = false);
TableWriteResult write_table(const RecordTable& table, const std::string& path,
                             const TableWriteOptions& options = {}, bool overwrite = false);

}  // namespace tokenmill::tabular
