#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "tokenmill/base/buffer.h"

namespace tokenmill {

/// Assigns consecutive ids, from 0, to distinct words in insertion order. Words are processed in
/// batches so that their cache misses overlap. A word of up to 24 bytes costs one cache miss.
class WordTable {
 public:
  WordTable() : WordTable(0) {}
  explicit WordTable(std::size_t expected_word_count);

  /// Inserts each of `words` that is not yet in the table, and writes every word's id to `ids`.
  /// Throws DataError beyond 4 billion distinct words.
  void add(std::span<const std::string_view> words, std::uint32_t* ids);
  std::uint32_t add(std::string_view word);
  /// Writes each word's id to `ids`, or `missing_id` if the word is not in the table.
  void find(std::span<const std::string_view> words, std::uint32_t missing_id,
            std::uint32_t* ids) const;

  [[nodiscard]] std::size_t size() const { return ends_.size() - 1; }
  /// Returns the word with `id`. The view is valid until a word is added.
  std::string_view operator[](std::size_t id) const {
    return {text_.data() + ends_[id], text_.data() + ends_[id + 1]};
  }

 private:
  struct Slot;

  template <class OnMissing>
  void probe(std::span<const std::string_view> words, std::uint32_t* ids,
             const OnMissing& on_missing) const;
  void reserve(std::size_t word_count);

  std::shared_ptr<void> memory_;
  Slot* slots_ = nullptr;
  std::size_t capacity_ = 0;
  // The concatenated words, and the end offset of each word after an initial 0.
  Buffer<char> text_;
  Buffer<std::size_t> ends_;
};

}  // namespace tokenmill
