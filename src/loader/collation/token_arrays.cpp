// The arrays of a batch that have one element for each token, and their boundaries.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "loader/collation/collator.h"
#include "simd/sequences.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Write positions in the token arrays of a batch, which are filled from left to right.
struct BatchCursor {
  // Writes `count` padding tokens. Their position ids are 0, 1, 2, ... if `increments_positions`,
  // and otherwise all 0.
  void pad(std::size_t count, std::int64_t pad_id, bool increments_positions) {
    ids = std::fill_n(ids, count, pad_id);
    if (labels != nullptr) labels = std::fill_n(labels, count, kIgnoredLabel);
    if (mask != nullptr) mask = std::fill_n(mask, count, 0);
    increments_positions ? std::iota(positions, positions + count, 0L)
                         : std::fill(positions, positions + count, 0);
    positions += count;
  }

  // Writes the ids of one segment, also as its labels.
  template <class T>
  void write(std::span<const T> stored) {
    // `choose_fields` checked that the field holds integers, so the other element types never
    // occur.
    if constexpr (requires { simd::widen_sequence(stored, {}); })
      simd::widen_sequence(stored, {ids, labels != nullptr ? labels : ids, positions});
    if (labels != nullptr) labels += stored.size();
    if (mask != nullptr) mask = std::fill_n(mask, stored.size(), 1);
    ids += stored.size();
    positions += stored.size();
  }

  std::int64_t* ids;
  std::int64_t* labels;
  std::int64_t* positions;
  std::int64_t* mask;
};

// Prefetches the start of a segment, so that the cache misses of a batch overlap.
void prefetch_start(const ArrayRow& ids) {
  constexpr std::size_t kPrefetchBytes = 256;
  constexpr std::size_t kCacheLineBytes = 64;
  const std::string_view start = ids.get_bytes().substr(0, kPrefetchBytes);
  for (std::size_t offset = 0; offset < start.size(); offset += kCacheLineBytes)
    __builtin_prefetch(&start[offset]);
}

void shift_labels_left(std::span<std::int64_t> labels, std::size_t width) {
  for (std::size_t start = 0; start < labels.size(); start += width) {
    const std::span row = labels.subspan(start, width);
    std::ranges::copy(row.subspan(1), row.begin());
    row.back() = kIgnoredLabel;
  }
}

}  // namespace

std::array<IndexRange, 2> Collator::get_id_ranges(const Selection::Sample& sample,
                                                  const Segment& segment) const {
  const std::size_t end = std::size_t{segment.begin} + segment.size;
  if (sample.suffix_size == 0 || sample.suffix_size >= segment.size)
    return {{{segment.begin, end}, {}}};
  const std::size_t row_length = datasets_[sample.dataset_index].get_row_length(
      *get_id_array_index(sample.dataset_index), segment.row_index);
  if (row_length <= end) return {{{segment.begin, end}, {}}};
  return {
      {{segment.begin, end - sample.suffix_size}, {row_length - sample.suffix_size, row_length}}};
}

ArrayRow Collator::read_segment(const FieldBinding& field, std::size_t dataset_index,
                                std::size_t row_index, IndexRange id_range) const {
  const ArrayRow row = datasets_[dataset_index].get_row(
      field.stored_fields[dataset_index]->first_array_index, row_index, id_range);
  if (row.size != id_range.size())
    throw DataError(datasets_[dataset_index].get_directory() +
                    ": an index is damaged; verify the dataset");
  return row;
}

void Collator::apply_loss_mask(const FieldBinding& field, std::size_t dataset_index,
                               std::size_t row_index, IndexRange id_range,
                               std::int64_t* labels) const {
  if (const auto mask_index = field.loss_mask_indices[dataset_index])
    tokenmill::apply_loss_mask(datasets_[dataset_index].get_row(*mask_index, row_index, id_range),
                               std::span(labels, id_range.size()));
}

void Collator::apply_stored_labels(std::size_t dataset_index, std::size_t row_index,
                                   IndexRange id_range, std::int64_t* labels) const {
  if (!token_label_field_)
    return apply_loss_mask(*input_field_, dataset_index, row_index, id_range, labels);
  const Dataset& dataset = datasets_[dataset_index];
  const auto get_length = [&](const FieldBinding& field) {
    return dataset.get_row_length(field.stored_fields[dataset_index]->first_array_index, row_index);
  };
  if (get_length(*token_label_field_) != get_length(*input_field_))
    throw DataError(fmt::format(
        "{}: row {}: label field {} has {} elements, but input field {} has {} tokens; provide one "
        "label per token, or set `labels=False`",
        dataset.get_directory(), row_index, quote(token_label_field_->name),
        get_length(*token_label_field_), quote(input_field_->name), get_length(*input_field_)));
  read_segment(*token_label_field_, dataset_index, row_index, id_range)
      .visit_elements([&](auto stored) { std::ranges::copy(stored, labels); });
}

std::vector<SampleTokens> Collator::rewrite_samples(Selection& selection,
                                                    const BatchContext& context) const {
  std::vector<SampleTokens> rewritten;
  const auto has_suffix = [](const Selection::Sample& sample) { return sample.suffix_size > 0; };
  if (context.transforms.empty() && std::ranges::none_of(selection.samples, has_suffix))
    return rewritten;
  for (Selection::Sample& sample : selection.samples) {
    SampleTokens& tokens = rewritten.emplace_back();
    for (const Segment& segment : selection.get_segments(sample)) {
      for (const IndexRange id_range : get_id_ranges(sample, segment)) {
        if (id_range.empty()) continue;
        const std::size_t start = tokens.ids.size();
        read_segment(*input_field_, sample.dataset_index, segment.row_index, id_range)
            .visit_elements([&](auto stored) {
              tokens.ids.insert(tokens.ids.end(), stored.begin(), stored.end());
            });
        tokens.labels.append_range(std::span(tokens.ids).subspan(start));
        apply_stored_labels(sample.dataset_index, segment.row_index, id_range,
                            &tokens.labels[start]);
      }
      tokens.document_sizes.push_back(segment.size);
    }
    Random random(mix_seed(context.seed, sample.index));
    for (const auto& transform : context.transforms)
      transform->apply(tokens, sample.source_index, context.length.value_or(INT32_MAX), random);
    sample.token_count = tokens.ids.size();
    for (std::size_t index = 0; index < tokens.document_sizes.size(); ++index)
      selection.segments[sample.segment_range.begin + index].size = tokens.document_sizes[index];
  }
  return rewritten;
}

void Collator::add_ids(const Selection& selection, std::span<const SampleTokens> rewritten,
                       Shape shape, BatchWriter& writer) const {
  const auto [row_count, width, leading_padding] = shape;
  const bool is_packed = options_.is_packed() || options_.padding_free;
  const char* label_key = options_.shift_labels ? "shift_labels" : "labels";
  BatchCursor out{writer.add_array("input_ids", {row_count, width}),
                  has_token_labels_ ? writer.add_array(label_key, {row_count, width}) : nullptr,
                  writer.add_array("position_ids", {row_count, width}),
                  is_packed ? nullptr : writer.add_array("attention_mask", {row_count, width})};
  const BatchCursor start = out;
  std::vector<ArrayRow> segment_ids;
  segment_ids.reserve(selection.segments.size());
  for (std::size_t sample_index = 0; sample_index < selection.samples.size(); ++sample_index) {
    const Selection::Sample& sample = selection.samples[sample_index];
    const Dataset& dataset = datasets_[sample.dataset_index];
    const std::size_t array_index = *get_id_array_index(sample.dataset_index);
    for (std::size_t offset = 0; const Segment& segment : selection.get_segments(sample)) {
      prefetch_start(segment_ids.emplace_back(
          rewritten.empty()
              ? dataset.get_elements(array_index, segment.row_start + segment.begin, segment.size)
              : ArrayRow{&rewritten[sample_index].ids[offset], segment.size, Dtype::kInt64}));
      offset += segment.size;
    }
  }
  // With no attention mask, padding gets its own position ids, which makes it a separate document.
  const auto pad = [&](std::size_t count) { out.pad(count, input_field_->pad_value, is_packed); };
  pad(leading_padding);
  for (std::size_t sample_index = 0; sample_index < selection.samples.size(); ++sample_index) {
    const Selection::Sample& sample = selection.samples[sample_index];
    const std::size_t padding = options_.padding_free ? 0 : width - sample.token_count;
    const std::size_t left_padding = options_.pads_left ? padding : 0;
    const bool has_stored_labels = token_label_field_ || has_conversations(sample.dataset_index);
    pad(left_padding);
    const std::int64_t* sample_labels = out.labels;
    for (std::size_t index = sample.segment_range.begin; index < sample.segment_range.end;
         ++index) {
      const Segment& segment = selection.segments[index];
      std::int64_t* labels = out.labels;
      segment_ids[index].visit_elements([&](auto stored) { out.write(stored); });
      if (labels == nullptr) continue;
      if (!rewritten.empty()) {
        std::copy_n(&rewritten[sample_index].labels[labels - sample_labels], segment.size, labels);
      } else if (has_stored_labels) {
        apply_stored_labels(sample.dataset_index, segment.row_index, segment.get_id_range(),
                            labels);
      }
      // The model must not learn to predict a first token from padding or from another document.
      if (is_packed || left_padding > 0) *labels = kIgnoredLabel;
    }
    pad(padding - left_padding);
  }
  for (const std::int64_t* end = start.ids + (row_count * width); out.ids < end;)
    pad(std::min<std::size_t>(width, end - out.ids));
  if (options_.shift_labels) shift_labels_left({start.labels, row_count * width}, width);
}

void Collator::add_source_ids(const Selection& selection, Shape shape, BatchWriter& writer) const {
  std::int64_t* out = writer.add_array("source_ids", {shape.row_count, shape.width});
  std::fill_n(out, shape.row_count * shape.width, -1);
  out += shape.leading_padding;
  for (const Selection::Sample& sample : selection.samples) {
    const std::size_t padding = options_.padding_free ? 0 : shape.width - sample.token_count;
    std::fill_n(out + (options_.pads_left ? padding : 0), sample.token_count, sample.source_index);
    out += sample.token_count + padding;
  }
}

// The boundaries count tokens through all rows. Each run of padding is a sequence of its own.
void Collator::add_sequence_boundaries(const Selection& selection, Shape shape,
                                       BatchWriter& writer) const {
  std::vector<std::int32_t> boundaries{0};
  std::size_t max_length = 0;
  const auto add_sequence = [&](std::size_t size) {
    if (size > 0) boundaries.push_back(boundaries.back() + static_cast<std::int32_t>(size));
    max_length = std::max(max_length, size);
  };
  add_sequence(shape.leading_padding);
  for (const Selection::Sample& sample : selection.samples) {
    for (const Segment& segment : selection.get_segments(sample)) add_sequence(segment.size);
    if (!options_.padding_free) add_sequence(shape.width - sample.token_count);
  }
  while (const std::size_t remaining_count = (shape.row_count * shape.width) - boundaries.back())
    add_sequence(std::min(shape.width, remaining_count));
  for (const char* name : {"cu_seq_lens_q", "cu_seq_lens_k"})
    std::ranges::copy(boundaries,
                      writer.add_array<std::int32_t>(name, {boundaries.size()}, Dtype::kInt32));
  for (const char* name : {"max_length_q", "max_length_k"}) {
    if (options_.padding_free) {
      *writer.add_array(name, {}) = static_cast<std::int64_t>(max_length);
    } else {
      // Programs move each value of such a batch to a device, so none may be a plain number.
      writer.add_scalar_array(name, static_cast<std::int64_t>(max_length), Dtype::kInt64);
    }
  }
  // With a cache, transformers does not look for packed documents.
  if (options_.is_for_torch)
    writer.add_scalar_array("use_cache", std::uint8_t{0}, Dtype::kUint8, LogicalType::kBools);
  if (!options_.has_sample_starts) return;
  auto* start = writer.add_array<std::int32_t>("sample_starts", {selection.samples.size() + 1},
                                               Dtype::kInt32);
  for (const auto& sample : selection.samples)
    *start++ = static_cast<std::int32_t>(sample.segment_range.begin);
  *start = static_cast<std::int32_t>(selection.segments.size());
}

}  // namespace tokenmill
