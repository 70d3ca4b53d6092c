#include "tabular/table_field_types.h"

#include "fields/declared_field_type.h"
#include "fields/value/value_field_reader.h"
#include "tabular/field/features_field.h"
#include "tabular/field/features_field_reader.h"

namespace tokenmill::tabular {

// These options are never parsed or serialized, so `declare` lists none. See json/options.h.
void declare(TableColumnOptions& /*field*/, auto&& /*option*/) {}
void declare(TableFeaturesOptions& /*field*/, auto&& /*option*/) {}

std::vector<ColumnRequest> get_column_requests(const TableColumnOptions& options) {
  auto columns = get_column_requests(static_cast<const ValueFieldOptions&>(options));
  columns[0].position = options.position;
  return columns;
}

namespace {

class TableColumnType final : public DeclaredFieldType<TableColumnOptions, ValueFieldReader> {
 public:
  TableColumnType() : DeclaredFieldType(ValueFieldOptions::get_type().traits) {}

  [[nodiscard]] std::unique_ptr<Field> create_field(
      const FieldOptions& field, const FieldContext& /*context*/) const override {
    return make_value_field(static_cast<const ValueFieldOptions&>(get_options(field)));
  }
};

class TableFeaturesType final
    : public DeclaredFieldType<TableFeaturesOptions, FeaturesFieldReader> {
 public:
  TableFeaturesType() : DeclaredFieldType(FeaturesFieldOptions::get_type().traits) {}

  [[nodiscard]] std::unique_ptr<Field> create_field(const FieldOptions& field,
                                                    const FieldContext& context) const override {
    const TableFeaturesOptions& options = get_options(field);
    return std::make_unique<FeaturesField>(options, context.inputs, options.in_memory);
  }
};

}  // namespace

const FieldType& TableColumnOptions::get_type() {
  static const TableColumnType type;
  return type;
}

const FieldType& TableFeaturesOptions::get_type() {
  static const TableFeaturesType type;
  return type;
}

const FieldRegistry& get_table_field_types() {
  static const FieldRegistry registry{&TableColumnOptions::get_type(),
                                      &TableFeaturesOptions::get_type()};
  return registry;
}

}  // namespace tokenmill::tabular
