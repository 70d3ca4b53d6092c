#pragma once

#include "tabular/field/feature_fit_pass.h"

namespace tokenmill::tabular {

/// Encodes dense, sparse or tag columns as rows of numbers.
class FeaturesField final : public Field {
 public:
  /// Throws OptionError.
  FeaturesField(const FeaturesFieldOptions& options, std::span<const FieldInput> inputs,
                const InMemoryFeatureOptions& in_memory = {});

  [[nodiscard]] const std::string& get_name() const override { return setup_.options.name; }
  [[nodiscard]] std::vector<ColumnRequest> get_columns() const override {
    return get_column_requests(setup_.options);
  }
  [[nodiscard]] FitPass* get_fit_pass() override { return fit_pass_ ? &*fit_pass_ : nullptr; }
  void finish_fit(std::size_t thread_count) override;
  void restore_fit(Json fitted_state) override;

  /// Returns the spec of one array for dense rows or mixed cells. For sparse rows, returns the
  /// specs of the index array and the value array.
  [[nodiscard]] std::vector<ArraySpec> get_array_specs() const override;
  [[nodiscard]] Spec get_spec() const override;
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_encoder() const override;
  void write_manifest_entry(JsonWriter& out) const override;
  [[nodiscard]] std::vector<StoredFile> get_stored_files() const override {
    return {{std::string(kSchemaFileName), schema_json_}};
  }

  [[nodiscard]] const Schema& get_schema() const { return setup_.schema; }
  [[nodiscard]] bool is_sparse() const;
  /// Returns true if the feature names would parse as a row of values, in a file with the layout of
  /// `rows`.
  [[nodiscard]] bool can_parse_names_as_values(const FieldRows& rows) const;

 private:
  template <class T>
  class Encoder;

  FeatureSetup setup_;
  std::optional<FeatureFitPass> fit_pass_;
  // kUint8 if the cells have mixed types, and are serialized as mixed_cells.h describes.
  Dtype dtype_ = Dtype::kFloat64;
  // The replacements for missing cells (index 0) and for outliers (index 1). Each list is empty, or
  // has one value for all columns, or one per column.
  std::array<std::vector<Cell>, 2> replacements_;
  std::string schema_json_;
};

}  // namespace tokenmill::tabular
