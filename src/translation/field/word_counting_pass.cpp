#include "translation/field/word_counting_pass.h"

#include <algorithm>

#include "base/parallel.h"
#include "text/containers/partial_counts.h"
#include "tokenmill/base/error.h"
#include "translation/vocab/example_buffer.h"

namespace tokenmill::translation {
namespace {

TokenCounts merge_and_sort_counts(std::span<WordCounter* const> counters) {
  const auto owner = std::make_shared<WordCounter>(std::exchange(*counters[0], {}));
  return {.entries = owner->get_words_by_frequency(owner->merge(counters.subspan(1))),
          .owners = {owner}};
}

// Starts a block in the counter of each channel: the source, the target, and each feature. Sets the
// top bit of the target's block index, so that if the two sides are merged, every source word
// precedes the target's words in first-occurrence order.
void start_block(std::span<WordCounter> channels, std::uint64_t block_index) {
  for (std::size_t channel_index = 0; channel_index < channels.size(); ++channel_index)
    channels[channel_index].start_block(block_index |
                                        (channel_index == 1 ? std::uint64_t{1} << 63 : 0));
}

}  // namespace

class WordCountingPass::Accumulator final : public FieldEncoder {
 public:
  Accumulator(WordCountingPass& pass, ChannelCounters channels)
      : pass_(pass),
        reader_(pass.setup_),
        channels_(std::move(channels)),
        buffer_(pass.setup_.features.size()) {}
  Accumulator(const Accumulator&) = delete;
  Accumulator& operator=(const Accumulator&) = delete;
  ~Accumulator() override {
    const std::lock_guard lock(pass_.mutex_);
    pass_.idle_counters_.push_back(std::move(channels_));
  }

  void encode(const FieldRows& rows, FieldBatch& out) override {
    start_block(channels_, rows.block_index);
    const std::uint64_t remaining_count =
        pass_.max_example_count_
            ? *pass_.max_example_count_ - pass_.example_counts_[rows.source_index]
            : UINT64_MAX;
    std::uint64_t example_count = 0;
    Example& example = reader_.example;
    for (std::size_t row_index = 0;
         row_index < rows.columns[0].size() && example_count < remaining_count; ++row_index) {
      Random random(mix_seed(mix_seed(pass_.setup_.options.seed, rows.block_index), row_index));
      const auto outcome =
          reader_.read(rows, row_index, {.corpus_index = rows.source_index, .random = &random},
                       out.dropped_rows);
      example_count += outcome == ExampleReader::Outcome::kUnusable ? 0 : 1;
      if (outcome != ExampleReader::Outcome::kKept) continue;
      if (pass_.on_example) pass_.on_example(rows.source_index, example);
      buffer_.add(example);
      if (buffer_.is_full()) count_buffered_examples();
    }
    count_buffered_examples();
    pass_.example_counts_[rows.source_index] += example_count;
  }

 private:
  void count_buffered_examples() {
    for (std::size_t channel_index = 0; channel_index < channels_.size(); ++channel_index)
      channels_[channel_index].add(buffer_.channels[channel_index]);
    buffer_.clear();
    reader_.example.arena.clear();
  }

  WordCountingPass& pass_;
  ExampleReader reader_;
  ChannelCounters channels_;
  ExampleBuffer buffer_;
};

std::unique_ptr<FieldEncoder> WordCountingPass::create_accumulator() {
  const std::lock_guard lock(mutex_);
  if (idle_counters_.empty()) idle_counters_.emplace_back(2 + setup_.features.size());
  auto accumulator = std::make_unique<Accumulator>(*this, std::move(idle_counters_.back()));
  idle_counters_.pop_back();
  return accumulator;
}

void WordCountingPass::take_partial_counts(PartialCounts& out) {
  for (std::size_t source_index = 0; source_index < example_counts_.size(); ++source_index)
    out.totals[std::to_string(source_index)] = example_counts_[source_index].exchange(0);
  out.counters.resize(2 + setup_.features.size());
  for (std::size_t channel_index = 0;
       channel_index < out.counters.size() && !idle_counters_.empty(); ++channel_index) {
    std::vector<WordCounter*> others;
    for (ChannelCounters& channels : std::span(idle_counters_).subspan(1))
      others.push_back(&channels[channel_index]);
    WordCounter& merged = idle_counters_[0][channel_index];
    std::vector<CountedWord> words;
    for (const std::uint32_t word_index : merged.merge(others))
      words.push_back({merged.get_word(word_index), merged.get_count(word_index)});
    out.counters[channel_index].add(words);
  }
  idle_counters_.clear();
}

void WordCountingPass::add_partial_counts(PartialCounts& merged) {
  for (std::size_t source_index = 0; source_index < example_counts_.size(); ++source_index)
    example_counts_[source_index] += merged.totals[std::to_string(source_index)];
  ChannelCounters& channels = idle_counters_.emplace_back(2 + setup_.features.size());
  start_block(channels, 0);
  for (std::size_t channel_index = 0; channel_index < channels.size(); ++channel_index)
    channels[channel_index].add_counts(std::exchange(merged.counters.at(channel_index), {}));
}

CorpusCounts WordCountingPass::finish(std::size_t thread_count) {
  if (std::ranges::all_of(idle_counters_,
                          [](const ChannelCounters& channels) { return channels[0].size() == 0; }))
    throw DataError("there are no words to count: every row is empty, filtered or held out");
  std::vector<std::vector<WordCounter*>> counters(2 + setup_.features.size());
  for (std::size_t channel_index = 0; channel_index < counters.size(); ++channel_index) {
    for (ChannelCounters& channels : idle_counters_)
      counters[channel_index == 1 && setup_.options.settings.share_vocab ? 0 : channel_index]
          .push_back(&channels[channel_index]);
  }
  std::vector<TokenCounts> channel_counts(counters.size());
  // Large enough for `parallel_for` to give each channel its own thread.
  static constexpr std::size_t kEstimatedChannelBytes = std::size_t{16} << 20;
  parallel_for(
      counters.size(), thread_count, [](std::size_t) { return kEstimatedChannelBytes; },
      [&](std::size_t channel_index) {
        if (!counters[channel_index].empty())
          channel_counts[channel_index] = merge_and_sort_counts(counters[channel_index]);
      });
  return {
      std::move(channel_counts[0]),
      std::move(channel_counts[1]),
      {std::move_iterator(channel_counts.begin() + 2), std::move_iterator(channel_counts.end())}};
}

}  // namespace tokenmill::translation
