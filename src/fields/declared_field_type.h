#pragma once

#include "json/option_list.h"
#include "json/options.h"
#include "tokenmill/dataset/field_reader.h"
#include "tokenmill/fields/field_type.h"

namespace tokenmill {

inline constexpr std::string_view kColumnOptionDoc =
    "The column or JSON key to read; a.b selects a nested key. By default, the field's name.";

/// The base of a field type with the options struct `Options` and the FieldReader `Reader`.
/// `Options` has a member `name`, a static `get_type`, and overloads of `declare` (see
/// json/options.h) and `get_column_requests`. `Options` also has a member `tokenizer` if the field
/// needs one.
template <class Options, class Reader>
class DeclaredFieldType : public FieldType {
 public:
  using FieldType::FieldType;

  [[nodiscard]] FieldOptions create_default_options(std::string field_name) const final {
    Options options;
    options.name = std::move(field_name);
    return options;
  }
  std::vector<std::string_view> parse_options(Json json, FieldOptions& field) const final {
    return read_options(json, get_options(field));
  }
  void serialize_options(const FieldOptions& field, JsonWriter& out) const final {
    write_options(out, get_options(field));
  }
  [[nodiscard]] OptionDescriptions describe_options(const FieldOptions& field) const final {
    return list_options(get_options(field));
  }
  [[nodiscard]] const std::string& get_field_name(const FieldOptions& field) const final {
    return get_options(field).name;
  }
  [[nodiscard]] std::vector<ColumnRequest> get_columns(const FieldOptions& field) const final {
    return get_column_requests(get_options(field));
  }
  [[nodiscard]] const std::string* find_tokenizer(const FieldOptions& field) const final {
    if constexpr (requires { get_options(field).tokenizer; }) return &get_options(field).tokenizer;
    return nullptr;
  }
  [[nodiscard]] std::unique_ptr<FieldReader> open_reader(const Dataset& dataset,
                                                         const StoredField& field) const final {
    return std::make_unique<Reader>(dataset, field);
  }

 protected:
  static const Options& get_options(const FieldOptions& field) { return *field.find<Options>(); }
  static Options& get_options(FieldOptions& field) { return *field.find<Options>(); }
};

}  // namespace tokenmill
