#include "loader/sampling/mixture_plan.h"

#include <algorithm>

#include "base/checksum.h"
#include "loader/option_checks.h"

namespace tokenmill {
namespace {

SourceShuffle choose_shuffle(const MixturePlan& plan, std::size_t source_index) {
  // A dataset with no ids is divided as if each row had this many.
  constexpr std::uint64_t kNominalRowLength = 16;
  const Source& source = plan.sources[source_index];
  require_option(!source.rows.empty(), "{}: the dataset yields no sample (it has no rows)",
                 source.dataset.get_directory());
  std::uint32_t max_length = 0;
  for (const StagePlan& stage : plan.stages)
    max_length = std::max(max_length, stage.length.value_or(0));
  return {.geometry = BlockGeometry::choose(
              {.packing = source.packing,
               .shuffle = plan.options.shuffle,
               .row_count = source.rows.size(),
               .token_count = source.array_index ? find_token_range(source).size()
                                                 : kNominalRowLength * source.rows.size(),
               .length = max_length,
               .max_lane_count = plan.lane_count}),
          .salt = source_index};
}

// Sets the source's packer in each stage. Stages with equal limits share one.
void create_packers(MixturePlan& plan, std::size_t source_index,
                    const std::function<PackingLimits(const StagePlan&)>& get_limits) {
  const SourceShuffle& shuffle = plan.shuffles[source_index];
  const auto seed = plan.options.shuffle ? std::optional(mix_seed(plan.options.seed, shuffle.salt))
                                         : std::nullopt;
  std::vector<std::shared_ptr<const SourcePacker>> created;
  for (StagePlan& stage : plan.stages) {
    const PackingLimits limits = get_limits(stage);
    auto packer = std::ranges::find(created, limits, &SourcePacker::limits);
    if (packer == created.end())
      packer =
          created.insert(packer, std::make_shared<SourcePacker>(plan.sources[source_index],
                                                                shuffle.geometry, limits, seed));
    stage.packers[source_index] = *packer;
  }
}

PackingLimits get_default_limits(const LoaderOptions& options, const StagePlan& stage) {
  if (!options.max_tokens) return {.length = stage.length.value_or(INT32_MAX)};
  const std::uint32_t multiple = options.pad_to_multiple_of;
  return {.length = stage.length.value_or(*options.max_tokens / multiple * multiple),
          .max_tokens = *options.max_tokens,
          .width_multiple = multiple};
}

}  // namespace

MixturePlan MixturePlan::create(std::vector<Source> sources,
                                std::span<const std::string> dataset_names,
                                const LoaderOptions& options, const GetReserve& get_reserve) {
  MixturePlan plan{.options = options,
                   .sources = std::move(sources),
                   .lane_count = choose_lane_count(options.world_size)};
  plan.repeat = options.repeat || !options.stages.empty() ||
                std::ranges::any_of(plan.sources, [](const Source& source) {
                  return source.recipe_weight.has_value();
                });
  for (const LoaderStage& stage : options.resolve_stages()) {
    const bool has_loader_weights =
        options.stages.empty() || options.stages[plan.stages.size()].weights.empty();
    plan.stages.push_back(
        {.token_budget = stage.tokens,
         .length = stage.length,
         .batch_size = *stage.batch_size,
         .weights = resolve_weights(plan.sources, dataset_names, stage.weights,
                                    /*keeps_recipe_weights=*/has_loader_weights)});
    plan.stages.back().packers.resize(plan.sources.size());
  }
  for (std::size_t index = 0; index < plan.sources.size(); ++index) {
    const DatasetInput& input = plan.sources[index];
    plan.data_checksums.push_back(compute_data_checksum({&input, 1}));
    plan.shuffles.push_back(choose_shuffle(plan, index));
    create_packers(plan, index, [&](const StagePlan& stage) {
      PackingLimits limits = get_default_limits(options, stage);
      const std::uint32_t reserve = get_reserve(index, limits.length);
      limits.length -= reserve;
      if (input.packing == Packing::kBestFit) limits.document_reserve = reserve;
      return limits;
    });
  }
  return plan;
}

MixturePlan MixturePlan::adopt_shuffles(
    std::uint32_t saved_lane_count,
    std::span<const std::optional<SourceShuffle>> saved_shuffles) const {
  MixturePlan plan = *this;
  plan.lane_count = saved_lane_count;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    plan.shuffles[index] =
        saved_shuffles[index] ? *saved_shuffles[index] : choose_shuffle(plan, index);
    if (plan.shuffles[index] == shuffles[index]) continue;
    create_packers(plan, index,
                   [&](const StagePlan& stage) { return stage.packers[index]->limits; });
  }
  return plan;
}

std::string MixturePlan::compute_identity() const {
  JsonWriter out;
  out.array([&] {
    out.value(options.samples);
    out.value(repeat);
    out.value(data_checksums);
    for (const Source& source : sources) out.value(source.name);
    for (const StagePlan& stage : stages) {
      out.value(stage.token_budget);
      out.value(stage.length);
      out.value(stage.weights);
      // A budget rounds up to whole steps, so only then does the step size affect the order.
      if (has_stages()) out.value(std::uint64_t{stage.batch_size} * options.world_size);
      for (const auto& packer : stage.packers) out.value(packer->limits.to_array());
    }
  });
  return Checksum::compute(out.take());
}

}  // namespace tokenmill
