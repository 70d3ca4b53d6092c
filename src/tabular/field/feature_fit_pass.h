#pragma once

#include <map>
#include <mutex>

#include "tabular/field/feature_reader.h"

namespace tokenmill::tabular {

/// The pass over the data that precedes encoding. It infers the parts of a features field's schema
/// that are not yet known: the columns, tags or width, and the replacement values.
class FeatureFitPass final : public FitPass {
 public:
  /// `setup` must outlive this object.
  explicit FeatureFitPass(FeatureSetup& setup);

  /// Returns true if completing the schema requires a pass over the data.
  [[nodiscard]] bool needs_data() const { return !setup_.schema.width || needs_statistics_; }
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_accumulator() override;
  /// The width of `index:value` rows depends on the largest index, which may be in a validation
  /// row.
  [[nodiscard]] bool needs_validation_rows() const override {
    return setup_.kind == ItemKind::kIndexed;
  }
  /// A table's first rows determine its columns.
  [[nodiscard]] bool reads_prefix_only() const override {
    return setup_.kind == ItemKind::kColumns && !(setup_.schema.width && needs_statistics_);
  }
  [[nodiscard]] bool has_enough_rows(std::size_t /*source_index*/) const override {
    return setup_.kind == ItemKind::kColumns && !needs_statistics_ && setup_.schema.width;
  }
  /// Completes the schema. Throws OptionError and DataError.
  void finish();

 private:
  class Accumulator;
  // Statistics of one column. `long double` represents every 64-bit integer exactly.
  struct Statistics {
    void add(const Statistics& other);
    long double min = 0;
    long double max = 0;
    long double sum = 0;
    std::uint64_t count = 0;
  };

  [[nodiscard]] std::vector<Literal> compute_replacements(
      const FeaturesFieldOptions::ImputationOptions& imputation) const;

  FeatureSetup& setup_;
  bool needs_statistics_;
  std::mutex mutex_;
  // The largest feature index in the `index:value` rows, plus 1.
  std::size_t width_ = 0;
  WordTable tags_;
  // Keyed by block index, so that the summation order is deterministic.
  std::map<std::uint64_t, std::vector<Statistics>> block_statistics_;
};

}  // namespace tokenmill::tabular
