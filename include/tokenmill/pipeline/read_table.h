#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tokenmill/execution/run_options.h"
#include "tokenmill/fields/value/value_field.h"
#include "tokenmill/tabular/features_field.h"
#include "tokenmill/tabular/table.h"

namespace tokenmill::tabular {

/// The option names are those of FATE, the federated learning framework.
struct ReadTableOptions {
  enum class Format : std::uint8_t { kDense, kSparse, kTag };

  /// Takes the keywords of Python's `read_table`. Throws UsageError.
  static ReadTableOptions from_json(Json json);

  Format input_format = Format::kDense;
  /// `read.items.with_label` and `read.items.with_match_id` also apply to dense tables.
  ReadOptions read;
  /// `features.output_format` defaults to dense, but sparse input is always stored sparse.
  FeaturesFieldOptions features;
  /// Used if `features.schema` is not set.
  std::optional<Schema> fitted_schema;
  /// Defaults to the label name of the fitted schema, or else `y`.
  std::optional<std::string> label_name;
  DataType label_type = DataType::kInt64;
  /// The column of the match id, which FATE uses to join the parties' rows. Defaults to the only
  /// entry of `id_list`, then to the fitted schema's match id, then to the column after the key.
  std::optional<std::string> match_id_name;
  /// Names of id columns, which are excluded from the features.
  std::vector<std::string> id_list;
  /// Selects one of a row's `read.items.id_range` match ids.
  std::uint32_t match_id_index = 0;
};

}  // namespace tokenmill::tabular

namespace tokenmill {

/// Reads a whole table whose rows start with their key. Throws DataError with the line and the
/// column of an invalid cell.
tabular::RecordTable read_table(const std::string& path,
                                const tabular::ReadTableOptions& requested_options = {},
                                const RunOptions& run_options = {});

}  // namespace tokenmill
