#pragma once

#include <any>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/fields/field.h"
#include "tokenmill/fields/source_options.h"
#include "tokenmill/json/option_description.h"

namespace tokenmill {

class Dataset;
class FieldReader;
class FieldType;
struct HostCallbacks;
struct LoaderOptions;
struct StoredField;

/// The options of one field of a recipe. It holds the options struct of any field type.
class FieldOptions {
 public:
  template <class Options>
    requires std::is_aggregate_v<Options> && requires { Options::get_type(); }
  FieldOptions(Options options) : type_(&Options::get_type()), options_(std::move(options)) {}

  [[nodiscard]] const FieldType& get_type() const { return *type_; }
  [[nodiscard]] const std::string& get_name() const;
  [[nodiscard]] std::vector<ColumnRequest> get_columns() const;
  /// Returns the `tokenizer` option, or null if the type has none.
  [[nodiscard]] const std::string* find_tokenizer() const;
  [[nodiscard]] std::string* find_tokenizer();

  /// Returns the options struct, or null if the struct's type is not `Options`.
  template <class Options>
  [[nodiscard]] const Options* find() const {
    return std::any_cast<Options>(&options_);
  }
  template <class Options>
  [[nodiscard]] Options* find() {
    return std::any_cast<Options>(&options_);
  }

 private:
  const FieldType* type_;
  std::any options_;
};

/// Options that a recipe accepts on each source, for the field types that list this group in their
/// traits. They are stored in `SourceOptions::field_options`. Immutable.
class SourceOptionGroup {
 public:
  virtual ~SourceOptionGroup() = default;

  /// DeclaredSourceOptionGroup implements the next three methods from a `declare` function (see
  /// src/json/options.h).
  ///
  /// Reads the options that are present in `json`, and returns the keys of all options.
  virtual std::vector<std::string_view> parse_options(Json json, SourceOptions& source) const = 0;
  virtual void serialize_options(const SourceOptions& source, JsonWriter& out) const = 0;
  [[nodiscard]] virtual OptionDescriptions describe_options(const SourceOptions& source) const = 0;

  /// Throws OptionError if `source` sets an option that none of `fields` reads.
  virtual void check_options_are_read(const SourceOptions& source,
                                      std::span<const FieldOptions> fields) const = 0;
};

/// An input file of a job, with its format resolved.
struct FieldInput {
  const std::string& path;
  const ReadOptions& options;
};

/// What a job provides to create one of its fields. Valid only during `FieldType::create_field`.
struct FieldContext {
  std::span<const SourceOptions> sources;
  /// All fields of the recipe, including the one to create.
  std::span<const FieldOptions> fields;
  std::span<const FieldInput> inputs;
  const HostCallbacks& host;
  /// For a field with a `tokenizer` option: the local path of that tokenizer, and the file name
  /// under which the dataset stores it.
  std::string tokenizer_path;
  std::string stored_tokenizer_name;
};

/// The properties that all fields of a type share.
struct FieldTraits {
  /// The value of `type` in recipes and manifests, and one sentence for the option reference.
  std::string_view name;
  std::string_view description;
  /// The keys of the options whose values are paths, other than `tokenizer`.
  std::vector<std::string_view> path_option_keys;
  /// Glob patterns for the names of `Field::get_stored_files`.
  std::vector<std::string_view> stored_file_patterns;
  /// Whether a row is one document, which a text file with no columns can provide.
  bool reads_documents = false;
  /// Whether the field stores its columns unchanged.
  bool copies_columns = false;
  /// Whether a hash of the field's content assigns rows to the validation split, if `validation.by`
  /// is not set.
  bool is_default_split_key = false;
  /// Whether the loader mixes the sources even if they have no weights, so that no source may be
  /// empty.
  bool mixes_sources = false;
  /// The source options that fields of this type read. Several types may share a group.
  std::vector<const SourceOptionGroup*> source_option_groups;
  /// The keys of `LoaderOptions::field_options` that this type's sampler reads.
  OptionDescriptions sampler_options;
};

/// A kind of field: its options, the Field that encodes it, and the FieldReader that reads it. The
/// argument `field` of each method must be a field of this type. A FieldType is immutable, and must
/// outlive every object that refers to it.
class FieldType {
 public:
  explicit FieldType(FieldTraits traits) : traits(std::move(traits)) {}
  virtual ~FieldType() = default;

  /// DeclaredFieldType implements the methods from here to `find_tokenizer`, using a `declare`
  /// function (see src/json/options.h).
  [[nodiscard]] virtual FieldOptions create_default_options(std::string field_name) const = 0;
  /// Reads the options that are present in `json`, and returns the keys of all options.
  virtual std::vector<std::string_view> parse_options(Json json, FieldOptions& field) const = 0;
  virtual void serialize_options(const FieldOptions& field, JsonWriter& out) const = 0;
  [[nodiscard]] virtual OptionDescriptions describe_options(const FieldOptions& field) const = 0;
  [[nodiscard]] virtual const std::string& get_field_name(const FieldOptions& field) const = 0;
  [[nodiscard]] virtual std::vector<ColumnRequest> get_columns(const FieldOptions& field) const = 0;
  [[nodiscard]] virtual const std::string* find_tokenizer(const FieldOptions& field) const = 0;

  /// Sets the options that `json` omits and whose defaults depend on `sources`.
  virtual void infer_options(Json /*json*/, std::span<const SourceOptions> /*sources*/,
                             FieldOptions& /*field*/) const {}
  /// Resets the options, such as paths, that are excluded from a job's identity (the data that must
  /// match for a job to resume), because the field's manifest entry already determines their
  /// effect. The caller clears `tokenizer`.
  virtual void clear_paths(FieldOptions& /*field*/) const {}
  /// Returns true if `field` reads the option `key` of one of `traits.source_option_groups`.
  [[nodiscard]] virtual bool reads_source_option(const FieldOptions& /*field*/,
                                                 std::string_view /*key*/) const {
    return false;
  }

  /// Throws OptionError if `field`, an element of `fields`, conflicts with another element.
  virtual void check_fields(const FieldOptions& /*field*/,
                            std::span<const FieldOptions> /*fields*/) const {}
  /// Throws OptionError, for an option of `source`, if `field` cannot read that source.
  virtual void check_source(const FieldOptions& /*field*/, const SourceOptions& /*source*/) const {}
  /// Like `check_source`, but called only once the `paths` of `source` have matched a text file.
  virtual void check_text_source(const FieldOptions& /*field*/,
                                 const SourceOptions& /*source*/) const {}

  /// Throws OptionError and DataError.
  [[nodiscard]] virtual std::unique_ptr<Field> create_field(const FieldOptions& field,
                                                            const FieldContext& context) const = 0;
  [[nodiscard]] virtual std::unique_ptr<FieldReader> open_reader(
      const Dataset& dataset, const StoredField& field) const = 0;

  /// Called if no field provides its own sampler to the loader. Throws UsageError if
  /// `options.field_options` sets an option of this type's sampler.
  virtual void reject_sampler_options(const LoaderOptions& /*options*/) const {}

  const FieldTraits traits;
};

}  // namespace tokenmill
