#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tokenmill/dataset/dataset.h"

namespace tokenmill {

struct ExternalArrowArray;

/// An array in Arrow's columnar layout, which owns its memory. Every column is nullable.
struct ArrowColumn {
  std::string name;
  /// The type, as a format string of Arrow's C data interface.
  std::string format;
  std::size_t length = 0;
  std::size_t null_count = 0;
  /// The validity bitmap, which may be empty if no row is null, then the buffers of the type.
  std::vector<Buffer<char>> buffers;
  std::vector<ArrowColumn> children;
  /// If set, the column is the `length` rows of `external` that start at `external_offset`, and has
  /// no format, buffers or children of its own.
  std::shared_ptr<const ExternalArrowArray> external;
  std::size_t external_offset = 0;
};

/// Returns a column of the numbers in `bytes`.
ArrowColumn make_number_column(std::string name, Dtype dtype, Buffer<char> bytes);
ArrowColumn make_struct_column(std::string name, std::size_t length,
                               std::vector<ArrowColumn> children);

/// Converts `rows`, which belong to the array that `spec` describes, to a column of scalars,
/// strings, lists or lists of fixed-size lists. JSON values become strings. Throws DataError if the
/// rows do not match `spec`, or are too large for 32-bit offsets.
ArrowColumn to_arrow_column(std::string name, const ArraySpec& spec, ArrayBatch rows);

/// Returns the rows of an array of integers as int32, the type that trainers expect of ids.
ArrayBatch read_int32_rows(const Dataset& dataset, std::size_t array_index, IndexRange row_range);

/// Returns the rows of a field as one column: a struct of its arrays if `field.has_components()`,
/// and otherwise its first array with its null mask applied. If `contains_ids`, numbers are
/// converted to int32.
ArrowColumn read_field_column(const Dataset& dataset, const StoredField& field,
                              IndexRange row_range, bool contains_ids);

}  // namespace tokenmill
