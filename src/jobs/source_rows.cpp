#include "jobs/source_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "execution/job.h"
#include "recipe/options.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

[[noreturn]] void throw_stored_input_error(const Manifest& manifest, std::size_t input_index,
                                           std::string_view key, std::string_view message) {
  manifest.document.value().get_root()["inputs"].items()[input_index][key].fail(message);
}

InputFile resolve_stored_input(const Dataset& dataset, const Recipe& recipe,
                               std::size_t input_index) {
  const Manifest& manifest = dataset.get_manifest();
  const InputEntry& input = manifest.inputs[input_index];
  const std::string& path = input.path;
  if (!input.size)
    throw DataError(fmt::format("{}: this input cannot be read again", get_display_name(path)));
  const auto status = dataset.get_storage().get_status(path);
  if (!status || status->size != *input.size)
    throw DataError(path + ": this input has moved or changed since the dataset was made");
  const auto source = std::ranges::find(recipe.sources, input.source_name, &SourceOptions::name);
  if (source == recipe.sources.end())
    throw_stored_input_error(manifest, input_index, "source", "the recipe has no such source");
  if (!input.column_files.empty())
    return find_aligned_files(dataset.get_storage(),
                              {input.column_files.begin(), input.column_files.end()}, source->read);
  const auto format = std::ranges::find(kInputFormats, input.format_name);
  if (format == kInputFormats.end())
    throw_stored_input_error(manifest, input_index, "format", "unknown input format");
  ReadOptions options = source->read;
  options.format = static_cast<InputFormat>(format - kInputFormats.begin());
  return find_stored_input(dataset.get_storage(), path, *status, source->paths, options);
}

}  // namespace

std::vector<std::string> read_source_texts(const Dataset& dataset, const std::string& field_name,
                                           const std::vector<std::size_t>& row_indices,
                                           const HostCallbacks& host) {
  const Recipe recipe = Recipe::from_json(dataset.get_manifest().recipe.get_json());
  // Every column is read, so that the rows that fail to parse are the same as when the dataset was
  // prepared.
  const ColumnRequests columns = recipe.collect_columns();
  std::size_t column_index = 0;
  for (const FieldOptions& preceding_field :
       std::span(recipe.fields).first(&dataset.get_field(field_name) - dataset.get_fields().data()))
    column_index += preceding_field.get_columns().size();
  std::vector<std::string> texts;
  Block block;
  RowBatch batch;
  while (texts.size() < row_indices.size()) {
    const Origin first_origin = dataset.origin(row_indices[texts.size()]);
    const InputFile file = resolve_stored_input(dataset, recipe, first_origin.input_index);
    auto start = dataset.get_manifest().shards[first_origin.shard_index].start;
    // A text that was read in fragments had different block boundaries, so it is reread from its
    // start.
    const bool may_have_fragments =
        file.options.format == InputFormat::kText && (file.is_decoded() || !file.has_line_rows());
    if (start.input_index != first_origin.input_index || may_have_fragments) start = {};
    RowReaderFactory reader_factory(dataset.get_storage(), host, columns);
    const auto reader = reader_factory.open({&file, start.byte_offset});
    std::uint64_t batch_first_row = start.offset.row_count;
    batch.reset(columns.size(), {});
    while (texts.size() < row_indices.size()) {
      const Origin origin = dataset.origin(row_indices[texts.size()]);
      if (origin.input_index != first_origin.input_index ||
          (origin.shard_index != first_origin.shard_index && file.has_line_rows() &&
           !file.is_decoded() && file.column.empty()))
        break;
      while (origin.offset.row_count >= batch_first_row + batch.size()) {
        batch_first_row += batch.size();
        if (!reader->next(block))
          throw DataError(file.path + ": this input has changed since the dataset was made");
        block.parser->parse(block, batch);
      }
      texts.emplace_back(
          batch.columns.at(column_index).at(origin.offset.row_count - batch_first_row));
    }
  }
  return texts;
}

}  // namespace tokenmill
