#pragma once

#include "loader/field_batching.h"
#include "tabular/field/feature_row_reader.h"

namespace tokenmill::tabular {

/// Collates a features field as a dense matrix, or in compressed sparse row format. Thread-safe.
class FeatureCollator final : public FieldCollator {
 public:
  /// `datasets` must outlive this object. Throws UsageError if their features differ.
  FeatureCollator(std::span<const Dataset> datasets, const std::string& name);

  [[nodiscard]] SpecDict get_spec(std::optional<std::int64_t> batch_size) const override;
  void collate(const Selection& selection, BatchWriter& out) const override;

 private:
  std::vector<FeatureRowReader> readers_;
  Dtype dtype_;
};

}  // namespace tokenmill::tabular
