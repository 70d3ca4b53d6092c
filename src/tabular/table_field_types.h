#pragma once

#include "tabular/field/feature_reader.h"
#include "tokenmill/fields/field_registry.h"
#include "tokenmill/fields/value/value_field.h"

/// The field types of `read_table`. They extend the value and features types with settings that a
/// recipe cannot express, so their options are never parsed or serialized.
namespace tokenmill::tabular {

struct TableColumnOptions : ValueFieldOptions {
  static const FieldType& get_type();

  /// Selects the column by index; see ColumnRequest.
  std::optional<std::size_t> position;
};

struct TableFeaturesOptions : FeaturesFieldOptions {
  static const FieldType& get_type();

  InMemoryFeatureOptions in_memory;
};

const FieldRegistry& get_table_field_types();

}  // namespace tokenmill::tabular
