#include "tokenmill/loader/packed_export.h"

#include <algorithm>

#include "tokenmill/base/error.h"
#include "tokenmill/loader/loader.h"

namespace tokenmill {
namespace {

// Returns a column whose row `i` is the int32 list of `values` from `offsets[i]` to
// `offsets[i + 1]`.
ArrowColumn make_int32_list_column(const std::string& name, std::span<const std::int32_t> offsets,
                                   const auto& values) {
  ArrayBatch rows;
  for (std::size_t index = 1; index < offsets.size(); ++index)
    rows.lengths.push_back(offsets[index] - offsets[index - 1]);
  rows.bytes.resize(values.size() * sizeof(std::int32_t));
  std::ranges::transform(values, reinterpret_cast<std::int32_t*>(rows.bytes.data()),
                         [](auto value) { return static_cast<std::int32_t>(value); });
  return to_arrow_column(name, {.name = name, .dtype = Dtype::kInt32}, std::move(rows));
}

// The arrays of a padding-free batch.
struct PackedSamples {
  [[nodiscard]] ArrowColumn to_record_batch() const {
    std::vector<std::int32_t> token_offsets;
    token_offsets.reserve(sample_starts.size());
    for (const std::int32_t start : sample_starts) token_offsets.push_back(segment_offsets[start]);
    std::vector<std::int32_t> segment_lengths;
    for (std::size_t index = 1; index < segment_offsets.size(); ++index)
      segment_lengths.push_back(segment_offsets[index] - segment_offsets[index - 1]);
    std::vector<ArrowColumn> columns;
    columns.push_back(make_int32_list_column("input_ids", token_offsets, input_ids));
    columns.push_back(make_int32_list_column("labels", token_offsets, labels));
    columns.push_back(make_int32_list_column("seq_lengths", sample_starts, segment_lengths));
    const std::size_t row_count = columns[0].length;
    return make_struct_column("", row_count, std::move(columns));
  }

  std::span<const std::int64_t> input_ids;
  std::span<const std::int64_t> labels;
  // The offset of the first token of each segment, followed by the total token count.
  std::span<const std::int32_t> segment_offsets;
  // The index of the first segment of each sample, followed by the total segment count.
  std::span<const std::int32_t> sample_starts;
};

class PackedBatches final : public RecordBatchSource {
 public:
  explicit PackedBatches(EpochView steps) : steps_(std::move(steps)) {}

  [[nodiscard]] std::size_t get_batch_count() const override { return steps_.size(); }
  [[nodiscard]] ArrowColumn read_batch(std::size_t batch_index) const override {
    if (!prefetcher_ || batch_index != next_batch_index_) prefetcher_.emplace(steps_, batch_index);
    next_batch_index_ = batch_index + 1;
    const auto batch = prefetcher_->next();
    return PackedSamples{.input_ids = (*batch)["input_ids"].elements<std::int64_t>(),
                         .labels = (*batch)["labels"].elements<std::int64_t>(),
                         .segment_offsets = (*batch)["cu_seq_lens_q"].elements<std::int32_t>(),
                         .sample_starts = (*batch)["sample_starts"].elements<std::int32_t>()}
        .to_record_batch();
  }
  [[nodiscard]] ArrowColumn create_empty_batch() const override {
    return PackedSamples().to_record_batch();
  }

 private:
  EpochView steps_;
  // Builds the following batches while the consumer writes the current one.
  mutable std::optional<Prefetcher> prefetcher_;
  mutable std::size_t next_batch_index_ = 0;
};

}  // namespace

ArrowExport create_packed_export(const Dataset& dataset, const PackedExportOptions& options) {
  constexpr std::uint32_t kBatchTokenCount = kArrowBatchBytes / sizeof(std::int64_t);
  const Loader loader({dataset},
                      {.packing = Packing::kBestFit,
                       .length = options.length,
                       .batch_size = std::max(kBatchTokenCount / std::max(options.length, 1U), 1U),
                       .field = options.field,
                       .padding_free = true,
                       .has_sample_starts = true});
  if (std::get<SpecDict>(loader.get_spec().kind).find("labels") == nullptr)
    throw UsageError(
        "`pack` needs labels, but this dataset has only prompts; export it without `pack`");
  loader.warn_about_dropped_conversations(options.warn);
  return ArrowExport(std::make_unique<PackedBatches>(loader.steps()));
}

}  // namespace tokenmill
