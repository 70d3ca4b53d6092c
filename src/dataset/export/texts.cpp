#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "base/parallel.h"
#include "dataset/dataset_table_view.h"
#include "dataset/export/exporters.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill::exporters {
namespace {

// Writes every row to `path`, or to standard output if `path` is nullopt.
void write_rows(ExportJob& job, const std::optional<std::string>& path, const TextOutput& output) {
  const ExportOptions& options = job.options;
  const std::unique_ptr<OutputFile> file = path ? job.storage.create(*path) : nullptr;
  struct Task {
    IndexRange row_range;
    std::string text;
  };
  const std::size_t thread_count = resolve_thread_count(options.thread_count);
  std::vector<Task> tasks(get_ordered_slot_count(thread_count));
  std::size_t next_row = 0;
  const auto produce = [&](std::size_t slot) {
    const std::size_t begin =
        std::exchange(next_row, job.dataset.find_chunk_end(next_row, kChunkBytes));
    tasks[slot].row_range = {begin, next_row};
    return begin < next_row;
  };
  const auto work = [&](std::size_t slot, std::size_t) {
    auto& [row_range, text] = tasks[slot];
    text.clear();
    for (std::size_t row_index = row_range.begin; row_index < row_range.end; ++row_index) {
      output.append_row(row_index, text);
      text.append(options.separator);
    }
  };
  const auto consume = [&](std::size_t slot) {
    file ? file->append(tasks[slot].text) : options.standard_output(tasks[slot].text);
  };
  run_ordered(thread_count, {produce, work, consume});
  if (file) file->commit();
}

}  // namespace

void export_table(ExportJob& job, TableFormat format) {
  const ExportOptions& options = job.options;
  TableView table_view =
      make_table_view(job.dataset, options.field ? std::span(&job.get_field(), 1)
                                                 : std::span(job.dataset.get_fields()));
  for (const auto& [name, values, width] : options.extra_columns)
    table_view.add_columns(name, values, width);
  TableWriteOptions table_options = options.table;
  table_options.format = format;
  table_options.thread_count = options.thread_count;
  if (options.path == "-" && options.standard_output) {
    job.escaped_cell_count =
        write_table_view(table_view, table_options, options.standard_output).escaped_cell_count;
    return;
  }
  job.register_outputs({options.path});
  const auto file = job.storage.create(options.path);
  job.escaped_cell_count =
      write_table_view(table_view, table_options, std::bind_front(&OutputFile::append, file.get()))
          .escaped_cell_count;
  file->commit();
}

void export_text(ExportJob& job) {
  const auto outputs = job.dataset.open_reader(job.get_field())->create_text_outputs();
  const std::string& path = job.options.path;
  if (outputs.empty()) job.throw_non_text_field_error();
  if (path == "-" && outputs.size() == 1 && job.options.standard_output)
    return write_rows(job, std::nullopt, outputs[0]);
  if (path == "-" && outputs.size() > 1)
    throw UsageError(
        fmt::format("the {} need separate files; specify an output path, or set `format=jsonl`",
                    fmt::join(outputs | std::views::transform(&TextOutput::name), " and ")));
  for (const TextOutput& output : outputs) job.register_outputs({path + output.extension});
  for (const TextOutput& output : outputs) write_rows(job, path + output.extension, output);
}

}  // namespace tokenmill::exporters
