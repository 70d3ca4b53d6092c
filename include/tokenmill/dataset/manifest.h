#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tokenmill/dataset/array.h"
#include "tokenmill/dataset/source_weight.h"
#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"
#include "tokenmill/spec/spec.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

inline constexpr std::string_view kManifestName = "manifest.json";
inline constexpr std::string_view kDatasetFormat = "tokenmill dataset";
inline constexpr std::uint64_t kDatasetVersion = 1;
inline constexpr std::string_view kValidationDirectory = "validation";

/// Counters by name.
struct Counts : std::map<std::string, std::uint64_t, std::less<>> {
  static Counts from_json(Json json);
  void write_json(JsonWriter& out) const;
  Counts& operator+=(const Counts& other);
  /// Returns 0 for a counter that is absent.
  [[nodiscard]] std::uint64_t get_count(std::string_view name) const;
  [[nodiscard]] std::uint64_t compute_total() const;
};

/// The manifest entry of one file.
struct FileEntry {
  std::string name;
  std::uint64_t size = 0;
  /// XXH3-128.
  std::string checksum;

  static FileEntry from_json(Json json);
  void write_json(JsonWriter& out) const;
};

/// An offset or a size within one input, in lines and rows. Several rows may share a line. Rows
/// that could not be parsed are not counted.
struct InputOffset {
  std::uint64_t line_count = 0;
  std::uint64_t row_count = 0;

  static InputOffset from_json(Json json);
  void write_json(JsonWriter& out) const;
  InputOffset& operator+=(InputOffset other);
  bool operator==(const InputOffset&) const = default;
};

/// The manifest entry of one shard, the output of a work unit: a pair of files for each array, and
/// an origins file, which records the input location of each row.
struct ShardEntry {
  /// The input location at which the work unit started.
  struct Start {
    std::uint64_t input_index = 0;
    std::uint64_t byte_offset = 0;
    InputOffset offset;
  };

  std::size_t index = 0;
  std::uint64_t row_count = 0;
  Start start;
  std::vector<FileEntry> files;

  static ShardEntry from_json(Json json);
  void write_json(JsonWriter& out) const;
};

/// The manifest entry of an auxiliary file of a field, such as its tokenizer.
struct StoredFileEntry {
  std::string name;
  /// XXH3-128.
  std::string fingerprint;

  static StoredFileEntry from_json(Json json);
};

/// Members of a JSON object that the manifest stores for a higher layer, which defines their keys.
class OpaqueMembers {
 public:
  /// `write_members` is called again by `write`, so whatever `write_members` refers to must outlive
  /// this object.
  explicit OpaqueMembers(std::function<void(JsonWriter&)> write_members);
  /// Refers to `object`, a value of `document`. `write` omits `excluded_keys`.
  OpaqueMembers(JsonDocument document, Json object,
                std::vector<std::string_view> excluded_keys = {});

  [[nodiscard]] Json get_json() const { return object_; }
  void write(JsonWriter& out) const { write_members_(out); }

 private:
  JsonDocument document_;
  Json object_;
  std::function<void(JsonWriter&)> write_members_;
};

/// The manifest entry of one field.
struct FieldEntry {
  std::string name;
  /// The name of the field's type, and whatever that type needs to decode the arrays.
  OpaqueMembers attributes;
  std::vector<ArraySpec> arrays;
  Spec spec;
  Counts counts;
  /// Additional lines for the dataset's summary.
  std::vector<std::string> notes;

  /// Returns the tokenizer whose ids the field contains, if there is one.
  [[nodiscard]] std::optional<StoredFileEntry> find_tokenizer_file() const;
  [[nodiscard]] std::vector<StoredFileEntry> list_stored_files() const;
  /// Writes the members that are known before any row is encoded, which the job record (job.json)
  /// also stores.
  void write_definition(JsonWriter& out) const;
};

/// The manifest entry of one source of the recipe. Sources have consecutive ranges of rows.
struct SourceEntry {
  std::string name;
  std::uint64_t row_count = 0;
  std::optional<SourceWeight> weight;
};

/// The manifest entry of one input file.
struct InputEntry {
  std::string path;
  /// Unset for an input that cannot be read again, such as a pipe.
  std::optional<std::uint64_t> size;
  std::string source_name;
  std::string format_name;
  /// For line-aligned files, each column's name and the path of its file.
  std::vector<std::pair<std::string, std::string>> column_files;

  static InputEntry from_json(Json json);
  void write_json(JsonWriter& out) const;
};

/// The description of a finished dataset: the contents of its manifest.json.
struct Manifest {
  /// Throws DataError if `directory` has no manifest, or one that is invalid or of a newer version.
  static Manifest read(Storage& storage, const std::string& directory);
  /// Writes the manifest with a new checksum, which marks the dataset in `directory` as finished.
  void commit(Storage& storage, const std::string& directory) const;

  /// Throws DataError, with the location in the file that was read, unless the row counts of the
  /// shards and of the sources both add up to `kept_row_count`.
  void check_kept_row_count() const;
  /// Throws DataError unless `read_row_count` is `kept_row_count` plus the sum of
  /// `dropped_row_counts`.
  void check_read_row_count() const;

  /// The recipe that made the dataset.
  OpaqueMembers recipe;
  std::uint64_t read_row_count = 0;
  std::uint64_t kept_row_count = 0;
  /// Row counts by reason.
  Counts dropped_row_counts;
  /// Whether kValidationDirectory holds a validation split, and whether this dataset is one.
  bool has_validation = false;
  bool is_validation_split = false;
  std::vector<SourceEntry> sources;
  std::vector<std::string> warnings;
  std::vector<FieldEntry> fields;
  std::vector<InputEntry> inputs;
  /// The paths of files in the input directories that were not read.
  std::vector<std::string> skipped_files;
  std::vector<ShardEntry> shards;
  /// The files that list the invalid rows that the job skipped.
  std::vector<FileEntry> rejects;

  /// Set by `read`: the checksum that the file states, and the parsed file. Error messages use
  /// `document` to locate a value, and host programs read it.
  std::string checksum;
  std::optional<JsonDocument> document;
};

/// Returns true if `name` can only refer to a file directly inside the dataset's directory.
bool is_safe_file_name(std::string_view name);
/// Returns the string in `json`. Throws DataError unless it satisfies `is_safe_file_name`.
std::string parse_safe_file_name(Json json);

}  // namespace tokenmill
