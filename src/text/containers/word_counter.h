#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/containers/word_table.h"
#include "tokenmill/text/counted_word.h"

namespace tokenmill {

/// Counts words and records their order of first occurrence. To count in parallel, a stream is
/// divided into numbered blocks, and each thread counts some of the blocks with its own counter.
/// `merge` then yields the same result as a single thread.
class WordCounter {
 public:
  /// Attributes the words added next to `block_index`. Block indices must increase.
  void start_block(std::uint64_t block_index);
  void add(std::span<const std::string_view> words);
  /// Adds each word with its count. Returns the words' ids, in a span that is valid until words are
  /// next added.
  std::span<const std::uint32_t> add(std::span<const CountedWord> words);
  /// Adds the counts of `other`. Returns a table that maps each word id of `other` to the word's id
  /// in this counter.
  std::vector<std::uint32_t> add_counts(const WordCounter& other);
  /// Adds the counts of `others`, and resets each of those counters. Returns the ids of all words,
  /// in order of first occurrence.
  std::vector<std::uint32_t> merge(std::span<WordCounter* const> others);
  /// Returns all words by descending count. Words with equal counts keep their order in `order`,
  /// which lists each id once.
  [[nodiscard]] std::vector<CountedWord> get_words_by_frequency(
      std::span<const std::uint32_t> order) const;
  [[nodiscard]] std::vector<CountedWord> get_words_by_frequency() const;

  [[nodiscard]] std::size_t size() const { return table_.size(); }
  [[nodiscard]] std::string_view get_word(std::size_t id) const { return table_[id]; }
  [[nodiscard]] std::uint64_t get_count(std::size_t id) const { return counts_[id]; }

 private:
  struct Block {
    std::uint64_t index;
    // The id of the first word that was new in this block.
    std::size_t first_word_id;
  };

  void assign_ids(std::span<const std::string_view> words, std::uint32_t* out);

  WordTable table_;
  Buffer<std::uint64_t> counts_;
  std::vector<Block> blocks_;
  Buffer<std::uint32_t> ids_;
};

}  // namespace tokenmill
