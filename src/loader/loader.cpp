#include "tokenmill/loader/loader.h"

#include <fmt/format.h>

#include <algorithm>

#include "json/options.h"
#include "loader/loader_contents.h"
#include "loader/option_checks.h"
#include "loader/sampling/mixture_state.h"
#include "loader/version1/sampler.h"
#include "tokenmill/dataset/summary.h"

namespace tokenmill {
namespace {

// Returns the fields of `dataset` that `options.field` allows to be the input of a batch.
std::span<const StoredField> get_input_candidates(const Dataset& dataset,
                                                  const LoaderOptions& options) {
  const std::span fields(dataset.get_fields());
  if (!options.field) return fields;
  const auto field = std::ranges::find(fields, *options.field, &StoredField::name);
  return {field, field == fields.end() ? field : field + 1};
}

// Returns the packing that shapes the batch. With kBestFit, text datasets still get kConcat.
Packing choose_packing(std::span<const Dataset> datasets, const LoaderOptions& options) {
  if (options.max_tokens) return Packing::kBucket;
  const auto has_collator = [&](const StoredField& field) {
    return find_factory<FieldCollatorFactory>(datasets[0], field) != nullptr;
  };
  const auto needs_padding = [](const TransformOptions& transform) {
    return get_transform_type(transform).needs_padding;
  };
  if ((!options.field && std::ranges::any_of(datasets[0].get_fields(), has_collator)) ||
      std::ranges::any_of(options.transforms, needs_padding))
    return Packing::kPad;
  const auto has_conversations = [&](const Dataset& dataset) {
    return has_loss_mask(dataset, get_input_candidates(dataset, options));
  };
  if (std::ranges::none_of(datasets, has_conversations)) return Packing::kConcat;
  return options.resolve_stages()[0].length && !options.pads_left ? Packing::kBestFit
                                                                  : Packing::kPad;
}

// Returns the sampler of the input field, or null if that field has none.
std::unique_ptr<FieldSampler> create_field_sampler(std::span<const Dataset> datasets,
                                                   const LoaderOptions& options) {
  for (const StoredField& field : get_input_candidates(datasets[0], options)) {
    if (const auto factory = find_factory<FieldSamplerFactory>(datasets[0], field))
      return factory->create_sampler(datasets, options);
  }
  datasets[0].get_reader_factory().reject_sampler_options(options);
  return nullptr;
}

// Validates `options`, and resolves its data-dependent defaults. With a `field_sampler`, each
// position is a batch, as with kBucket.
const LoaderOptions& resolve_options(std::span<const Dataset> datasets,
                                     const FieldSampler* field_sampler, LoaderOptions& options) {
  // Evaluation must see every row, even if some rank then has an empty last batch.
  const bool is_evaluation = field_sampler != nullptr
                                 ? !field_sampler->is_training()
                                 : std::ranges::all_of(datasets, &Dataset::is_validation_split);
  if (options.remainder == RemainderPolicy::kAuto)
    options.remainder = is_evaluation ? RemainderPolicy::kPad : RemainderPolicy::kShare;
  if (field_sampler != nullptr) {
    options.packing = Packing::kBucket;
    options.batch_size = 1;
    return options;
  }
  if (options.packing == Packing::kAuto) options.packing = choose_packing(datasets, options);
  options.validate();
  return options;
}

std::vector<std::string> resolve_names(std::vector<std::string> names, std::size_t dataset_count) {
  require_option(dataset_count > 0, "a loader needs a dataset");
  for (std::size_t index = names.empty() ? 0 : dataset_count; index < dataset_count; ++index)
    names.push_back(std::to_string(index));
  require_option(names.size() == dataset_count, "{} names were given for {} datasets", names.size(),
                 dataset_count);
  for (const std::string& name : names)
    require_option(std::ranges::count(names, name) == 1, "two datasets are named {}", quote(name));
  return names;
}

DatasetInput resolve_input(const Loader::Contents& loader, std::size_t dataset_index) {
  const LoaderOptions& options = loader.options;
  DatasetInput input{.dataset = loader.datasets[dataset_index],
                     .array_index = loader.collator.get_id_array_index(dataset_index),
                     .packing = options.packing,
                     .overlong = options.overlong};
  const bool has_conversations = loader.collator.has_conversations(dataset_index);
  if (has_conversations) {
    require_option(options.packing != Packing::kConcat,
                   R"({}: packing="concat" would split its conversations; omit `packing`)",
                   input.dataset.get_directory());
    require_option(
        options.overlong != OverlongPolicy::kSplit,
        R"(a conversation is never split; set `overlong` to "drop", "truncate" or "error")");
  } else if (loader.has_automatic_packing && options.packing == Packing::kBestFit) {
    input.packing = Packing::kConcat;
    input.overlong = OverlongPolicy::kSplit;
  }
  if (input.overlong == OverlongPolicy::kAuto) {
    input.overlong =
        loader.collator.has_other_fields() ? OverlongPolicy::kError : OverlongPolicy::kSplit;
    if (has_conversations) input.overlong = OverlongPolicy::kDrop;
  }
  if (input.overlong == OverlongPolicy::kTruncate)
    input.suffix_size = loader.collator.read_framing(dataset_index).suffix_size;
  return input;
}

LoaderState read_version1_state(Json saved_state, const Loader::Contents& loader) {
  JsonWriter identity;
  identity.object([&] { loader.write_version1_identity(identity); });
  const JsonDocument current(identity.take(), "the loader");
  current.get_root().for_each_member([&](std::string_view key, Json value) {
    const auto saved_value = saved_state["order"].find(key);
    const std::string saved_text = saved_value ? saved_value->dump() : "null";
    if (saved_text == value.dump()) return;
    if (key == "data")
      saved_state.fail("it is from other data; load it with the datasets that it was saved with");
    saved_state.fail(
        fmt::format("it was saved with {} {}, and this loader has {}, which gives another order",
                    key, saved_text, value.dump()));
  });
  return {.epoch = saved_state["epoch"].unsigned_integer(INT64_MAX),
          .position = saved_state["position"].unsigned_integer(),
          .is_version1 = true};
}

}  // namespace

Loader::Contents::Contents(std::vector<Dataset> input_datasets, LoaderOptions given_options,
                           std::vector<std::string> names)
    : datasets(std::move(input_datasets)),
      has_named_datasets(!names.empty()),
      dataset_names(resolve_names(std::move(names), datasets.size())),
      has_automatic_packing(given_options.packing == Packing::kAuto),
      options(std::move(given_options)),
      field_sampler(create_field_sampler(datasets, options)),
      collator(datasets, resolve_options(datasets, field_sampler.get(), options),
               field_sampler.get()) {
  std::vector<std::vector<std::size_t>> array_indices;
  for (std::size_t index = 0; index < datasets.size(); ++index) {
    inputs.push_back(resolve_input(*this, index));
    array_indices.push_back(collator.list_array_indices(index));
  }
  if (field_sampler) {
    first_field_order = field_sampler->create_order(0);
    return;
  }
  std::vector<Source> sources = list_sources(inputs, dataset_names, options);
  transforms = create_sample_transforms(options, sources);
  const auto get_reserve = [&](std::size_t source_index, std::uint32_t length) {
    std::uint32_t reserve = 0;
    for (const auto& transform : transforms)
      reserve += transform->get_reserve(source_index, length - reserve);
    return reserve;
  };
  plan = std::make_shared<MixturePlan>(
      MixturePlan::create(std::move(sources), dataset_names, options, get_reserve));
  if (!std::ranges::all_of(datasets, &Dataset::is_mapped))
    read_ahead.emplace(std::move(array_indices));
}

Loader::Contents::Version1Mixture::Version1Mixture(const MixturePlan& plan) {
  require_option(
      !plan.has_stages() && plan.options.transforms.empty(),
      "a version 1 state must finish its epoch without `stages` and `transforms`; load it "
      "with the options that it was saved with");
  sampler = create_version1_sampler(plan.sources, plan.options, plan.get_epoch_budget());
}

const Sampler& Loader::Contents::get_version1_sampler() const {
  return field_sampler ? *field_sampler : *version1_mixture_.get(*plan).sampler;
}

void Loader::Contents::write_version1_identity(JsonWriter& out) const {
  out.member("data", compute_data_checksum(inputs));
  out.member("shuffle", options.shuffle);
  out.member("seed", options.seed);
  get_version1_sampler().write_identity(out);
}

Loader::Loader(std::vector<Dataset> datasets, LoaderOptions options,
               std::vector<std::string> dataset_names)
    : contents_(std::make_shared<Contents>(std::move(datasets), std::move(options),
                                           std::move(dataset_names))) {
  require_option(EpochView::Contents(contents_, {}).size() > 0,
                 "there are too few samples for one step; lower `batch_size` or `length`, or set "
                 R"(`remainder="pad"`)");
}

void Loader::warn_about_dropped_conversations(const WarningHandler& warn) const {
  if (!contents_->plan || contents_->options.overlong != OverlongPolicy::kAuto) return;
  const MixturePlan& plan = *contents_->plan;
  std::uint64_t row_count = 0;
  for (std::size_t index = 0; index < plan.sources.size(); ++index) {
    const Dataset& dataset = plan.sources[index].dataset;
    if (!has_loss_mask(dataset, dataset.get_fields())) continue;
    std::uint64_t max_row_count = 0;
    for (const StagePlan& stage : plan.stages) {
      if (!stage.weights.empty() && stage.weights[index] == 0) continue;
      max_row_count = std::max(max_row_count, stage.packers[index]->get_removed_counts().row_count);
    }
    row_count += max_row_count;
  }
  if (row_count > 0)
    warn(format_count(row_count) + " conversation(s) are longer than a sample, and are omitted");
}

const Spec& Loader::get_spec() const { return contents_->collator.get_spec(); }

Spec Loader::get_converted_spec() const {
  Spec spec = get_spec();
  for (SpecDict::Entry& entry : std::get<SpecDict>(spec.kind).entries) {
    auto* tensor = std::get_if<TensorSpec>(&entry.spec.kind);
    if (tensor != nullptr && contents_->options.is_for_torch) tensor->framework = Framework::kTorch;
  }
  return spec;
}

EpochView Loader::steps(const LoaderState& start) const {
  return open_epoch_view(contents_, start);
}

LoaderState Loader::restore_state(Json saved_state) const {
  return rethrow_as_usage_error([&] {
    const std::uint64_t version = saved_state["version"].unsigned_integer();
    if (version > 2) saved_state.fail("a newer tokenmill wrote it; upgrade to read it");
    if (version < 2) return read_version1_state(saved_state, *contents_);
    if (!contents_->plan)
      saved_state.fail("it is from other data; load it with the datasets that it was saved with");
    return read_mixture_state(saved_state, *contents_->plan);
  });
}

}  // namespace tokenmill
