#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tokenmill/fields/field_registry.h"
#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

struct ValidationOptions {
  /// The fraction of rows to hold out, which are selected by a hash with `seed`.
  double fraction = 0;
  std::uint64_t seed = 0;
  /// The name of the field whose content is hashed to select a row's split.
  std::optional<std::string> by;
  /// Sources to hold out, in addition to any with a conventional name such as "valid".
  std::vector<std::string> source;
  /// Sources to train on, whatever their names suggest.
  std::vector<std::string> train_on;
};

enum class OnError : std::uint8_t { kStop, kSkip };

struct OutputOptions {
  std::string path;
  /// Bytes of input for each shard.
  std::uint64_t shard_size = std::uint64_t{256} << 20;
};

/// The definition of a job: its inputs, the fields stored for each row, and its output.
struct Recipe {
  std::vector<SourceOptions> sources;
  std::vector<FieldOptions> fields;
  ValidationOptions validation;
  OutputOptions output;
  OnError on_error = OnError::kStop;
  /// Maps an option's key path to its source location, if the recipe came from a file.
  std::map<std::string, std::string, std::less<>> option_locations;
  /// The types that `fields` may have. The registry must outlive the recipe, and any dataset that
  /// is prepared from the recipe.
  const FieldRegistry* field_types = &get_built_in_field_types();

  /// `from_json` and `from_file` throw UsageError for an unknown key or an invalid value.
  static Recipe from_json(Json json, const FieldRegistry& field_types = get_built_in_field_types());
  /// Paths in the YAML file are relative to that file. Each override is `key.path=value`, and its
  /// paths are relative to the working directory.
  static Recipe from_file(const std::string& path, const std::vector<std::string>& overrides = {},
                          const FieldRegistry& field_types = get_built_in_field_types());

  /// Returns the columns that the fields read, in field order.
  [[nodiscard]] std::vector<ColumnRequest> collect_columns() const;
  /// Returns true if the type of some field has `trait`.
  [[nodiscard]] bool has_field_with(bool FieldTraits::* trait) const;

  /// Writes all options, including those at their defaults.
  void write_json(JsonWriter& out) const;
  /// Writes the members of the object that `write_json` writes.
  void write_members(JsonWriter& out) const;
  /// Throws UsageError for conflicting or missing options. Does not check the output path.
  void validate() const;
  /// Throws UsageError with `message`, prefixed by the file location of the option at `key_path`,
  /// or else of that option's section.
  [[noreturn]] void fail(std::string_view key_path, std::string_view message) const;
};

}  // namespace tokenmill
