#include <algorithm>

#include "fields/declared_field_type.h"
#include "tabular/field/features_field.h"
#include "tabular/field/features_field_options.h"
#include "tabular/field/features_field_reader.h"
#include "tokenmill/base/error.h"

namespace tokenmill::tabular {
namespace {

class FeaturesFieldType final
    : public DeclaredFieldType<FeaturesFieldOptions, FeaturesFieldReader> {
 public:
  FeaturesFieldType()
      : DeclaredFieldType(
            {.name = "features",
             .description = "Dense, sparse or tag columns, stored as rows of numbers.",
             .path_option_keys = {"schema"},
             .stored_file_patterns = {kSchemaFileName}}) {}

  void clear_paths(FieldOptions& field) const override { get_options(field).schema.reset(); }

  void check_fields(const FieldOptions& /*field*/,
                    std::span<const FieldOptions> fields) const override {
    const auto has_this_type = [&](const FieldOptions& other) { return &other.get_type() == this; };
    if (std::ranges::count_if(fields, has_this_type) > 1)
      throw OptionError("", "a recipe can have only one features field");
  }

  [[nodiscard]] std::unique_ptr<Field> create_field(const FieldOptions& field,
                                                    const FieldContext& context) const override {
    return std::make_unique<FeaturesField>(get_options(field), context.inputs);
  }
};

}  // namespace

}  // namespace tokenmill::tabular

namespace tokenmill {

const FieldType& FeaturesFieldOptions::get_type() {
  static const tabular::FeaturesFieldType type;
  return type;
}

}  // namespace tokenmill
