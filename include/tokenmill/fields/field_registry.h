#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "tokenmill/dataset/dataset.h"
#include "tokenmill/fields/field_type.h"

namespace tokenmill {

/// The field types that recipes and datasets may use, in the order of the option reference.
class FieldRegistry final : public FieldReaderFactory {
 public:
  FieldRegistry(std::initializer_list<const FieldType*> types);

  /// Throws UsageError if a type with the same name is registered.
  void register_type(const FieldType& type);
  [[nodiscard]] std::span<const FieldType* const> get_types() const { return types_; }
  /// Returns the source options of all types, in the order in which a recipe is serialized. A group
  /// that several types share is listed once, at the position of the last registered of those
  /// types.
  [[nodiscard]] std::span<const SourceOptionGroup* const> get_source_option_groups() const {
    return source_option_groups_;
  }

  [[nodiscard]] std::span<const std::string_view> get_type_names() const override { return names_; }
  [[nodiscard]] std::vector<std::string> list_stored_file_patterns() const override;
  [[nodiscard]] std::unique_ptr<FieldReader> open_reader(const Dataset& dataset,
                                                         const StoredField& field) const override;
  [[nodiscard]] std::vector<std::string_view> list_sampler_option_keys() const override;
  void reject_sampler_options(const LoaderOptions& options) const override;

 private:
  std::vector<const FieldType*> types_;
  std::vector<std::string_view> names_;
  std::vector<const SourceOptionGroup*> source_option_groups_;
};

/// Returns the default registry. It is defined in src/registry, the only layer that knows every
/// type. To add a type in one program, copy the registry and call `register_type` on the copy.
const FieldRegistry& get_built_in_field_types();

}  // namespace tokenmill
