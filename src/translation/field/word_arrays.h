#pragma once

#include <span>
#include <string>
#include <vector>

#include "tokenmill/dataset/array.h"
#include "tokenmill/translation/example.h"
#include "tokenmill/translation/fields.h"
#include "translation/vocab/example_buffer.h"

namespace tokenmill::translation {

/// An example as ids, before truncation and with no start or end token. The encoding is lossless:
/// words that map to the unknown id are also stored as text.
struct WordRow {
  ArrayRow src;
  /// Empty if the example has no separate target.
  ArrayRow tgt;
  /// One line per unknown word, in the order source, target, then each feature.
  ArrayRow unknown_words;
  /// For each source word, an id for each feature.
  ArrayRow features;
  /// Pairs of a source and a target position.
  ArrayRow align;
};

/// Converts between examples and the arrays that store a WordRow.
class WordArrays {
 public:
  /// `fields` must outlive this object. The arrays are named `name.src`, `name.tgt` and so on.
  WordArrays(const Fields& fields, const std::string& name, bool has_target);

  [[nodiscard]] const std::vector<ArraySpec>& get_specs() const { return specs_; }
  /// Appends one row to each of `arrays` for each buffered example, and clears `examples`.
  void append(ExampleBuffer& examples, std::span<ArrayBatch> arrays) const;
  /// Returns a view of every row in `arrays`.
  [[nodiscard]] std::vector<WordRow> get_rows(std::span<const ArrayBatch> arrays) const;
  /// Assembles a row by calling `get_array_row(array_index)` for each array.
  [[nodiscard]] WordRow gather_row(const auto& get_array_row) const {
    WordRow row;
    for (std::size_t array_index = 0; array_index < members_.size(); ++array_index)
      row.*members_[array_index] = get_array_row(array_index);
    return row;
  }
  /// Replaces the words of `example` with views into `row` and the vocabularies. Throws DataError
  /// if `row` is damaged.
  void restore_example(const WordRow& row, Example& example) const;

 private:
  const Fields& fields_;
  bool has_target_;
  std::vector<ArraySpec> specs_;
  // For each array in `specs_`, the WordRow member that holds its row.
  std::vector<ArrayRow WordRow::*> members_;
};

}  // namespace tokenmill::translation
