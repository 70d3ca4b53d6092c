#include "loader/collation/collator.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill {

std::size_t Collator::count_rows(const Selection& selection, const BatchContext& context) const {
  if (options_.padding_free) return 1;
  return has_full_batches() ? context.batch_size : selection.samples.size();
}

Collator::Shape Collator::compute_shape(const Selection& selection,
                                        const BatchContext& context) const {
  std::uint64_t token_count = 0;
  std::uint64_t max_length = 1;
  for (const auto& sample : selection.samples) {
    token_count += sample.token_count;
    max_length = std::max(max_length, sample.token_count);
  }
  if (options_.padding_free) {
    const std::size_t width = round_up_to_multiple(token_count, options_.pad_to_multiple_of);
    return {.row_count = 1,
            .width = width,
            .leading_padding = options_.pads_left ? width - token_count : 0};
  }
  const bool has_fixed_width = context.length && options_.packing != Packing::kBucket;
  return {count_rows(selection, context),
          has_fixed_width ? *context.length
                          : round_up_to_multiple(max_length, options_.pad_to_multiple_of)};
}

PaddingStatistics Collator::compute_padding_statistics(const Selection& selection,
                                                       const BatchContext& context) const {
  if (field_sampler_ != nullptr) return field_sampler_->compute_padding_statistics(selection);
  const Shape shape = compute_shape(selection, context);
  PaddingStatistics statistics{.padded_token_count =
                                   input_field_ ? shape.row_count * shape.width : 0};
  for (const auto& sample : selection.samples) statistics.token_count += sample.token_count;
  return statistics;
}

void Collator::collate(Selection& selection, const BatchContext& context, Batch& batch) const {
  BatchWriter writer(batch);
  if (field_sampler_ != nullptr) field_sampler_->collate(selection, writer);
  if (input_field_) {
    const std::vector<SampleTokens> rewritten = rewrite_samples(selection, context);
    const Shape shape = compute_shape(selection, context);
    if (shape.row_count * shape.width > INT32_MAX)
      throw DataError("a batch would hold 2^31 tokens or more; set `length`");
    add_ids(selection, rewritten, shape, writer);
    if (options_.has_source_ids) add_source_ids(selection, shape, writer);
    if (context.is_single_sample ? options_.padding_free : has_sequence_boundaries())
      add_sequence_boundaries(selection, shape, writer);
  }
  for (const auto& field_collator : field_collators_) field_collator->collate(selection, writer);
  for (const FieldBinding& field : other_fields_) add_other_field(field, selection, writer);
  writer.finish();
}

void Collator::add_other_field(const FieldBinding& field, const Selection& selection,
                               BatchWriter& writer) const {
  std::vector<ArrayRow> rows;
  std::vector<bool> nulls;
  for (const auto& sample : selection.samples) {
    const StoredField& stored = *field.stored_fields[sample.dataset_index];
    const std::size_t row_index = selection.segments[sample.segment_range.begin].row_index;
    rows.push_back(datasets_[sample.dataset_index].get_row(stored.first_array_index, row_index));
    nulls.push_back(datasets_[sample.dataset_index].is_null(stored, row_index));
  }
  const ArraySpec& array = field.array;
  if (array.logical_type == LogicalType::kText || array.logical_type == LogicalType::kJson) {
    auto& texts = writer.add_item(field.name, Batch::Item::Form::kTexts, array.logical_type).texts;
    for (std::size_t index = 0; index < rows.size(); ++index)
      nulls[index] ? texts.emplace_back() : texts.emplace_back(rows[index].get_bytes());
    return;
  }
  add_numbers(field, rows, writer);
  if (field.has_loss_mask() && !field.is_prompt) {
    std::size_t width = 1;
    for (const ArrayRow& row : rows) width = std::max(width, row.size);
    std::int64_t* labels = writer.add_array(field.name + "_labels", {rows.size(), width});
    for (std::size_t index = 0; index < rows.size(); ++index, labels += width) {
      const auto& sample = selection.samples[index];
      rows[index].visit_elements([&](auto ids) { std::ranges::copy(ids, labels); });
      apply_loss_mask(field, sample.dataset_index,
                      selection.segments[sample.segment_range.begin].row_index, {0, width}, labels);
    }
  }
  if (field.stored_fields[0]->null_mask_index)
    std::ranges::copy(nulls, writer.add_array<std::uint8_t>(field.name + "_is_null", {rows.size()},
                                                            Dtype::kUint8, LogicalType::kBools));
}

void Collator::add_numbers(const FieldBinding& field, std::span<const ArrayRow> rows,
                           BatchWriter& writer) const {
  const ArraySpec& array = field.array;
  std::size_t width = 1;
  for (const ArrayRow& row : rows) width = std::max(width, row.size);
  if (array.is_scalar && width > 1)
    throw DataError("the field " + quote(field.name) + " is damaged; verify the dataset");
  // Decoder labels and other sequences are padded on the right, regardless of `padding_side`.
  visit_dtype(array.dtype, [&]<class T>(T) {
    T* out = array.is_scalar
                 ? writer.add_array<T>(field.name, {rows.size()}, array.dtype, array.logical_type)
                 : writer.add_array<T>(field.name, {rows.size(), width}, array.dtype,
                                       array.logical_type);
    for (const ArrayRow& row : rows) {
      out = row.visit_elements([&](auto stored) {
        return std::ranges::transform(stored, out,
                                      [](auto element) { return static_cast<T>(element); })
            .out;
      });
      out = std::fill_n(out, width - row.size, static_cast<T>(field.pad_value));
    }
  });
  if (array.is_scalar || field.pad_value == kIgnoredLabel) return;
  std::int64_t* mask = writer.add_array(field.name + "_mask", {rows.size(), width});
  for (const ArrayRow& row : rows)
    mask = std::fill_n(std::fill_n(mask, row.size, 1), width - row.size, 0);
}

}  // namespace tokenmill
