#pragma once

#include "tokenmill/dataset/dataset.h"
#include "translation/field/word_arrays.h"
#include "translation/vocab/transform_chains.h"

namespace tokenmill::translation {

/// Reads the stored rows of a words field, and owns the field's vocabularies. Must not outlive the
/// dataset. Thread-safe.
class WordRowReader {
 public:
  /// Throws DataError.
  WordRowReader(const Dataset& dataset, const StoredField& field);
  WordRowReader(const WordRowReader&) = delete;
  WordRowReader& operator=(const WordRowReader&) = delete;
  ~WordRowReader() = default;

  [[nodiscard]] WordRow get_row(std::size_t row_index) const {
    return arrays.gather_row([&](std::size_t array_index) {
      return dataset.get_row(field.first_array_index + array_index, row_index);
    });
  }
  void prefetch(std::size_t row_index) const {
    for (std::size_t array_index = field.first_array_index; array_index < field.end_array_index;
         ++array_index)
      dataset.prefetch(array_index, row_index);
  }
  /// Decodes a row into `example`. Throws DataError, naming the row, if it is damaged.
  void read(std::size_t row_index, Example& example) const;
  /// Returns, for each source, the built-in transforms that were applied to its stored rows.
  [[nodiscard]] TransformChains load_applied_transforms() const;
  /// Returns, for each source, the transforms that the loader must still apply.
  [[nodiscard]] TransformChains load_pending_transforms() const;

  const Dataset& dataset;
  const StoredField& field;
  const Fields fields;
  const WordArrays arrays;

 private:
  [[nodiscard]] TransformChains load_transforms(bool is_pending) const;
};

}  // namespace tokenmill::translation
