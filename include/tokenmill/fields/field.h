#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/dataset/array.h"
#include "tokenmill/dataset/manifest.h"
#include "tokenmill/formats/rows.h"
#include "tokenmill/spec/spec.h"

namespace tokenmill {

/// A row that a field drops, and why. The row is removed from every array of the dataset.
struct DroppedRow {
  std::size_t row_index;
  /// The key under which the manifest counts the row.
  std::string_view reason;
  /// If not empty, the row is invalid, and this is the error message.
  std::string error;
  /// Whether the dataset still records the row's origin, so that a sampler can count the row.
  bool records_origin = false;
  /// For a field with several columns, the column that contains the error.
  std::optional<std::size_t> column_index;
};

/// A batch of rows from one source, with the columns that a field requested.
struct FieldRows {
  /// The cells of each requested column.
  std::span<const std::vector<std::string_view>> columns;
  FragmentFlags fragment_flags;
  /// The number of threads that the encoder may use for very long values.
  std::size_t thread_count = 1;
  /// An index into the recipe's sources.
  std::size_t source_index = 0;
  bool is_validation_split = false;
  /// Identifies the block of input that the rows came from. During a fit pass (see FitPass), the
  /// index increases in input order, and does not depend on the thread count.
  std::uint64_t block_index = 0;
  std::shared_ptr<const RowLayout> layout;

  [[nodiscard]] bool has_decimal_commas() const { return layout && layout->has_decimal_commas; }
  /// Returns the row's cell in the first column where it is not null, or a null cell.
  [[nodiscard]] std::string_view find_first_value(std::size_t row_index) const {
    for (const auto& column : columns) {
      if (!is_null(column[row_index])) return column[row_index];
    }
    return columns.back()[row_index];
  }
};

/// Thrown by an encoder for an error in a whole input file. The pipeline adds the file's name.
struct InputFileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A field's output for a batch of rows.
struct FieldBatch {
  /// One entry per array of the field, with a row for each input row, including dropped rows.
  std::vector<ArrayBatch> arrays;
  /// If not empty, the number of array rows that each input row produced, instead of one. The rows
  /// of the other fields are repeated to match.
  std::vector<std::uint32_t> output_row_counts;
  std::vector<DroppedRow> dropped_rows;
  Counts counts;

  void reset(std::size_t array_count) {
    arrays.resize(array_count);
    for (ArrayBatch& array : arrays) {
      array.bytes.clear();
      array.lengths.clear();
    }
    output_row_counts.clear();
    dropped_rows.clear();
    counts.clear();
  }
};

/// One thread's state for a field.
class FieldEncoder {
 public:
  virtual ~FieldEncoder() = default;
  /// Encodes `rows` into `out`, which the caller has reset.
  virtual void encode(const FieldRows& rows, FieldBatch& out) = 0;
  /// Updates `batch.counts` after the dropped rows have been removed from its arrays.
  virtual void count_kept_rows(FieldBatch& /*batch*/) const {}
};

struct PartialCounts;

/// The state of a pass over the data that a field needs before it can encode. By default the pass
/// reads only the training rows.
class FitPass {
 public:
  virtual ~FitPass() = default;
  /// Creates one thread's accumulator. The accumulator writes no arrays, and has merged its results
  /// into this FitPass by the time the accumulator is destroyed.
  [[nodiscard]] virtual std::unique_ptr<FieldEncoder> create_accumulator() = 0;
  [[nodiscard]] virtual bool needs_validation_rows() const { return false; }
  /// Returns true if the pass needs only the first rows of each source. One thread then reads them,
  /// until `has_enough_rows` returns true.
  [[nodiscard]] virtual bool reads_prefix_only() const { return false; }
  [[nodiscard]] virtual bool has_enough_rows(std::size_t /*source_index*/) const { return false; }

  /// Returns true if the fit can be distributed. After each task, a worker calls
  /// `take_partial_counts`, which moves its counts into `out` and resets them. The driver passes
  /// the merged counts to `add_partial_counts`.
  [[nodiscard]] virtual bool supports_partial_counts() const { return false; }
  virtual void take_partial_counts(PartialCounts& /*out*/) {}
  virtual void add_partial_counts(PartialCounts& /*merged*/) {}
};

/// An auxiliary file that a field stores beside the shards.
struct StoredFile {
  std::string name;
  std::string_view bytes;
};

/// Identifies the logic that produces a result. A fix that changes the result for the same inputs
/// and options raises `number`, so that no job mixes shards from before and after the fix.
struct Revision {
  std::uint32_t number = 1;
  /// What changed, as a clause for the error that rejects an older job. Empty for revision 1.
  std::string_view change;
};

/// A named column that converts raw values to arrays. Thread-safe.
class Field {
 public:
  virtual ~Field() = default;

  [[nodiscard]] virtual const std::string& get_name() const = 0;
  /// Returns the input columns that the field reads.
  [[nodiscard]] virtual std::vector<ColumnRequest> get_columns() const = 0;
  /// Returns null unless the field needs a fit pass. For a field that needs one, `get_array_specs`
  /// and the methods declared after it may be called only after `finish_fit`.
  [[nodiscard]] virtual FitPass* get_fit_pass() { return nullptr; }
  virtual void finish_fit(std::size_t /*thread_count*/) {}
  /// Called on a worker instead of `finish_fit`. `fitted_state` is the parsed content of
  /// `get_stored_files()[0]` from the driver's instance of this field.
  virtual void restore_fit(Json /*fitted_state*/) {}

  [[nodiscard]] virtual std::vector<ArraySpec> get_array_specs() const = 0;
  /// Returns the spec of the field's value in a row of the dataset.
  [[nodiscard]] virtual Spec get_spec() const = 0;
  [[nodiscard]] virtual std::unique_ptr<FieldEncoder> create_encoder() const = 0;

  /// Returns a byte offset at or shortly after the offset `from` at which the long `value` can be
  /// split without changing the field's arrays, or nullopt if there is none.
  [[nodiscard]] virtual std::optional<std::size_t> find_split_offset(std::string_view /*value*/,
                                                                     std::size_t /*from*/) const {
    return std::nullopt;
  }

  /// Returns the bytes whose hash assigns row `row_index` to training or validation. Rows with
  /// equal content get equal keys in every input format. The result may point into `scratch`. Must
  /// not throw for an invalid row, which `encode` reports.
  virtual std::string_view get_split_key(const FieldRows& rows, std::size_t row_index,
                                         std::string& /*scratch*/) const {
    return rows.find_first_value(row_index);
  }

  /// Returns the last revision that changed the arrays of a field with these options.
  [[nodiscard]] virtual Revision get_revision() const { return {}; }
  /// Returns the last revision that changed `get_split_key` for a field with these options.
  [[nodiscard]] virtual Revision get_split_revision() const { return {}; }

  /// Writes the members that follow "type" in the field's manifest entry: everything that
  /// determines the field's arrays, and everything needed to decode the arrays.
  virtual void write_manifest_entry(JsonWriter& out) const = 0;
  /// Returns the files to store beside the shards. Their bytes are valid for the field's lifetime.
  [[nodiscard]] virtual std::vector<StoredFile> get_stored_files() const { return {}; }
  /// Returns the warnings for a finished job, given its counts of dropped rows by reason.
  [[nodiscard]] virtual std::vector<std::string> get_warnings(const Counts& /*dropped*/) const {
    return {};
  }
  /// Returns notes for the dataset's summary. Notes are not warnings, and do not affect the arrays.
  [[nodiscard]] virtual std::vector<std::string> get_notes() const { return {}; }
};

}  // namespace tokenmill
