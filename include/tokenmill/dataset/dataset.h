#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/dataset/array.h"
#include "tokenmill/dataset/manifest.h"
#include "tokenmill/dataset/source_weight.h"
#include "tokenmill/json/json.h"
#include "tokenmill/spec/spec.h"
#include "tokenmill/storage/storage.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

class Dataset;
class FieldReader;
struct LoaderOptions;
struct StoredField;

/// Opens readers for the field types that a dataset may contain. FieldRegistry implements this
/// interface.
class FieldReaderFactory {
 public:
  virtual ~FieldReaderFactory() = default;
  [[nodiscard]] virtual std::span<const std::string_view> get_type_names() const = 0;
  /// Returns glob patterns for the names of all auxiliary files that fields may store.
  [[nodiscard]] virtual std::vector<std::string> list_stored_file_patterns() const = 0;
  /// `field.type` must be one of `get_type_names()`.
  [[nodiscard]] virtual std::unique_ptr<FieldReader> open_reader(
      const Dataset& dataset, const StoredField& field) const = 0;
  /// Returns the keys that `LoaderOptions::field_options` may have.
  [[nodiscard]] virtual std::vector<std::string_view> list_sampler_option_keys() const = 0;
  /// Throws UsageError if `options.field_options` sets an option of some type's sampler.
  virtual void reject_sampler_options(const LoaderOptions& options) const = 0;
};

/// Returns `get_built_in_field_types()`. Both functions are defined in src/registry.
const FieldReaderFactory& get_built_in_reader_factory();

/// A field of a dataset, and the arrays that store it.
struct StoredField {
  /// Returns the members of the manifest entry that the field's type defines.
  [[nodiscard]] Json get_attributes() const { return entry->attributes.get_json(); }
  /// Returns true if the arrays are named as components of the field, as in "chat.input_ids".
  [[nodiscard]] bool has_components() const { return entry->arrays[0].name != name; }
  /// Returns the component name of one of the field's arrays: "input_ids" for "chat.input_ids".
  /// `array_index` is an index into `Dataset::get_arrays()`.
  [[nodiscard]] std::string get_component_name(std::size_t array_index) const {
    const std::string& array_name = entry->arrays[array_index - first_array_index].name;
    return array_name.substr(std::min(name.size() + 1, array_name.size()));
  }

  std::string name;
  /// The name of the field's type.
  std::string type;
  /// Points into the dataset's manifest.
  const FieldEntry* entry;
  /// The field's arrays, as a half-open range of indices into `Dataset::get_arrays()`.
  std::size_t first_array_index;
  std::size_t end_array_index;
  /// The index in `Dataset::get_arrays()` of the field's null mask, if the field has one.
  std::optional<std::size_t> null_mask_index;
};

/// The rows that came from one source of the recipe.
struct StoredSource {
  std::string name;
  IndexRange row_range;
  std::optional<SourceWeight> weight;
};

/// Rows that came from consecutive lines. An empty `row_range` represents one dropped row whose
/// origin is recorded; see DroppedRow.
struct LineRun {
  IndexRange row_range;
  /// An index into `Dataset::get_sources()`.
  std::size_t source_index;
  /// The zero-based index of the first line.
  std::uint64_t line_index;
};

/// The input location from which a row was read.
struct Origin {
  /// Indices into the manifest's inputs and shards.
  std::size_t input_index;
  std::size_t shard_index;
  /// The lines and rows that precede the row in its input.
  InputOffset offset;
};

/// The elements of consecutive rows, except the first row's before `begin` and the last row's from
/// `end` on.
struct RowSlice {
  IndexRange rows;
  std::size_t begin = 0;
  std::size_t end = SIZE_MAX;
};

/// Owners of the bytes that `Dataset::fetch_rows` has downloaded.
using FetchedBytes = std::vector<std::shared_ptr<const void>>;

/// A finished dataset. A local directory is memory-mapped read-only, and a URL is read through a
/// cache. Cheap to copy, and thread-safe.
class Dataset {
 public:
  /// Throws DataError if the dataset in `directory` is unfinished or does not match its manifest.
  /// `storage` and `reader_factory` must outlive the dataset and its copies.
  explicit Dataset(const std::string& directory, Storage& storage = get_default_storage(),
                   const FieldReaderFactory& reader_factory = get_built_in_reader_factory());

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] const std::vector<ArraySpec>& get_arrays() const;
  [[nodiscard]] const std::vector<StoredField>& get_fields() const;
  /// Throws UsageError if no field is named `name`.
  [[nodiscard]] const StoredField& get_field(std::string_view name) const;
  /// Returns a reader for `field`, an element of `get_fields()`. The reader must not outlive this
  /// object. Reads no file.
  [[nodiscard]] std::unique_ptr<FieldReader> open_reader(const StoredField& field) const;
  /// Returns the elements of a row in `element_range`, which is clamped to the row's length.
  /// `array_index` is an index into `get_arrays()`. The data is valid while both the returned
  /// ArrayRow and this dataset, or copies of them, exist.
  [[nodiscard]] ArrayRow get_row(std::size_t array_index, std::size_t row_index,
                                 IndexRange element_range = {0, SIZE_MAX}) const;
  /// Like `get_row`, for `count` elements of one row, but reads no index. `element_index` is an
  /// index into the concatenation of all rows of the array.
  [[nodiscard]] ArrayRow get_elements(std::size_t array_index, std::uint64_t element_index,
                                      std::size_t count) const;
  /// Returns the element count of a row without reading its data.
  [[nodiscard]] std::size_t get_row_length(std::size_t array_index, std::size_t row_index) const;
  /// Appends the element count of each row in `row_range` to `out`.
  void append_row_lengths(std::size_t array_index, IndexRange row_range,
                          Buffer<std::uint32_t>& out) const;
  /// Returns false if reading a row may make a request.
  [[nodiscard]] bool is_mapped() const;
  /// Downloads `slice` and its index entries. `get_row` makes no request for those elements while
  /// the owners that this appends to `out` exist.
  void fetch_rows(std::size_t array_index, const RowSlice& slice, FetchedBytes& out) const;
  /// Hints that `get_row` will soon be called for this row.
  void prefetch(std::size_t array_index, std::size_t row_index) const;
  [[nodiscard]] bool is_null(const StoredField& field, std::size_t row_index) const;
  /// Returns the total element count of all rows of an array.
  [[nodiscard]] std::uint64_t get_element_count(std::size_t array_index) const;
  /// Returns the total element count of the rows before `row_index`, which may be `size()`.
  [[nodiscard]] std::uint64_t count_elements_before(std::size_t array_index,
                                                    std::size_t row_index) const;
  /// Returns the index of the row that contains an element, and the element's offset in that row.
  /// `element_index` is an index into the concatenation of all rows of the array.
  [[nodiscard]] std::pair<std::size_t, std::size_t> locate_element(
      std::size_t array_index, std::uint64_t element_index) const;
  /// Appends copies of the rows in [`begin`, `end`) to `out`.
  void copy_rows(std::size_t array_index, std::size_t begin, std::size_t end,
                 ArrayBatch& out) const;
  /// Returns the end of the row range that starts at `begin` and has about `byte_count` bytes in
  /// all arrays together.
  [[nodiscard]] std::size_t find_chunk_end(std::size_t begin, std::size_t byte_count) const;
  /// Returns the input location of a row. Throws DataError if the shard's origins file is damaged.
  [[nodiscard]] Origin origin(std::size_t row_index) const;
  /// Calls `visit` for each run of input lines, in row order.
  void for_each_run(const std::function<void(const LineRun&)>& visit) const;
  /// Returns every source of the recipe in order, including sources with no rows.
  [[nodiscard]] const std::vector<StoredSource>& get_sources() const;
  [[nodiscard]] std::size_t find_source_index(std::size_t row_index) const;

  /// Returns the spec of a row, as the Python API returns rows.
  [[nodiscard]] Spec get_spec() const;
  [[nodiscard]] const Manifest& get_manifest() const;
  [[nodiscard]] const std::string& get_directory() const;
  [[nodiscard]] Storage& get_storage() const;
  [[nodiscard]] const FieldReaderFactory& get_reader_factory() const;
  /// Loads the tokenizer that is stored for a field.
  [[nodiscard]] Tokenizer load_tokenizer(std::string_view field_name) const;
  /// Reads the auxiliary file of a field that the manifest's `entry` describes. Throws DataError if
  /// its checksum does not match.
  [[nodiscard]] SharedBytes read_stored_file(const StoredFileEntry& entry) const;
  /// Returns true if the directory no longer holds the dataset that was opened. The rows of a local
  /// dataset stay readable, since its shards are memory-mapped.
  [[nodiscard]] bool is_replaced() const;
  /// Throws DataError if `is_replaced()`. Call this after reading any file of the directory other
  /// than the open shards: an overwrite removes the manifest first, so what was read before a
  /// successful check is valid.
  void check_not_replaced() const;
  /// Returns true if this is the validation split of another dataset.
  [[nodiscard]] bool is_validation_split() const;
  /// Opens the validation split, or returns nullopt if the recipe requested none.
  [[nodiscard]] std::optional<Dataset> open_validation() const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace tokenmill
