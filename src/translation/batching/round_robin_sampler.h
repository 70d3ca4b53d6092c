#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tokenmill/dataset/dataset.h"
#include "translation/batching/word_batch_options.h"

namespace tokenmill::translation {

/// Weighted round-robin over a dataset's sources: an infinite sequence that draws `weight` examples
/// from each source per round, and restarts a source when it is exhausted. Supports random access.
class RoundRobinSampler {
 public:
  /// One element of the sequence.
  struct Draw {
    std::size_t source_index;
    /// Nullopt if a filter dropped the line when the dataset was prepared.
    std::optional<std::uint64_t> row_index;
    std::uint64_t line_index;
  };
  /// A source that has examples to draw.
  struct Corpus {
    std::size_t source_index;
    std::uint64_t weight;
    std::uint64_t example_count;
  };

  /// If `interleaves_sources` is false, each source is read completely before the next. Throws
  /// UsageError.
  RoundRobinSampler(const Dataset& dataset, const LoaderOptions& options,
                    const WordBatchOptions& word_options, bool interleaves_sources);

  [[nodiscard]] Draw get_draw(std::uint64_t draw_index) const;
  /// Returns the draw indices of `epoch`. An epoch has `options.samples` draws if that is set, and
  /// otherwise ends when every corpus has been read completely `epoch + 1` times.
  [[nodiscard]] IndexRange get_epoch_range(std::uint64_t epoch) const;
  [[nodiscard]] const std::vector<Corpus>& get_corpora() const { return corpora_; }

 private:
  // Consecutive examples of a corpus, whose row and line indices are `stride_` apart.
  struct Run {
    std::uint64_t first_example_index;
    std::optional<std::uint64_t> row_index;
    std::uint64_t line_index;
  };

  [[nodiscard]] std::uint64_t count_draws_before(std::uint64_t epoch) const;

  std::uint64_t stride_;
  std::optional<std::uint64_t> epoch_size_;
  std::vector<Corpus> corpora_;
  std::vector<std::vector<Run>> runs_;
  // The offset of each corpus within a round, followed by the round's size.
  std::vector<std::uint64_t> round_starts_{0};
};

}  // namespace tokenmill::translation
