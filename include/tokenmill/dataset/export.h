#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/base/warning.h"
#include "tokenmill/dataset/dataset.h"
#include "tokenmill/records/table_view.h"

namespace tokenmill {

enum class ExportFormat : std::uint8_t {
  kCsv,
  kTsv,
  kSvmlight,
  kJsonl,
  kText,
  kNpy,
  kMegatron,
  kLlmc,
  kNanogpt,
  kDatatrove
};

/// Returns the name of each format, as the command line spells it.
std::vector<std::string_view> list_export_format_names();
/// Returns the format with `name`. Throws UsageError if there is none.
ExportFormat parse_export_format(std::string_view name);

struct ExportOptions {
  ExportFormat format = ExportFormat::kJsonl;
  /// The output file, or the path from which a multi-file format derives its file names.
  std::string path;
  /// The field to export. The default is all fields for a table format, and otherwise the only
  /// field that is not an annotation (see `FieldReader::is_annotation`).
  std::optional<std::string> field;
  /// The text written after each document in the text format.
  std::string separator = "\n";
  /// The maximum token count of each llm.c file. The default matches llm.c's own scripts.
  std::uint64_t tokens_per_file = 100'000'000;
  /// Allows replacing existing files, but never files that belong to a dataset.
  bool overwrite = false;
  /// 0 selects one thread per core.
  std::size_t thread_count = 0;
  /// Receives the output of a table or text format if `path` is "-".
  std::function<void(std::string_view)> standard_output;

  /// Options for the table formats. `table.format` and `table.thread_count` are ignored in favor of
  /// `format` and `thread_count` above.
  TableWriteOptions table;
  /// A column to append after the dataset's columns, such as predictions.
  struct ExtraColumn {
    std::string name;
    Values values;
    /// If set, `values` is a row-major matrix with `width` columns.
    std::optional<std::size_t> width;
  };
  std::vector<ExtraColumn> extra_columns;
  WarningHandler warn = print_warning;
};

struct ExportResult {
  std::vector<std::string> files;
  /// The number of text cells that were escaped so that spreadsheets do not run them as formulas.
  std::uint64_t escaped_cell_count = 0;
};

/// Writes `dataset` in another tool's format. Each file appears only once it is complete.
ExportResult export_dataset(const Dataset& dataset, const ExportOptions& options);

/// Warns that an export omits the validation split, if `dataset` has one.
void warn_about_omitted_validation(const Dataset& dataset, const WarningHandler& warn);

/// Removes the partial files that an interrupted write left for `path`. Throws UsageError if `path`
/// is not a file name, is a file of a dataset, or exists while `overwrite` is false.
void prepare_export_target(const Dataset& dataset, const std::string& path, bool overwrite);

}  // namespace tokenmill
