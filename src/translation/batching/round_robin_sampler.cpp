#include "translation/batching/round_robin_sampler.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill::translation {

RoundRobinSampler::RoundRobinSampler(const Dataset& dataset, const LoaderOptions& options,
                                     const WordBatchOptions& word_options, bool interleaves_sources)
    : stride_(word_options.stride), epoch_size_(options.samples) {
  const auto& sources = dataset.get_sources();
  const Weights& weights = options.weights;
  for (const std::string& name : weights.names) {
    if (!std::ranges::contains(sources, name, &StoredSource::name))
      throw UsageError(fmt::format("weights: no source is named {}", quote(name)));
  }
  std::vector<std::vector<Run>> runs(sources.size());
  std::vector<std::uint64_t> example_counts(sources.size());
  dataset.for_each_run([&](const LineRun& run) {
    // The number of lines before the first one that `stride` and `offset` select.
    const std::uint64_t skipped_count =
        (word_options.offset + stride_ - (run.line_index % stride_)) % stride_;
    const std::uint64_t line_count = std::max<std::uint64_t>(run.row_range.size(), 1);
    if (skipped_count >= line_count) return;
    runs[run.source_index].push_back(
        {example_counts[run.source_index],
         run.row_range.empty() ? std::nullopt : std::optional(run.row_range.begin + skipped_count),
         run.line_index + skipped_count});
    example_counts[run.source_index] += (line_count - skipped_count + stride_ - 1) / stride_;
  });
  for (std::size_t source_index = 0; source_index < sources.size(); ++source_index) {
    if (sources[source_index].row_range.empty() ||
        (example_counts[source_index] == 0 && !interleaves_sources))
      continue;
    if (example_counts[source_index] == 0)
      throw UsageError(fmt::format("the source {} has no line at this offset; lower the stride",
                                   quote(sources[source_index].name)));
    const StoredSource& source = sources[source_index];
    const std::size_t corpus_index = corpora_.size();
    const auto weight = static_cast<std::uint64_t>(
        weights.names.empty() && corpus_index < weights.values.size()
            ? weights.values[corpus_index]
            : weights.find(source.name).value_or(source.weight.value_or(1).value));
    if (weight == 0) throw DataError(dataset.get_directory() + ": a corpus weight is less than 1");
    corpora_.push_back({source_index, interleaves_sources ? weight : example_counts[source_index],
                        example_counts[source_index]});
    runs_.push_back(std::move(runs[source_index]));
    round_starts_.push_back(round_starts_.back() + corpora_.back().weight);
  }
  if (corpora_.empty())
    throw UsageError(dataset.get_directory() + ": the dataset has no rows to load");
  if (!weights.empty() && weights.names.empty() && weights.values.size() != corpora_.size())
    throw UsageError(fmt::format(
        "weights must have one weight for each of the {} sources that have rows, got {}",
        corpora_.size(), weights.values.size()));
}

RoundRobinSampler::Draw RoundRobinSampler::get_draw(std::uint64_t draw_index) const {
  const std::uint64_t round_offset = draw_index % round_starts_.back();
  const std::size_t corpus_index =
      std::ranges::upper_bound(round_starts_, round_offset) - round_starts_.begin() - 1;
  const Corpus& corpus = corpora_[corpus_index];
  const std::uint64_t example_index = ((draw_index / round_starts_.back() * corpus.weight) +
                                       round_offset - round_starts_[corpus_index]) %
                                      corpus.example_count;
  const Run& run = std::ranges::upper_bound(runs_[corpus_index], example_index, {},
                                            &Run::first_example_index)[-1];
  const std::uint64_t run_offset = (example_index - run.first_example_index) * stride_;
  return {corpus.source_index,
          run.row_index ? std::optional(*run.row_index + run_offset) : std::nullopt,
          run.line_index + run_offset};
}

std::uint64_t RoundRobinSampler::count_draws_before(std::uint64_t epoch) const {
  __uint128_t draw_count = __uint128_t{epoch} * epoch_size_.value_or(0);
  for (std::size_t corpus_index = 0; !epoch_size_ && epoch > 0 && corpus_index < corpora_.size();
       ++corpus_index) {
    const auto& [source_index, weight, example_count] = corpora_[corpus_index];
    // The index of the corpus's last example in `epoch` passes over it. The earlier epochs end when
    // every corpus has had that example drawn.
    const __uint128_t last_example_index =
        std::min<__uint128_t>(__uint128_t{epoch} * example_count, UINT64_MAX) - 1;
    draw_count =
        std::max(draw_count, (last_example_index / weight * round_starts_.back()) +
                                 round_starts_[corpus_index] + (last_example_index % weight) + 1);
  }
  if (draw_count > INT64_MAX)
    throw UsageError(fmt::format(
        "epoch is too large: {} epochs of this data have 2^63 draws or more; count epochs from 0",
        epoch));
  return static_cast<std::uint64_t>(draw_count);
}

IndexRange RoundRobinSampler::get_epoch_range(std::uint64_t epoch) const {
  const IndexRange draws{count_draws_before(epoch), count_draws_before(epoch + 1)};
  if (draws.size() > UINT32_MAX)
    throw UsageError(
        fmt::format("the epoch would have {} examples, over the limit of 4294967295; check the "
                    "weights, or set `samples`",
                    draws.size()));
  return draws;
}

}  // namespace tokenmill::translation
