#include "loader/sampling/mixture_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.h"

namespace tokenmill {
namespace {

// Bounds the state's counts, so that adding an epoch to one cannot overflow.
constexpr std::uint64_t kMaxCount = INT64_MAX;

void write_progress(const EpochProgress& progress, JsonWriter& out) {
  out.member("step", progress.step_count);
  out.member("position", progress.position_count);
  out.member("samples", progress.sample_count);
  out.member("tokens", progress.token_count);
}

EpochProgress read_progress(Json json) {
  return {.step_count = json["step"].unsigned_integer(kMaxCount),
          .position_count = json["position"].unsigned_integer(kMaxCount),
          .sample_count = json["samples"].unsigned_integer(kMaxCount),
          .token_count = json["tokens"].unsigned_integer(kMaxCount)};
}

// A lane is its offset, or a list of its offset and its uses.
void write_cursor(const Cursor& cursor, JsonWriter& out) {
  out.member("pass", cursor.pass);
  out.key("lanes").array([&] {
    for (const LaneCursor& lane : cursor.lanes) {
      if (lane.uses.empty()) {
        out.value(lane.offset);
        continue;
      }
      out.array([&] {
        out.value(lane.offset);
        for (const auto& [limits, sample_count] : lane.uses) {
          out.array([&] {
            out.value(sample_count);
            for (const std::uint32_t limit : limits.to_array()) out.value(limit);
          });
        }
      });
    }
  });
}

WindowUse read_window_use(Json json) {
  const std::vector<Json> items = json.items();
  if (items.size() != 5) json.fail("expected five numbers");
  const auto read_limit = [&](std::size_t index) {
    return static_cast<std::uint32_t>(items[index].unsigned_integer(INT32_MAX));
  };
  const PackingLimits limits{read_limit(1), read_limit(2), read_limit(3),
                             static_cast<std::uint32_t>(items[4].unsigned_integer(UINT16_MAX))};
  if (limits.length == 0 || limits.width_multiple == 0) json.fail("a length or a multiple is 0");
  return {limits, items[0].unsigned_integer(kMaxCount)};
}

Cursor read_cursor(Json json) {
  Cursor cursor{json["pass"].unsigned_integer(kMaxCount)};
  for (const Json lane : json["lanes"].items()) {
    const std::vector<Json> items = lane.is_array() ? lane.items() : std::vector{lane};
    if (items.empty()) lane.fail("expected an offset");
    LaneCursor& lane_cursor = cursor.lanes.emplace_back(items[0].unsigned_integer(kMaxCount));
    for (const Json use : std::span(items).subspan(1))
      lane_cursor.uses.push_back(read_window_use(use));
  }
  return cursor;
}

SourceShuffle read_shuffle(Json entry, const Source& source, std::uint32_t run_lane_count) {
  constexpr std::uint64_t kMaxBlocksPerWindow = 1024;
  const std::uint64_t item_count =
      has_token_blocks(source.packing) ? find_token_range(source).size() : source.rows.size();
  const Json json = entry["shuffle"];
  const BlockGeometry geometry{.lane_count = json["lanes"].as<std::uint32_t>(),
                               .blocks_per_window = static_cast<std::uint32_t>(
                                   json["blocks_per_window"].unsigned_integer(kMaxBlocksPerWindow)),
                               .block_size = json["block_size"].unsigned_integer(item_count)};
  if (geometry.lane_count == 0 || geometry.blocks_per_window == 0 || geometry.block_size == 0 ||
      run_lane_count % geometry.lane_count != 0 || geometry.lane_count > item_count)
    json.fail("these sizes are invalid for the source");
  return {geometry, json["salt"].unsigned_integer()};
}

void require_equal(Json state, std::string_view key, const std::string& current_value) {
  if (const std::string saved_value = state[key].dump(); saved_value != current_value)
    state.fail(
        fmt::format("it was saved with {} {}, and this loader has {}, which gives another order",
                    key, saved_value, current_value));
}

struct SavedSource {
  std::string_view name;
  Json entry;
  bool is_matched = false;
};

// Returns the saved entry of each of the plan's sources, or nullopt for a new source. An entry is
// matched by its data, so that a renamed source or a reordered list keeps its cursor.
std::vector<std::optional<Json>> match_sources(Json state, const MixturePlan& plan,
                                               std::span<SavedSource> saved_sources) {
  std::vector<std::optional<Json>> entries(plan.sources.size());
  const auto has_data = [&](const SavedSource& saved, std::size_t index) {
    return !saved.is_matched && saved.entry["data"].string() == plan.data_checksums[index];
  };
  for (const bool requires_name : {true, false}) {
    for (std::size_t index = 0; index < entries.size(); ++index) {
      const Source& source = plan.sources[index];
      const std::string rows = to_json(std::array{source.rows.begin, source.rows.end});
      for (SavedSource& saved : saved_sources) {
        if (entries[index] || (requires_name && saved.name != source.name) ||
            !has_data(saved, index) || saved.entry["rows"].dump() != rows)
          continue;
        entries[index] = saved.entry;
        saved.is_matched = true;
      }
    }
  }
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const std::string& name = plan.sources[index].name;
    for (const SavedSource& saved : saved_sources) {
      if (entries[index] || saved.is_matched) continue;
      if (has_data(saved, index))
        state.fail(fmt::format(
            "its source {} and this loader's {} divide one dataset in different ways; give weights "
            "to the recipe's sources by name in both loaders, or in neither",
            quote(saved.name), quote(name)));
      if (saved.name == name)
        state.fail(fmt::format(
            "its source {} is from other data; load it with the dataset that it was saved with, or "
            "give the new dataset another name",
            quote(name)));
    }
  }
  if (std::ranges::none_of(saved_sources, &SavedSource::is_matched))
    state.fail("it is from other data; load it with a dataset that it was saved with");
  return entries;
}

// Returns the unmatched entries, under names that the plan does not use.
JsonObject collect_removed_sources(std::span<const SavedSource> saved_sources,
                                   const MixturePlan& plan) {
  std::vector<std::string> used_names;
  used_names.reserve(plan.sources.size() + saved_sources.size());
  for (const Source& source : plan.sources) used_names.push_back(source.name);
  JsonWriter out;
  out.object([&] {
    for (const SavedSource& saved : saved_sources) {
      if (saved.is_matched) continue;
      std::string name(saved.name);
      while (std::ranges::contains(used_names, name)) name += " (removed)";
      saved.entry.write(out.key(used_names.emplace_back(name)));
    }
  });
  return {out.take()};
}

// A state at the end of an epoch is the start of the next. A staged plan whose budget that epoch
// did not reach continues it instead.
bool continues_previous_epoch(const PlanOrigin& origin) {
  if (!origin.plan->has_stages() || origin.epoch == 0 || origin.progress.position_count > 0 ||
      origin.previous_epoch.token_count == 0)
    return false;
  std::uint64_t budget = 0;
  for (const StagePlan& stage : origin.plan->stages) budget += *stage.token_budget;
  return budget > origin.previous_epoch.token_count;
}

}  // namespace

void write_mixture_state(const MixtureOrder& order, std::uint64_t step_index,
                         std::uint64_t position, bool continues_plan, JsonWriter& out) {
  const PlanOrigin& origin = *order.get_origin();
  const MixturePlan& plan = order.get_plan();
  out.member("epoch", origin.epoch);
  write_progress(order.get_progress(step_index, position), out);
  out.member("shuffle", plan.options.shuffle);
  out.member("seed", plan.options.seed);
  out.member("lanes", plan.lane_count);
  out.member("plan", continues_plan ? plan.compute_identity() : "");
  out.key("plan_start").object([&] { write_progress(origin.progress, out); });
  out.key("previous_epoch").object([&] { write_progress(origin.previous_epoch, out); });
  const std::vector<Cursor> cursors = order.get_cursors(position);
  out.key("sources").object([&] {
    for (std::size_t index = 0; index < cursors.size(); ++index) {
      const Source& source = plan.sources[index];
      const auto& [geometry, salt] = plan.shuffles[index];
      out.key(source.name).object([&] {
        write_cursor(cursors[index], out);
        out.key("plan_start").object([&] { write_cursor(origin.cursors[index], out); });
        out.member("epoch", origin.epoch);
        out.member("epoch_start_passes", order.get_epoch_start_passes(index));
        out.member("data", plan.data_checksums[index]);
        out.member("rows", std::array{source.rows.begin, source.rows.end});
        out.member("packing", get_enum_name(source.packing, kPackingNames));
        out.member("overlong", get_enum_name(source.overlong, kOverlongPolicyNames));
        out.key("shuffle").object([&] {
          out.member("lanes", geometry.lane_count);
          out.member("blocks_per_window", geometry.blocks_per_window);
          out.member("block_size", geometry.block_size);
          out.member("salt", salt);
        });
      });
    }
    const JsonDocument removed(origin.removed_sources.text, "the state");
    removed.get_root().for_each_member(
        [&](std::string_view name, Json entry) { entry.write(out.key(name)); });
  });
}

LoaderState read_mixture_state(Json state, const MixturePlan& plan) {
  std::vector<SavedSource> saved_sources;
  state["sources"].for_each_member(
      [&](std::string_view name, Json entry) { saved_sources.push_back({name, entry}); });
  const std::vector<std::optional<Json>> entries = match_sources(state, plan, saved_sources);
  require_equal(state, "shuffle", to_json(plan.options.shuffle));
  require_equal(state, "seed", to_json(plan.options.seed));
  const auto lane_count = state["lanes"].as<std::uint32_t>();
  if (lane_count == 0) state["lanes"].fail("must be at least 1, got 0");
  std::vector<std::optional<SourceShuffle>> shuffles(entries.size());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    if (!entries[index]) continue;
    const Source& source = plan.sources[index];
    require_equal(*entries[index], "packing",
                  to_json(get_enum_name(source.packing, kPackingNames)));
    require_equal(*entries[index], "overlong",
                  to_json(get_enum_name(source.overlong, kOverlongPolicyNames)));
    shuffles[index] = read_shuffle(*entries[index], source, lane_count);
  }

  const bool has_same_plan = state["plan"].string() == plan.compute_identity();
  EpochProgress progress = read_progress(state);
  PlanOrigin origin{
      .plan = std::make_shared<MixturePlan>(plan.adopt_shuffles(lane_count, shuffles)),
      .epoch = state["epoch"].unsigned_integer(kMaxCount),
      .progress = has_same_plan ? read_progress(state["plan_start"]) : progress,
      .previous_epoch = read_progress(state["previous_epoch"]),
      .removed_sources = collect_removed_sources(saved_sources, plan)};
  for (const std::optional<Json>& entry : entries) {
    Cursor& cursor = origin.cursors.emplace_back();
    std::optional<double>& start_passes = origin.epoch_start_passes.emplace_back();
    if (!entry) continue;
    cursor = read_cursor(has_same_plan ? (*entry)["plan_start"] : *entry);
    if (origin.progress.position_count > 0 && (*entry)["epoch"].unsigned_integer() == origin.epoch)
      start_passes = (*entry)["epoch_start_passes"].number();
  }
  if (!has_same_plan && continues_previous_epoch(origin)) {
    --origin.epoch;
    progress = origin.progress = std::exchange(origin.previous_epoch, {});
  }
  return {.epoch = origin.epoch,
          .position = progress.position_count,
          .step_index = progress.step_count,
          .origin = std::make_shared<PlanOrigin>(std::move(origin))};
}

}  // namespace tokenmill
