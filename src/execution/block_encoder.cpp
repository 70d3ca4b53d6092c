#include "execution/block_encoder.h"

#include <algorithm>
#include <cstring>

#include "base/checksum.h"

namespace tokenmill {
namespace {

void remove_rows(ArrayBatch& array, Dtype dtype, const std::vector<bool>& dropped) {
  std::size_t kept_count = 0;
  const char* source = array.bytes.data();
  char* destination = array.bytes.data();
  for (std::size_t row = 0; row < dropped.size(); ++row) {
    const std::size_t size = array.lengths[row] * get_element_size(dtype);
    if (!dropped[row]) {
      if (destination != source) std::memmove(destination, source, size);
      destination += size;
      array.lengths[kept_count++] = array.lengths[row];
    }
    source += size;
  }
  array.bytes.commit_append(destination);
  array.lengths.resize(kept_count);
}

void repeat_rows(ArrayBatch& array, Dtype dtype, std::span<const std::uint32_t> repeat_counts) {
  ArrayBatch repeated;
  std::string_view rest = array.bytes.view();
  for (std::size_t row = 0; row < repeat_counts.size(); ++row) {
    const std::string_view bytes = rest.substr(0, array.lengths[row] * get_element_size(dtype));
    rest.remove_prefix(bytes.size());
    for (std::uint32_t copy = 0; copy < repeat_counts[row]; ++copy) {
      repeated.bytes.append(bytes);
      repeated.lengths.push_back(array.lengths[row]);
    }
  }
  array = std::move(repeated);
}

}  // namespace

BlockEncoder::BlockEncoder(const Job& job, std::span<FitPass* const> fit_passes)
    : job_(job),
      encoders_(job.fields.size()),
      array_specs_(job.fields.size()),
      fit_passes_(fit_passes) {
  for (std::size_t field_index = 0; field_index < encoders_.size(); ++field_index) {
    if (fit_passes.empty()) {
      encoders_[field_index] = job.fields[field_index]->create_encoder();
      array_specs_[field_index] = job.fields[field_index]->get_array_specs();
    } else if (fit_passes[field_index] != nullptr) {
      encoders_[field_index] = fit_passes[field_index]->create_accumulator();
    }
  }
}

void BlockEncoder::encode(const Block& block, std::size_t thread_count, EncodedRows& out) {
  block.parser->parse(block, rows_);
  out.fragment_flags = rows_.fragment_flags;
  out.layout = rows_.layout;
  out.size = {rows_.newline_count,
              rows_.size() - (rows_.size() > 0 && !rows_.fragment_flags.starts_first_row ? 1 : 0)};
  out.input_size = block.input_size;
  out.rejects.swap(rows_.bad_rows);
  out.dropped.clear();
  if (block.skipped_header.title_row_count > 0)
    out.dropped["title"] = block.skipped_header.title_row_count;
  out.repeated_header_lines.swap(rows_.repeated_header_lines);
  if (!out.repeated_header_lines.empty()) out.dropped["header"] = out.repeated_header_lines.size();
  out.splits.resize(job_.has_validation() ? 2 : 1);

  const std::size_t source_index = job_.get_source_index(*out.slice->file);
  assign_splits(source_index);
  for (EncodedRows::SplitRows& split : out.splits) {
    const bool is_held_out = &split != out.splits.data();
    select_rows(is_held_out);
    // A split that gets no rows must not continue a fragmented row, so its flags are reset.
    encode_selected_rows(
        {.fragment_flags = selected_rows_.empty() ? FragmentFlags() : rows_.fragment_flags,
         .thread_count = thread_count,
         .source_index = source_index,
         .is_validation_split = is_held_out,
         .block_index = out.block_index,
         .layout = rows_.layout},
        split);
    apply_drops(split, out);
    for (std::size_t field_index = 0; fit_passes_.empty() && field_index < encoders_.size();
         ++field_index)
      encoders_[field_index]->count_kept_rows(split.fields[field_index]);
  }
  std::ranges::stable_sort(out.rejects, {}, &BadRow::line);
  if (!out.rejects.empty()) out.dropped["bad"] = out.rejects.size();
}

void BlockEncoder::assign_splits(std::size_t source_index) {
  const bool is_validation_source = job_.is_validation_source(source_index);
  is_held_out_.assign(rows_.size(), is_validation_source);
  if (is_validation_source || !job_.split_key_field_index) return;
  const std::size_t field_index = *job_.split_key_field_index;
  const std::size_t first_column = job_.column_starts[field_index];
  const FieldRows rows{
      .columns = std::span(rows_.columns)
                     .subspan(first_column, job_.column_starts[field_index + 1] - first_column),
      .source_index = source_index,
      .layout = rows_.layout};
  const ValidationOptions& options = job_.recipe.validation;
  std::string scratch;
  for (std::size_t row_index = 0; row_index < rows_.size(); ++row_index) {
    const std::string_view key = job_.fields[field_index]->get_split_key(rows, row_index, scratch);
    is_held_out_[row_index] = Checksum::hash_to_unit_interval(key, options.seed) < options.fraction;
  }
}

void BlockEncoder::select_rows(bool is_held_out) {
  selected_rows_.clear();
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    if (is_held_out_[row] == is_held_out) selected_rows_.push_back(row);
  }
}

void BlockEncoder::encode_selected_rows(FieldRows rows, EncodedRows::SplitRows& split) {
  const bool selects_all_rows = selected_rows_.size() == rows_.size();
  selected_columns_.resize(rows_.columns.size());
  for (std::size_t column = 0; !selects_all_rows && column < selected_columns_.size(); ++column) {
    selected_columns_[column].clear();
    for (const std::uint32_t row : selected_rows_)
      selected_columns_[column].push_back(rows_.columns[column][row]);
  }
  split.fields.resize(encoders_.size());
  for (std::size_t field_index = 0; field_index < encoders_.size(); ++field_index) {
    const std::size_t first_column = job_.column_starts[field_index];
    rows.columns = std::span(selects_all_rows ? rows_.columns : selected_columns_)
                       .subspan(first_column, job_.column_starts[field_index + 1] - first_column);
    split.fields[field_index].reset(array_specs_[field_index].size());
    if (encoders_[field_index] && (fit_passes_.empty() || !rows.is_validation_split ||
                                   fit_passes_[field_index]->needs_validation_rows()))
      encoders_[field_index]->encode(rows, split.fields[field_index]);
  }
}

void BlockEncoder::apply_drops(EncodedRows::SplitRows& split, EncodedRows& out) {
  std::vector<bool> dropped(selected_rows_.size());
  bool has_drops = false;
  split.dropped_origins.clear();
  for (std::size_t field_index = 0; field_index < split.fields.size(); ++field_index) {
    for (const DroppedRow& drop : split.fields[field_index].dropped_rows) {
      if (dropped[drop.row_index]) continue;
      dropped[drop.row_index] = has_drops = true;
      const std::size_t row = selected_rows_[drop.row_index];
      if (drop.error.empty()) {
        ++out.dropped[std::string(drop.reason)];
        if (drop.records_origin) split.dropped_origins.push_back({rows_.start_lines[row], row});
      } else {
        // Only the rejects file needs the row's text, which may be huge.
        const bool is_reject_written = job_.recipe.on_error == OnError::kSkip;
        out.rejects.push_back({.line = rows_.start_lines[row],
                               .cause = drop.error,
                               .text = is_reject_written ? serialize_row(row) : "",
                               .column = get_error_column(field_index, drop)});
      }
    }
  }
  repeat_expanded_rows(split, dropped);
  const std::size_t continued_row_count = rows_.fragment_flags.starts_first_row ? 0 : 1;
  split.origins.clear();
  for (std::size_t selection_index = continued_row_count; selection_index < selected_rows_.size();
       ++selection_index) {
    if (!dropped[selection_index])
      split.origins.push_back({rows_.start_lines[selected_rows_[selection_index]],
                               selected_rows_[selection_index] - continued_row_count});
  }
  for (std::size_t field_index = 0; has_drops && field_index < split.fields.size(); ++field_index) {
    const auto& specs = array_specs_[field_index];
    for (std::size_t array = 0; array < specs.size(); ++array)
      remove_rows(split.fields[field_index].arrays[array], specs[array].dtype, dropped);
  }
}

// If a field expanded an input row into several output rows, repeats that row to match in
// `selected_rows_`, in `dropped` and in the other fields. A recipe has at most one such field.
void BlockEncoder::repeat_expanded_rows(EncodedRows::SplitRows& split, std::vector<bool>& dropped) {
  const auto expanding_field = std::ranges::find_if(split.fields, [](const FieldBatch& field) {
    return std::ranges::any_of(field.output_row_counts,
                               [](std::uint32_t count) { return count > 1; });
  });
  if (expanding_field == split.fields.end()) return;
  const std::vector<std::uint32_t> rows = std::exchange(selected_rows_, {});
  const std::vector<bool> was_dropped = std::exchange(dropped, {});
  for (std::size_t selection_index = 0; selection_index < rows.size(); ++selection_index) {
    selected_rows_.insert(selected_rows_.end(), expanding_field->output_row_counts[selection_index],
                          rows[selection_index]);
    dropped.insert(dropped.end(), expanding_field->output_row_counts[selection_index],
                   was_dropped[selection_index]);
  }
  for (std::size_t field_index = 0; field_index < split.fields.size(); ++field_index) {
    for (std::size_t array = 0; &split.fields[field_index] != &*expanding_field &&
                                array < array_specs_[field_index].size();
         ++array)
      repeat_rows(split.fields[field_index].arrays[array], array_specs_[field_index][array].dtype,
                  expanding_field->output_row_counts);
  }
}

std::string BlockEncoder::get_error_column(std::size_t field_index, const DroppedRow& drop) const {
  const ColumnRequests columns = job_.fields[field_index]->get_columns();
  return drop.column_index || columns.size() == 1 ? columns.at(drop.column_index.value_or(0)).name
                                                  : "";
}

std::string BlockEncoder::serialize_row(std::size_t row_index) const {
  JsonWriter out;
  out.object([&] {
    const ColumnRequests columns = job_.recipe.collect_columns();
    for (std::size_t column_index = 0; column_index < columns.size(); ++column_index) {
      const ColumnRequest& column = columns[column_index];
      const std::string_view cell = rows_.columns[column_index][row_index];
      if (is_null(cell) || std::ranges::find(columns, column.name, &ColumnRequest::name) !=
                               columns.begin() + column_index)
        continue;
      out.key(column.name);
      if (column.cell_format == ColumnRequest::CellFormat::kItems) {
        out.value(get_items(cell));
      } else {
        column.cell_format == ColumnRequest::CellFormat::kJson ? out.raw(cell) : out.value(cell);
      }
    }
  });
  return out.take();
}

}  // namespace tokenmill
