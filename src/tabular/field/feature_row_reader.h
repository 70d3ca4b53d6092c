#pragma once

#include "tokenmill/dataset/dataset.h"
#include "tokenmill/tabular/schema.h"

namespace tokenmill::tabular {

/// Reads the stored rows of a features field. Must not outlive `dataset`.
struct FeatureRowReader {
  FeatureRowReader(const Dataset& dataset, const StoredField& field);

  [[nodiscard]] bool is_sparse() const {
    return field.end_array_index - field.first_array_index > 1;
  }
  /// Returns a row's values and, if the field is sparse, their column indices. The values' `owner`
  /// also keeps the indices alive. Throws DataError if the row does not match `width`.
  [[nodiscard]] std::pair<ArrayRow, std::span<const std::int32_t>> get_row(
      std::size_t row_index) const;
  [[nodiscard]] Schema load_schema() const;

  const Dataset& dataset;
  const StoredField& field;
  std::size_t width;
};

}  // namespace tokenmill::tabular
