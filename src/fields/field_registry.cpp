#include "tokenmill/fields/field_registry.h"

#include <algorithm>

#include "tokenmill/base/error.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {

FieldRegistry::FieldRegistry(std::initializer_list<const FieldType*> types) {
  for (const FieldType* type : types) register_type(*type);
}

void FieldRegistry::register_type(const FieldType& type) {
  if (std::ranges::contains(names_, type.traits.name))
    throw UsageError("a field type named " + quote(type.traits.name) + " is already registered");
  types_.push_back(&type);
  names_.push_back(type.traits.name);
  for (const SourceOptionGroup* group : type.traits.source_option_groups) {
    std::erase(source_option_groups_, group);
    source_option_groups_.push_back(group);
  }
}

std::vector<std::string> FieldRegistry::list_stored_file_patterns() const {
  std::vector<std::string> patterns;
  for (const FieldType* type : types_) {
    for (const std::string_view pattern : type->traits.stored_file_patterns)
      patterns.emplace_back(pattern);
  }
  return patterns;
}

std::unique_ptr<FieldReader> FieldRegistry::open_reader(const Dataset& dataset,
                                                        const StoredField& field) const {
  const std::size_t type_index = std::ranges::find(names_, field.type) - names_.begin();
  return types_.at(type_index)->open_reader(dataset, field);
}

std::vector<std::string_view> FieldRegistry::list_sampler_option_keys() const {
  std::vector<std::string_view> keys;
  for (const FieldType* type : types_) {
    for (const OptionDescription& option : type->traits.sampler_options) keys.push_back(option.key);
  }
  return keys;
}

void FieldRegistry::reject_sampler_options(const LoaderOptions& options) const {
  for (const FieldType* type : types_) type->reject_sampler_options(options);
}

}  // namespace tokenmill
