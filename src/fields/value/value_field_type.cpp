#include "fields/declared_field_type.h"
#include "fields/value/value_field_reader.h"
#include "tokenmill/fields/value/value_field.h"

namespace tokenmill {

void declare(ValueFieldOptions& field, auto&& option) {
  option("column", field.column, kColumnOptionDoc);
  option("dtype", field.dtype,
         "The type of each value. json accepts any value, and returns it unchanged.",
         kValueTypeNames);
  option("list", field.list,
         "Whether a value is a list of numbers, such as precomputed token ids.");
  option("optional", field.optional, "Store null where the value is missing or null.");
}

namespace {

class ValueFieldType final : public DeclaredFieldType<ValueFieldOptions, ValueFieldReader> {
 public:
  ValueFieldType()
      : DeclaredFieldType(
            {.name = "value",
             .description = "An id, label, weight or any other column, stored as it is.",
             .copies_columns = true}) {}

  [[nodiscard]] std::unique_ptr<Field> create_field(
      const FieldOptions& field, const FieldContext& /*context*/) const override {
    return make_value_field(get_options(field));
  }
};

}  // namespace

const FieldType& ValueFieldOptions::get_type() {
  static const ValueFieldType type;
  return type;
}

}  // namespace tokenmill
