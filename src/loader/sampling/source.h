#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tokenmill/dataset/dataset.h"
#include "tokenmill/loader/options.h"

namespace tokenmill {

/// How the loader reads one dataset.
struct DatasetInput {
  Dataset dataset;
  /// The array of ids. If unset, each row is one empty segment.
  std::optional<std::size_t> array_index;
  /// Neither is kAuto.
  Packing packing;
  OverlongPolicy overlong;
  /// The number of final ids that a truncated document keeps.
  std::uint32_t suffix_size = 0;
};

/// Rows that are mixed under one name and weight: a dataset, or one source of its recipe.
struct Source : DatasetInput {
  std::string name;
  std::size_t dataset_index;
  IndexRange rows;
  /// The name in the recipe, if `rows` is one of the recipe's sources.
  std::optional<std::string> recipe_name;
  std::optional<double> recipe_weight;
};

/// Returns the sources of `inputs`. A dataset is divided into its recipe's sources if the recipe or
/// `options` gives them weights. `dataset_names` has a name for each input.
std::vector<Source> list_sources(std::span<const DatasetInput> inputs,
                                 std::span<const std::string> dataset_names,
                                 const LoaderOptions& options);

/// Returns the weight of each of `sources`, or an empty vector if neither `weights` nor a recipe
/// gives any. A source that `weights` omits has weight 0, or with `keeps_recipe_weights` and one
/// dataset, the recipe's. Throws UsageError if `weights` does not match the sources.
std::vector<double> resolve_weights(std::span<const Source> sources,
                                    std::span<const std::string> dataset_names,
                                    const Weights& weights, bool keeps_recipe_weights);

/// Returns a checksum that identifies the stored ids of `inputs`.
std::string compute_data_checksum(std::span<const DatasetInput> inputs);

/// Throws a DataError that names the first row in `rows` with more than `length` tokens, if any.
void check_no_overlong_row(const DatasetInput& input, IndexRange rows, std::uint32_t length);

}  // namespace tokenmill
