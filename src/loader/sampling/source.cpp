#include "loader/sampling/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/checksum.h"
#include "base/names.h"
#include "loader/option_checks.h"
#include "tokenmill/base/cancellation.h"

namespace tokenmill {
namespace {

// Returns the weights of the loader and of each stage, where given.
std::vector<const Weights*> list_given_weights(const LoaderOptions& options) {
  std::vector<const Weights*> given{&options.weights};
  for (const LoaderStage& stage : options.stages) given.push_back(&stage.weights);
  std::erase_if(given, [](const Weights* weights) { return weights->empty(); });
  return given;
}

// Rejects a name that is neither a dataset's nor a source's, and a dataset that no weight names.
void check_weight_names(std::span<const Source> sources, std::span<const std::string> dataset_names,
                        std::span<const std::string> recipe_source_names,
                        const LoaderOptions& options) {
  std::vector<std::string_view> known_names(dataset_names.begin(), dataset_names.end());
  known_names.append_range(recipe_source_names);
  std::set<std::string_view> used_names;
  bool has_unnamed_weights =
      options.weights.empty() && std::ranges::any_of(options.stages, [](const LoaderStage& stage) {
        return stage.weights.empty();
      });
  for (const Weights* weights : list_given_weights(options)) {
    has_unnamed_weights |= weights->names.empty();
    for (const std::string& name : weights->names) {
      require_option(std::ranges::contains(known_names, name),
                     "weights: no source is named {}{}; the names are {}", quote(name),
                     format_suggestion(name, known_names), fmt::join(known_names, ", "));
      used_names.insert(name);
    }
  }
  if (has_unnamed_weights || used_names.empty()) return;
  for (const Source& source : sources)
    require_option(used_names.contains(source.name) ||
                       used_names.contains(dataset_names[source.dataset_index]) ||
                       (dataset_names.size() == 1 && source.recipe_weight),
                   "weights: the source {} has no weight; give it one, which may be 0",
                   quote(source.name));
}

}  // namespace

std::vector<Source> list_sources(std::span<const DatasetInput> inputs,
                                 std::span<const std::string> dataset_names,
                                 const LoaderOptions& options) {
  const std::vector<const Weights*> given_weights = list_given_weights(options);
  std::vector<Source> sources;
  std::vector<std::string> recipe_source_names;
  for (std::size_t dataset_index = 0; dataset_index < inputs.size(); ++dataset_index) {
    const DatasetInput& input = inputs[dataset_index];
    const std::string& dataset_name = dataset_names[dataset_index];
    const auto& stored_sources = input.dataset.get_sources();
    const bool has_recipe_weights = std::ranges::any_of(
        stored_sources, [](const StoredSource& stored) { return stored.weight.has_value(); });
    bool is_divided = has_recipe_weights && options.shuffle;
    std::vector<Source> parts;
    for (const StoredSource& stored : stored_sources) {
      if (stored.row_range.empty()) continue;
      const std::string& name = recipe_source_names.emplace_back(
          inputs.size() == 1 ? stored.name : dataset_name + "/" + stored.name);
      parts.push_back({input, name, dataset_index, stored.row_range, stored.name});
      if (has_recipe_weights) parts.back().recipe_weight = stored.weight.value_or(1).value;
      is_divided |= name != dataset_name && std::ranges::any_of(given_weights, [&](auto* weights) {
                      return weights->find(name).has_value();
                    });
    }
    if (!is_divided)
      parts = {Source{input, dataset_name, dataset_index, {0, input.dataset.size()}}};
    sources.append_range(parts);
  }
  check_weight_names(sources, dataset_names, recipe_source_names, options);
  return sources;
}

std::vector<double> resolve_weights(std::span<const Source> sources,
                                    std::span<const std::string> dataset_names,
                                    const Weights& weights, bool keeps_recipe_weights) {
  const auto weighted = std::ranges::find_if(
      sources, [](const Source& source) { return source.recipe_weight.has_value(); });
  if (weights.empty() && weighted == sources.end()) return {};
  if (weights.empty() && dataset_names.size() > 1)
    throw UsageError(weighted->dataset.get_directory() +
                     ": its sources have weights, so set `weights` for the datasets too");
  require_option(
      weights.empty() || !weights.names.empty() || weights.values.size() == dataset_names.size(),
      "weights must have one weight for each dataset ({}), got {}", dataset_names.size(),
      weights.values.size());
  // A dataset's weight is divided among its sources in proportion to this value.
  const auto get_relative_weight = [&](const Source& source) {
    const auto own_weight = source.recipe_name ? weights.find(source.name) : std::nullopt;
    return own_weight.value_or(
        source.recipe_weight.value_or(static_cast<double>(source.rows.size())));
  };
  std::vector<double> totals(dataset_names.size());
  for (const Source& source : sources) totals[source.dataset_index] += get_relative_weight(source);
  std::vector<double> resolved;
  for (const Source& source : sources) {
    const std::size_t dataset_index = source.dataset_index;
    std::optional<double> dataset_weight = weights.find(dataset_names[dataset_index]);
    if (weights.names.empty())
      dataset_weight = weights.empty() ? static_cast<double>(source.dataset.size())
                                       : weights.values[dataset_index];
    if (!dataset_weight) {
      const double default_weight =
          keeps_recipe_weights && dataset_names.size() == 1 ? source.recipe_weight.value_or(0) : 0;
      resolved.push_back(weights.find(source.name).value_or(default_weight));
    } else if (!source.recipe_name) {
      resolved.push_back(*dataset_weight);
    } else {
      resolved.push_back(*dataset_weight * get_relative_weight(source) / totals[dataset_index]);
    }
  }
  const double sum = std::ranges::fold_left(resolved, 0.0, std::plus());
  require_option(sum > 0 && std::isfinite(sum), "weights must have a finite sum above 0");
  return resolved;
}

std::string compute_data_checksum(std::span<const DatasetInput> inputs) {
  Checksum checksum;
  for (const DatasetInput& input : inputs) {
    checksum.add(input.array_index ? input.dataset.get_arrays()[*input.array_index].name : "");
    for (const ShardEntry& shard : input.dataset.get_manifest().shards)
      checksum.add(to_json(shard.files));
  }
  return checksum.to_hex();
}

void check_no_overlong_row(const DatasetInput& input, IndexRange rows, std::uint32_t length) {
  const Dataset& dataset = input.dataset;
  for (std::size_t row_index = rows.begin; row_index < rows.end; ++row_index) {
    check_cancelled_periodically(row_index);
    const std::size_t token_count = dataset.get_row_length(*input.array_index, row_index);
    if (token_count <= length) continue;
    const Origin origin = dataset.origin(row_index);
    throw DataError(fmt::format(
        "{}:{}: row {} has {} tokens, and a sample holds {}; raise `length`, or set `overlong` to "
        R"("truncate", "drop" or "split")",
        dataset.get_manifest().inputs.at(origin.input_index).path, origin.offset.line_count + 1,
        row_index, token_count, length));
  }
}

}  // namespace tokenmill
