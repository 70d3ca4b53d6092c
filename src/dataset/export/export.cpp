#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "dataset/export/exporters.h"
#include "dataset/file_names.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/checks.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {
namespace exporters {

void ExportJob::register_outputs(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (!schedule_removal_if_exists(files.emplace_back(path)))
      prepare_export_target(dataset, path, options.overwrite);
  }
}

bool ExportJob::schedule_removal_if_exists(const std::string& path) {
  if (!dataset.get_storage().get_status(path)) return false;
  prepare_export_target(dataset, path, options.overwrite);
  storage.schedule_removal(path);
  return true;
}

const StoredField& ExportJob::get_field() const {
  if (options.field) return dataset.get_field(*options.field);
  std::vector<std::string_view> field_names;
  std::vector<std::string_view> non_annotation_names;
  for (const StoredField& field : dataset.get_fields()) {
    field_names.emplace_back(field.name);
    if (!dataset.open_reader(field)->is_annotation()) non_annotation_names.emplace_back(field.name);
  }
  if (non_annotation_names.size() == 1 || field_names.size() == 1)
    return dataset.get_field(non_annotation_names.empty() ? field_names[0]
                                                          : non_annotation_names[0]);
  throw UsageError(fmt::format("this format holds one field; set `field` to one of {}",
                               fmt::join(field_names, ", ")));
}

const StoredField& ExportJob::get_token_field() const {
  const auto layout = dataset.open_reader(get_field())->get_token_layout();
  if (layout && layout->loss_mask_index)
    throw UsageError("this format cannot store a loss mask; use parquet");
  if (!layout) throw_non_text_field_error();
  return get_field();
}

void ExportJob::throw_non_text_field_error() const {
  throw UsageError(
      fmt::format("this format holds a text field, and {} is not one", quote(get_field().name)));
}

namespace {

struct Exporter {
  ExportFormat format;
  std::string_view name;
  // Exactly one of `table_format` and `write` is set.
  std::optional<TableFormat> table_format;
  void (*write)(ExportJob&) = nullptr;
  bool includes_validation = false;
};

constexpr auto kExporters = std::to_array<Exporter>({
    {.format = ExportFormat::kCsv, .name = "csv", .table_format = TableFormat::kCsv},
    {.format = ExportFormat::kTsv, .name = "tsv", .table_format = TableFormat::kTsv},
    {.format = ExportFormat::kSvmlight, .name = "svmlight", .table_format = TableFormat::kSvmlight},
    {.format = ExportFormat::kJsonl, .name = "jsonl", .table_format = TableFormat::kJsonl},
    {.format = ExportFormat::kText, .name = "text", .write = export_text},
    {.format = ExportFormat::kNpy, .name = "npy", .write = export_npy},
    {.format = ExportFormat::kMegatron, .name = "megatron", .write = export_megatron},
    {.format = ExportFormat::kLlmc, .name = "llmc", .write = export_llmc},
    {.format = ExportFormat::kNanogpt,
     .name = "nanogpt",
     .write = export_nanogpt,
     .includes_validation = true},
    {.format = ExportFormat::kDatatrove, .name = "datatrove", .write = export_datatrove},
});

}  // namespace
}  // namespace exporters

std::vector<std::string_view> list_export_format_names() {
  std::vector<std::string_view> names(exporters::kExporters.size());
  std::ranges::transform(exporters::kExporters, names.begin(), &exporters::Exporter::name);
  return names;
}

ExportFormat parse_export_format(std::string_view name) {
  for (const exporters::Exporter& exporter : exporters::kExporters) {
    if (exporter.name == name) return exporter.format;
  }
  throw UsageError(fmt::format("no format {}; use one of {}", quote(name),
                               fmt::join(list_export_format_names(), ", ")));
}

void prepare_export_target(const Dataset& dataset, const std::string& path, bool overwrite) {
  namespace fs = std::filesystem;
  Storage& storage = dataset.get_storage();
  const fs::path name = fs::path(path).filename();
  if (name.empty() || path == "-")
    throw UsageError(quote(path) + ": this format needs the name of a file");
  remove_partial_files(path);
  const auto status = storage.get_status(path);
  if (!status) return;
  if (status->kind != FileStatus::Kind::kFile)
    throw UsageError(path + ": this is not a file; specify a file name");
  if (is_dataset_file(storage, dataset.get_reader_factory(), path))
    throw UsageError(path + ": this file is part of a dataset; choose another output");
  if (!overwrite)
    throw UsageError(path + ": the file exists; choose another output, or set `overwrite`");
}

void warn_about_omitted_validation(const Dataset& dataset, const WarningHandler& warn) {
  if (!dataset.get_manifest().has_validation) return;
  warn(fmt::format("the validation rows are not included; export {} for them",
                   join_path(dataset.get_directory(), kValidationDirectory)));
}

ExportResult export_dataset(const Dataset& dataset, const ExportOptions& options) {
  using namespace exporters;
  const Exporter& exporter = *std::ranges::find(kExporters, options.format, &Exporter::format);
  const TableWriteOptions& table_options = options.table;
  if (!exporter.table_format &&
      (table_options.columns || table_options.limit || table_options.delimiter ||
       table_options.label || !options.extra_columns.empty()))
    throw UsageError(
        "columns, limit, delimiter, label and extra apply only to csv, tsv, svmlight, jsonl and "
        "parquet");
  verify_checksums(dataset, table_options.limit.value_or(dataset.size()), options.thread_count);
  ExportJob job{dataset, options};
  if (exporter.table_format) {
    export_table(job, *exporter.table_format);
  } else {
    exporter.write(job);
  }
  job.storage.publish();
  if (!exporter.includes_validation) {
    warn_about_omitted_validation(dataset, options.warn);
  } else if (!dataset.get_manifest().has_validation) {
    options.warn(
        "no val.bin was written, because the dataset has no validation split; set "
        "validation.fraction in the recipe");
  }
  if (job.escaped_cell_count > 0)
    options.warn(
        fmt::format("{} text cell(s) were prefixed with an apostrophe, so that spreadsheets do not "
                    "evaluate them as "
                    "formulas; set `raw_text` to write them unchanged",
                    job.escaped_cell_count));
  return {std::move(job.files), job.escaped_cell_count};
}

}  // namespace tokenmill
