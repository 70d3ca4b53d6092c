#pragma once

#include <memory>
#include <vector>

#include "tokenmill/records/table_view.h"
#include "tokenmill/tabular/schema.h"

namespace tokenmill::tabular {

/// Labelled rows in columnar form. The columns are views of memory that `owners` or the caller
/// keeps alive.
struct RecordTable {
  /// Throws DataError if the sizes or indices of the features are inconsistent.
  void validate() const;
  [[nodiscard]] Cells get_features(std::size_t row) const;
  /// Returns a view of the key, the match id, the label, the weight and the features. The table's
  /// memory must outlive the view.
  [[nodiscard]] TableView make_table_view() const;

  /// `schema.width` must be set.
  Schema schema;
  std::size_t row_count = 0;
  /// If absent, a row's key is its index.
  std::optional<Values> keys;
  /// The ids by which FATE, the federated learning framework, joins the rows of different parties.
  std::optional<Values> match_ids;
  std::optional<Values> labels;
  std::optional<Values> weights;
  /// The feature values, in row-major order. A sparse table uses the compressed sparse row layout:
  /// row `r` has the entries from `row_offsets[r]` up to `row_offsets[r + 1]`, and `indices` has
  /// the feature index of each entry.
  Values features;
  std::optional<std::span<const std::int64_t>> row_offsets;
  std::span<const std::int32_t> indices;
  /// If true, the rows are stored in the sparse layout, but are presented to the user as dense
  /// rows.
  bool is_logically_dense = false;
  std::vector<std::shared_ptr<const void>> owners;
};

}  // namespace tokenmill::tabular
