#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/dataset/arrow_column.h"
#include "tokenmill/dataset/dataset.h"
#include "tokenmill/formats/arrow.h"

namespace tokenmill {

/// The approximate stored size of the rows in one record batch.
inline constexpr std::size_t kArrowBatchBytes = std::size_t{32} << 20;

/// An array of any type that another library has exported through Arrow's C data interface.
struct ExternalArrowArray {
  std::shared_ptr<const ArrowSchema> schema;
  std::shared_ptr<const ArrowArray> array;
};

struct ArrowExportOptions {
  /// Columns to append after the dataset's, such as predictions. Each has a row for every row of
  /// the dataset.
  struct ExtraColumnGroup {
    /// The name that selects all columns of the group.
    std::string name;
    std::vector<std::pair<std::string, ExternalArrowArray>> columns;
  };

  /// The field to export. The default is every field.
  std::optional<std::string> field;
  /// The columns, fields and extra groups to export, in this order. The default is all.
  std::optional<std::vector<std::string>> columns;
  /// The maximum row count.
  std::optional<std::uint64_t> limit;
  std::vector<ExtraColumnGroup> extra_groups;
};

/// The record batches of an ArrowExport. Each is a struct column, and all have the same type.
class RecordBatchSource {
 public:
  virtual ~RecordBatchSource() = default;
  /// Returns at least 1.
  [[nodiscard]] virtual std::size_t get_batch_count() const = 0;
  [[nodiscard]] virtual ArrowColumn read_batch(std::size_t batch_index) const = 0;
  /// Returns a batch with no rows, from which the schema is derived.
  [[nodiscard]] virtual ArrowColumn create_empty_batch() const = 0;
};

/// Exports record batches as an Arrow C stream. Verifies no checksum. Not thread-safe.
class ArrowExport {
 public:
  /// Exports the columns that each field's reader provides. A JSON field is read once here: the
  /// field gets a typed column if one type represents all its values, and otherwise a string
  /// column. Throws UsageError for an unknown field or column, a repeated column name, or an extra
  /// column whose row count differs from the dataset's.
  explicit ArrowExport(const Dataset& dataset, ArrowExportOptions options = {});
  explicit ArrowExport(std::unique_ptr<const RecordBatchSource> source);

  /// Initializes `stream`, which may outlive this object. The stream has at least one batch, which
  /// may have no rows.
  void open_stream(ArrowArrayStream& stream) const;
  /// If a callback of a stream has failed, rethrows the original exception. The C interface itself
  /// reports only an error code and a message.
  void rethrow_error() const;

  struct Contents;

 private:
  std::shared_ptr<Contents> contents_;
};

}  // namespace tokenmill
