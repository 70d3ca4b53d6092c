#include "translation/batching/word_sampler.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/checksum.h"
#include "tokenmill/base/error.h"

namespace tokenmill::translation {
namespace {

constexpr std::uint32_t kDefaultBatchSize = 64;

}  // namespace

WordSampler::WordSampler(const Dataset& dataset, const StoredField& field,
                         const LoaderOptions& options, const WordBatchOptions& word_options)
    : options_(options),
      word_options_(word_options),
      is_training_(word_options.training.value_or(!dataset.is_validation_split())),
      batch_budget_(options.max_tokens.value_or(options.batch_size.value_or(kDefaultBatchSize))),
      reader_(dataset, field),
      pending_transforms_(reader_.load_pending_transforms()),
      collator_(reader_.fields, reader_.arrays),
      round_robin_(dataset, options, word_options, is_training_) {
  if (options.max_tokens) word_options_.batch_type = WordBatchOptions::Type::kTokens;
  options_.shuffle &= is_training_;
}

std::shared_ptr<const EpochOrder> WordSampler::create_order(std::uint64_t epoch) const {
  return make_word_order(*this, epoch);
}

void WordSampler::write_identity(JsonWriter& out) const {
  const WordBatchOptions& words = word_options_;
  std::vector<std::uint64_t> weights;
  for (const auto& corpus : round_robin_.get_corpora()) weights.push_back(corpus.weight);
  const Json field_entry = reader_.field.get_attributes();
  out.member("training", is_training_);
  out.member("batch_type",
             words.batch_type == WordBatchOptions::Type::kTokens ? "tokens" : "sents");
  out.member("batch_size", batch_budget_);
  out.member("batch_size_multiple", words.batch_size_multiple);
  out.member("bucket_size", words.bucket_size);
  out.member("pool_factor", words.pool_factor);
  out.member("stride", words.stride);
  out.member("offset", words.offset);
  out.member("samples", options_.samples);
  out.member("weights", weights);
  out.member("recipe",
             Checksum::compute(field_entry["files"].dump() + field_entry["options"].dump() +
                               field_entry["corpora"].dump()));
}

SpecDict WordSampler::get_spec() const {
  SpecDict spec = collator_.get_spec();
  // Like `src_lengths`, these arrays hold one int64 per row.
  for (const char* name : {"indices", "corpus"}) spec.add(name, *spec.find("src_lengths"));
  return spec;
}

bool WordSampler::apply_transforms(std::uint64_t draw_index, std::size_t source_index,
                                   std::uint64_t row_index, Scratch& scratch) const {
  Example& example = scratch.example;
  reader_.read(row_index, example);
  constexpr std::uint64_t kTransformSeedSalt = 1;
  // Loaders that differ only in `offset` share the seed, but must get different noise.
  Random random(mix_seed(
      mix_seed(mix_seed(kTransformSeedSalt, options_.seed), word_options_.offset), draw_index));
  if (pending_transforms_.apply(example,
                                {.corpus_index = source_index,
                                 .random = is_training_ ? &random : nullptr,
                                 .fields = &reader_.fields},
                                scratch.transform_counters))
    return false;
  if (const auto feature = example.find_misaligned_feature())
    throw DataError(fmt::format(
        "{}: row {}: after its transforms, {}", reader_.dataset.get_directory(), row_index,
        example.describe_misaligned_feature(*feature, reader_.fields.features.at(*feature).name)));
  return true;
}

std::optional<WordCollator::Lengths> WordSampler::compute_lengths(
    std::uint64_t draw_index, const RoundRobinSampler::Draw& draw, Scratch& scratch) const {
  if (!draw.row_index) return std::nullopt;
  if (pending_transforms_.get_step_count(draw.source_index) == 0) {
    const auto get_length = [&](std::size_t array_index) {
      return reader_.dataset.get_row_length(reader_.field.first_array_index + array_index,
                                            *draw.row_index);
    };
    return collator_.compute_lengths(get_length(0),
                                     reader_.fields.settings.is_lm() ? 0 : get_length(1));
  }
  scratch.example.arena.clear();
  if (!apply_transforms(draw_index, draw.source_index, *draw.row_index, scratch))
    return std::nullopt;
  return collator_.compute_lengths(scratch.example.get_src().size(),
                                   scratch.example.get_tgt().size());
}

std::vector<WordRow> WordSampler::get_rows(const Selection& selection, Scratch& scratch) const {
  std::vector<WordRow> rows(selection.samples.size());
  std::vector<std::size_t> transformed_indices;
  ExampleBuffer buffer(reader_.fields.features.size());
  for (const Segment& segment : selection.segments) reader_.prefetch(segment.row_index);
  for (std::size_t sample_index = 0; sample_index < rows.size(); ++sample_index) {
    const std::uint64_t row_index = selection.segments[sample_index].row_index;
    const std::size_t source_index = reader_.dataset.find_source_index(row_index);
    if (pending_transforms_.get_step_count(source_index) == 0) {
      rows[sample_index] = reader_.get_row(row_index);
      __builtin_prefetch(rows[sample_index].src.data);
      __builtin_prefetch(rows[sample_index].tgt.data);
      continue;
    }
    if (!apply_transforms(selection.samples[sample_index].index, source_index, row_index, scratch))
      throw DataError(
          "a transform dropped an example that it had kept; a transform must use only the random "
          "generator that is passed to it");
    buffer.add(scratch.example);
    transformed_indices.push_back(sample_index);
  }
  if (transformed_indices.empty()) return rows;
  scratch.arrays.resize(reader_.arrays.get_specs().size());
  reader_.arrays.append(buffer, scratch.arrays);
  for (auto next_index = transformed_indices.begin();
       const WordRow& row : reader_.arrays.get_rows(scratch.arrays))
    rows[*next_index++] = row;
  return rows;
}

void WordSampler::collate(const Selection& selection, BatchWriter& out) const {
  Scratch scratch;
  collator_.collate(get_rows(selection, scratch), out);
  std::int64_t* line_indices = out.add_array("indices", {selection.samples.size()});
  std::int64_t* source_indices = out.add_array("corpus", {selection.samples.size()});
  for (const auto& sample : selection.samples) {
    const RoundRobinSampler::Draw draw = round_robin_.get_draw(sample.index);
    *line_indices++ = static_cast<std::int64_t>(draw.line_index);
    *source_indices++ = static_cast<std::int64_t>(draw.source_index);
  }
}

PaddingStatistics WordSampler::compute_padding_statistics(const Selection& selection) const {
  Scratch scratch;
  const std::vector<WordRow> rows = get_rows(selection, scratch);
  const auto [source_width, target_width] = collator_.compute_widths(rows);
  PaddingStatistics statistics{.padded_token_count =
                                   rows.size() * (std::uint64_t{source_width} + target_width)};
  for (const WordRow& row : rows) {
    const auto [source_length, target_length] =
        collator_.compute_lengths(row.src.size, row.tgt.size);
    statistics.token_count += std::uint64_t{source_length} + target_length;
  }
  return statistics;
}

}  // namespace tokenmill::translation
