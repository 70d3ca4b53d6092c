#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "text/containers/word_counter.h"
#include "translation/field/example_reader.h"

namespace tokenmill::translation {

/// Counts the words of the training rows, after their transforms.
class WordCountingPass final : public FitPass {
 public:
  /// `max_example_count` limits the examples read from each source. `setup` must outlive this
  /// object.
  WordCountingPass(const WordsSetup& setup, std::optional<std::uint64_t> max_example_count)
      : setup_(setup),
        max_example_count_(max_example_count),
        example_counts_(setup.source_names.size()) {}

  [[nodiscard]] std::unique_ptr<FieldEncoder> create_accumulator() override;
  [[nodiscard]] bool reads_prefix_only() const override { return max_example_count_ || on_example; }
  [[nodiscard]] bool has_enough_rows(std::size_t source_index) const override {
    return example_counts_[source_index] == max_example_count_;
  }
  [[nodiscard]] bool supports_partial_counts() const override { return !reads_prefix_only(); }
  void take_partial_counts(PartialCounts& out) override;
  void add_partial_counts(PartialCounts& merged) override;

  /// Returns the number of non-empty examples read from a source, including filtered ones.
  [[nodiscard]] std::uint64_t get_example_count(std::size_t source_index) const {
    return example_counts_[source_index];
  }
  /// Returns the words by descending count, with ties in order of first occurrence. Throws
  /// DataError if there are no words.
  [[nodiscard]] CorpusCounts finish(std::size_t thread_count = 1);

  /// If set, called for each counted example, in input order.
  std::function<void(std::size_t source_index, Example& example)> on_example;

 private:
  class Accumulator;
  // One counter each for the source-side words, the target-side words, and each word feature.
  using ChannelCounters = std::vector<WordCounter>;

  const WordsSetup& setup_;
  std::optional<std::uint64_t> max_example_count_;
  std::vector<std::atomic<std::uint64_t>> example_counts_;
  std::mutex mutex_;
  // Counters that no accumulator owns. The next source's accumulators reuse them.
  std::vector<ChannelCounters> idle_counters_;
};

}  // namespace tokenmill::translation
